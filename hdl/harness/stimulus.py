"""Gives every input its value: random, held, streamed from the host, or a reset sequence."""

from collections.abc import Mapping
from dataclasses import dataclass

from twoflop.hdl.errors import InputError
from twoflop.hdl.harness.generator import Generator
from twoflop.hdl.harness.options import Settings
from twoflop.hdl.harness.scaffold import Scaffold
from twoflop.hdl.harness.schedule import Schedule
from twoflop.hdl.ir.build import (
    FALSE,
    TRUE,
    add,
    and_,
    bit,
    const,
    mux,
    not_,
    shift_right,
    xor,
    zext,
)
from twoflop.hdl.ir.circuit import Circuit, Input, InputKind, Register
from twoflop.hdl.ir.derived import any_of
from twoflop.hdl.ir.node import Node, Op

_RESET_EDGES = 8


def held_name(port: str) -> str:
    """The register that holds an input between its clock's edges, and between directed steps."""
    return f"@held/{port}"


@dataclass(frozen=True)
class Applied:
    values: Mapping[str, Node]  # by input, but for those that a testbench drives
    resetting: Node  # that the ports named as resets are active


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


class _Ports:
    def __init__(
        self,
        circuit: Circuit,
        settings: Settings,
        scaffold: Scaffold,
        schedule: Schedule,
        generator: Generator,
    ) -> None:
        self.circuit, self.settings = circuit, settings
        self.scaffold, self.schedule, self.generator = scaffold, schedule, generator
        self.idle: dict[Node, int] = {}
        self.gray: set[Node] = set()
        for synchronizer in circuit.synchronizers:
            first = circuit.named[synchronizer.first]
            assert isinstance(first, Register)
            self.idle[unmarked(first.next)] = first.init
            if synchronizer.gray and first.width > 1:
                self.gray.add(unmarked(first.next))

    def reset_sequence(self) -> Node:
        if not self.settings.reset:
            return FALSE
        count = self.scaffold.register("@resetting", _RESET_EDGES.bit_length(), shared=True)
        active = not_(bit(count, -1))
        step = and_(active, self.schedule.slowest_edge())
        self.scaffold.assign(count, add(count, zext(step, count.width)))
        return active

    def random(self, port: Input, held: Node) -> Node:
        if port.clock is None:
            raise InputError(
                f"it is not clear which clock the input '{port.name}' belongs to",
                port.place,
                advice="Say so with --port-clock PORT=CLOCK, or give it --hold or --reset.",
            )
        edge, chance = self.schedule.edges[port.clock], self.settings.bias.get(port.name, 0.5)
        if port.node in self.gray:
            value = _gray_successor(held, self.generator.biased(1, chance))
        else:
            value = self.generator.biased(port.width, chance)
        if edge is not TRUE or port.node in self.gray:
            self.scaffold.assign(held, mux(edge, value, held))
            value = held
        return value

    def steady(self, port: Input, last: Node, value: Node) -> Node:
        """Keep a data port as it was while any reader's grant holds."""
        grants = (
            each.grant for each in self.circuit.data_ports if unmarked(each.source) is port.node
        )
        return mux(any_of(*grants), last, value)


def apply_inputs(
    circuit: Circuit,
    settings: Settings,
    scaffold: Scaffold,
    schedule: Schedule,
    generator: Generator,
    *,
    directed: bool,
    streamed: Mapping[str, Node],
) -> Applied:
    """In a directed run, the ports that are not `streamed` keep what the host gave them."""
    ports = _Ports(circuit, settings, scaffold, schedule, generator)
    resetting = ports.reset_sequence()
    values = {}
    for port in (port for port in circuit.inputs if port.driver is None):
        name = port.name
        held = scaffold.register(held_name(name), port.width, start=ports.idle.get(port.node, 0))
        quiet = port.kind is InputKind.RESET and name not in settings.bias
        is_random = port.kind is InputKind.RANDOM or not (
            directed or quiet or name in settings.per_lane
        )
        if name in streamed:
            value = streamed[name]
            scaffold.assign(held, value)
        elif name in settings.constants:
            value, is_random = const(settings.constants[name], port.width), False
        elif name in settings.reset:
            value = resetting if settings.reset[name] else not_(resetting)
        elif is_random:
            value = ports.random(port, held)
        else:
            value = const(0, port.width) if quiet and not directed else held
        if port.kind is InputKind.DATA and port.clock:
            last = scaffold.register(f"@last/{name}", port.width)
            value = ports.steady(port, last, value) if is_random else value
            scaffold.assign(last, mux(schedule.edges[port.clock], value, last))
        values[name] = value
    return Applied(values, resetting)
