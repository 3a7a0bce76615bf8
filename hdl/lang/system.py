"""A system: instances of designs, on clocks, with their ports connected."""

import glob
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.ir import build
from twoflop.hdl.ir.circuit import Circuit, Clock, Input, InputKind, Output, Waiver, Wire
from twoflop.hdl.ir.derived import resize
from twoflop.hdl.ir.names import Names
from twoflop.hdl.ir.node import LoopError, Node, Op, sources, walk
from twoflop.hdl.ir.rewrite import resolve
from twoflop.hdl.lang.assembly import Assembly, Instance, flatten
from twoflop.hdl.lang.body import Number
from twoflop.hdl.lang.design import Design, Lowered, called, lower
from twoflop.hdl.lang.draft import declaration_of
from twoflop.hdl.lang.frozen import FrozenFlag
from twoflop.hdl.lang.instance import Port, Ports, Terminal, paired
from twoflop.hdl.lang.lowering import CLOCK, narrowed
from twoflop.hdl.lang.machine import checked_mhz
from twoflop.hdl.lang.shape import Shape, stored
from twoflop.hdl.lang.source import checked_name, here, misuse, suggest
from twoflop.hdl.lang.value import Value
from twoflop.hdl.limits import require_few_nodes
from twoflop.hdl.passes.hierarchy import instantiate


@dataclass(frozen=True)
class _Driver:
    value: Node
    place: Location | None


def _is_input(end: object) -> bool:
    return isinstance(end, Port) and isinstance(end._terminal.port, Input)


class System(Design):
    """Machines and other designs, wired together. Ports that are left over are its own."""

    def __init__(self, name: str) -> None:
        self.name = checked_name(name)
        self._place = here()
        self._clocks: dict[str, Clock] = {}
        self._instances = Names()
        self._parts: list[Instance] = []
        self._size = 0  # the nodes of the parts
        self._signals: set[str] = set()  # what their ports refer to
        self._data_ports: set[str] = set()
        self._terminals: list[Terminal] = []
        self._drivers: dict[Terminal, _Driver] = {}
        self._used: set[Terminal] = set()
        self._exposed: dict[str, tuple[list[Terminal], Location | None]] = {}
        self._waivers: list[Waiver] = []
        self._frozen = FrozenFlag(name)

    def clock(self, name: str, *, mhz: float | None = None) -> Clock:
        """A clock that is unrelated to all others."""
        self._frozen.require_unset()
        if checked_name(name) in self._clocks:
            raise misuse(f"'{self.name}' has two clocks named '{name}'", self._clocks[name].place)
        self._clocks[name] = Clock(name=name, mhz=checked_mhz(mhz), place=here())
        return self._clocks[name]

    def _clock_name(self, clock: object) -> str:
        name = clock.name if isinstance(clock, Clock) else str(clock)
        if name not in self._clocks or (
            isinstance(clock, Clock) and self._clocks[name] is not clock
        ):
            raise misuse(
                f"'{name}' is not a clock of '{self.name}'", advice=suggest(name, self._clocks)
            )
        return name

    def _map_clocks(self, circuit: Circuit, given: object) -> dict[str, str]:
        own = {clock.name: clock for clock in circuit.clocks}
        if isinstance(given, Mapping):
            for name in given.keys() - own.keys():
                raise misuse(
                    f"'{circuit.name}' has no clock '{name}'", advice=suggest(str(name), own)
                )
            mapping = {name: self._clock_name(clock) for name, clock in given.items()}
        elif given is not None:
            mapping = dict.fromkeys(own, self._clock_name(given))
        elif len(own) == 1 and len(self._clocks) > 1:
            raise misuse(f"which clock does '{circuit.name}' run on?", advice="Pass clock=.")
        elif len(own) == 1:
            if not self._clocks:
                self.clock(CLOCK, mhz=circuit.clocks[0].mhz)
            mapping = dict.fromkeys(own, next(iter(self._clocks)))
        else:
            mapping = {}
        for name, clock in own.items():
            if name not in mapping and name not in self._clocks:
                self.clock(name, mhz=clock.mhz)
        return {name: name for name in own} | mapping

    def add(
        self,
        design: object,
        name: str | None = None,
        *,
        clock: Clock | str | Mapping[str, Clock | str] | None = None,
    ) -> Ports:
        """Add an instance. For a design with several clocks, `clock` maps their names to ours."""
        self._frozen.require_unset()
        adopted = _adopt_part(design)
        child = adopted.circuit
        if name is not None and checked_name(name) in self._instances:
            raise misuse(f"'{self.name}' has two instances named '{name}'")
        size = adopted.size if isinstance(adopted, Assembly) else len(walk(child.nodes()))
        require_few_nodes(self._size + size, f"'{self.name}'", here(in_library=False))
        clocks = self._map_clocks(child, clock)
        instance = self._instances.claim(name or child.name)
        self._parts.append(Instance(instance, adopted, clocks))
        self._size += size
        self._data_ports.update(f"{instance}.{port.name}" for port in child.data_ports)
        # Only the ports are copied now. Copying all at every level would take quadratic time.
        shell = Circuit(name=child.name, clocks=(), inputs=child.inputs, outputs=child.outputs)
        part = instantiate(shell, instance, clocks)
        self._signals.update(part.named, sources(part.nodes()))
        ports: list[Input | Output] = [*part.inputs, *part.outputs]
        terminals = [
            Terminal(self, instance, port.name[len(instance) + 1 :], port, here()) for port in ports
        ]
        self._terminals += terminals
        return Ports(instance, {terminal.name: terminal for terminal in terminals})

    def _terminal(self, port: object) -> Terminal:
        self._frozen.require_unset()
        if not isinstance(port, Port) or port._terminal.system is not self:
            raise misuse(
                f"{port!r} is not a port of an instance in '{self.name}'",
                advice="Take ports from what `add` returns: `instance.port`.",
            )
        return port._terminal

    def _drive(self, sink: Terminal, value: Node) -> None:
        if not isinstance(sink.port, Input):
            raise misuse(f"'{sink.port.name}' is an output, and cannot be driven", sink.port.place)
        if sink in self._drivers:
            raise misuse(f"'{sink.port.name}' is driven twice", self._drivers[sink].place)
        self._drivers[sink] = _Driver(value, here())

    def connect(self, first: Value | Ports, second: Value | Ports) -> None:
        """Connect an output to an input; or two instances or groups, by name and both ways."""
        if isinstance(first, Ports) and isinstance(second, Ports):
            for a, b in paired(first, second):
                self.connect(a, b)
            return
        source, target = (second, first) if _is_input(first) else (first, second)
        sink = self._terminal(target)
        if not isinstance(source, Value) or _is_input(source):
            raise misuse(
                f"{source!r} cannot drive '{sink.port.name}'",
                advice="Connect an output. `tie` gives a constant, and `expose` shares an input.",
            )
        if isinstance(source, Port):
            origin = self._terminal(source).port
            if origin.width != sink.port.width:
                raise misuse(
                    f"'{origin.name}' has {origin.width} bits, but"
                    f" '{sink.port.name}' has {sink.port.width}",
                    origin.place,
                    sink.port.place,
                )
            self._used.add(source._terminal)
        value = resize(source.node, sink.port.width, source.signed)
        value = narrowed([([value], here())])[value]
        for node in walk([value]):
            known = node.op not in (Op.SIGNAL, Op.READ)
            if not known and node.name not in self._signals:
                foreign = declaration_of(node.name)
                raise misuse(
                    f"{foreign.description} cannot drive '{sink.port.name}'",
                    foreign.place,
                    advice="Take ports from what `add` returns: `instance.port`.",
                )
        self._drive(sink, value)

    def tie(self, port: Value | Ports, value: Number) -> None:
        """Hold an input at a constant."""
        sink = self._terminal(port)
        bits = stored(value, Shape(sink.port.width, sink.port.signed), f"'{sink.port.name}'")
        self._drive(sink, build.const(bits, sink.port.width))

    def expose(self, *ports: Value | Ports, name: str | None = None) -> None:
        """Make a port of the system from an output, or from inputs that are to share it.

        A group exposes each of its ports, as `name_port`.
        """
        if len(ports) == 1 and isinstance(ports[0], Ports):
            for member, terminal in ports[0]._terminals.items():
                self.expose(Port(terminal), name=name and f"{name}_{member}")
            return
        terminals = [self._terminal(port) for port in ports or [None]]
        first = terminals[0].port
        name = checked_name(name or terminals[0].name)
        if name in self._exposed:
            raise misuse(f"'{self.name}' has two ports named '{name}'", self._exposed[name][1])
        if isinstance(first, Input) or len(terminals) > 1:
            for terminal in terminals:
                _require_shareable(first, terminal.port)
                self._drive(terminal, build.signal(name, first.width))
        self._used.update(terminals)
        self._exposed[name] = terminals, here()

    def waive(self, pattern: Value | Ports | str, reason: str) -> None:
        """Allow the crossings into an input, or from or to the names that match a glob."""
        self._frozen.require_unset()
        if not isinstance(reason, str) or not reason.strip():
            raise misuse("a waiver needs a reason")
        if not isinstance(pattern, str):
            pattern = glob.escape(self._terminal(pattern).port.name)
        self._waivers.append(Waiver(pattern=checked_name(pattern), reason=reason, place=here()))

    def _own_ports(self, names: Names) -> dict[str, Terminal]:
        ports = {name: terminals[0] for name, (terminals, _) in self._exposed.items()}
        left = [
            each for each in self._terminals if each not in self._drivers and each not in self._used
        ]
        count = Counter(each.name for each in left)
        for each in left:
            alone = count[each.name] == 1 and each.name not in names
            ports[names.claim(each.name if alone else f"{each.instance}_{each.name}")] = each
        return ports

    def _lower(self) -> Lowered:
        return flatten(self._assemble())

    def _assemble(self) -> Assembly:
        if not self._parts:
            raise InputError(
                f"'{self.name}' is empty", self._place, advice="Add a machine with `add`."
            )
        names = Names(self._exposed)
        ports = self._own_ports(names)
        drivers = dict(self._drivers)
        for name, terminal in ports.items():
            if isinstance(terminal.port, Input):
                drivers.setdefault(terminal, _Driver(build.signal(name, terminal.port.width), None))
        clocks = [
            replace(clock, reset=names.claim("rst" if len(self._clocks) == 1 else f"{name}_rst"))
            for name, clock in self._clocks.items()
        ]
        own = [replace(terminal.port, name=name) for name, terminal in ports.items()]
        resets = [
            Input(name=str(clock.reset), width=1, clock=clock.name, kind=InputKind.RESET)
            for clock in clocks
        ]
        top = Circuit(
            name=self.name,
            clocks=tuple(clocks),
            inputs=(*(port for port in own if isinstance(port, Input)), *resets),
            outputs=tuple(port for port in own if isinstance(port, Output)),
            wires=tuple(
                Wire(
                    name=each.port.name,
                    value=Port(each).node,
                    signed=each.port.signed,
                    place=drivers[each].place or each.port.place,
                )
                for each in drivers
            ),
            waivers=tuple(self._waivers),
        )
        # The marks let a crossing name the ports on its path. A data port has its own already.
        connections = {
            Port(sink).node: each.value
            if sink.port.name in self._data_ports
            else build.wire(sink.port.name, each.value)
            for sink, each in drivers.items()
            if sink.port.width
        }
        try:
            resolved = resolve(top.nodes(), connections)
        except LoopError as loop:
            sinks = [sink for sink in drivers if Port(sink).node in loop.nodes]
            raise InputError(
                "a combinational loop runs through "
                + ", ".join(f"'{each.port.name}'" for each in sinks),
                *(drivers[sink].place for sink in sinks),
            ) from None
        return Assembly(
            top.mapped(resolved),
            {sink: resolved[sink] for sink in connections},
            tuple(self._parts),
            self._size + len(connections),
        )


def _adopt_part(design: object) -> Assembly | Lowered:
    """As `adopt`, but a system is not flattened yet."""
    if callable(design) and not isinstance(design, Design):
        design = called(design)
    if not isinstance(design, System):
        return adopt(design)
    assembly = design._assemble()
    design._frozen.freeze()
    return assembly


def adopt(design: object) -> Lowered:
    """Lower a design that becomes part of another. Changing it later is then an error."""
    if callable(design) and not isinstance(design, Design):
        design = called(design)
    lowered = lower(design)
    if isinstance(design, Design):
        design._frozen.freeze()
    circuit = lowered.circuit
    tested = any(port.driver or port.kind is InputKind.RANDOM for port in circuit.inputs)
    if tested or any(register.bench for register in circuit.registers):
        raise misuse("a testbench cannot be part of another design")
    return lowered


def _require_shareable(first: Input | Output, other: Input | Output) -> None:
    if first.width != other.width:
        raise misuse(f"'{first.name}' and '{other.name}' differ in width", first.place, other.place)
    if not (isinstance(first, Input) and isinstance(other, Input)):
        return
    if first.clock != other.clock and InputKind.DATA in (first.kind, other.kind):
        raise misuse(
            f"'{first.name}' and '{other.name}' are on different clocks, and cannot share data",
            first.place,
            other.place,
            advice="Expose them as two ports.",
        )
