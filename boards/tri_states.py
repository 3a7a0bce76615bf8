"""Gives each port that can float the data and the pull that its pad takes."""

from dataclasses import replace

from twoflop.hdl.ir.build import FALSE, TRUE, bit, concat, const, is_const, not_, rebuild
from twoflop.hdl.ir.circuit import Circuit, Output
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.ir.rewrite import substitute

_BITWISE = (Op.NOT, Op.AND, Op.OR)


def _assuming(value: Node, enable: Node, driven: bool) -> Node:
    """What each bit of `value` is while that same bit of `enable` says `driven`."""
    new: dict[Node, Node] = {}
    for node in walk([value], lambda each: each.args if each.op in _BITWISE else ()):
        new[node] = rebuild(node, [new[arg] for arg in node.args]) if node.op in _BITWISE else node
        if node is enable:
            new[node] = const(-driven, node.width)
    bits = []
    for index in range(value.width):
        given = bit(enable, index) if driven else not_(bit(enable, index))
        known = {} if is_const(given) else {given: TRUE, not_(given): FALSE}
        bits.append(bit(substitute([new[value]], known)[new[value]], index))
    return concat(*bits)


def pull_of(output: Output) -> int:
    """The bits of a tri-state output that are 1 while it floats."""
    assert output.enable
    floating = _assuming(output.value, output.enable, driven=False)
    return sum((bit(floating, index) is TRUE) << index for index in range(output.width))


def with_pad_data(circuit: Circuit) -> Circuit:
    """A pad ignores its data while it floats, so gates that set it then could only glitch."""
    values = {each.name: each.value for each in circuit.outputs}
    enables = {each.value: values[each.enable] for each in circuit.inouts}
    outputs = (
        replace(each, value=_assuming(each.value, enable, driven=True))
        if (enable := each.enable or enables.get(each.name))
        else each
        for each in circuit.outputs
    )
    return replace(circuit, outputs=tuple(outputs))
