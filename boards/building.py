"""From a design to a bitstream that meets timing."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from twoflop.boards.audit import audit
from twoflop.boards.binding import Binding, Pins, bind, unsynchronized_inputs
from twoflop.boards.board import Board
from twoflop.boards.clocks import Choice, choose, pin_source
from twoflop.boards.core import Core, make_core, require_room
from twoflop.boards.families.family import Family, Source
from twoflop.boards.families.table import family_of
from twoflop.boards.flow import Flow
from twoflop.boards.holding import held
from twoflop.boards.netlist import MappedNetlist
from twoflop.boards.power_on import changed_starts
from twoflop.boards.resources import Pin, Resources
from twoflop.boards.result import Build, ClockReport, TimingError, Usage
from twoflop.boards.table import to_board
from twoflop.boards.timing import Timing
from twoflop.boards.top import Top, constraints
from twoflop.hdl.errors import InputError, describe
from twoflop.hdl.ir.circuit import Circuit, InputKind
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.model.options import RunOptions, Settings, annotated, settings_for
from twoflop.hdl.passes.review import brief_warnings
from twoflop.hdl.rtl.convert import synthesizable
from twoflop.hdl.tools import scratch_folder

Folder = str | os.PathLike[str]
Progress = Callable[[str], None]

_SEEDS = 3  # placements that are tried, while the miss is small
_SMALL_MISS = 0.9
_NOTABLE_ERROR = 0.01  # of a frequency


def build(
    design: object,
    board: object,
    *,
    pins: Pins | None = None,
    clocks: Mapping[str, float] | None = None,
    hold: Mapping[str, int] | None = None,
    reset: Mapping[str, int] | None = None,
    port_clock: Mapping[str, str] | None = None,
    waive: Iterable[str] = (),
    out: Folder | None = None,
    progress: Progress | None = None,
) -> Build:
    """Build for a board's name, a `Board`, or an Amaranth platform, into `out` or build/BOARD.

    Raises `TimingError` if a clock is too fast for the design, and then leaves no bitstream.
    """
    options: RunOptions = {
        "clocks": clocks or {},
        "hold": hold or {},
        "reset": reset or {},
        "port_clock": port_clock or {},
        "waive": waive,
    }
    circuit = annotated(to_circuit(design), options)
    built = build_hardware(
        synthesizable(circuit), to_board(board), pins or {}, options, out, progress
    )
    doubts = brief_warnings(circuit, options["reset"])
    return replace(built, warnings=(*doubts, *built.warnings))


def build_hardware(
    circuit: Circuit,
    board: Board,
    pins: Pins,
    options: RunOptions,
    out: Folder | None,
    progress: Progress | None,
) -> Build:
    """`circuit` is hardware alone, and simplified."""
    job = _prepare(circuit, board, pins, options)
    say = progress or (lambda _: None)
    stem = re.sub(r"[^\w-]+", "_", circuit.name)[:100]
    folder = Path("build", board.name) if out is None else Path(out)
    with scratch_folder() as scratch:
        top = Top(job.platform, job.core, job.choices, job.binding, job.settings, job.clock_pins)
        flow = Flow(board.name, job.platform, job.family, job.core, top.module, scratch)
        bitstream = folder / f"{stem}{job.family.bitstream_suffix}"
        with _publishing(flow, bitstream):
            say("synthesizing")
            flow.synthesize()
            netlist = MappedNetlist(flow.netlist, job.family)
            say("placing and routing")
            timing = _placed(job, flow, netlist)
            result = _result(job, netlist, timing)
            if timing.margin(timing.worst) < 1:
                raise TimingError(_too_slow(timing), result)
            if flow.breaks_hold_times():
                advice = f"{bitstream.with_suffix('.nextpnr.log')} has the paths."
                raise TimingError(describe("nextpnr left a hold time unmet", (), advice), result)
            say("packing")
            flow.pack()
    return replace(result, bitstream=bitstream)


@dataclass(frozen=True, kw_only=True)
class _Job:
    board: Board
    platform: Any
    family: Family
    core: Core
    settings: Settings
    binding: Binding
    asked: Mapping[str, float | None]
    choices: Mapping[str, Choice]
    clock_pins: Mapping[str, Pin]
    warnings: tuple[str, ...]


def _prepare(circuit: Circuit, board: Board, pins: Pins, options: RunOptions) -> _Job:
    """All that can be checked before a tool runs."""
    platform = board.platform()
    family = family_of(platform)
    settings = settings_for(circuit, options)
    for name in settings.per_lane:
        raise InputError(f"a board has one copy of the design, so hold '{name}' at one value")
    asked = {clock.name: clock.mhz for clock in circuit.clocks}
    for name in options.get("clocks", {}):
        asked[name], highest = settings.mhz[name]
        if asked[name] != highest:
            raise InputError(f"on a board, '{name}' needs one frequency, not a range")
    require_room(circuit, family, board.name)

    resources = Resources(platform, family.header_attributes)
    binding = bind(circuit, pins, settings, resources)
    clock_pins = {pin.name: pin for pin in resources.pins if pin.mhz}
    clock_pins |= {pin.name: pin for pin in binding.clocks.values()}
    clock_pins.pop(platform.default_clk, None)
    choices = choose(asked, binding.clocks, _sources(platform, family, clock_pins), board.name)

    # A design with a reset of its own has to run while that reset is active.
    own_reset = any(
        p.name in settings.reset and p.kind is not InputKind.RESET for p in circuit.inputs
    )
    return _Job(
        board=board,
        platform=platform,
        family=family,
        core=make_core(circuit if own_reset else held(circuit), family),
        settings=settings,
        binding=binding,
        asked=asked,
        choices=choices,
        clock_pins=clock_pins,
        warnings=(
            *unsynchronized_inputs(circuit, binding, settings),
            *changed_starts(circuit, family, settings.reset),
        ),
    )


def board_mhz(platform: Any) -> float | None:
    """The frequency of the platform's own clock, if that is on a pin."""
    resource = platform.resources.get((platform.default_clk, 0))
    return float(resource.clock.frequency / 1e6) if resource and resource.clock else None


def _sources(platform: Any, family: Family, clock_pins: Mapping[str, Pin]) -> list[Source]:
    reference = board_mhz(platform)
    return [
        *([pin_source(platform.default_clk, reference)] if reference else []),
        *(pin_source(name, pin.mhz) for name, pin in clock_pins.items() if pin.mhz),
        *family.sources(platform, reference),
    ]


@contextmanager
def _publishing(flow: Flow, bitstream: Path) -> Iterator[None]:
    """An earlier build's files go first. Logs come in any case, a bitstream only on success."""
    kept = {bitstream.with_suffix(suffix): path for suffix, path in flow.products.items()}
    with _writing(bitstream.parent):
        bitstream.parent.mkdir(parents=True, exist_ok=True)
        for path in (bitstream, *kept):
            path.unlink(missing_ok=True)
    try:
        yield
    finally:
        with _writing(bitstream.parent):
            for path, made in kept.items():
                if made.exists():
                    shutil.copyfile(made, path)
    with _writing(bitstream.parent):
        shutil.copyfile(flow.bitstream, bitstream.with_suffix(".part")).replace(bitstream)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None


def _placed(job: _Job, flow: Flow, netlist: MappedNetlist) -> Timing:
    wanted = constraints(job.choices)
    for seed in range(1, _SEEDS + 1):
        flow.place(wanted, seed)
        timing = Timing(flow.report, netlist, job.core, wanted)
        if not (_SMALL_MISS <= timing.margin(timing.worst) < 1 or flow.breaks_hold_times()):
            break
    return timing


def _too_slow(timing: Timing) -> str:
    return "\n".join(
        timing.path(each, each).explained(
            f"'{each.clock}' misses timing: it runs at {each.mhz:.6g} MHz,"
            f" and its logic allows {achieved:.1f} MHz",
            f"Put a register in that path, or lower the frequency with --clock {each.clock}=MHZ.",
        )
        for each, achieved in timing.achieved.items()
        if achieved < each.mhz
    )


def _warnings(job: _Job, clocks: Iterable[ClockReport], timing: Timing) -> Iterator[str]:
    for each in clocks:
        choice = job.choices[each.name]
        if each.asked_mhz and (error := choice.error(each.asked_mhz)) > _NOTABLE_ERROR:
            yield (
                f"'{each.name}' runs at {each.target_mhz:.6g} MHz,"
                f" {error:.1%} off the {each.asked_mhz:g} MHz asked for"
            )
        if 1 <= each.achieved_mhz / each.target_mhz < 1 + choice.source.spread:
            yield (
                f"'{each.name}' allows {each.achieved_mhz:.1f} MHz, and its oscillator may run"
                f" as fast as {each.target_mhz * (1 + choice.source.spread):.1f} MHz"
            )
    # Nextpnr does not constrain these, but a Gray code or a grant holds only if they are short.
    for source, target, path in timing.crossings():
        if path.start and path.end and path.ns > 1000 / max(source.mhz, target.mhz / 2):
            yield path.explained(
                f"the crossing from '{source.clock}' to '{target.clock}' takes {path.ns:.1f} ns,"
                " so its bits may arrive later than what vouches for them",
                "Store the crossing value in a register before any logic.",
            )


def _result(job: _Job, netlist: MappedNetlist, timing: Timing) -> Build:
    family, circuit, counts = job.family, job.core.circuit, timing.utilization
    usage = {
        key: Usage(counts[name]["used"], counts[name]["available"])
        for name, key in family.resources.items()
        if name in counts
    }
    flip_flops = sum(map(netlist.is_flip_flop, netlist.cells.values()))
    usage = {
        "luts": usage["luts"],
        "flip_flops": Usage(flip_flops, counts[family.flip_flop_sites]["available"]),
    } | usage
    clocks = tuple(
        ClockReport(
            name=each.clock,
            source=str(job.choices[each.clock]),
            asked_mhz=job.asked[each.clock],
            target_mhz=each.mhz,
            achieved_mhz=achieved,
        )
        for each, achieved in timing.achieved.items()
        if not each.is_divided
    )
    return Build(
        board=job.board,
        bitstream=None,
        clocks=clocks,
        resources=usage,
        pins=job.binding.names,
        warnings=(
            *job.warnings,
            *audit(netlist, circuit, job.binding),
            *_warnings(job, clocks, timing),
        ),
    )
