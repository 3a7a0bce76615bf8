"""SARIF, as GitHub's code scanning needs it."""

import json

import pytest
from support.sign_offs import finding, sign_off

from twoflop.hdl.errors import Location


@pytest.fixture
def run_of(tmp_path, monkeypatch):
    """The working directory is `hw`, inside a repository."""
    for name in (".git", "hw"):
        (tmp_path / "repo" / name).mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repo" / "hw")

    def run_of(result):
        result.save_sarif(tmp_path / "cdc.sarif")
        log = json.loads((tmp_path / "cdc.sarif").read_text())
        assert log["version"] == "2.1.0"
        [run] = log["runs"]
        return run

    return run_of


def place(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


@pytest.mark.parametrize(("strict", "warning"), [(False, "warning"), (True, "error")])
def test_all_that_is_not_proved_is_a_result_of_a_rule_with_help(run_of, strict, warning):
    findings = [
        finding(),
        finding("waived", "unstable-data", "mode", reason="set before the reset ends"),
        finding("held", "reset-domain"),
        finding("failed", "missed-pulse"),
        finding("failed"),
    ]
    unused = {"the waiver 'old' matches no crossing": Location("waivers.txt", 4)}
    run = run_of(sign_off(*findings, strict=strict, unused_waivers=unused))
    waived = [{"kind": "external", "justification": "set before the reset ends"}]
    assert [(each["ruleId"], each["level"], each["suppressions"]) for each in run["results"]] == [
        ("torn-vector", "error", []),
        ("reset-domain", "note", []),
        ("missed-pulse", warning, []),
        ("unstable-data", "note", waived),
        ("unused-waiver", warning, []),
    ]
    rules = {each["id"]: each for each in run["tool"]["driver"]["rules"]}
    for each in run["results"]:
        texts = ("shortDescription", "fullDescription", "help")
        assert all(rules[each["ruleId"]][key]["text"] for key in texts)


def test_paths_start_at_the_repository_and_a_symptom_points_to_its_cause(run_of, tmp_path):
    cause = finding("failed", file="rtl/my fifo#1.v", line=7)
    symptom = finding("failed", "unstable-data", cause=cause.crossing, file=tmp_path / "ip.v")
    first, second = run_of(sign_off(cause, symptom))["results"]
    inside, outside = "hw/rtl/my%20fifo%231.v", (tmp_path / "ip.v").as_uri()
    assert [*map(place, first["locations"] + first["relatedLocations"])] == [
        (inside, 7),
        (inside, 2),
    ]
    assert [*map(place, second["relatedLocations"])] == [(outside, 2), (inside, 7)]
    assert "symptom of torn-vector: count -> meta" in second["message"]["text"]


def test_a_fingerprint_follows_the_crossing_and_not_its_line(run_of):
    def prints(line):
        findings = (finding("failed", target=name, line=line) for name in "xy")
        return [each["partialFingerprints"] for each in run_of(sign_off(*findings))["results"]]

    assert prints(3) == prints(30) and prints(3)[0] != prints(3)[1]


def test_a_name_is_neither_a_placeholder_nor_a_link(run_of):
    [result] = run_of(sign_off(finding("failed", source="{0}", target="[a](1)")))["results"]
    assert result["message"]["text"].startswith("{{0}} -> [a] (1) ")


def test_what_has_no_place_is_a_notification(run_of):
    run = run_of(sign_off(finding("failed", place=None)))
    notices = run["invocations"][0]["toolExecutionNotifications"]
    assert run["results"] == [] and notices[0]["message"]["text"].startswith("count -> meta")
