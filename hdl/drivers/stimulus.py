"""Gives every input its value: random, held, streamed from the host, or a reset sequence."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from twoflop.hdl.drivers.builder import HarnessBuilder
from twoflop.hdl.drivers.generator import Generator
from twoflop.hdl.drivers.schedule import Schedule
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.build import (
    FALSE,
    TRUE,
    add,
    and_,
    bit,
    const,
    lshr,
    mux,
    not_,
    or_,
    shift_right,
    xor,
    zext,
)
from twoflop.hdl.ir.circuit import Circuit, Input, InputKind, Register
from twoflop.hdl.ir.derived import any_of, equals
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.model.options import Settings

RESET_EDGES = 8
_PULSE_BITS = 10  # a random reset starts on one edge in 2**3 to one in 2**10


def held_name(port: str) -> str:
    """The register that holds an input between its clock's edges, and between directed steps."""
    return f"@held/{port}"


def streamed_input(port: str) -> str:
    return f"@input/{port}"


@dataclass(frozen=True)
class Applied:
    values: Mapping[str, Node]  # by input, but for those that a testbench drives
    resetting: Node  # that a port named as a reset is active


def unmarked(node: Node) -> Node:
    """What a node is, behind the ports that it is seen through."""
    while node.op is Op.WIRE:
        node = node.args[0]
    return node


def _gray_successor(code: Node, step: Node) -> Node:
    number = code
    for level in range((code.width - 1).bit_length()):
        number = xor(number, shift_right(number, 1 << level))
    number = add(number, zext(step, code.width))
    return xor(number, shift_right(number, 1))


def _sampled(circuit: Circuit) -> Iterator[tuple[Node, Register, bool]]:
    """What each synchronizer samples, its first stage, and whether that is a Gray code."""
    for synchronizer in circuit.synchronizers:
        first = circuit.named[synchronizer.first]
        assert isinstance(first, Register)
        yield unmarked(first.next), first, synchronizer.gray and first.width > 1


def resting_values(circuit: Circuit, settings: Settings) -> dict[str, int]:
    """For each input, what a script gives it to make nothing happen."""
    idle = {node: 0 if gray else first.init for node, first, gray in _sampled(circuit)}
    values = {port.name: idle.get(port.node, 0) for port in circuit.inputs}
    for port in circuit.inputs:
        if (chance := settings.bias.get(port.name, 0.5)) != 0.5:
            values[port.name] = ones(port.width) if chance > 0.5 else 0
    return values | {name: 1 - level for name, level in settings.reset.items()}


def pulsed_resets(circuit: Circuit, settings: Settings) -> list[Input]:
    """The resets that belong to one clock, and that nothing else drives."""
    taken = {*settings.constants, *settings.per_lane, *settings.bias}
    return [
        port
        for port in circuit.inputs
        if (port.kind is InputKind.RESET or port.name in settings.reset)
        and port.clock
        and not (port.driver or port.name in taken)
    ]


class _Ports:
    def __init__(
        self,
        circuit: Circuit,
        settings: Settings,
        builder: HarnessBuilder,
        schedule: Schedule,
        generator: Generator,
    ) -> None:
        self.circuit, self.settings = circuit, settings
        self.builder, self.schedule, self.generator = builder, schedule, generator
        self.idle = {node: first.init for node, first, _ in _sampled(circuit)}
        self.gray = {node for node, _, gray in _sampled(circuit) if gray}

    def reset_sequence(self) -> Node:
        if not self.settings.reset:
            return FALSE
        count = self.builder.register("@resetting", RESET_EDGES.bit_length(), shared=True)
        active = not_(bit(count, -1))
        step = and_(active, self.schedule.slowest_edge())
        self.builder.assign(count, add(count, zext(step, count.width)))
        return active

    def pulses(self, port: Input) -> Node:
        """Resets now and then. Groups differ in how often they come, and how long they last."""
        assert port.clock
        builder, name = self.builder, port.name

        def odds(what: str, width: int, fewest: int) -> Node:
            dropped = builder.draw_below(const(width - fewest + 1, 32))
            start = lshr(const(-1, width), dropped)
            mask = builder.register(f"@{what}/{name}", width, start=start, shared=True)
            return equals(and_(self.generator.shared(width), mask), 0)

        active = builder.register(f"@pulse/{name}", 1, shared=True)
        following = mux(active, not_(odds("release", 4, 1)), odds("strike", _PULSE_BITS, 3))
        builder.assign(active, mux(self.schedule.edges[port.clock], following, active))
        return active

    def decided(self, port: Input, chance: Node) -> Node:
        return self.builder.decided(streamed_input(port.name), chance)

    def random(self, port: Input, held: Node) -> Node:
        if port.clock is None:
            raise InputError(
                f"it is not clear which clock the input '{port.name}' belongs to",
                port.place,
                advice="Say so with --port-clock PORT=CLOCK, or give it --hold or --reset.",
            )
        edge, chance = self.schedule.edges[port.clock], self.settings.bias.get(port.name, 0.5)
        if port.node in self.gray:
            # A script has the steps and not the code, so that no edit of it can skip a code.
            step = self.decided(port, and_(edge, self.generator.biased(1, chance)))
            self.builder.assign(held, mux(edge, _gray_successor(held, step), held))
            return held
        value = self.generator.biased(port.width, chance)
        if edge is not TRUE:
            self.builder.assign(held, mux(edge, value, held))
            value = held
        return self.decided(port, value)

    def steady(self, port: Input, last: Node, value: Node) -> Node:
        """Keep a data port as it was while any reader's grant holds."""
        grants = (
            each.grant for each in self.circuit.data_ports if unmarked(each.source) is port.node
        )
        return mux(any_of(*grants), last, value)


def apply_inputs(
    circuit: Circuit,
    settings: Settings,
    builder: HarnessBuilder,
    schedule: Schedule,
    generator: Generator,
    *,
    directed: bool,
    streamed: Mapping[str, Node],
    random_resets: bool,
) -> Applied:
    """In a directed run, the ports that are not `streamed` keep what the host gave them."""
    ports = _Ports(circuit, settings, builder, schedule, generator)
    starting = ports.reset_sequence()
    pulsed = pulsed_resets(circuit, settings) if random_resets else []
    pulses = {port.name: ports.pulses(port) for port in pulsed}
    active = dict.fromkeys(settings.reset, starting)
    values = {}
    for port in (port for port in circuit.inputs if port.driver is None):
        name = port.name
        held = builder.register(held_name(name), port.width, start=ports.idle.get(port.node, 0))
        quiet = port.kind is InputKind.RESET and name not in settings.bias
        is_random = port.kind is InputKind.RANDOM or not (
            directed or quiet or name in settings.per_lane
        )
        if name in streamed:
            value = streamed[name]
            builder.assign(held, value)
        elif name in settings.constants:
            value, is_random = const(settings.constants[name], port.width), False
        elif name in settings.reset:
            inverted = const(1 - settings.reset[name], 1)
            value = ports.decided(port, xor(or_(starting, pulses.get(name, FALSE)), inverted))
            active[name] = xor(value, inverted)
        elif is_random:
            value = ports.random(port, held)
        elif quiet and not directed:
            value = ports.decided(port, pulses.get(name, FALSE))
        else:
            value = held
        if port.kind is InputKind.DATA and port.clock:
            last = builder.register(f"@last/{name}", port.width)
            value = ports.steady(port, last, value) if is_random else value
            builder.assign(last, mux(schedule.edges[port.clock], value, last))
        values[name] = value
    return Applied(values, any_of(*active.values()))
