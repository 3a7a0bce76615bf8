"""Joins one-bit gates and flip-flops, given in any order, into a circuit."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.formats.files import design_name, quoted
from twoflop.hdl.ir.build import FALSE, TRUE, signal
from twoflop.hdl.ir.circuit import (
    Assignment,
    Circuit,
    Clock,
    Input,
    InputKind,
    Note,
    Output,
    Register,
    Surface,
)
from twoflop.hdl.ir.names import Names
from twoflop.hdl.ir.node import LoopError, Node, sources, walk

Logic = Callable[[Sequence[Node]], Node]

_LOOP_LINES = 8  # of a long loop, a message shows this many


@dataclass(frozen=True, slots=True)
class _Gate:
    logic: Logic
    operands: list[Node]


@dataclass(frozen=True, slots=True)
class _FlipFlop:
    data: Node
    init: int
    clock: Node | None


class GateNetlist:
    """Collects what a reader finds. A net is held as the one-bit signal of its name."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._drivers: dict[Node, Location] = {}
        self._first_uses: dict[Node, Location] = {}
        self._inputs: dict[Node, Location] = {}
        self._outputs: dict[Node, Location] = {}
        self._clocks: dict[Node, Location] = {}
        self._gates: dict[Node, _Gate] = {}
        self._flip_flops: dict[Node, _FlipFlop] = {}
        self._notes: list[Note] = []

    def note(self, text: str, place: Location, kind: str = "") -> None:
        self._notes.append(Note(text=text, kind=kind, place=place))

    def input(self, name: str, place: Location) -> None:
        if signal(name, 1) not in self._inputs:
            self._inputs[self._drive(name, place)] = place

    def clock(self, name: str, place: Location) -> None:
        self.input(name, place)
        self._clocks[signal(name, 1)] = place

    def output(self, name: str, place: Location) -> None:
        self._outputs.setdefault(self._use(name, place), place)

    def gate(self, name: str, logic: Logic, operands: Iterable[str], place: Location) -> None:
        nets = [self._use(operand, place) for operand in operands]
        self._gates[self._drive(name, place)] = _Gate(logic, nets)

    def flip_flop(
        self, name: str, data: str, place: Location, init: int = 0, clock: str | None = None
    ) -> None:
        control = self._use(clock, place) if clock else None
        flip_flop = _FlipFlop(self._use(data, place), init, control)
        self._flip_flops[self._drive(name, place)] = flip_flop

    def _use(self, name: str, place: Location) -> Node:
        net = _net(name, place)
        self._first_uses.setdefault(net, place)
        return net

    def _drive(self, name: str, place: Location) -> Node:
        net = _net(name, place)
        if net in self._drivers:
            raise InputError(f"the net {quoted(name)} has two drivers", self._drivers[net], place)
        self._drivers[net] = place
        return net

    def circuit(self) -> Circuit:
        if not self._outputs and not self._flip_flops:
            raise InputError(f"{self._path} has no outputs and no flip-flops")
        value = self._values()
        names = Names(net.name for net in value)
        clock = self._clock(value)
        reset = Input(name=names.claim("rst"), width=1, clock="sync", kind=InputKind.RESET)
        inputs = [
            Input(name=net.name, width=1, clock="sync", place=place)
            for net, place in self._inputs.items()
            if net is not clock
        ]
        outputs = []
        for net, place in self._outputs.items():
            name = names.claim(f"{net.name}_out") if net in self._inputs else net.name
            if name != net.name:
                self.note(
                    f"the output {quoted(net.name)} is an input too, so it is {name!r}",
                    place,
                    "outputs that are inputs too, and so are renamed",
                )
            outputs.append(Output(name=name, value=value[net], place=place))
        shown = {output.value for output in outputs}
        registers = [
            Register(
                name=net.name,
                width=1,
                clock="sync",
                next=value[each.data],
                init=each.init,
                surface=Surface.VISIBLE if net in shown else Surface.DATA,
                assignments=(
                    Assignment(condition=TRUE, value=value[each.data], place=self._drivers[net]),
                ),
                imported=True,
                place=self._drivers[net],
            )
            for net, each in self._flip_flops.items()
        ]
        return Circuit(
            name=design_name(self._path),
            clocks=(Clock(name="sync", reset=reset.name),),
            inputs=(*inputs, reset),
            outputs=tuple(outputs),
            registers=tuple(registers),
            notes=tuple(self._notes),
        )

    def _values(self) -> dict[Node, Node]:
        """What each net carries, in terms of inputs and flip-flops."""
        gates = self._gates
        try:
            order = walk(
                [*self._drivers, *self._first_uses],
                lambda net: gates[net].operands if net in gates else (),
            )
        except LoopError as loop:
            raise InputError(
                f"a combinational loop runs through the net {quoted(loop.nodes[0].name)}",
                *(self._drivers[net] for net in loop.nodes[:_LOOP_LINES]),
                advice="Every loop needs a flip-flop.",
            ) from None
        value: dict[Node, Node] = {}
        for net in order:
            if gate := gates.get(net):
                value[net] = gate.logic([value[operand] for operand in gate.operands])
            elif net in self._drivers:
                value[net] = net
            else:
                value[net] = FALSE
                self.note(
                    f"nothing drives {quoted(net.name)}, so it is 0",
                    self._first_uses[net],
                    "undriven nets",
                )
        return value

    def _clock(self, value: dict[Node, Node]) -> Node | None:
        """The one net that is named as the clock, if any is. It is no port."""
        clocks = dict(self._clocks)
        for net, flip_flop in self._flip_flops.items():
            if (control := flip_flop.clock) is None:
                continue
            if control not in self._drivers:
                message = f"nothing drives the clock {quoted(control.name)}"
                raise InputError(message, self._drivers[net], advice="List it as an input.")
            if (clock := value[control]) not in self._inputs:
                raise InputError(
                    f"the clock {quoted(control.name)} is derived from logic",
                    self._drivers[net],
                    self._drivers[control],
                    advice="Clock every flip-flop from one input, and use enables.",
                )
            clocks.setdefault(clock, self._drivers[net])
        if len(clocks) > 1:
            raise InputError(
                f"this netlist has {len(clocks)} clocks, and may have only one",
                *list(clocks.values())[:2],
                advice="For several clocks, load the design's Verilog.",
            )
        read = [*self._outputs, *(each.data for each in self._flip_flops.values())]
        for clock, place in clocks.items():
            if clock.name in sources(value[net] for net in read):
                raise InputError(f"the clock {quoted(clock.name)} is also read as data", place)
        return next(iter(clocks), None)


def _net(name: str, place: Location) -> Node:
    if name.startswith("@"):
        raise InputError(f"a name cannot start with '@', as {quoted(name)} does", place)
    return signal(name, 1)
