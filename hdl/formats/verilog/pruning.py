"""Leaves out of an import what nothing observes, and refuses what the rest cannot do without."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.build import FALSE
from twoflop.hdl.ir.circuit import Circuit, Memory, Register, Skipped, nodes_in
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.passes.hardware import logic_of


def without_refused(
    circuit: Circuit, refusals: Mapping[str, InputError], wanted: Iterable[str]
) -> Circuit:
    """Only what is `wanted` or observed. An output that depends on a refusal raises it.

    An assertion that does is skipped, and anything else is left out. Real designs are full of
    harmless refusals, such as a loop variable that two blocks share.
    """
    stored: list[Register | Memory] = [*circuit.registers, *circuit.memories]
    logic = {item.name: logic_of(item) for item in stored}

    def behind(node: Node) -> Iterable[Node]:
        return (*node.args, *logic.get(node.name, ()))

    def reached(roots: Iterable[Node]) -> dict[Node, None]:
        found = dict.fromkeys(roots)
        pending = list(found)
        while pending:
            fresh = dict.fromkeys(node for node in behind(pending.pop()) if node not in found)
            found |= fresh
            pending += fresh
        return found

    for node in reached(nodes_in(circuit.outputs)):
        if node.op is Op.SIGNAL and node.name in refusals:
            raise refusals[node.name]

    handles = {
        item.name: item.node if isinstance(item, Register) else item.read(FALSE) for item in stored
    }
    users: dict[Node, list[Node]] = defaultdict(list)
    everything = reached([*circuit.nodes(), *handles.values()])
    for node in everything:
        for operand in behind(node):
            users[operand].append(node)
    tainted = {n: refusals[n.name] for n in everything if n.op is Op.SIGNAL and n.name in refusals}
    pending = list(tainted)
    while pending:
        node = pending.pop()
        fresh = {user: tainted[node] for user in users[node] if user not in tainted}
        tainted |= fresh
        pending += fresh

    monitors, skipped = [], list(circuit.skipped)
    for each in circuit.monitors:
        if error := tainted.get(each.enable) or tainted.get(each.condition):
            skipped.append(
                Skipped(
                    kind=each.kind,
                    name=each.name,
                    reason=str(error).partition("\n")[0],
                    instance=each.instance,
                    place=each.place,
                )
            )
        else:
            monitors.append(each)

    observed = [*nodes_in(circuit.outputs), *nodes_in(tuple(monitors))]
    roots = (handles[name] for name in wanted if handles[name] not in tainted)
    kept = {node.name for node in reached([*observed, *roots])}
    kept |= {port.name for port in circuit.inputs}
    # Wires and assignments only serve people, so they keep no register alive.
    absent: set[Node] = set()
    for node in walk(circuit.nodes()):
        if (node.name and node.name not in kept) or not absent.isdisjoint(node.args):
            absent.add(node)

    def present(item: object) -> bool:
        return absent.isdisjoint(nodes_in(item))

    return replace(
        circuit,
        registers=tuple(
            replace(each, assignments=tuple(filter(present, each.assignments)))
            for each in circuit.registers
            if each.name in kept
        ),
        memories=tuple(each for each in circuit.memories if each.name in kept),
        wires=tuple(filter(present, circuit.wires)),
        monitors=tuple(monitors),
        skipped=tuple(skipped),
    )
