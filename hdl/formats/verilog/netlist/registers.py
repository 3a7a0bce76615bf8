"""Gathers flip-flops into registers that have the names of the source's variables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice

from twoflop.hdl.errors import Location
from twoflop.hdl.formats.verilog.draft import MOST_ASSIGNMENTS, ClockName
from twoflop.hdl.formats.verilog.netlist.logic import Logic, branches
from twoflop.hdl.formats.verilog.netlist.memories import ClockOf, clocked_read
from twoflop.hdl.formats.verilog.netlist.nets import Cell, Nets, Variable, number
from twoflop.hdl.formats.verilog.refusals import load_error
from twoflop.hdl.ir.bits import bits_of
from twoflop.hdl.ir.build import FALSE, TRUE, and_, concat, const, is_const, mux, not_, slice_
from twoflop.hdl.ir.circuit import Assignment, AsyncReset, Register
from twoflop.hdl.ir.node import Node

_RESET_DEPTH = 8  # of the logic that Yosys puts before set and clear inputs


@dataclass(frozen=True)
class _Bit:
    """A flip-flop: which bit of which cell, and how it is reset without a clock."""

    cell: Cell
    index: int
    clock: ClockName
    async_reset: Node
    clear_value: int


class Registers:
    def __init__(
        self, logic: Logic, clock_of: ClockOf, writers: Mapping[str, Sequence[Cell]]
    ) -> None:
        self._logic = logic
        self._clock_of = clock_of
        self._writers = writers
        self._next = cache(self._next_value)
        self._bits = cache(self._flip_flops)

    def of(self, variable: Variable) -> Iterator[Register]:
        """One register for each stretch of a variable's bits that share clock and reset."""
        netlist = self._logic.netlist
        bits: list[_Bit | None] = []
        for net in variable.nets:
            cell, index = netlist.drivers.get(net, (None, 0))
            stored = isinstance(cell, Cell) and cell.is_clocked and net not in netlist.refusals
            bits.append(self._bits(cell)[index] if stored else None)
        start = 0
        for _, group in groupby(bits, lambda each: each and (each.clock, each.async_reset)):
            run = list(group)
            if flip_flops := [each for each in run if each]:
                yield self._register(variable, start, flip_flops)
            start += len(run)

    def _register(self, variable: Variable, start: int, bits: Sequence[_Bit]) -> Register:
        width, first = len(bits), bits[0]
        held = following = slice_(self._logic.value(variable.nets), start, width)
        if isinstance(first.clock, str):
            runs = self._logic.netlist.runs(variable.nets[start : start + width])
            following = concat(*(slice_(self._next(cell), *span) for cell, *span in runs))
        init = variable.init.rjust(variable.width, "x")[::-1][start : start + width][::-1]
        unset = sum(1 << index for index, digit in enumerate(reversed(init)) if digit == "x")
        clear_value = sum(each.clear_value << index for index, each in enumerate(bits))
        return self._logic.draft.register(
            variable,
            start,
            clock=first.clock,
            next=following,
            init=number(init),
            unset=0 if "MEMID" in first.cell.parameters else unset,
            async_reset=None
            if first.async_reset is FALSE
            else AsyncReset(condition=first.async_reset, value=clear_value),
            assignments=self._assignments(bits, held, following),
            place=first.cell.place,
        )

    def _next_value(self, cell: Cell) -> Node:
        logic = self._logic
        held = logic.value(next(iter(cell.outputs.values())))
        if "MEMID" in cell.parameters:
            word = clocked_read(logic, cell, self._writers[cell.parameters["MEMID"]])
            return mux(logic.value(cell.inputs["EN"]), word, held)
        value = logic.value(cell.inputs["D"], cell.place)
        enable = logic.active(cell, "EN") if "EN" in cell.inputs else TRUE
        if "AD" in cell.inputs and not is_const(logic.value(cell.inputs["AD"])):
            # Some bits load themselves, and so hold during the reset.
            enable = and_(enable, not_(logic.active(cell, "ALOAD")))
        if "SRST" not in cell.inputs:
            return mux(enable, value, held)
        reset = logic.active(cell, "SRST")
        if cell.type == "$sdffce":
            reset = and_(reset, enable)
        return mux(reset, const(cell["SRST_VALUE"], cell.width), mux(enable, value, held))

    def _flip_flops(self, cell: Cell) -> list[_Bit]:
        clock = self._clock_of(cell)
        clears = self._clears(cell)
        if clears is None:
            clock = self._logic.draft.refused(load_error(cell.place), 1)
            clears = [(FALSE, 0)] * cell.width
        return [_Bit(cell, index, clock, *clear) for index, clear in enumerate(clears)]

    def _clears(self, cell: Cell) -> list[tuple[Node, int]] | None:
        """For each bit, when it is reset without a clock, and to what."""
        logic, indices = self._logic, range(cell.width)
        if cell.type.startswith("$adff"):
            condition = logic.active(cell, "ARST")
            return [(condition, cell["ARST_VALUE"] >> index & 1) for index in indices]
        if cell.type.startswith("$aldff"):
            condition, clears = logic.active(cell, "ALOAD"), []
            for net, own in zip(cell.inputs["AD"], cell.outputs["Q"], strict=True):
                loaded = logic.value([net])
                if condition is FALSE or loaded is logic.value([own]):  # the reset leaves it alone
                    clears.append((FALSE, 0))
                elif is_const(loaded):
                    clears.append((condition, loaded.number))
                else:
                    return None
            return clears
        if cell.type.startswith("$dffsr"):
            sets, resets = (bits_of(logic.active(cell, n), _RESET_DEPTH) for n in ("SET", "CLR"))
            pairs = list(zip(sets, resets, strict=True))
            if not all(FALSE in pair for pair in pairs):
                return None
            return [(reset, 0) if set_ is FALSE else (set_, 1) for set_, reset in pairs]
        return [(FALSE, 0)] * cell.width

    def _assignments(
        self, bits: Sequence[_Bit], held: Node, following: Node
    ) -> tuple[Assignment, ...]:
        cell = bits[0].cell
        if "D" in cell.inputs and all(each.cell is cell for each in bits):
            nets = [cell.inputs["D"][each.index] for each in bits]
            found = list(islice(self._statements(nets, cell), MOST_ASSIGNMENTS + 1))
            if len(found) <= MOST_ASSIGNMENTS:
                return tuple(each for each in found if each.value is not held)
        return (Assignment(condition=TRUE, value=following, place=cell.place),)

    def _statements(self, nets: Nets, flip_flop: Cell) -> Iterator[Assignment]:
        """The branches of an always block that give `nets` their value."""
        logic, block = self._logic, flip_flop.place

        def in_block(place: Location | None) -> bool:
            if not place or not block or place.file != block.file:
                return False
            return block.line <= place.line <= flip_flop.last_line

        enable = logic.active(flip_flop, "EN") if "EN" in flip_flop.inputs else TRUE
        pending = [(enable, nets, block)]
        while pending:
            condition, nets, place = pending.pop()
            cell, start, width = next(logic.netlist.runs(nets))
            if isinstance(cell, Cell) and cell.branches and width == len(nets):
                for select, values, branch in branches(cell):
                    taken = logic.value([select])
                    if (both := and_(condition, taken)) is not FALSE:
                        pending.append((both, values[start : start + width], branch or place))
                    condition = and_(condition, not_(taken))
            else:
                # Yosys keeps the line of an operator and of a branch, but not of an assignment.
                if isinstance(cell, Cell) and not cell.is_clocked and in_block(cell.place):
                    place = cell.place
                yield Assignment(condition=condition, value=logic.value(nets), place=place)
