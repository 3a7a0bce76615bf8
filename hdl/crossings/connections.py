"""Connects a design's inputs to what drives them: a testbench, or the design's own inout ports."""

from collections.abc import Mapping
from dataclasses import dataclass

from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.bits import untangle
from twoflop.hdl.ir.build import signal, wire
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.nets import Drive
from twoflop.hdl.ir.node import LoopError, Node
from twoflop.hdl.ir.rewrite import resolve, substitute


@dataclass(frozen=True)
class Connected:
    circuit: Circuit  # its logic reads a driven input as a WIRE node of that input's name
    seen: Mapping[str, Node]  # what logic reads as each input


def connected(circuit: Circuit, clocks: bool = True) -> Connected:
    """With `clocks`, the level of a clock that a testbench drives is replaced too."""
    ports = {port.name: port for port in circuit.inputs if port.width}
    drivers = {p.node: p.driver for p in ports.values() if p.driver}
    drivers |= {each.level: each.driver for each in circuit.clocks if each.driver and clocks}
    offers: dict[Node, Node] = {}
    outputs = {port.name: port.value for port in circuit.outputs}
    for inout in circuit.inouts:
        port = ports[inout.name]
        offers[offer := signal(f"@offer/{port.name}", port.width)] = port.node
        drive = Drive(outputs[inout.value], outputs[inout.enable])
        drivers[port.node] = drive.over(port.driver or offer)
    seen = {port.name: port.node for port in circuit.inputs}
    if not drivers:
        return Connected(circuit, seen)

    roots = [*circuit.nodes(), *seen.values()]
    try:
        new = resolve(roots, {node: wire(node.name, each) for node, each in drivers.items()})
    except LoopError as loop:
        # One bit of a port may follow another.
        values = zip(drivers, _untangled(circuit, drivers, loop), strict=True)
        new = substitute(roots, {node: wire(node.name, each) for node, each in values})
    if offers:
        offered = substitute((new[each] for each in roots), offers)
        new = {each: offered[new[each]] for each in roots}
    return Connected(circuit.mapped(new), {name: new[node] for name, node in seen.items()})


def _untangled(circuit: Circuit, drivers: Mapping[Node, Node], loop: LoopError) -> list[Node]:
    try:
        return untangle(drivers, set())
    except LoopError:
        names = [node.name for node in loop.nodes if node in drivers]
        raise InputError(
            f"a combinational loop runs through {', '.join(map(repr, names))}",
            *(circuit.named[name].place for name in names),
            advice="What drives a port must not follow that port's level. Put a register between.",
        ) from None
