"""Prints one bit as a `uint` of all ones or all zeros.

A GPU has only a few registers for `bool`s, so one that lasts from tick to tick costs an instruction
to store and another to test. Masks need neither, and any function of three is one instruction.
"""

from twoflop.gpu.glsl.expressions import Printer, field, literal
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.lower.words import WORD

_BITWISE = {Op.AND: "&", Op.OR: "|", Op.XOR: "^"}


class MaskPrinter(Printer):
    @staticmethod
    def type_of(width: int) -> str:
        return "uint"

    @staticmethod
    def field(word: str, shift: int, width: int, word_width: int = WORD) -> str:
        if width == 1:
            return f"uint(int({word} << {WORD - 1 - shift}) >> {WORD - 1})"
        return field(word, shift, width, word_width)

    def _if_set(self, bit: Node, number: int) -> str:
        return f"({self.value(bit)} & {literal(number)})"

    def _expression(self, node: Node) -> str:
        if node.op is Op.MUX:
            # Not with & and |: NVIDIA makes this a move, for which it has a second pipeline.
            return "{} != 0u ? {} : {}".format(*map(self.value, node.args))
        if node.op is Op.SEXT and node.args[0].width == 1:
            return self._if_set(node.args[0], ones(node.width))
        if node.width != 1 or node.op in (Op.SIGNAL, Op.WIRE, Op.SLICE):
            return super()._expression(node)
        if node.op is Op.CONST:
            return "~0u" if node.number else "0u"
        if node.op is Op.NOT:
            return f"~{self.value(node.args[0])}"
        if node.op in _BITWISE:
            return f" {_BITWISE[node.op]} ".join(map(self.value, node.args))
        return f"({super()._expression(node)}) ? ~0u : 0u"
