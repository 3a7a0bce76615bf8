from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from support.engines import ENGINES

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_tuning_profile(monkeypatch, tmp_path_factory):
    """The user's own profile is neither read nor written."""
    monkeypatch.setenv("TWOFLOP_TUNING", str(tmp_path_factory.getbasetemp() / "absent.json"))


# These run the same gates as the other sliced kernels, and llvmpipe is slow to compile them.
SLOW_ENGINES = ("array", "chunks")


@pytest.fixture(
    params=[
        pytest.param(each, marks=[pytest.mark.slow] * (each in SLOW_ENGINES)) for each in ENGINES
    ],
    scope="session",
)
def engine(request):
    """The keywords that put a Simulator on each engine and kernel in turn."""
    return ENGINES[request.param]


@pytest.fixture(scope="session")
def corpus():
    folder = Path(__file__).resolve().parents[2] / "shared" / "corpus"
    if not folder.is_dir():
        pytest.skip("the corpus is absent")
    return folder
