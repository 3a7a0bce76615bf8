"""The manual's example runs, and prints what the manual says."""

import re
import subprocess
import sys
from pathlib import Path

MANUAL = Path(__file__).parents[3] / "docs" / "command-graph.md"


def test_the_example():
    example = re.search(r"```python\n(.*?)```.*?```text\n(.*?)```", MANUAL.read_text("utf-8"), re.S)
    assert subprocess.check_output([sys.executable, "-c", example[1]], text=True) == example[2]
