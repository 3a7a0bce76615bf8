"""Continuous assignments and gates."""

from functools import reduce
from typing import Any

from pyslang import ast

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.refusals import tri_state_error
from twoflop.hdl.formats.verilog.slang.constants import width_of
from twoflop.hdl.formats.verilog.slang.signals import (
    Unsupported,
    Variable,
    set_initial,
)
from twoflop.hdl.formats.verilog.slang.statements import Statements
from twoflop.hdl.ir import build
from twoflop.hdl.ir.build import not_
from twoflop.hdl.ir.derived import resize
from twoflop.hdl.ir.meaning import ones

_GATES = {"and": build.and_, "or": build.or_, "xor": build.xor, "buf": build.and_}
_INVERTING = {"nand": "and", "nor": "or", "xnor": "xor", "not": "buf"}
_PULLS = {"pullup": -1, "pulldown": 0}


def lower_wiring(member: Any, run: Statements) -> None:
    if isinstance(member, ast.NetSymbol):
        run.set(run.lookup(member), run.value(member.initializer))
    elif isinstance(member, ast.ContinuousAssignSymbol):
        run.value(member.assignment)
    elif isinstance(member, ast.PrimitiveInstanceSymbol):
        _gate(member, run)
    else:
        raise InputError(
            "`alias` cannot be simulated",
            run.view.place(member.location),
            advice="Use `assign`.",
        )


def _gate(gate: Any, run: Statements) -> None:
    name, place = gate.primitiveType.name, run.view.place(gate.location)
    outputs = [each for each in gate.portConnections if getattr(each, "isLValueArg", False)]
    inputs = [each for each in gate.portConnections if not getattr(each, "isLValueArg", False)]
    if gate.primitiveType.primitiveKind is ast.PrimitiveSymbol.PrimitiveKind.UserDefined:
        raise Unsupported(f"the primitive '{name}' cannot be simulated", place)
    if name in _PULLS:
        for store in (
            s
            for each in outputs
            for s in run.stores(each.left, build.const(0, width_of(each.type)))
        ):
            assert isinstance(store.target, Variable)
            if run.view.owns(store.target):
                set_initial(store.target, _PULLS[name], ones(store.data.width) << store.start, -1)
        return
    if operation := _GATES.get(_INVERTING.get(name, name)):
        value = reduce(operation, (run.value(each, 1) for each in inputs))
        value = not_(value) if name in _INVERTING else value
    else:
        value = run.signals.draft.refused(tri_state_error(f"the tri-state gate `{name}`", place), 1)
    for each in outputs:
        run.assign(each.left, resize(value, width_of(each.left.type)), True, each)
