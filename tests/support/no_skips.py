"""A pytest plugin that turns a skipped test into a failure, so that CI cannot pass by omission.

A test may still skip if its reason says that it needs a "hardware GPU", or the "corpus" while that
is absent. Enable it with `-p support.no_skips`.
"""

import pytest


def _fail_if_skipped(report, config):
    if not report.skipped or hasattr(report, "wasxfail"):
        return report
    reason = report.longrepr[2]
    no_corpus = not (config.rootpath.parent / "shared" / "corpus").is_dir()
    if "hardware GPU" not in reason and not (no_corpus and "corpus" in reason):
        report.outcome = "failed"
        report.longrepr = f"{reason}\nHere, a skipped test is a failure."
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)
