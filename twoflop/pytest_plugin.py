"""The pytest plugin: hunts as tests, and their failure files as regression tests.

pytest loads it in every project of an environment, so it imports the rest only when it is used.
"""

import hashlib
import math
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from twoflop.cosim.compare.comparison import Comparison
    from twoflop.cosim.hunt.result import HuntResult

_SECONDS = 2.0  # of a hunt whose test does not say


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("twoflop").addoption
    add("--twoflop-seed", type=int, metavar="N", help="the seed of every hunt and cosim")
    add(
        "--twoflop-effort",
        type=float,
        default=1.0,
        metavar="X",
        help="multiplies each hunt's seconds and cycles; 0 only replays the kept failures",
    )
    add("--twoflop-engine", metavar="ENGINE", help="auto, gpu, fragment or reference")
    add("--twoflop-rtl", metavar="SIMULATOR", help="amaranth, icarus, verilator or ghdl")


def pytest_configure(config: pytest.Config) -> None:
    if not 0 <= config.getoption("twoflop_effort") < math.inf:
        raise pytest.UsageError("--twoflop-effort takes a number from 0 up")


def _chosen(config: pytest.Config, *names: str) -> dict[str, Any]:
    """What the command line says, which comes before what a test does."""
    values = {name: config.getoption(f"twoflop_{name}") for name in names}
    return {name: value for name, value in values.items() if value is not None}


def _file_name(text: str, more: str = "") -> str:
    """Safe on every system, and distinct for distinct texts."""
    safe = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:60].strip("-")
    digest = hashlib.sha256((text + more).encode(errors="replace")).hexdigest()[:8]
    return safe if safe == text + more else f"{safe}-{digest}"


class _Hunter:
    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._config, self._calls = request.config, 0
        test = request.node.nodeid.partition("::")[2]
        self._folder = request.path.parent / "failures" / request.path.stem / _file_name(test)

    def _replay(self, file: Path, design: object, arguments: dict[str, Any]) -> None:
        from twoflop.cosim.hunt.replay import replay

        __tracebackhide__ = True
        engine = {key: arguments[key] for key in ("engine", "profile") if key in arguments}
        result = replay(file, design, **engine, **_chosen(self._config, "rtl"))
        if not result.passed:
            advice = "Delete the file if it no longer applies.\n" * bool(result.broken_assumption)
            pytest.fail(f"the kept failure {file}\n{advice}{result.report()}", pytrace=False)
        if result.notes:
            text = f"the kept failure {file} may no longer test anything: {'; '.join(result.notes)}"
            warnings.warn(text, stacklevel=3)

    def __call__(self, design: object, /, **arguments: Any) -> "HuntResult":
        from twoflop.cosim.hunt.hunt import hunt
        from twoflop.hdl.errors import InputError

        __tracebackhide__ = True
        self._calls += 1
        arguments |= _chosen(self._config, "seed", "engine")
        for file in sorted(self._folder.glob(f"{self._calls}-*.json")):
            self._replay(file, design, arguments)

        effort = self._config.getoption("twoflop_effort")
        seconds, cycles = arguments.get("seconds"), arguments.get("cycles")
        if not effort:
            # The test still gets a result to look at, but no demand that only a hunt could meet.
            arguments |= {"seconds": None, "cycles": 1, "lanes": 1, "require_covers": False}
        else:
            seconds = _SECONDS if seconds is None and cycles is None else seconds
            arguments["seconds"] = seconds and seconds * effort
            arguments["cycles"] = cycles and math.ceil(cycles * effort)
        result = hunt(design, **arguments)
        # With no effort, an assumption that drops the one tick of the one lane says nothing.
        if result.passed or not (effort or result.failures):
            return result
        lines = [result.report()]
        if result.shrunk:
            first, seed = result.failures[0], arguments.get("seed", 0)
            name = _file_name(first.name, f"{seed} {first.lane} {result.shrunk.story}")
            file = self._folder / f"{self._calls}-{name}.json"
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                result.shrunk.save(file)
                lines.append(f"Commit {file}, and this test replays it from now on.")
            except OSError as error:
                lines.append(f"The failure could not be kept in {file}: {error.strerror}")
            except InputError as error:
                lines.append(f"The failure could not be kept: {error}")
        pytest.fail("\n".join(lines), pytrace=False)


@pytest.fixture
def hunt(request: pytest.FixtureRequest) -> Callable[..., "HuntResult"]:
    """`twoflop.hunt`, after a replay of this test's kept failures. Any failure fails the test."""
    return _Hunter(request)


@pytest.fixture
def cosim(pytestconfig: pytest.Config) -> Callable[..., "Comparison"]:
    """`twoflop.assert_equivalent`, with the seed, engine and simulator of the command line."""

    def compare(design: object, /, **arguments: Any) -> "Comparison":
        from twoflop.cosim.compare.cosimulate import assert_equivalent

        __tracebackhide__ = True
        return assert_equivalent(
            design, **arguments | _chosen(pytestconfig, "seed", "engine", "rtl")
        )

    return compare
