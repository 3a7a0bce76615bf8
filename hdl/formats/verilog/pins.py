"""What tri-state nets add to an import: inout ports, checks for contention, and notes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from twoflop.hdl.errors import Location
from twoflop.hdl.formats.verilog.declaration import Declaration
from twoflop.hdl.formats.verilog.draft import Draft
from twoflop.hdl.ir.build import is_const, is_ones, is_zero, parts_of
from twoflop.hdl.ir.circuit import Inout, Monitor, Output
from twoflop.hdl.ir.nets import Drive, contention_checks
from twoflop.hdl.ir.node import Node

Resolve = Callable[[Node], Node]  # to logic over the inputs, the registers and the memories


class TriStateParts:
    """Gathers them while the logic is unfinished, and judges them when it is."""

    def __init__(self) -> None:
        self._pins: list[tuple[str, Drive, Node, Location | None]] = []
        self._rivals: list[tuple[str, Sequence[Drive], Location | None]] = []
        self._floating: list[tuple[Declaration, Node]] = []

    def add_pin(self, name: str, drive: Drive, pull: Node, place: Location | None) -> None:
        self._pins.append((name, drive, pull, place))

    def add_rivals(self, net: str, drives: Sequence[Drive], place: Location | None) -> None:
        self._rivals.append((net, drives, place))

    def add_floating(self, net: Declaration, mask: Node) -> None:
        self._floating.append((net, mask))

    def inouts(self, resolve: Resolve) -> tuple[Inout, ...]:
        return tuple(
            Inout(
                name=name,
                value=f"{name}.o",
                enable=f"{name}.oe",
                pull=_steady_ones(resolve(pull)),
                place=place,
            )
            for name, _, pull, place in self._pins
        )

    def outputs(self, own: Sequence[Output], resolve: Resolve) -> list[Output]:
        """The `own` ones, finished, and those that say what the design drives on each pin."""
        outputs = []
        for port in own:
            enable = port.enable and resolve(port.enable)
            enable = None if enable and is_ones(enable) else enable
            outputs.append(replace(port, value=resolve(port.value), enable=enable))
        for name, drive, _, place in self._pins:
            outputs.append(Output(name=f"{name}.o", value=resolve(drive.value), place=place))
            outputs.append(Output(name=f"{name}.oe", value=resolve(drive.enable), place=place))
        return outputs

    def checks(self, resolve: Resolve) -> list[Monitor]:
        return [
            check
            for net, drives, place in self._rivals
            for check in contention_checks(
                net, [Drive(*map(resolve, each)) for each in drives], place
            )
        ]

    def note(self, draft: Draft, resolve: Resolve) -> None:
        for net, mask in self._floating:
            if not is_zero(resolve(mask)):
                text = f"'{net.name}' has no pull, and is 0 where nothing drives it"
                draft.note(text, net.place, "tri-state nets with no pull", net.module)


def _steady_ones(value: Node) -> int:
    """The bits that are always 1."""
    number = start = 0
    for part in parts_of(value):
        number, start = number | (part.number if is_const(part) else 0) << start, start + part.width
    return number
