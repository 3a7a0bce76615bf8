"""Turns checks, assumptions and covers into a verdict for each lane."""

from collections.abc import Iterator, Mapping, Sequence

from twoflop.hdl.crossings.analysis import clocks_of
from twoflop.hdl.drivers.builder import TICK, HarnessBuilder
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.build import (
    EMPTY,
    add,
    and_,
    concat,
    const,
    mux,
    not_,
    or_,
    signal,
    sub,
    xor,
)
from twoflop.hdl.ir.circuit import Circuit, Memory, Monitor, MonitorKind, Register, Write
from twoflop.hdl.ir.derived import all_of, any_of, equals
from twoflop.hdl.ir.node import Node, sources
from twoflop.hdl.limits import MAX_MONITORS

# A lane stops at its first broken check or assumption, and writes one word: the tick, and above
# it the monitor's number plus one. This is a memory, as kernels keep those out of their registers.
VERDICT = "@verdict"
TICK_BITS = 48
_NUMBER_BITS = MAX_MONITORS.bit_length()
STOPPED = signal("@stopped", 1)


def gray_monitors(
    circuit: Circuit, builder: HarnessBuilder, resets: Mapping[str, Node], resetting: Node
) -> Iterator[Monitor]:
    """That the source of each Gray-coded req changes one bit at a time, unless it is reset."""
    for synchronizer in circuit.synchronizers:
        first = circuit.named[synchronizer.first]
        assert isinstance(first, Register)
        if not synchronizer.gray or first.width < 2:
            continue
        last = builder.register(f"@gray/{first.name}", first.width)
        builder.assign(last, first.next)
        clocks = [
            clock for name in sources([first.next]) for clock in clocks_of(circuit.named[name])
        ]
        armed = builder.register(f"@armed/{first.name}", 1)
        builder.assign(armed, not_(any_of(resetting, *(resets[clock] for clock in clocks))))
        change = xor(last, first.next)
        yield Monitor(
            kind=MonitorKind.CHECK,
            name=f"'{synchronizer.name}' changes one bit at a time",
            clock=None,
            enable=armed,
            condition=equals(and_(change, sub(change, const(1, first.width))), 0),
            place=synchronizer.place,
        )


def cover_name(number: int) -> str:
    return f"@covered/{number}"


def add_verdict(
    monitors: Sequence[Monitor], builder: HarnessBuilder, watching: Mapping[str | None, Node]
) -> tuple[Memory, Node]:
    """The verdict, and that what a lane reaches on this tick still counts.

    `watching` says, for each clock, that it rises and that no reset has turned checks off.
    """
    if len(monitors) > MAX_MONITORS:
        raise InputError(
            f"the design is past the limit of {MAX_MONITORS:,} checks, assumptions and covers",
            monitors[MAX_MONITORS].place,
            advice="Join several conditions into one check with `&`.",
        )
    stopped = builder.register(STOPPED.name, 1)
    broken: dict[int, Node] = {}
    # An assumption comes before the checks: a lane that breaks it has no say on this tick either.
    for number, monitor in sorted(
        enumerate(monitors), key=lambda m: m[1].kind is not MonitorKind.ASSUME
    ):
        if monitor.kind is not MonitorKind.COVER:
            broken[number] = all_of(
                watching[monitor.clock], monitor.enable, not_(monitor.condition)
            )
    any_broken = any_of(*broken.values())
    dropped = any_of(
        *(node for n, node in broken.items() if monitors[n].kind is MonitorKind.ASSUME)
    )
    live = not_(or_(stopped, dropped))

    for number, monitor in enumerate(monitors):
        if monitor.kind is MonitorKind.COVER:
            covered = builder.register(cover_name(number), 1)
            hit = all_of(watching[monitor.clock], monitor.enable, monitor.condition)
            builder.assign(covered, or_(covered, and_(hit, live)))

    builder.assign(stopped, or_(stopped, any_broken))
    tick = builder.register("@tick", TICK_BITS, shared=True)
    if broken:
        builder.assign(tick, add(tick, const(1, TICK_BITS)))
    which = const(0, _NUMBER_BITS)
    for number, node in reversed(broken.items()):
        which = mux(node, const(number + 1, _NUMBER_BITS), which)
    width = TICK_BITS + _NUMBER_BITS
    write = Write(
        clock=TICK,
        enable=and_(any_broken, not_(stopped)),
        address=EMPTY,
        data=concat(tick, which),
        mask=const(-1, width),
    )
    return Memory(name=VERDICT, width=width, depth=1, writes=(write,)), live
