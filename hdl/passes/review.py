"""Gathers all that can be said of a circuit without running it."""

from collections.abc import Iterator
from dataclasses import dataclass

from twoflop.hdl.errors import describe
from twoflop.hdl.ir.circuit import Circuit, InputKind, Memory, Output, Register, Surface
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.passes.crossings import Crossing, find_crossings, find_problems
from twoflop.hdl.passes.hardware import hardware

_WIRING = (Op.WIRE, Op.SLICE, Op.CONCAT, Op.ZEXT, Op.SEXT)


@dataclass(frozen=True, kw_only=True)
class SurfaceUse:
    name: str
    bits: int
    signals: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Review:
    surfaces: tuple[SurfaceUse, ...] = ()
    crossings: tuple[Crossing, ...] = ()
    unregistered: tuple[Output, ...] = ()
    errors: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


def review(circuit: Circuit, strict: bool = False) -> Review:
    """With `strict`, unregistered outputs and an import's bad crossings are errors too."""
    errors: list[str] = []
    warnings: list[str] = []
    for problem in find_problems(circuit):
        (errors if problem.is_error or strict else warnings).append(problem.message)
    unregistered = _unregistered_outputs(circuit)
    (errors if strict else warnings).extend(
        describe(f"the output '{output.name}' is not registered", [output.place])
        for output in unregistered
    )
    warnings += (describe(note.text, [note.place]) for note in circuit.notes)
    return Review(
        surfaces=tuple(_surfaces(hardware(circuit))),
        crossings=find_crossings(circuit),
        unregistered=unregistered,
        errors=tuple(errors),
        warnings=tuple(warnings),
    )


def _unregistered_outputs(circuit: Circuit) -> tuple[Output, ...]:
    """Those with anything but wires between them and flip-flops or constants."""
    registered: dict[Node, bool] = {}
    roots = (output.value for output in circuit.outputs)
    for node in walk(roots, lambda node: node.args if node.op in _WIRING else ()):
        if node.op in _WIRING:
            registered[node] = all(registered[arg] for arg in node.args)
        elif node.op is Op.SIGNAL:
            registered[node] = isinstance(circuit.named[node.name], Register)
        else:
            registered[node] = node.op is Op.CONST
    return tuple(output for output in circuit.outputs if not registered[output.value])


def _surfaces(circuit: Circuit) -> Iterator[SurfaceUse]:
    """All ten: the seven that a tick reads, then the three that it writes."""
    bits: dict[Surface, dict[str, int]] = {surface: {} for surface in Surface}
    for item in circuit.named.values():
        if isinstance(item, Memory):
            bits[item.surface][item.name] = item.width * item.depth
        elif isinstance(item, Register):
            bits[item.surface][item.name] = item.width
        elif item.kind in (InputKind.PLAIN, InputKind.DATA):
            bits[Surface.EXT_DATA][item.name] = item.width
    names = [(surface, surface.current) for surface in Surface]
    names += [(surface, surface.following) for surface in Surface if surface.following]
    for surface, name in names:
        yield SurfaceUse(name=name, bits=sum(bits[surface].values()), signals=tuple(bits[surface]))
