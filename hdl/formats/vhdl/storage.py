"""GHDL's flip-flops, memories and signals, as cells and variables of the flat netlist."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from twoflop.hdl.errors import InputError, Place
from twoflop.hdl.formats.verilog.netlist import Cell, Nets, Storage, Variable
from twoflop.hdl.formats.vhdl.dump import Gate
from twoflop.hdl.formats.vhdl.gates import Cells, constant, parameters, resized
from twoflop.hdl.formats.vhdl.scope import Scope
from twoflop.hdl.limits import MAX_DEPTH, MAX_WIDTH

FLIP_FLOPS = ("$dff", "$idff", "$adff", "$iadff")
MEMORIES = ("$memory", "$memory_init")
MEMORY_PORTS = ("$mem_rd", "$mem_rd_sync", "$mem_wr_sync")


@dataclass(kw_only=True)
class Signal:
    """A signal, a variable or a port, which takes the flip-flops that drive it directly."""

    name: str
    nets: range
    value: Nets
    init: Nets = ()
    signed: bool = False
    direction: str = ""
    position: int = 0
    place: Place | None


@dataclass
class _Clocked:
    cell: Cell  # with its output in temporary nets
    init: str  # lowest bit first
    owned: dict[int, int] = field(default_factory=dict)  # a signal's net, by the temporary one


def _flip_flop(scope: Scope, gate: Gate) -> _Clocked:
    clock, rising = scope.edge(gate, gate.inputs[0])
    inputs = {"CLK": clock, "D": scope.nets(gate.inputs[1])}
    kind, settings = "$dff", parameters(CLK_POLARITY=rising, ARST_POLARITY=1, ALOAD_POLARITY=1)
    if "adff" in gate.kind:
        reset, value = map(scope.nets, gate.inputs[2:4])
        if scope.is_constant(value):
            kind, inputs["ARST"], settings["ARST_VALUE"] = "$adff", reset, scope.digits(value)[::-1]
        else:
            kind, inputs["ALOAD"], inputs["AD"] = "$aldff", reset, value
    outputs = {"Q": scope.nets(gate.outputs[0])}
    cell = Cell(type=kind, inputs=inputs, outputs=outputs, parameters=settings, place=gate.place)
    init = scope.nets(gate.inputs[-1]) if gate.kind.startswith("$i") else ()
    return _Clocked(cell, scope.digits(init))


def _is_ascending(scope: Scope, ports: Sequence[Gate]) -> bool:
    """GHDL counts words from the right, so it subtracts an ascending index from a constant."""
    drivers = [scope.driver(port.inputs[1]) for port in ports]
    subtracted = [each for each in drivers if each and each.kind == "$sub"]
    return any(scope.is_constant(scope.nets(each.inputs[0])) for each in subtracted)


def _mirrored(scope: Scope, port: Gate, depth: int) -> Nets:
    """A port's address, counted from the other end."""
    address = scope.nets(port.inputs[1])
    last = constant(depth - 1, max(len(address), (depth - 1).bit_length()))
    driver = scope.driver(port.inputs[1])
    if driver and driver.kind == "$sub" and list(scope.nets(driver.inputs[0])) == last:
        return scope.nets(driver.inputs[1])
    return Cells(scope.netlist, port.place).add("$sub", len(last), A=last, B=address)


def _initial_words(scope: Scope, memory: Gate) -> Nets:
    number = memory.inputs[1]
    while (driver := scope.driver(number)) and driver.kind in ("$signal", "$isignal"):
        number = driver.inputs[-1]
    return [scope.netlist.source(net) for net in scope.nets(number)]


def _memory(scope: Scope, memory: Gate, ports: Sequence[Gate]) -> Iterator[_Clocked]:
    """Adds a memory, whose `ports` act in their order. Yields its clocked read ports."""
    netlist, widths = scope.netlist, scope.module.widths
    name = scope.names.claim(scope.name(memory) or "table")
    data = [port.inputs[4] if port.kind == "$mem_wr_sync" else port.outputs[1] for port in ports]
    width, *others = {widths[number] for number in data}
    depth = widths[memory.outputs[0]] // width
    if others:
        raise InputError(f"the ports of the memory '{name}' differ in width", memory.place)
    if depth > MAX_DEPTH:
        raise InputError(f"'{name}' has {depth} words, and the limit is {MAX_DEPTH}", memory.place)
    netlist.memories[name] = Storage(
        name=name,
        public=bool(scope.name(memory)),
        width=width,
        depth=depth,
        offset=0,
        place=memory.place or ports[0].place,
    )
    ascending = _is_ascending(scope, ports)

    def cell(kind: str, gate: Gate, inputs: dict[str, Nets], **settings: int) -> Cell:
        outputs = {"DATA": scope.nets(gate.outputs[1])} if kind == "$memrd_v2" else {}
        values = {"MEMID": name, **parameters(**settings)}
        return Cell(type=kind, inputs=inputs, outputs=outputs, parameters=values, place=gate.place)

    if memory.kind == "$memory_init":
        nets = _initial_words(scope, memory)
        starts = range(0, len(nets), width)[:: -1 if ascending else 1]
        words = [net for start in starts for net in nets[start : start + width]]
        netlist.add_cell(
            cell("$meminit_v2", memory, {"ADDR": constant(0, 1), "DATA": words}, WORDS=depth)
        )
    writes: list[int] = []  # the edge of each
    for port in ports:
        address = _mirrored(scope, port, depth) if ascending else scope.nets(port.inputs[1])
        if port.kind == "$mem_rd":
            netlist.add_cell(cell("$memrd_v2", port, {"ADDR": address}))
            continue
        clock, rising = scope.edge(port, port.inputs[2])
        inputs = {"ADDR": address, "CLK": clock, "EN": scope.nets(port.inputs[3]) or constant(1, 1)}
        clocked = {"CLK_ENABLE": True, "CLK_POLARITY": rising}
        if port.kind == "$mem_wr_sync":
            inputs |= {"EN": resized(inputs["EN"], width, True), "DATA": scope.nets(port.inputs[4])}
            netlist.add_cell(cell("$memwr_v2", port, inputs, PORTID=len(writes), **clocked))
            writes.append(port.inputs[2])
        else:
            seen = sum(1 << n for n, edge in enumerate(writes) if edge == port.inputs[2])
            yield _Clocked(cell("$memrd_v2", port, inputs, TRANSPARENCY_MASK=seen, **clocked), "")


def _clocked_cells(scope: Scope) -> Iterator[_Clocked]:
    gates = scope.module.gates
    following = {gate.inputs[0]: gate for gate in gates if gate.kind in MEMORY_PORTS}
    for gate in gates:
        if gate.kind in FLIP_FLOPS:
            yield _flip_flop(scope, gate)
        elif gate.kind in MEMORIES:
            ports = [gate]
            while port := following.get(ports[-1].outputs[0]):
                ports.append(port)
            if ports[1:]:
                yield from _memory(scope, gate, ports[1:])


def add_storage(scope: Scope, signals: Sequence[Signal]) -> None:
    """Adds the scope's flip-flops, memories and `signals`, once all other gates are there.

    GHDL's flip-flops have no names. Each bit becomes part of the first signal that it drives.
    """
    netlist, clocked = scope.netlist, list(_clocked_cells(scope))
    free = {
        net: (each, each.init[index : index + 1] or "x")
        for each in clocked
        for nets in each.cell.outputs.values()
        for index, net in enumerate(nets)
    }
    # Resolved before any signal is connected, so that none is looked through.
    values = [[netlist.source(net) for net in signal.value] for signal in signals]
    for signal, value in zip(signals, values, strict=True):
        if len(value) > MAX_WIDTH:
            message = f"'{signal.name}' has {len(value)} bits, and the limit is {MAX_WIDTH}"
            raise InputError(message, signal.place)
        init = list(scope.digits(signal.init).ljust(len(value), "x"))
        for index, (own, net) in enumerate(zip(signal.nets, value, strict=True)):
            if net in free:
                owner, digit = free.pop(net)
                owner.owned[net] = own
                init[index] = init[index] if digit == "x" else digit
                netlist.connect([net], [own])
            else:
                netlist.connect([own], [net], signal.place)
        netlist.add_variable(
            Variable(
                name=signal.name,
                public=True,
                nets=signal.nets,
                signed=signal.signed,
                direction=signal.direction,
                position=signal.position,
                init="".join(reversed(init)),
                place=signal.place,
            )
        )
    for each in clocked:
        ((port, nets),) = each.cell.outputs.items()
        if len(each.owned) < len(nets):
            name = scope.names.claim(f"{scope.path}.unnamed".lstrip("."))
            own_nets = range(nets[0], nets[-1] + 1)
            init_digits, place = each.init[::-1], each.cell.place
            netlist.add_variable(
                Variable(name=name, public=False, nets=own_nets, init=init_digits, place=place)
            )
        netlist.add_cell(replace(each.cell, outputs={port: [each.owned.get(n, n) for n in nets]}))
