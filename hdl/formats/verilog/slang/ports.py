"""The ports of the top module, and the connections of instances."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from pyslang import ast

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.refusals import require_narrow, tri_state_error
from twoflop.hdl.formats.verilog.slang.constants import width_of
from twoflop.hdl.formats.verilog.slang.procedures import run_combinational
from twoflop.hdl.formats.verilog.slang.selects import Store
from twoflop.hdl.formats.verilog.slang.signals import (
    Array,
    Driver,
    set_initial,
)
from twoflop.hdl.formats.verilog.slang.statements import Statements
from twoflop.hdl.formats.verilog.slang.view import Scope, View
from twoflop.hdl.ir import build
from twoflop.hdl.ir.build import concat, is_const, signal, slice_
from twoflop.hdl.ir.circuit import Input, Output
from twoflop.hdl.ir.derived import resize
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import Node

_DIRECTION = ast.ArgumentDirection


def parts_inside(port: Any) -> Iterator[Any]:
    """The parts of a port, from its lowest bits up."""
    return reversed(port.ports) if isinstance(port, ast.MultiPortSymbol) else iter([port])


def _port_value(port: Any, run: Statements) -> Node:
    return concat(
        *(
            run.value(each.internalExpr)
            if each.internalExpr
            else run.get(run.lookup(each.internalSymbol))
            for each in parts_inside(port)
        )
    )


def _drive_port(port: Any, value: Node, run: Statements) -> None:
    start = 0
    for each in parts_inside(port):
        part = slice_(value, start, width_of(each.type))
        start += part.width
        if each.internalExpr:
            run.assign(each.internalExpr, part, True, each.internalExpr)
        else:
            run.set(run.lookup(each.internalSymbol), part)


def connect(port: Any, expr: Any, inouts: list[Store], run: Statements) -> None:
    """An `inout` is only added to `inouts`, to be joined when all its drivers are known."""
    if port.isNullPort:
        return
    if port.direction is _DIRECTION.In:
        _drive_port(port, run.value(expr), run)
    elif port.direction is _DIRECTION.Out:
        run.port_value = _port_value(port, run)
        run.value(expr)
    elif port.direction is _DIRECTION.Ref:
        summary = f"the `ref` port '{port.name}' cannot be simulated"
        raise InputError(summary, run.place(expr), advice="Make it an input or an output.")
    else:
        outside = expr.left if isinstance(expr, ast.AssignmentExpression) else expr
        inside = resize(_port_value(port, run), width_of(outside.type))
        for store in run.stores(outside, inside):
            start = store.start
            for part in build.parts_of(store.data):
                if not is_const(part):
                    inouts.append(store._replace(start=start, data=part))
                start += part.width


def join_inout(view: View, store: Store) -> None:
    """Make one net of the two sides of an `inout` port. The outer one takes all drivers."""
    inner, outer = view.signals.referred_to(store.data), store.target
    if inner is None or isinstance(outer, Array) or not view.owns(inner):
        return
    low, high, kept = store.data.number, store.data.number + store.data.width, []
    shift = store.start - low
    for start, value, place in inner.drivers:
        end = start + value.width
        for a, b in ((start, min(end, low)), (max(start, high), end)):
            if a < b:
                kept.append(Driver(a, slice_(value, a - start, b - a), place))
        if (a := max(start, low)) < (b := min(end, high)) and view.owns(outer):
            outer.drivers.append(Driver(a + shift, slice_(value, a - start, b - a), place))
    pulled = (inner.defined >> low & ones(high - low)) << store.start
    set_initial(outer, inner.initial >> low << store.start, pulled, -1)
    joined = Driver(low, slice_(outer.node, store.start, high - low), inner.declared.place)
    inner.drivers = [*kept, joined]


def top_ports(view: View) -> tuple[list[Input], list[Output]]:
    inputs, outputs = [], []
    scope = Scope("", view.top.definition.name)
    for port in view.top.body.portList:
        place = view.place(port.location)
        if isinstance(port, ast.InterfacePortSymbol) or not (
            port.isNullPort or width_of(port.type)
        ):
            raise InputError(
                f"the port '{port.name}' of the top module is no plain signal",
                place,
                advice="Wrap the module in one that has a port for each signal.",
            )
        if port.isNullPort:
            continue
        if port.direction not in (_DIRECTION.In, _DIRECTION.Out):
            raise tri_state_error(f"the inout port '{port.name}'", place)
        name, width, signed = port.name, width_of(port.type), port.type.isSigned
        require_narrow(name, width, place)
        inside = view.known.get(getattr(port, "internalSymbol", None))
        if not (inside and inside.declared.name == name):
            name = view.signals.draft.names.claim(name or "port")
        if port.direction is _DIRECTION.In:
            run_combinational(view, scope, partial(_drive_port, port, signal(name, width)), place)
            view.signals.draft.input_ports.add(name)
            inputs.append(Input(name=name, width=width, signed=signed, clock=None, place=place))
        else:
            value = _port_value(port, Statements(view, scope))
            outputs.append(Output(name=name, value=value, signed=signed, place=place))
    return inputs, outputs
