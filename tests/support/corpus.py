"""Finds the public files that tests are parametrised over."""

from pathlib import Path

import pytest

CORPUS = Path(__file__).resolve().parents[3] / "shared" / "corpus"


def corpus_files(*patterns):
    """A test parameter for each matching file, or one that skips."""
    if not CORPUS.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason="the corpus is absent"))]
    found = [path for pattern in patterns for path in sorted(CORPUS.glob(pattern))]
    return [pytest.param(path, id=path.name) for path in found]
