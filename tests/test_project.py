"""The rules that CI relies on."""

import subprocess
import sys
from pathlib import Path

SKIPS = """
import pytest

def test_tool(): pytest.skip("Verilator is not installed")
def test_gpu(): pytest.skip("needs a hardware GPU")
def test_corpus(): pytest.skip("the corpus is absent")
"""


def test_under_ci_only_a_missing_gpu_or_corpus_excuses_a_test(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    (project / "test_skips.py").write_text(SKIPS)
    (project / "pytest.ini").write_text(f"[pytest]\npythonpath = '{Path(__file__).parent}'\n")

    def summary():
        command = [sys.executable, "-m", "pytest", "-q", "-p", "support.no_skips"]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
        return done.stdout.splitlines()[-1].partition(" in ")[0]

    assert summary() == "1 failed, 2 skipped"
    (tmp_path / "shared" / "corpus").mkdir(parents=True)
    assert summary() == "2 failed, 1 skipped"
