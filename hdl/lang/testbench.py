"""A testbench: drivers and monitors around a design. It runs with it, and is never emitted."""

from collections.abc import Iterator
from dataclasses import replace

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.ir.build import EMPTY
from twoflop.hdl.ir.circuit import Circuit, Clock, Input, Wire
from twoflop.hdl.ir.circuit import Memory as StoredMemory
from twoflop.hdl.ir.derived import equals, resize
from twoflop.hdl.ir.names import Names
from twoflop.hdl.ir.node import LoopError, Node, sources
from twoflop.hdl.ir.rewrite import resolve
from twoflop.hdl.lang.body import Body, Memory
from twoflop.hdl.lang.deadlines import with_deadlines
from twoflop.hdl.lang.design import Design, Lowered, closed
from twoflop.hdl.lang.draft import Declaration, Role, declaration_of
from twoflop.hdl.lang.lowering import CLOCK, follow_handles, lower_body, narrowed
from twoflop.hdl.lang.shape import Shape, ShapeLike
from twoflop.hdl.lang.source import checked_name, here, misuse, suggest
from twoflop.hdl.lang.system import adopt
from twoflop.hdl.lang.value import Value, ValueLike, to_value
from twoflop.hdl.passes.hardware import cone
from twoflop.hdl.passes.hierarchy import instantiate, under, union


class Probe:
    """The design under test, or an instance in it. Signals come by attribute or by path."""

    def __init__(self, bench: "Testbench", prefix: str) -> None:
        self._bench = bench
        self._prefix = prefix

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise misuse(f"`=` cannot drive '{name}'", advice="Write `bench.drive(port, value)`.")
        super().__setattr__(name, value)

    def __getitem__(self, name: str) -> "Value | Memory | Probe":
        circuit, path = self._bench._circuit, self._prefix + checked_name(name)
        items = {wire.name: wire for wire in (*circuit.wires, *circuit.outputs)} | {**circuit.named}
        match items.get(path):
            case StoredMemory() as memory:
                alias = self._bench._alias(path, memory.read(EMPTY), memory)
                return Memory(alias, None)
            case None:
                if any(each.startswith(f"{path}.") for each in items):
                    return Probe(self._bench, f"{path}.")
                raise misuse(
                    f"'{circuit.name}' has no signal '{path}'", advice=suggest(path, items)
                )
            case item:
                node = item.value if isinstance(item, Wire) else item.node
                return Value(self._bench._alias(path, node, None).node, item.signed)

    def __getattr__(self, name: str) -> "Value | Memory | Probe":
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]

    def in_state(self, state: str) -> Value:
        """Whether this machine is in that state."""
        circuit = self._bench._circuit
        states = {
            name: equals(circuit.named[machine.register].node, code)  # type: ignore[union-attr]
            for machine in circuit.state_machines
            if machine.register.rpartition(".")[0] == self._prefix[:-1]
            for code, name in enumerate(machine.states)
        }
        if state not in states:
            raise misuse(f"there is no state '{state}' here", advice=suggest(state, states))
        return Value(self._bench._alias(state, states[state], None).node)


class Process(Body):
    """A machine inside a testbench. It reads any signal on any clock, exactly."""

    def __init__(self, name: str, bench: "Testbench", clock: str) -> None:
        super().__init__(name)
        self._bench = bench
        self._clock = clock

    def random(self, shape: ShapeLike = 1) -> Value:
        """New random bits after each edge of this clock."""
        bits = self._declare(Role.RANDOM, "random", shape)
        return Value(bits.node, bits.shape.signed)

    def drive(self, port: object, value: ValueLike) -> None:
        """Drive an input of the design with `value`, at all times. Other inputs stay random."""
        self._blocks.require_top("`drive`")
        bench = self._bench
        alias = port.node.name if isinstance(port, Value) else ""
        target = (
            bench._circuit.named.get(bench._aliases[alias][1].name)
            if alias in bench._aliases
            else None
        )
        if not isinstance(target, Input):
            raise misuse(
                "only an input of the design can be driven", advice="Name it as `bench.dut.port`."
            )
        if target.name in bench._drivers:
            raise misuse(f"'{target.name}' is driven twice", bench._drivers[target.name][1])
        driver = to_value(value)
        node = resize(driver.node, target.width, driver.signed)
        bench._drivers[target.name] = narrowed([([node], here())])[node], here()


class Testbench(Process, Design):
    """Itself a process, on `clock` or else on the design's first clock; `on` makes more."""

    __test__ = False  # pytest would take it for a class of tests

    def __init__(self, design: object, *, clock: Clock | str | None = None) -> None:
        self._design = adopt(design)
        self._circuit = closed(self._design.circuit)
        super().__init__("bench", self, self._clock_named(clock or self._circuit.clocks[0].name))
        self.dut = Probe(self, "")
        self._processes: list[Process] = [self]
        self._aliases: dict[str, tuple[Declaration, Node]] = {}
        self._drivers: dict[str, tuple[Node, Location | None]] = {}

    def _clock_named(self, clock: Clock | str) -> str:
        name = clock.name if isinstance(clock, Clock) else clock
        names = [clock.name for clock in self._circuit.clocks]
        if name not in names:
            raise misuse(
                f"'{self._circuit.name}' has no clock '{name}'", advice=suggest(str(name), names)
            )
        return name

    def _alias(self, name: str, node: Node, memory: StoredMemory | None) -> Declaration:
        """A handle for a part of the design, whose own name could clash with a process's."""
        alias = Declaration(
            role=Role.MEMORY if memory else Role.REGISTER,
            owner=self._circuit.name,
            name=name,
            shape=Shape(node.width, bool(memory and memory.signed)),
            depth=memory.depth if memory else 1,
            place=here(),
        )
        self._aliases[alias.handle] = alias, node
        return alias

    def on(self, clock: Clock | str, name: str | None = None) -> Process:
        """Another process, with states of its own, on a clock of the design."""
        self._frozen.require_unset()
        clock = self._clock_named(clock)
        process = Process(name or f"bench_{clock}", self, clock)
        self._processes.append(process)
        return process

    def _parts(self, origins: dict[str, Node]) -> Iterator[Circuit]:
        scopes = Names(name.partition(".")[0] for name in self._circuit.named)
        for process in self._processes:
            process._blocks.require_entered()
            scope, lowered = scopes.claim(process.name), lower_body(process._draft)
            moved = under(scope, (node for (node,) in lowered.origins.values()))
            origins |= {handle: moved[node] for handle, (node,) in lowered.origins.items()}
            own_part = with_deadlines(lowered.circuit, process._draft.deadlines)
            part = instantiate(own_part, scope, {CLOCK: process._clock})
            yield replace(
                part,
                registers=tuple(
                    replace(each, bench=True, resettable=own.resettable)
                    for each, own in zip(part.registers, own_part.registers, strict=True)
                ),
                memories=tuple(replace(each, bench=True) for each in part.memories),
            )

    def _lower(self) -> Lowered:
        origins = {
            handle: nodes[0] for handle, nodes in self._design.origins.items() if len(nodes) == 1
        }
        origins |= {handle: node for handle, (_, node) in self._aliases.items()}
        inputs = [
            replace(port, driver=self._drivers[port.name][0])
            if port.name in self._drivers
            else port
            for port in self._circuit.inputs
        ]
        circuit = union(replace(self._circuit, inputs=tuple(inputs)), *self._parts(origins))
        circuit = circuit.mapped(follow_handles(list(circuit.nodes()), origins))
        for name in sources(circuit.nodes()):
            if name not in circuit.named:
                foreign = declaration_of(name)
                raise InputError(
                    f"the testbench uses {foreign.description}, "
                    f"which its design does not hold exactly once",
                    foreign.place,
                    advice="Name it by its path: `bench.dut.instance.signal`.",
                )
        drivers = {port.node: port.driver for port in circuit.inputs if port.driver and port.width}
        try:
            resolve(drivers, drivers)
        except LoopError as loop:
            names = [node.name for node in loop.nodes if node in drivers]
            raise InputError(
                f"a combinational loop runs through {', '.join(map(repr, names))}",
                *(self._drivers[name][1] for name in names),
            ) from None
        return Lowered(_spared_by_resets(circuit))


def _spared_by_resets(circuit: Circuit) -> Circuit:
    """A reset leaves the testbench's registers that drive it alone, or it would never end."""
    drivers = {port.name: port.driver for port in circuit.inputs}
    spared = {
        clock.name: cone(circuit, [driver])
        for clock in circuit.clocks
        if (driver := drivers.get(clock.reset or ""))
    }
    registers = (
        replace(each, resettable=False)
        if each.bench and each.name in spared.get(each.clock, ())
        else each
        for each in circuit.registers
    )
    return replace(circuit, registers=tuple(registers))
