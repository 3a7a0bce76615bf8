"""Wraps a design into a circuit of one clock, with no resets, that runs by itself."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from twoflop.hdl.crossings.analysis import with_drivers
from twoflop.hdl.drivers.builder import TICK, HarnessBuilder
from twoflop.hdl.drivers.coverage import (
    WORD_POINTS,
    Point,
    add_coverage,
    coverage_word,
    find_activity,
    find_points,
)
from twoflop.hdl.drivers.generator import Generator
from twoflop.hdl.drivers.probes import probes
from twoflop.hdl.drivers.randomization import Randomization, random_starts, with_free_clocks
from twoflop.hdl.drivers.schedule import Schedule, streamed_edge
from twoflop.hdl.drivers.signature import add_signature
from twoflop.hdl.drivers.stimulus import apply_inputs, streamed_input
from twoflop.hdl.drivers.verdict import STOPPED, add_verdict, cover_name, gray_monitors
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.build import FALSE, TRUE, and_, const, mux, not_, signal
from twoflop.hdl.ir.circuit import (
    Circuit,
    Clock,
    Input,
    Monitor,
    MonitorKind,
    Output,
    Register,
    nodes_in,
)
from twoflop.hdl.ir.derived import all_of
from twoflop.hdl.ir.node import LoopError, Node, sources
from twoflop.hdl.ir.rewrite import resolve, substitute
from twoflop.hdl.model.metastability import Doubts, add_doubts, open_to_doubt
from twoflop.hdl.model.options import Settings
from twoflop.hdl.passes.simplify import simplify


@dataclass(frozen=True, kw_only=True)
class Mode:
    """Where the inputs come from, and whether the run is recorded.

    Modes that differ only in the first four fields share one state.
    """

    directed: bool = False
    streamed_inputs: frozenset[str] = frozenset()
    streamed_edges: bool = False
    recorded: bool = False

    activity: bool = False  # checks, states and outputs are watched; a hunt has `reached` instead
    randomization: Randomization | None = None  # a hunt's
    transcribed: bool = False  # the outputs are all that chance has decided
    scripted: bool = False  # the inputs, named as those outputs, decide it instead
    reached: frozenset[int] | None = None  # coverage is gathered, of all points but these


@dataclass(frozen=True, kw_only=True, eq=False)
class Harness:
    """What an engine runs."""

    # Its inputs are streamed from the host, and its outputs to it, a row for each tick.
    circuit: Circuit
    # For registers that do not start at their `init`: logic of the lane's number and the seed.
    starts: Mapping[str, Node]
    # Logic of the lane's number and its registers, each to be summed over the lanes, modulo 2**32.
    totals: Mapping[str, Node]
    monitors: Sequence[Monitor]  # by the numbers that verdicts and covers use
    unions: frozenset[str] = frozenset()  # the totals that are OR-ed, and not summed
    points: Sequence[Point] = ()  # of coverage, those already reached included
    watched: Sequence[int] = ()  # the point that each bit of coverage stands for

    def reached(self, totals: Mapping[str, int]) -> frozenset[int]:
        """The points that these totals show, and those that had been reached before."""
        missed = (
            point
            for index, point in enumerate(self.watched)
            if not totals[coverage_word(index // WORD_POINTS)] >> index % WORD_POINTS & 1
        )
        return frozenset(range(len(self.points))).difference(missed)


def _cleared(register: Register, value: Node, condition: Node | None = None) -> Node:
    if register.async_reset is None:
        return value
    cleared = const(register.async_reset.value, register.width)
    return mux(condition or register.async_reset.condition, cleared, value)


def _resets(circuit: Circuit) -> dict[str, Node]:
    ports = {port.name: port.driver or port.node for port in circuit.inputs}
    return {clock.name: ports[clock.reset] if clock.reset else FALSE for clock in circuit.clocks}


def _with_resets(circuit: Circuit) -> Circuit:
    resets = _resets(circuit)

    def reset(register: Register) -> Register:
        active = resets[register.clock] if register.resettable else FALSE
        value = mux(active, const(register.init, register.width), register.next)
        return replace(register, next=_cleared(register, value), assignments=())

    return replace(circuit, registers=tuple(map(reset, circuit.registers)))


def _visible(circuit: Circuit, inputs: Mapping[Node, Node]) -> dict[Node, Node]:
    """What logic sees of each input and register: an asynchronous reset acts at once."""
    cleared = [
        register for register in circuit.registers if register.async_reset and register.width
    ]
    stored = {
        register.node: signal(f"@stored/{register.name}", register.width) for register in cleared
    }
    definitions = {**inputs, **{each.node: _cleared(each, stored[each.node]) for each in cleared}}
    try:
        seen = resolve(definitions, definitions)
    except LoopError as loop:
        register = next(each for each in cleared if each.node in loop.nodes)
        raise InputError(
            f"the asynchronous reset of '{register.name}' depends on that register", register.place
        ) from None
    restored = substitute([seen[node] for node in definitions], {v: k for k, v in stored.items()})
    return {node: restored[seen[node]] for node in definitions}


def _settled(
    circuit: Circuit, following: Mapping[str, Node], visible: Mapping[Node, Node]
) -> dict[str, Node]:
    """Clear the registers whose asynchronous reset the tick itself raises, however briefly."""
    cleared = [register for register in circuit.registers if register.async_reset]
    conditions = [
        register.async_reset.condition for register in circuit.registers if register.async_reset
    ]
    now = substitute(conditions, {k: v for k, v in visible.items() if k.name in following})
    after = substitute(
        [now[condition] for condition in conditions],
        {each.node: following[each.name] for each in circuit.registers if each.width},
    )
    return {**following} | {
        register.name: _cleared(register, following[register.name], after[now[condition]])
        for register, condition in zip(cleared, conditions, strict=True)
    }


def wrap(design: Circuit, settings: Settings, mode: Mode) -> Harness:
    builder, randomization = HarnessBuilder(mode.scripted), mode.randomization
    settings = with_free_clocks(settings) if randomization else settings
    generator = Generator(builder)
    streamed = {
        port.name: signal(streamed_input(port.name), port.width)
        for port in design.inputs
        if port.name in mode.streamed_inputs
    }
    given = {c.name: signal(streamed_edge(c.name), 1) for c in design.clocks if mode.streamed_edges}
    schedule = Schedule(builder, settings, given, generator, randomization)
    edges = schedule.edges

    circuit = with_drivers(design)
    applied = apply_inputs(
        circuit,
        settings,
        builder,
        schedule,
        generator,
        directed=mode.directed,
        streamed=streamed,
        random_resets=bool(randomization and randomization.resets),
    )
    resets = _resets(circuit)
    reset_now = {clock: and_(edges[clock], reset) for clock, reset in resets.items()}
    monitors = [*circuit.monitors, *gray_monitors(circuit, builder, reset_now, applied.resetting)]
    as_written, circuit = circuit, _with_resets(circuit)

    doubts = Doubts({}, ())
    if settings.aperture and len(edges) > 1:
        doubts = add_doubts(circuit, open_to_doubt(design, settings), builder, schedule, generator)
    monitors += doubts.monitors

    awake = not_(applied.resetting)
    watching: dict[str | None, Node] = {None: awake}
    watching |= {clock: all_of(awake, edge, not_(resets[clock])) for clock, edge in edges.items()}
    verdict, live = add_verdict(monitors, builder, watching)
    low, high = add_signature([port.value for port in circuit.outputs], builder)

    inputs = {
        port.node: applied.values[port.name]
        for port in circuit.inputs
        if port.width and not port.driver
    }
    visible = _visible(circuit, inputs)
    by_registers = _visible(circuit, {})

    def after_tick(captured: Mapping[str, Node]) -> dict[str, Node]:
        values = {}
        for each in circuit.registers:
            value = _cleared(each, captured[each.name]) if each.name in captured else each.next
            values[each.name] = mux(edges[each.clock], value, each.node)
        return _settled(circuit, values, by_registers)

    following = after_tick(doubts.captured)
    points = list(find_activity(as_written, monitors, watching, live)) if mode.activity else []
    if mode.reached is not None:
        clocked = {clock: and_(edge, not_(resets[clock])) for clock, edge in edges.items()}
        points = list(find_points(as_written, monitors, watching, clocked, following))
    watched = [number for number in range(len(points)) if number not in (mode.reached or ())]
    hits = [points[number][1] for number in watched]
    reached = add_coverage(hits, TRUE if mode.activity else live, builder)
    if randomization and randomization.initial_values:
        builder.starts |= dict(random_starts(circuit, builder))
    circuit = replace(
        circuit,
        memories=tuple(
            replace(
                memory,
                writes=tuple(
                    replace(write, clock=TICK, enable=and_(edges[write.clock], write.enable))
                    for write in memory.writes
                ),
            )
            for memory in circuit.memories
        ),
    )
    outputs = dict(builder.transcript) if mode.transcribed else {}
    if mode.recorded:
        exact = after_tick({}) if doubts.captured and not given else {}
        names = [name for name in doubts.captured if name in exact]
        outputs = probes(
            circuit, schedule, {n: exact[n] for n in names}, {n: following[n] for n in names}
        )
    if mode.recorded and mode.scripted:
        # So that the harness's own checks can be evaluated on the trace, as the design's can.
        own = {name: each.node for name, each in builder.registers.items()} | builder.streams
        read = sources(node for monitor in monitors for node in nodes_in(monitor))
        outputs |= {f"register/{name}": own[name] for name in read if name in own}

    flat = Circuit(
        name=design.name,
        clocks=(Clock(name=TICK),),
        inputs=tuple(
            Input(name=node.name, width=node.width, clock=TICK, shared=node in given.values())
            for node in (*streamed.values(), *given.values(), *builder.streams.values())
            if node.width
        ),
        outputs=tuple(Output(name=name, value=value) for name, value in outputs.items()),
        registers=(
            *(
                replace(each, clock=TICK, next=following[each.name], async_reset=None)
                for each in circuit.registers
            ),
            *builder.registers.values(),
        ),
        memories=(*circuit.memories, verdict),
    )
    totals = {"low": low, "high": high, STOPPED.name: STOPPED, **reached}
    for number, monitor in enumerate(monitors):
        if monitor.kind is MonitorKind.COVER:
            totals[cover_name(number)] = signal(cover_name(number), 1)
    return Harness(
        circuit=simplify(flat.mapped(substitute(flat.nodes(), visible))),
        starts=builder.starts,
        totals=totals,
        monitors=monitors,
        unions=frozenset(reached),
        points=[point for point, _ in points],
        watched=watched,
    )
