"""Starts a Verilog simulator under cocotb, and talks to its lanes."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from twoflop.cosim.sides.player import Job, Pin, Plan, Reply
from twoflop.cosim.sides.tools import find_cocotb
from twoflop.cosim.sides.verilog import Unit
from twoflop.hdl.errors import InputError, ToolError

SETUP_VARIABLE = "TWOFLOP_COCOTB_SETUP"


class CocotbSession:
    def __init__(self, unit: Unit, connections: Sequence[Connection], log: Path) -> None:
        self._unit, self._connections, self._log = unit, connections, log

    @contextlib.contextmanager
    def _talking(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, ConnectionError):
            output = self._log.read_text(errors="replace").strip().splitlines()[-12:]
            if not self._unit.emitted and any("SimFailure" in line for line in output):
                raise InputError(
                    "the Verilog ended the simulation itself",
                    advice="Compare the design alone, with no testbench or `$finish` in it.",
                ) from None
            raise ToolError("the RTL simulator stopped", advice="\n".join(output)) from None

    def widths(self) -> Mapping[Pin, int | None]:
        with self._talking():
            self._connections[0].send(None)
            widths: Mapping[Pin, int | None] = self._connections[0].recv()
        return widths

    def play(self, jobs: Sequence[Job]) -> list[Reply]:
        with self._talking():
            for connection, job in zip(self._connections, jobs, strict=True):
                connection.send(job)
            return [connection.recv() for connection in self._connections]


def _environment(unit: Unit, setup: Path) -> dict[str, str]:
    from cocotb_tools import config

    # Settings of a user's own cocotb runs must not reach this one.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("COCOTB_", "GPI_"))}
    libraries = [str(config.libs_dir), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return inherited | {
        SETUP_VARIABLE: str(setup),
        "GPI_USERS": f"{find_cocotb().path};{config.pygpi_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
        "LD_LIBRARY_PATH": os.pathsep.join(libraries),
        "COCOTB_TOPLEVEL": unit.top,
        "COCOTB_TEST_MODULES": "twoflop.cosim.sides.cocotb_lanes",
        "COCOTB_RESULTS_FILE": str(unit.scratch / "results.xml"),
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "COCOTB_LOG_LEVEL": "WARNING",
        "GPI_LOG_LEVEL": "ERROR",
        "OPENBLAS_NUM_THREADS": "1",  # the process forks
    }


@contextlib.contextmanager
def cocotb_session(
    command: Sequence[str | Path], unit: Unit, plan: Plan, lanes: int
) -> Iterator[CocotbSession]:
    """`command` runs the compiled `unit` with cocotb's library loaded."""
    ours: tuple[Any, ...]
    ours, theirs = zip(*(Pipe() for _ in range(lanes)), strict=True)
    descriptors = [connection.fileno() for connection in theirs]
    setup, log = unit.scratch / "setup.pickle", unit.scratch / "simulator.log"
    paths = {pin: unit.paths_of(pin) for pin in plan.pins}
    setup.write_bytes(pickle.dumps((plan, paths, descriptors)))
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=unit.source.folder,
            env=_environment(unit, setup),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            pass_fds=descriptors,
            start_new_session=True,
        )
    try:
        for connection in theirs:
            connection.close()
        yield CocotbSession(unit, ours, log)
    finally:
        # A lane ends when its connection does, unless the Verilog has it caught in a loop.
        for connection in ours:
            connection.close()
        try:
            process.wait(timeout=1)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
