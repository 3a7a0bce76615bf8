"""Turns the assertions that look at one tick into samples, and skips the others by name."""

from typing import TYPE_CHECKING, Any

from pyslang import ast

from twoflop.hdl.formats.verilog.slang.arrays import targets_in
from twoflop.hdl.formats.verilog.slang.inventory import Assertion, assertions_in
from twoflop.hdl.formats.verilog.slang.view import Sample
from twoflop.hdl.ir.build import FALSE, TRUE, and_, bit, not_
from twoflop.hdl.ir.node import Node

if TYPE_CHECKING:
    from twoflop.hdl.formats.verilog.slang.statements import Statements

_SPANS_TICKS = "a property that spans ticks, or that joins others, is not run"
_IN_ACTION = "it stands in the action block of another assertion"
_EDGES = {
    ast.EdgeKind.PosEdge: (True,),
    ast.EdgeKind.NegEdge: (False,),
    ast.EdgeKind.BothEdges: (True, False),
}


class _NotRun(Exception):
    """The reason why a property is skipped."""


def _sample(run: "Statements", syntax: Any, enable: Node, holds: Node) -> None:
    assertion, view, scope = Assertion.of(syntax), run.view, run.scope
    if run.delay and holds is not TRUE:
        view.skip_one(assertion, scope, "it follows a delay")
        return
    sample = Sample(
        key=view.key(assertion, scope),
        kind=assertion.kind,
        name=assertion.name(view.parsed, scope.path or scope.module),
        instance=scope.path,
        place=view.place(assertion.keyword.location),
        rising=run.rising,
        enable=enable,
        holds=holds,
        is_concurrent=run.sampling,
        on_both_edges=run.both_edges,
    )
    run.samples.append(sample)
    if run.rising and run.both_edges:
        run.samples.append(sample._replace(rising=not_(run.rising)))


def immediate(run: "Statements", statement: Any) -> None:
    holds = run.truth(statement.cond)
    _sample(run, statement.syntax, run.state.path(), holds)
    run.view.skip(statement.syntax.action, run.scope, _IN_ACTION)
    # What an assertion prints is of no account, but it may count its failures, or check more.
    steps = (
        target
        for each in (statement.ifTrue, statement.ifFalse)
        if each
        for target in targets_in(each)
    )
    if not run.is_initial and (any(steps) or assertions_in(statement.syntax.action)):
        outer = run.in_action_block

        def act(action: Any, on_failure: bool) -> None:
            run.in_action_block = on_failure
            run.execute(action)

        run.either(
            holds, lambda: act(statement.ifTrue, False), lambda: act(statement.ifFalse, True)
        )
        run.in_action_block = outer


def failing_task(run: "Statements", call: Any) -> None:
    """`if (wrong) $error(...)` is `assert (!wrong)`."""
    if not run.in_action_block:
        state = run.state
        _sample(run, call.syntax, state.path(max(state.depth - 1, 0)), not_(state.path()))


def edges_at(run: "Statements", event: Any) -> list[Node]:
    """For each edge of an event, the signal that rises then. `@(edge clk)` has two."""
    while isinstance(getattr(event, "expr", None), ast.ArbitrarySymbolExpression):
        event = getattr(event.expr.symbol, "event", None)  # of a clocking block
    if not isinstance(event, ast.SignalEventControl) or event.edge not in _EDGES:
        return []
    levels, run.levels = run.levels, {}
    level = bit(run.value(event.expr), 0)
    run.levels = levels
    return [level if rises else not_(level) for rises in _EDGES[event.edge]]


def _unnamed(spec: Any) -> Any:
    """The body of a named property or sequence, with its arguments in place."""
    while isinstance(spec, ast.SimpleAssertionExpr) and spec.repetition is None:
        if not isinstance(spec.expr, ast.AssertionInstanceExpression):
            break
        if spec.expr.isRecursiveProperty:
            raise _NotRun(_SPANS_TICKS)
        spec = spec.expr.body
    return spec


def _attempt(run: "Statements", spec: Any) -> tuple[Node, Node]:
    """That a property's condition arises on this tick, and that the property then holds."""
    spec = _unnamed(spec)
    if isinstance(spec, ast.SimpleAssertionExpr) and spec.repetition is None:
        return TRUE, run.truth(spec.expr)
    if isinstance(spec, ast.UnaryAssertionExpr) and spec.op is ast.UnaryAssertionOperator.Not:
        arises, holds = _attempt(run, spec.expr)
        return TRUE, and_(arises, not_(holds))
    if isinstance(spec, ast.BinaryAssertionExpr) and spec.op.name == "OverlappedImplication":
        arises, holds = _attempt(run, spec.right)
        return and_(_attempt(run, spec.left)[1], arises), holds
    raise _NotRun(_SPANS_TICKS)


def _look(run: "Statements", statement: Any) -> None:
    if run.is_initial or statement.assertionKind in (
        ast.AssertionKind.Expect,
        ast.AssertionKind.Restrict,
    ):
        raise _NotRun(
            "a property that starts only once, or that only restricts a proof, is not run"
        )
    if statement.propertySpec.bad:
        raise _NotRun(str(run.view.rejection(run.place(statement))).partition("\n")[0])
    spec, disable = _unnamed(statement.propertySpec), run.scope.default_disable
    clock = None if run.rising else run.scope.default_clock
    while isinstance(spec, ast.ClockingAssertionExpr | ast.DisableIffAssertionExpr):
        if isinstance(spec, ast.ClockingAssertionExpr):
            clock = spec.clocking
        else:
            disable = spec.condition
        spec = _unnamed(spec.expr)
    enable = run.state.path()
    if clock:
        if not (edges := edges_at(run, clock)):
            raise _NotRun("its clock is not one edge of a signal")
        run.rising, run.both_edges = edges[0], len(edges) > 1
        run.gate = clock.iffCondition
        enable = and_(enable, run.truth(run.gate)) if run.gate else enable
    arises, holds = _attempt(run, spec)
    disabled = run.truth(disable) if disable else FALSE
    _sample(run, statement.syntax, and_(and_(enable, not_(disabled)), arises), holds)


def concurrent(run: "Statements", statement: Any) -> None:
    run.view.skip(statement.syntax.action, run.scope, _IN_ACTION)
    clock, run.sampling = (run.rising, run.both_edges, run.gate), True
    try:
        _look(run, statement)
    except _NotRun as reason:
        run.view.skip(statement.syntax, run.scope, str(reason))
    finally:
        (run.rising, run.both_edges, run.gate), run.sampling = clock, False


def skip_checkers(run: "Statements", statement: Any) -> None:
    for instance in statement.instances:
        run.view.skip_checkers(instance, run.scope)
