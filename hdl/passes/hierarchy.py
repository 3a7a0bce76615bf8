"""Makes circuits into parts of a larger one."""

import glob
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace

from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Circuit, Input, InputKind, Memory, Register
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.ir.rewrite import rewrite


def under(instance: str, roots: Iterable[Node]) -> dict[Node, Node]:
    """The nodes as an instance of that name has them. Names that start with `@` stay."""

    def rule(node: Node, args: Sequence[Node]) -> Node | None:
        if node.op in (Op.SIGNAL, Op.READ, Op.WIRE) and not node.name.startswith("@"):
            return Node(node.op, node.width, tuple(args), name=f"{instance}.{node.name}")
        return None

    return rewrite(roots, rule)


def instantiate(circuit: Circuit, instance: str, clocks: Mapping[str, str]) -> Circuit:
    """A copy with `instance.` before each name, on its parent's clocks and their resets."""

    def path(name: str) -> str:
        return f"{instance}.{name}" if name else instance

    has_reset = {clock.name: clock.reset is not None for clock in circuit.clocks}
    old = circuit.mapped(under(instance, circuit.nodes()))
    return replace(
        old,
        clocks=(),
        inputs=tuple(
            replace(port, name=path(port.name), clock=port.clock and clocks[port.clock])
            for port in old.inputs
            if port.kind is not InputKind.RESET
        ),
        outputs=tuple(replace(port, name=path(port.name)) for port in old.outputs),
        registers=tuple(
            replace(
                register,
                name=path(register.name),
                clock=clocks[register.clock],
                resettable=register.resettable and has_reset[register.clock],
            )
            for register in old.registers
        ),
        memories=tuple(
            replace(
                memory,
                name=path(memory.name),
                writes=tuple(replace(write, clock=clocks[write.clock]) for write in memory.writes),
            )
            for memory in old.memories
        ),
        wires=tuple(replace(wire, name=path(wire.name)) for wire in old.wires),
        synchronizers=tuple(
            replace(each, name=path(each.name), first=path(each.first), second=path(each.second))
            for each in old.synchronizers
        ),
        data_ports=tuple(
            replace(
                port,
                name=path(port.name),
                clock=clocks[port.clock],
                reads=tuple(replace(read, target=path(read.target)) for read in port.reads),
            )
            for port in old.data_ports
        ),
        monitors=tuple(
            replace(each, instance=path(each.instance), clock=each.clock and clocks[each.clock])
            for each in old.monitors
        ),
        skipped=tuple(replace(each, instance=path(each.instance)) for each in old.skipped),
        state_machines=tuple(
            replace(each, register=path(each.register)) for each in old.state_machines
        ),
        originals=tuple(
            replace(
                each,
                instance=path(each.instance),
                clocks={port: clocks[clock] for port, clock in each.clocks.items()},
            )
            for each in old.originals
        ),
        waivers=tuple(
            replace(each, pattern=f"{glob.escape(instance)}.{each.pattern}") for each in old.waivers
        ),
    )


def union(first: Circuit, *others: Circuit) -> Circuit:
    """All that the circuits hold, under the name of the first."""
    tables = [
        field.name for field in fields(first) if isinstance(getattr(first, field.name), tuple)
    ]
    joined = {
        table: tuple(item for circuit in (first, *others) for item in getattr(circuit, table))
        for table in tables
    }
    circuit = replace(first, **joined)  # type: ignore[arg-type]
    items: list[Input | Register | Memory] = [
        *circuit.inputs,
        *circuit.registers,
        *circuit.memories,
    ]
    for item in items:
        if (other := circuit.named[item.name]) is not item:
            raise InputError(
                f"two parts of '{circuit.name}' are named '{item.name}'",
                item.place,
                other.place,
                advice="Rename one.",
            )
    return circuit
