"""Measures the rows of a bundle, twoflop and the peer in turn, and compares their signatures."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from benchmarks.bundle import Entry, read_circuit, read_index
from benchmarks.peer import CORES, Peer, compile_peers, processor
from benchmarks.rows import SpeedTarget
from benchmarks.worker import (
    GaveUp,
    SignatureCheck,
    SignatureSample,
    Timed,
    Worker,
    WorkerJob,
    choice_of,
)
from twoflop.cosim.simulate.engines import open_backend
from twoflop.hdl.errors import InputError, ToolError
from twoflop.hdl.ir.circuit import Circuit

_SWEEP_STEP = 8
_FEWEST_COMPARED = 33  # lanes, so that they span two groups
_Outcome = TypeVar("_Outcome")


@dataclass(frozen=True)
class _Room:
    lanes: int
    state_bytes: int  # of all lanes together


# A GPU needs millions of lanes to be busy. A processor is fastest while its cache holds them all.
_HARDWARE, _SOFTWARE = _Room(1 << 24, 1 << 30), _Room(1 << 16, 1 << 22)
_REFERENCE = _Room(1 << 8, 1 << 23)


@dataclass(frozen=True, kw_only=True)
class Options:
    rows: Sequence[str] | None  # None: all of the bundle's
    engine: str
    kernels: Sequence[str]
    lanes: int | None
    sweep: bool
    peer: str
    seconds: float
    patience: float
    jobs: int


@dataclass(frozen=True, kw_only=True)
class Line:
    """One measurement. Rates are in lane-ticks a second."""

    row: str
    kernel: str
    lanes: int
    target: SpeedTarget
    chosen: str = ""  # the kernel that ran
    rate: float | None = None
    set_up_seconds: float | None = None  # compiling included
    verilator_rate: float | None = None
    verilator_compile_seconds: float | None = None
    check: SignatureCheck | None = None
    skipped: str = ""
    error: str = ""

    @property
    def failed(self) -> bool:
        return bool(self.error or (self.check and self.check.signature != self.check.expected))


@dataclass(frozen=True, kw_only=True)
class Results:
    device: str
    processor: str
    cores: int
    verilator: str | None
    peer: str
    notes: dict[str, str]
    skipped: dict[str, str]
    lines: list[Line] = field(default_factory=list)


def _lanes_that_fit(circuit: Circuit, room: _Room) -> int:
    """The most lanes whose state fits, as a power of two."""
    bits = sum(register.width for register in circuit.registers)
    bits += sum(memory.width * memory.depth for memory in circuit.memories if memory.writes)
    fitting = max(1, 8 * room.state_bytes // max(1, bits))
    return min(room.lanes, 1 << fitting.bit_length() - 1)


def _room(engine: str) -> _Room:
    from twoflop.gpu.device import open_device

    if engine == "reference":
        return _REFERENCE
    return _SOFTWARE if open_device().is_software else _HARDWARE


def _jobs(bundle: Path, entry: Entry, options: Options, room: _Room) -> Iterator[WorkerJob]:
    if options.sweep:
        most = options.lanes or room.lanes
        steps = (_SWEEP_STEP**power for power in range(most.bit_length()))
        counts = [*(count for count in steps if count < most), most]
    else:
        counts = [options.lanes or _lanes_that_fit(read_circuit(bundle, entry), room)]
    for kernel in options.kernels:
        for lanes in counts:
            yield WorkerJob(entry=entry, engine=options.engine, kernel=kernel, lanes=lanes)


def _timings(
    bundle: Path, jobs: Sequence[WorkerJob], options: Options
) -> Iterator[tuple[WorkerJob, Timed | Exception]]:
    for first in range(0, len(jobs), options.jobs):
        batch = jobs[first : first + options.jobs]
        with ExitStack() as stack:
            workers = [
                stack.enter_context(closing(Worker(bundle, job, options.seconds, options.patience)))
                for job in batch
            ]
            problems = [_attempt(worker.wait_until_ready) for worker in workers]
            for job, worker, problem in zip(batch, workers, problems, strict=True):
                outcome = _attempt(worker.measure) if problem is None else problem
                worker.close()
                yield job, outcome


def _attempt(step: Callable[[], _Outcome]) -> _Outcome | Exception:
    try:
        return step()
    except (GaveUp, ToolError) as problem:
        return problem


def _against_peer(peer: Peer, sample: SignatureSample, lane_ticks: float) -> SignatureCheck:
    """All the ticks that were timed, in as many lanes as `lane_ticks` allow."""
    lanes = min(len(sample.registers), max(_FEWEST_COMPARED, int(lane_ticks / sample.ticks)))
    return SignatureCheck(
        against="Verilator",
        lanes=lanes,
        ticks=sample.ticks,
        signature=sample.signature(lanes),
        expected=peer.run(lanes, sample.ticks)[0],
    )


def run(bundle: Path, options: Options, say: Callable[[str], None]) -> Iterator[Results]:
    """The results so far: before the first measurement, and after each."""
    index = read_index(bundle)
    known = [*index.entries, *index.skipped]
    names = list(dict.fromkeys(options.rows or known))
    for name in (name for name in names if name not in known):
        raise InputError(f"the bundle has no row '{name}'", advice=f"It has {', '.join(known)}.")
    if options.peer != "none" and not index.verilator:
        raise InputError("the bundle has no peers", advice="Use `--peer none`.")
    backends = [open_backend(choice_of(options.engine, kernel)) for kernel in options.kernels]
    entries = {name: index.entries[name] for name in names if name in index.entries}
    room, peers = _room(options.engine), {}
    if options.peer != "none":
        say("compiling the peers")
        models = {n: bundle / each.folder / "model" for n, each in entries.items() if each.has_peer}
        peers = compile_peers(bundle / "runtime", models, public=options.peer == "public")
    results = Results(
        device=backends[0].device,
        processor=processor(),
        cores=CORES,
        verilator=index.verilator if peers else None,
        peer=options.peer,
        notes={name: entry.row.note for name, entry in entries.items() if entry.row.note},
        skipped={name: index.skipped[name] for name in names if name in index.skipped},
    )
    yield results

    peer_rate = functools.cache(lambda peer, threads: peer.rate(threads, options.seconds))
    jobs = [job for entry in entries.values() for job in _jobs(bundle, entry, options, room)]
    for job, timed in _timings(bundle, jobs, options):
        row = job.entry.row
        targets = {} if options.sweep else {_HARDWARE: row.hardware, _SOFTWARE: row.software}
        line = Line(
            row=row.name,
            kernel=job.kernel,
            lanes=job.lanes,
            target=targets.get(room, SpeedTarget()),
        )
        if isinstance(timed, GaveUp):
            line = replace(line, skipped=str(timed))
        elif isinstance(timed, Exception):
            line = replace(line, error=str(timed))
        else:
            line = replace(
                line,
                chosen=timed.kernel,
                rate=timed.rate,
                set_up_seconds=timed.set_up_seconds,
                check=timed.check,
            )
            if peer := peers.get(row.name):
                rate = peer_rate(peer, min(CORES, job.lanes))
                line = replace(
                    line,
                    verilator_rate=rate,
                    verilator_compile_seconds=peer.compile_seconds,
                    check=_against_peer(peer, timed.sample, rate * options.seconds),
                )
        results = replace(results, lines=[*results.lines, line])
        yield results
