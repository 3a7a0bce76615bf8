"""Puts a netlist's ports, registers, memories and assertions together as a circuit."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.bits import separate_clocks
from twoflop.hdl.formats.verilog.clocks import Clocks, with_input_clocks
from twoflop.hdl.formats.verilog.logic import Logic
from twoflop.hdl.formats.verilog.memories import initial_contents, lower_memory, ports_of
from twoflop.hdl.formats.verilog.netlist import Cell, Netlist, Variable
from twoflop.hdl.formats.verilog.pruning import without_refused
from twoflop.hdl.formats.verilog.registers import Registers
from twoflop.hdl.formats.verilog.synchronizers import with_synchronizers
from twoflop.hdl.ir.build import FALSE, and_, concat, const, parts_of, signal
from twoflop.hdl.ir.circuit import (
    Circuit,
    Clock,
    Input,
    Monitor,
    MonitorKind,
    Output,
    Register,
    Surface,
    Wire,
)
from twoflop.hdl.ir.names import Names
from twoflop.hdl.ir.node import LoopError, Node
from twoflop.hdl.ir.rewrite import resolve, substitute
from twoflop.hdl.passes.originals import with_original

_MONITORS = {"assert": MonitorKind.CHECK, "assume": MonitorKind.ASSUME, "cover": MonitorKind.COVER}


class _Lowering:
    def __init__(self, netlist: Netlist) -> None:
        self.netlist = netlist
        self.logic = logic = Logic(netlist)
        self.clocks = Clocks(logic)
        self.clock_of = cache(self.clocks.of)
        for key, cells in ports_of(logic, "$meminit").items():
            logic.tables[key] = initial_contents(logic, key, cells)
        self.writers = ports_of(logic, "$memwr")
        self.gatherer = Registers(logic, self.clock_of, self.writers)

    def _variables_with_flip_flops(self) -> list[Variable]:
        clocked = (cell for cell in self.netlist.cells if cell.is_clocked)
        nets = (net for cell in clocked for nets in cell.outputs.values() for net in nets)
        owners = set(map(self.netlist.owners.__getitem__, nets))
        return [each for each in self.netlist.variables if each.public and each in owners]

    def _registers(self, variables: Iterable[Variable], done: set[Variable]) -> Iterator[Register]:
        """Of these variables, and of any temporary of Yosys's that turns out to be read."""
        while fresh := [each for each in (*variables, *self.logic.stored) if each not in done]:
            for variable in dict.fromkeys(fresh):
                done.add(variable)
                yield from self.gatherer.of(variable)

    def _monitors(self) -> Iterator[Monitor]:
        names = Names()
        cells = [cell for cell in self.netlist.cells if cell.type == "$check"]
        for cell in sorted(cells, key=lambda cell: cell.place.line if cell.place else 0):
            flavor = cell.parameters["FLAVOR"]
            if flavor not in _MONITORS:
                raise InputError("a liveness property cannot be simulated", cell.place)
            enable, clock = self.logic.value(cell.inputs["EN"], cell.place), None
            if cell.inputs["TRG"]:
                trigger = self.clocks.of_monitor(cell)
                if isinstance(trigger, str):
                    clock = trigger
                else:
                    enable = trigger or FALSE
            elif cell["TRG_ENABLE"]:  # in an initial block
                enable = and_(enable, self.logic.first_tick)
            yield Monitor(
                kind=_MONITORS[flavor],
                name=names.claim(_monitor_name(cell)),
                clock=clock,
                enable=enable,
                condition=self.logic.value(cell.inputs["A"], cell.place),
                place=cell.place,
            )

    def _wires(self) -> Iterator[Wire]:
        for each in self.netlist.variables:
            if each.public and each.nets and not each.direction:
                value = self.logic.value(each.nets)
                yield Wire(name=each.name, value=value, signed=each.signed, place=each.place)

    def circuit(self, name: str) -> Circuit:
        logic, ports = self.logic, self.netlist.ports
        outputs = [
            Output(name=p.name, value=logic.value(p.nets, p.place), signed=p.signed, place=p.place)
            for p in ports
            if p.direction == "output"
        ]
        memories = [lower_memory(logic, *each, self.clock_of) for each in self.writers.items()]
        done: set[Variable] = set()
        registers = list(self._registers(self._variables_with_flip_flops(), done))
        monitors = list(self._monitors())
        registers += self._registers([], done)
        notes = tuple(logic.notes)  # what only a name shows is not worth a note
        wires = list(self._wires())
        registers += self._registers([], done)

        inputs = [port for port in ports if port.direction == "input"]
        clocks = [Clock(name=p.name, place=p.place) for p in inputs if p.name in self.clocks.found]
        clocks = clocks or [Clock(name=logic.names.claim("sync"))]
        registers.append(
            Register(
                name=logic.first_tick.name,
                width=1,
                clock="",
                next=FALSE,
                init=1,
                resettable=False,
                imported=True,
            )
        )
        circuit = Circuit(
            name=name,
            clocks=tuple(clocks),
            inputs=tuple(
                Input(name=p.name, width=len(p.nets), signed=p.signed, clock=None, place=p.place)
                for p in inputs
                if p.name not in self.clocks.found
            ),
            outputs=tuple(outputs),
            registers=tuple(replace(r, clock=r.clock or clocks[0].name) for r in registers),
            memories=tuple(memories),
            wires=tuple(wires),
            monitors=tuple(monitors),
            notes=notes,
        )
        return self._with_pieces(circuit)

    def _with_pieces(self, circuit: Circuit) -> Circuit:
        """Logic reads a variable as one signal. Where it is several registers, say so."""
        pieces: dict[Variable, list[Node]] = defaultdict(list)
        for register in circuit.registers:
            variable, start = self.gatherer.origins.get(register.name, (None, 0))
            if variable and variable.name != register.name:
                gap = start - sum(piece.width for piece in pieces[variable])
                pieces[variable] += [const(0, gap), register.node]
        wholes = {}
        for variable, nodes in pieces.items():
            gap = len(variable.nets) - sum(node.width for node in nodes)
            wholes[signal(variable.name, len(variable.nets))] = concat(*nodes, const(0, gap))
        return circuit.mapped(substitute(circuit.nodes(), wholes)) if wholes else circuit

    def refusals(self, circuit: Circuit) -> dict[str, InputError]:
        return self.logic.refusals | {
            clock.name: InputError(
                f"the clock '{clock.name}' is also used as data, which cannot be simulated",
                clock.place,
                advice="A clock may only clock flip-flops. Forward or gate it outside this module.",
            )
            for clock in circuit.clocks
        }

    def name_piece(self, register: Register, start: int, width: int) -> str:
        variable, first = self.gatherer.origins[register.name]
        name = self.logic.names.claim(variable.label(first + start, width))
        self.gatherer.origins[name] = variable, first + start
        return name

    def named_by_source(self) -> Iterator[str]:
        yield from (name for name, (each, _) in self.gatherer.origins.items() if each.public)
        yield from (memory.name for memory in self.netlist.memories.values() if memory.public)


def _monitor_name(cell: Cell) -> str:
    message = cell.parameters.get("FORMAT", "").strip()
    return cell.name or message.partition("\n")[0] or f"{cell.parameters['FLAVOR']} at {cell.place}"


def _require_no_reset_loop(circuit: Circuit) -> None:
    """A register shows its asynchronous reset at once, so that is a path through it."""
    resets = {each.node: each.clear.condition for each in circuit.registers if each.clear}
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


def lower_netlist(netlist: Netlist, name: str, source: object) -> Circuit:
    """The circuit of a netlist. It remembers its `source`, for cosim to run."""
    lowering = _Lowering(netlist)
    circuit = lowering.circuit(name)
    wanted = lowering.named_by_source()
    circuit = without_refused(circuit, lowering.refusals(circuit), wanted)
    _require_no_reset_loop(circuit)
    circuit = with_synchronizers(circuit, lowering.name_piece)
    if len(circuit.clocks) > 1:
        circuit = separate_clocks(circuit)
    variables = {
        register: (variable.name, start)
        for register, (variable, start) in lowering.gatherer.origins.items()
        if register in circuit.named and variable.public
    }
    circuit = _with_surfaces(with_input_clocks(circuit))
    return with_original(circuit, source, lowering.clocks.found, variables)
