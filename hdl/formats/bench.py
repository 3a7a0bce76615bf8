"""Reads an ISCAS bench netlist."""

import re
from pathlib import Path

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.formats.files import quoted, statements
from twoflop.hdl.formats.netlist import GateNetlist, Logic
from twoflop.hdl.ir.build import FALSE, TRUE, not_, xor
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.derived import all_of, any_of, tree

# Each gate's number of inputs (None: one or more), and its logic.
_GATES: dict[str, tuple[int | None, Logic]] = {
    "AND": (None, lambda bits: all_of(*bits)),
    "NAND": (None, lambda bits: not_(all_of(*bits))),
    "OR": (None, lambda bits: any_of(*bits)),
    "NOR": (None, lambda bits: not_(any_of(*bits))),
    "XOR": (None, lambda bits: tree(xor, bits, FALSE)),
    "XNOR": (None, lambda bits: not_(tree(xor, bits, FALSE))),
    "NOT": (1, lambda bits: not_(bits[0])),
    "BUF": (1, lambda bits: bits[0]),
    "BUFF": (1, lambda bits: bits[0]),
    "GND": (0, lambda bits: FALSE),
    "VDD": (0, lambda bits: TRUE),
}

_NET = r" ?+[^ (),=]++ ?+"
_PORT = re.compile(rf"(INPUT|OUTPUT) ?\(({_NET})\)", re.IGNORECASE)
_GATE = re.compile(rf"({_NET})= ?(\w++) ?(?:\(((?:{_NET}(?:,{_NET})*+)?) ?\))?")


def read_bench(path: Path) -> Circuit:
    netlist = GateNetlist(path)
    for place, text in statements(path):
        if gate := _GATE.fullmatch(text):
            operands = (gate[3] or "").replace(",", " ").split()
            _add_gate(netlist, gate[1].strip(), gate[2].upper(), operands, place)
        elif port := _PORT.fullmatch(text):
            declare = netlist.input if port[1].upper() == "INPUT" else netlist.output
            declare(port[2].strip(), place)
        else:
            raise InputError(
                "cannot read this line",
                place,
                advice="A line is `INPUT(a)`, `OUTPUT(y)` or a gate such as `y = AND(a, b)`.",
            )
    return netlist.circuit()


def _add_gate(
    netlist: GateNetlist, name: str, kind: str, operands: list[str], place: Location
) -> None:
    if kind != "DFF" and kind not in _GATES:
        advice = f"The gates are DFF, {', '.join(_GATES)}."
        raise InputError(f"{quoted(kind)} is not a gate", place, advice=advice)
    count = 1 if kind == "DFF" else _GATES[kind][0]
    if len(operands) != count and (count is not None or not operands):
        wanted = {None: "one or more inputs", 0: "no inputs", 1: "one input"}[count]
        raise InputError(f"{kind} takes {wanted}, not {len(operands)}", place)
    if kind == "DFF":
        netlist.flip_flop(name, operands[0], place)
    else:
        netlist.gate(name, _GATES[kind][1], operands, place)
