"""Measures twoflop in a process of its own, which can be ended if a compiler takes too long."""

import multiprocessing
import time
from collections import deque
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.bundle import Entry, read_circuit
from benchmarks.peer import SEED
from benchmarks.timing import median_rate
from twoflop.cosim.simulate.engines import EngineChoice
from twoflop.cosim.simulate.experiment import Experiment
from twoflop.hdl.drivers.builder import LANE, HarnessBuilder
from twoflop.hdl.drivers.harness import Mode
from twoflop.hdl.drivers.signature import add_signature
from twoflop.hdl.errors import ToolError, TwoflopError
from twoflop.hdl.ir.reference import Evaluator
from twoflop.hdl.limits import MAX_TICKS

_SIGNATURE = "@signature"
_MOST_COMPARED, _FEWEST_TICKS = 1 << 16, 100
# For a design with no peer. The lanes span three groups, and so three clock schedules.
_REFERENCE_LANES, _REFERENCE_TICKS = 70, 1000


@dataclass(frozen=True, kw_only=True)
class WorkerJob:
    entry: Entry
    engine: str
    kernel: str
    lanes: int


@dataclass(frozen=True, kw_only=True)
class SignatureSample:
    """The signature registers of the timed run's first lanes, after `ticks`."""

    ticks: int
    registers: NDArray[np.uint64]

    def signature(self, lanes: int) -> str:
        """The signature of a run of only the first lanes."""
        low, high = add_signature([], HarnessBuilder())
        state = {LANE.name: np.arange(lanes, dtype=np.uint64), _SIGNATURE: self.registers[:lanes]}
        shares = Evaluator([low, high])(state)
        return "".join(f"{int(shares[half].sum()) % (1 << 32):08x}" for half in (high, low))


@dataclass(frozen=True, kw_only=True)
class SignatureCheck:
    against: str
    lanes: int
    ticks: int
    signature: str
    expected: str


@dataclass(frozen=True, kw_only=True)
class Timed:
    kernel: str
    rate: float
    set_up_seconds: float
    sample: SignatureSample
    check: SignatureCheck | None  # against the reference engine


class GaveUp(Exception):
    """The time allowed is over."""


class _Run:
    """What `simulate` does for a long run, but with one engine that is advanced bit by bit."""

    def __init__(self, bundle: Path, job: WorkerJob) -> None:
        experiment = Experiment(
            read_circuit(bundle, job.entry),
            {"hold": job.entry.row.hold, "reset": job.entry.row.reset},
            choice=choice_of(job.engine, job.kernel),
            lanes=job.lanes,
            first_lane=0,
            seed=SEED,
            results_only=True,
            ticks=MAX_TICKS,
        )
        self._circuit = experiment.harness(Mode()).circuit
        self.engines = [experiment.open(batch) for batch in experiment.batches()]
        self.ticks = 0

    def advance(self, ticks: int) -> float:
        start = time.perf_counter()
        for engine in self.engines:
            deque(engine.advance(self._circuit, ticks, {}, lambda _: None), maxlen=0)
        self.ticks += ticks
        return time.perf_counter() - start

    def sample(self) -> SignatureSample:
        # A second run with fewer lanes could choose another kernel, and so prove nothing.
        registers = self.engines[0].read(_SIGNATURE)[:_MOST_COMPARED]
        return SignatureSample(ticks=self.ticks, registers=np.array(registers, np.uint64))


def choice_of(engine: str, kernel: str) -> EngineChoice:
    """A profile of the fragment engine can stand among the kernels."""
    if kernel in ("desktop", "mobile"):
        return EngineChoice("fragment", profile=kernel)
    return EngineChoice(engine, kernel)


def _against_reference(bundle: Path, job: WorkerJob, run: _Run) -> SignatureCheck:
    lanes = min(job.lanes, _REFERENCE_LANES)
    reference = _Run(
        bundle, WorkerJob(entry=job.entry, engine="reference", kernel="auto", lanes=lanes)
    )
    for each in (run, reference):
        each.advance(_REFERENCE_TICKS - each.ticks)
    return SignatureCheck(
        against="reference",
        lanes=lanes,
        ticks=_REFERENCE_TICKS,
        signature=run.sample().signature(lanes),
        expected=reference.sample().signature(lanes),
    )


def _measure(parent: Connection, bundle: Path, job: WorkerJob, seconds: float) -> Timed:
    start = time.perf_counter()
    run = _Run(bundle, job)
    run.advance(1)
    set_up = time.perf_counter() - start
    check = None if job.entry.has_peer else _against_reference(bundle, job, run)
    parent.send(None)
    parent.recv()
    rate = job.lanes * median_rate(run.advance, seconds)
    run.advance(max(0, _FEWEST_TICKS - run.ticks))
    kernel = run.engines[0].kernel
    return Timed(kernel=kernel, rate=rate, set_up_seconds=set_up, sample=run.sample(), check=check)


def _work(parent: Connection, bundle: Path, job: WorkerJob, seconds: float) -> None:
    try:
        parent.send(_measure(parent, bundle, job, seconds))
    except TwoflopError as error:
        parent.send(ToolError(str(error)))


class Worker:
    """Sets up at once, but measures only when told to, so that it has the machine to itself."""

    def __init__(self, bundle: Path, job: WorkerJob, seconds: float, patience: float) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(theirs, bundle, job, seconds))
        self._process.start()
        theirs.close()
        self._seconds, self._patience, self._started = seconds, patience, time.monotonic()

    def _receive(self, deadline: float, doing: str) -> Any:
        if not self._pipe.poll(max(0.0, deadline - time.monotonic())):
            self.close()
            raise GaveUp(f"{doing} took over {self._patience:g} s")
        try:
            answer = self._pipe.recv()
        except EOFError:
            raise ToolError(f"the process died in {doing}") from None
        if isinstance(answer, ToolError):
            raise answer
        return answer

    def wait_until_ready(self) -> None:
        self._receive(self._started + self._patience, "set-up")

    def measure(self) -> Timed:
        self._pipe.send(None)
        deadline = time.monotonic() + self._patience + 10 * self._seconds
        timed: Timed = self._receive(deadline, "measuring")
        return timed

    def close(self) -> None:
        self._process.kill()
        self._process.join()
