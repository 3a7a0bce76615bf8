"""Walks the instances of a design, and lowers all that stands in them."""

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from pyslang import ast, syntax

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.refusals import require_narrow, tri_state_error
from twoflop.hdl.formats.verilog.slang import arrays
from twoflop.hdl.formats.verilog.slang.constants import width_of
from twoflop.hdl.formats.verilog.slang.initial import InitialRun, store_initial
from twoflop.hdl.formats.verilog.slang.parsing import SlangError
from twoflop.hdl.formats.verilog.slang.procedures import run_always, run_combinational
from twoflop.hdl.formats.verilog.slang.selects import Store
from twoflop.hdl.formats.verilog.slang.signals import (
    Array,
    Driver,
    Unsupported,
    Variable,
    set_initial,
)
from twoflop.hdl.formats.verilog.slang.statements import Statements
from twoflop.hdl.formats.verilog.slang.view import Scope, View
from twoflop.hdl.ir import build
from twoflop.hdl.ir.build import FALSE, TRUE, and_, concat, is_const, not_, signal, slice_
from twoflop.hdl.ir.circuit import Input, MonitorKind, Output
from twoflop.hdl.ir.derived import resize
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import Node

_DIRECTION, _BLOCK, _SYNTAX = ast.ArgumentDirection, ast.ProceduralBlockKind, syntax.SyntaxKind
_GATES = {"and": build.and_, "or": build.or_, "xor": build.xor, "buf": build.and_}
_INVERTING = {"nand": "and", "nor": "or", "xnor": "xor", "not": "buf"}
_PULLS = {"pullup": -1, "pulldown": 0}

_Member = tuple[Any, Scope]


class Hierarchy:
    def __init__(self, view: View) -> None:
        self._view = view
        self.modules: set[str] = set()
        self._signals: list[tuple[Any, Scope, bool]] = []  # and whether the source can name it
        self._wiring: list[_Member] = []
        self._connections: list[_Member] = []
        self._procedures: list[_Member] = []
        self._ports: dict[Any, Any] = {}  # by the net or variable inside
        self._inouts: list[Store] = []
        self._instance(view.top, "")

    def _instance(self, instance: Any, path: str) -> None:
        scope = Scope(path, instance.definition.name)
        self.modules.add(scope.module)
        if instance.definition.definitionKind is ast.DefinitionKind.Program:
            self._view.skip(instance.body.syntax, scope, "a `program` is not run")
            if self._view.is_hardware:
                raise Unsupported(
                    "a `program` cannot be simulated", self._view.place(instance.location)
                )
            return
        self._members(instance.body, scope)

    def _members(self, body: Any, scope: Scope) -> None:
        scope = self._with_defaults(body, scope)
        for member in body:
            kind = type(member)
            if kind is ast.VariableSymbol or kind is ast.NetSymbol:
                self._signals.append((member, scope, True))
                if kind is ast.NetSymbol and member.initializer:
                    self._wiring.append((member, scope))
            elif kind is ast.PortSymbol:
                self._ports[member.internalSymbol] = member
            elif kind is ast.ProceduralBlockSymbol:
                self._procedures.append((member, scope))
            elif kind is ast.StatementBlockSymbol:
                self._block_variables(member, scope, True)
            elif kind is ast.GenerateBlockSymbol:
                if not member.isUninstantiated:
                    self._members(member, scope._replace(path=scope.named(member.externalName)))
            elif kind is ast.GenerateBlockArraySymbol:
                for entry in member.entries:
                    name = f"{member.externalName}[{int(entry.arrayIndex)}]"
                    self._members(entry, scope._replace(path=scope.named(name)))
            else:
                self._other(member, scope, member.name)

    def _other(self, member: Any, scope: Scope, name: str) -> None:
        if isinstance(member, ast.InstanceArraySymbol):
            for index, each in enumerate(member.elements, member.range.lower):
                self._other(each, scope, f"{name}[{index}]")
        elif isinstance(member, ast.InstanceSymbol):
            self._connections += ((each, scope) for each in member.portConnections)
            self._instance(member, scope.named(name))
        elif isinstance(member, ast.ContinuousAssignSymbol | ast.PrimitiveInstanceSymbol):
            self._wiring.append((member, scope))
        elif isinstance(member, ast.CheckerInstanceSymbol):
            self._view.skip_checkers(member, scope)
        elif isinstance(member, ast.NetAliasSymbol):
            self._wiring.append((member, scope))

    def _block_variables(self, block: Any, scope: Scope, public: bool) -> None:
        if block.name:
            scope = scope._replace(path=scope.named(block.name))
        for member in block:
            if isinstance(member, ast.StatementBlockSymbol):
                self._block_variables(member, scope, public and bool(block.name))
            elif (
                type(member) is ast.VariableSymbol
                and member.lifetime is ast.VariableLifetime.Static
            ):
                self._signals.append((member, scope, public and bool(block.name)))

    def _with_defaults(self, body: Any, scope: Scope) -> Scope:
        """With the clock and the `disable iff` that the assertions in a scope take by default."""
        first: Any = next(iter(body), None)
        for member in _items(body.syntax) if first is not None else ():
            if member.kind is _SYNTAX.DefaultDisableDeclaration:
                # The bindings offer no other way to bind an expression than as an argument.
                binder = self._view.compilation.getSystemSubroutine("$countones")
                context = ast.ASTContext(first.parentScope, ast.LookupLocation.max)
                scope = scope._replace(
                    default_disable=binder.bindArgument(0, context, member.expr, [])
                )
            elif member.kind is _SYNTAX.DefaultClockingReference:
                block = body.lookupName(member.name.valueText)
                scope = scope._replace(default_clock=getattr(block, "event", None))
            elif (
                member.kind is _SYNTAX.ClockingDeclaration
                and member.globalOrDefault.rawText == "default"
            ):
                block = next(
                    b
                    for b in body
                    if isinstance(b, ast.ClockingBlockSymbol)
                    and b.syntax.sourceRange == member.sourceRange
                )
                scope = scope._replace(default_clock=block.event)
        return scope

    def _declare(self) -> None:
        procedures = [each for each, _ in self._procedures]
        counters = arrays.loop_variables(procedures)
        signals = [each for each in self._signals if width_of(each[0].type)]
        candidates = {
            symbol
            for symbol, _, _ in signals
            if type(symbol) is ast.VariableSymbol
            and symbol.type.isUnpackedArray
            and symbol not in self._ports
        }
        memories = set()
        if candidates:
            wiring = [each.assignment for each, _ in self._wiring if hasattr(each, "assignment")]
            wiring += (each.expression for each, _ in self._connections if each.expression)
            wiring += (
                each for each, _ in self._wiring if isinstance(each, ast.PrimitiveInstanceSymbol)
            )
            tasks = {part for each in procedures for part in arrays.with_subroutines(each)[1:]}
            memories = arrays.find_memories(
                candidates, procedures, wiring, counters | arrays.loop_variables(tasks)
            )
        for symbol, scope, public in signals:
            public = public and (symbol not in counters or symbol in self._ports)
            self._view.add(symbol, scope, public=public, is_memory=symbol in memories)

    def _guarded(
        self, member: Any, scope: Scope, action: Callable[[], object], *driven: Any
    ) -> None:
        """What cannot be lowered is an error only if the hardware turns out to depend on it.

        `driven` has the symbols that it drives with no assignment.
        """
        try:
            action()
        except InputError as caught:
            error = caught
            if isinstance(caught, SlangError):
                at = member.location if isinstance(member, ast.Symbol) else member.sourceRange.start
                error = self._view.rejection(self._view.place(at))
            if self._view.is_hardware and not isinstance(error, Unsupported):
                raise error from None
            self._view.give_up(member, scope, error, driven)
        self._view.signals.require_bounded(None)

    def _combinational(
        self,
        member: Any,
        scope: Scope,
        at: Any,
        action: Callable[[Statements], object],
        *driven: Any,
    ) -> None:
        lower = partial(run_combinational, self._view, scope, action, self._view.place(at))
        self._guarded(member, scope, lower, *driven)

    def lower(self) -> tuple[list[Input], list[Output]]:
        """Give every variable its drivers and its initial value, and return the top's ports."""
        view = self._view
        self._declare()
        ports = self._top_ports() if view.is_hardware else ([], [])
        for member, scope in self._wiring:
            self._combinational(member, scope, member.location, partial(self._wire, member), member)
        for connection, scope in self._connections:
            expr = connection.expression
            if expr and not isinstance(connection.port, ast.InterfacePortSymbol):
                connect = partial(self._connect, connection.port, expr)
                parts = self._inside(connection.port)
                inputs = [p.internalSymbol for p in parts if p.direction is not _DIRECTION.Out]
                self._combinational(expr, scope, expr.sourceRange.start, connect, *inputs)
        for store in reversed(self._inouts):
            self._join_inout(store)

        initial, clocked = [], []
        for procedure, scope in self._procedures:
            if procedure.procedureKind is _BLOCK.Final:
                view.skip(procedure.syntax, scope, "a `final` block is not run")
            elif procedure.procedureKind is _BLOCK.Initial:
                initial.append((procedure, scope))
            elif arrays.edges_of(procedure):
                clocked.append((procedure, scope))
            else:
                self._guarded(procedure, scope, partial(run_always, view, scope, procedure))
        # Clocked blocks trace their resets through wires, so they come after those.
        for procedure, scope in clocked:
            self._guarded(procedure, scope, partial(run_always, view, scope, procedure))
        self._initialize(initial)
        return ports

    def _initialize(self, blocks: list[_Member]) -> None:
        view, deferred, done = self._view, list[tuple[Store, int]](), 0

        def run_initializers() -> None:
            nonlocal done
            while done < len(view.declared):  # a block may bring up a package's variable
                (symbol, scope), done = view.declared[done], done + 1
                port = self._ports.get(symbol)
                expr = symbol.initializer if isinstance(symbol, ast.VariableSymbol) else None
                if (
                    port
                    and port.direction is _DIRECTION.Out
                    and isinstance(symbol, ast.VariableSymbol)
                ):
                    expr = expr or port.initializer
                if expr:
                    try:
                        InitialRun(view, scope, deferred).initialize(symbol, expr)
                    except InputError as error:
                        view.known[symbol].refusal = error

        def run_block(procedure: Any, scope: Scope) -> None:
            run = InitialRun(view, scope, deferred)
            run.run(procedure.body)
            for each in run.samples:
                if each.holds is TRUE and each.kind is not MonitorKind.COVER:
                    view.settled.add(each.key)
                else:
                    # One that fails whatever the inputs must not hide behind a reset at the start.
                    start = TRUE if each.holds is FALSE else view.signals.draft.first_tick
                    view.samples.append(each._replace(enable=and_(each.enable, start)))

        for procedure, scope in blocks:
            run_initializers()
            self._guarded(procedure, scope, partial(run_block, procedure, scope))
        run_initializers()
        for store, unknown in deferred:
            store_initial(view, store, unknown)

    def _wire(self, member: Any, run: Statements) -> None:
        if isinstance(member, ast.NetSymbol):
            run.set(run.lookup(member), run.value(member.initializer))
        elif isinstance(member, ast.ContinuousAssignSymbol):
            run.value(member.assignment)
        elif isinstance(member, ast.PrimitiveInstanceSymbol):
            self._gate(member, run)
        else:
            raise InputError(
                "`alias` cannot be simulated",
                self._view.place(member.location),
                advice="Use `assign`.",
            )

    def _gate(self, gate: Any, run: Statements) -> None:
        name, place = gate.primitiveType.name, self._view.place(gate.location)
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
                if self._view.owns(store.target):
                    set_initial(
                        store.target, _PULLS[name], ones(store.data.width) << store.start, -1
                    )
            return
        if operation := _GATES.get(_INVERTING.get(name, name)):
            value = reduce(operation, (run.value(each, 1) for each in inputs))
            value = not_(value) if name in _INVERTING else value
        else:
            value = run.signals.draft.refused(
                tri_state_error(f"the tri-state gate `{name}`", place), 1
            )
        for each in outputs:
            run.assign(each.left, resize(value, width_of(each.left.type)), True, each)

    def _inside(self, port: Any) -> Iterator[Any]:
        """The parts of a port, from its lowest bits up."""
        return reversed(port.ports) if isinstance(port, ast.MultiPortSymbol) else iter([port])

    def _port_value(self, port: Any, run: Statements) -> Node:
        return concat(
            *(
                run.value(each.internalExpr)
                if each.internalExpr
                else run.get(run.lookup(each.internalSymbol))
                for each in self._inside(port)
            )
        )

    def _drive_port(self, port: Any, value: Node, run: Statements) -> None:
        start = 0
        for each in self._inside(port):
            part = slice_(value, start, width_of(each.type))
            start += part.width
            if each.internalExpr:
                run.assign(each.internalExpr, part, True, each.internalExpr)
            else:
                run.set(run.lookup(each.internalSymbol), part)

    def _connect(self, port: Any, expr: Any, run: Statements) -> None:
        if port.isNullPort:
            return
        if port.direction is _DIRECTION.In:
            self._drive_port(port, run.value(expr), run)
        elif port.direction is _DIRECTION.Out:
            run.port_value = self._port_value(port, run)
            run.value(expr)
        elif port.direction is _DIRECTION.Ref:
            summary = f"the `ref` port '{port.name}' cannot be simulated"
            raise InputError(summary, run.place(expr), advice="Make it an input or an output.")
        else:
            outside = expr.left if isinstance(expr, ast.AssignmentExpression) else expr
            inside = resize(self._port_value(port, run), width_of(outside.type))
            for store in run.stores(outside, inside):
                start = store.start
                for part in build.parts_of(store.data):
                    if not is_const(part):
                        self._inouts.append(store._replace(start=start, data=part))
                    start += part.width

    def _join_inout(self, store: Store) -> None:
        """Make one net of the two sides of an `inout` port. The outer one takes all drivers."""
        inner, outer = self._view.signals.referred_to(store.data), store.target
        if inner is None or isinstance(outer, Array) or not self._view.owns(inner):
            return
        low, high, kept = store.data.number, store.data.number + store.data.width, []
        shift = store.start - low
        for start, value, place in inner.drivers:
            end = start + value.width
            for a, b in ((start, min(end, low)), (max(start, high), end)):
                if a < b:
                    kept.append(Driver(a, slice_(value, a - start, b - a), place))
            if (a := max(start, low)) < (b := min(end, high)) and self._view.owns(outer):
                outer.drivers.append(Driver(a + shift, slice_(value, a - start, b - a), place))
        pulled = (inner.defined >> low & ones(high - low)) << store.start
        set_initial(outer, inner.initial >> low << store.start, pulled, -1)
        joined = Driver(low, slice_(outer.node, store.start, high - low), inner.declared.place)
        inner.drivers = [*kept, joined]

    def _top_ports(self) -> tuple[list[Input], list[Output]]:
        view, inputs, outputs = self._view, [], []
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
                run_combinational(
                    view, scope, partial(self._drive_port, port, signal(name, width)), place
                )
                view.signals.draft.input_ports.add(name)
                inputs.append(Input(name=name, width=width, signed=signed, clock=None, place=place))
            else:
                value = self._port_value(port, Statements(view, scope))
                outputs.append(Output(name=name, value=value, signed=signed, place=place))
        return inputs, outputs


def _items(node: Any) -> Iterator[Any]:
    """The members of a module or a generate block, also those in a `generate` region."""
    for member in getattr(node, "members", ()):
        if member.kind is _SYNTAX.GenerateRegion:
            yield from _items(member)
        else:
            yield member
