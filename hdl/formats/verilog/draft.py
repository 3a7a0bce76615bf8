"""What every importer gathers about a module, and the steps that make a circuit of it."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.formats.verilog.clocks import refused_clock, with_input_clocks
from twoflop.hdl.formats.verilog.pruning import without_refused
from twoflop.hdl.formats.verilog.synchronizers import with_synchronizers
from twoflop.hdl.ir.bits import separate_clocks
from twoflop.hdl.ir.build import FALSE, concat, const, is_const, parts_of, sext, signal
from twoflop.hdl.ir.circuit import (
    Assignment,
    AsyncReset,
    Circuit,
    Clock,
    Note,
    Register,
    Surface,
)
from twoflop.hdl.ir.names import Names
from twoflop.hdl.ir.node import LoopError, Node, Op
from twoflop.hdl.ir.rewrite import resolve, substitute
from twoflop.hdl.passes.originals import with_original

X_NOTES = "uses of x, taken as 0"
MOST_ASSIGNMENTS = 64  # that are kept for one register; they serve only messages and coverage

# The name of a clock; or the stand-in for a clock that is refused; or None if it stands still.
ClockName = str | Node | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Declaration:
    """A net or variable of the source."""

    name: str
    public: bool  # the source spells its name
    width: int
    offset: int = 0  # the lower bound of its range
    ascending: bool = False  # declared [0:7]
    signed: bool = False
    module: str = ""
    place: Location | None = None

    def label(self, start: int, width: int) -> str:
        """Some of the bits, as Verilog selects them."""
        if width == self.width:
            return self.name
        high, low = (
            self.offset + (self.width - 1 - index if self.ascending else index)
            for index in (start + width - 1, start)
        )
        return f"{self.name}[{low}]" if width == 1 else f"{self.name}[{high}:{low}]"


class Draft:
    """Logic reads a variable's flip-flops as one signal of its name, until `finish` splits it."""

    def __init__(self, names: Iterable[str] = ()) -> None:
        self.names = Names(names)
        self.input_ports: set[str] = set()
        self.clock_ports: set[str] = set()
        self.notes: dict[Note, None] = {}
        self.refusals: dict[str, InputError] = {}  # by the name of the signal that stands in
        self.first_tick = signal(self.names.claim("$initstate"), 1)
        self._origins: dict[str, tuple[Declaration, int]] = {}  # a register's variable, first bit

    def refused(self, error: InputError, width: int) -> Node:
        """A stand-in for what the IR cannot hold. If it reaches an output, `error` is raised."""
        name = f"@refused{len(self.refusals)}"
        self.refusals[name] = error
        return signal(name, width)

    def note(self, text: str, place: Location | None, kind: str = "", module: str = "") -> None:
        self.notes[Note(text=text, kind=kind, module=module, place=place)] = None

    def note_x(self, place: Location | None, module: str = "") -> None:
        self.note("an x is taken as 0", place, X_NOTES, module)

    def note_undriven(self, net: Declaration | None, reader: Location | None) -> None:
        name = repr(net.name) if net and net.public else "a net"
        place, module = (net.place or reader, net.module) if net else (reader, "")
        self.note(f"{name} has undriven bits, which are 0", place, "undriven nets", module)

    def note_unset_words(self, memory: Declaration, missing: int, depth: int) -> None:
        text = f"{missing} of the {depth} words of '{memory.name}' have no initial value"
        kind = "memories with no initial value"
        self.note(f"{text}, and start at 0", memory.place, kind, memory.module)

    def clock(self, rising: Node, place: Location | None) -> ClockName:
        """The clock of a block that runs when `rising` goes from 0 to 1."""
        if is_const(rising):
            self.note("the clock of this block never changes", place, "blocks that never run")
            return None
        if rising.name in self.refusals:
            return rising
        if rising.op is Op.SIGNAL and rising.name in self.input_ports:
            self.clock_ports.add(rising.name)
            return rising.name
        return self.refused(refused_clock(rising, self.input_ports, place), 1)

    def register(
        self,
        variable: Declaration,
        start: int,
        *,
        clock: ClockName,
        next: Node,
        init: int,
        unset: int,
        async_reset: AsyncReset | None,
        assignments: tuple[Assignment, ...],
        place: Location | None,
    ) -> Register:
        """The register for the bits of `variable` from `start` up. `place` is of its block."""
        width = next.width
        name = variable.label(start, width)
        if name != variable.name:
            name = self.names.claim(name)
        self._origins[name] = variable, start
        if not isinstance(clock, str):
            next = concat(*[clock] * width) if clock else signal(name, width)
        return Register(
            name=name,
            width=width,
            signed=variable.signed and width == variable.width,
            clock=clock if isinstance(clock, str) else "",
            next=next,
            init=init,
            unset=unset if variable.public else 0,
            resettable=False,
            async_reset=async_reset,
            assignments=assignments,
            imported=True,
            module=variable.module,
            place=variable.place or place,
        )

    def finish(self, parts: Circuit, source: object, memories: Iterable[str]) -> Circuit:
        """The circuit of `parts`, whose inputs still hold the clocks. Cosim will run `source`.

        The `memories`, and the registers that the source names, stay even if nothing reads them.
        """
        circuit = self._with_pieces(self._with_clocks(parts))
        public = (name for name, (variable, _) in self._origins.items() if variable.public)
        refusals = self.refusals | {
            clock.name: InputError(
                f"the clock '{clock.name}' is also used as data, which cannot be simulated",
                clock.place,
                advice="A clock may only clock flip-flops. Forward or gate it outside this module.",
            )
            for clock in circuit.clocks
        }
        circuit = without_refused(circuit, refusals, [*public, *memories])
        _require_no_reset_loop(circuit)
        circuit = with_synchronizers(circuit, self._name_piece)
        if len(circuit.clocks) > 1:
            circuit = separate_clocks(circuit)
        variables = {
            register: (variable.name, start)
            for register, (variable, start) in self._origins.items()
            if register in circuit.named and variable.public
        }
        circuit = _with_surfaces(with_input_clocks(circuit))
        return with_original(circuit, source, self.clock_ports, variables)

    def _with_clocks(self, parts: Circuit) -> Circuit:
        ports = [port for port in parts.inputs if port.name in self.clock_ports]
        clocks = [Clock(name=port.name, place=port.place) for port in ports]
        clocks = clocks or [Clock(name=self.names.claim("sync"))]
        first_tick = Register(
            name=self.first_tick.name,
            width=1,
            clock="",
            next=FALSE,
            init=1,
            resettable=False,
            imported=True,
        )
        registers = (*parts.registers, first_tick)
        return replace(
            parts,
            clocks=tuple(clocks),
            inputs=tuple(port for port in parts.inputs if port.name not in self.clock_ports),
            registers=tuple(replace(r, clock=r.clock or clocks[0].name) for r in registers),
        )

    def _with_pieces(self, circuit: Circuit) -> Circuit:
        """Where a variable is several registers, have its readers read those."""
        pieces: dict[Declaration, list[Node]] = defaultdict(list)
        ends: dict[Declaration, int] = defaultdict(int)
        for register in circuit.registers:
            variable, start = self._origins.get(register.name, (None, 0))
            if variable and variable.name != register.name:
                pieces[variable] += [const(0, start - ends[variable]), register.node]
                ends[variable] = start + register.width
        wholes = {
            signal(each.name, each.width): concat(*nodes, const(0, each.width - ends[each]))
            for each, nodes in pieces.items()
        }
        return circuit.mapped(substitute(circuit.nodes(), wholes)) if wholes else circuit

    def _name_piece(self, register: Register, start: int, width: int) -> str:
        variable, first = self._origins[register.name]
        name = self.names.claim(variable.label(first + start, width))
        self._origins[name] = variable, first + start
        return name


def _require_no_reset_loop(circuit: Circuit) -> None:
    """A register shows its asynchronous reset at once, so that is a path through it."""
    resets = {
        r.node: sext(r.async_reset.condition, r.width) for r in circuit.registers if r.async_reset
    }
    try:
        resolve(resets, resets)
    except LoopError as loop:
        names = [node.name for node in loop.nodes if node in resets]
        raise InputError(
            f"a combinational loop runs through the asynchronous reset of '{names[0]}'",
            *(circuit.named[name].place for name in names),
            advice="Register the reset, or make it synchronous.",
        ) from None


def _with_surfaces(circuit: Circuit) -> Circuit:
    shown = {part for output in circuit.outputs for part in parts_of(output.value)}
    registers = (
        replace(each, surface=Surface.VISIBLE)
        if each.node in shown and each.surface is Surface.DATA
        else each
        for each in circuit.registers
    )
    wires = (wire for wire in circuit.wires if wire.name not in circuit.named)
    return replace(circuit, registers=tuple(registers), wires=tuple(wires))
