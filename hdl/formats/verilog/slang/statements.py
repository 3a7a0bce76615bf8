"""Executes a procedure's statements once, through all branches and with all loops unrolled."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pyslang import ast

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.draft import MOST_ASSIGNMENTS
from twoflop.hdl.formats.verilog.operators import first_match
from twoflop.hdl.formats.verilog.slang import assertions, system_calls
from twoflop.hdl.formats.verilog.slang.cases import execute_case
from twoflop.hdl.formats.verilog.slang.constants import of_value, width_of
from twoflop.hdl.formats.verilog.slang.expressions import Expressions
from twoflop.hdl.formats.verilog.slang.parsing import nodes_of
from twoflop.hdl.formats.verilog.slang.selects import Store, split
from twoflop.hdl.formats.verilog.slang.signals import (
    Array,
    Statement,
    Unsupported,
    Variable,
    variables_of,
)
from twoflop.hdl.formats.verilog.slang.state import State
from twoflop.hdl.formats.verilog.slang.view import Sample, Scope, View
from twoflop.hdl.ir import build
from twoflop.hdl.ir.build import FALSE, TRUE, and_, concat, const, is_const, mux, not_, slice_
from twoflop.hdl.ir.circuit import Write
from twoflop.hdl.ir.derived import below, merge, same_number
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.limits import MAX_CALL_DEPTH, MAX_ITERATIONS, MAX_OPEN_ITERATIONS

_DELAYS = (ast.DelayControl, ast.Delay3Control)
_IN, _OUT = ast.ArgumentDirection.In, ast.ArgumentDirection.Out
_SUSPECT_ITERATIONS = 1000  # after which a loop is asked whether it can end
_LOOP, _LOOP_BODY = "loop", "loop body"


class _Exit:
    """A loop, a block or a subroutine that can be left early. As a variable, it is 1 once it is."""

    def __init__(self, target: object) -> None:
        self.target = target
        self.node = FALSE


class MemoryWrite(NamedTuple):
    memory: Array
    write: Write
    blocking: bool


class Statements(Expressions):
    """One execution of a procedure, or of the expressions of continuous assignments."""

    is_initial = False

    def __init__(self, view: View, scope: Scope, rising: Node | None = None) -> None:
        self.view, self.signals, self.scope = view, view.signals, scope
        self.rising = rising  # the procedure's clock, if it has one
        self.is_combinational = rising is None
        self.state = State()
        self.sampling = False  # variables are read as they were before the tick, as assertions do
        self.in_action_block = False  # `$error` only words the failure of an assertion
        self.levels: dict[Node, bool] = {}  # that clocks and resets are taken to have
        self.levels_read: set[Node] = set()
        # What nonblocking assignments have scheduled for each variable, as a variable of its own.
        self.scheduled: dict[Variable, Variable] = {}
        self.statements: dict[Variable, list[Statement]] = defaultdict(list)
        self.writes: list[MemoryWrite] = []
        self.samples: list[Sample] = []
        self._forwarded: dict[Array, list[Write]] = defaultdict(list)
        self._exits: list[_Exit] = []
        self._locals: dict[Any, Variable | Array] = {}
        self._calls: list[Any] = []
        self._iterations = 0

    def lookup(self, symbol: Any) -> Any:
        found = self._locals.get(symbol) or self.view.known.get(symbol)
        if found is not None:
            return found
        return self._declare(symbol) if self._is_local(symbol) else self.view.declare(symbol)

    def _is_local(self, symbol: Any) -> bool:
        if not isinstance(symbol, ast.VariableSymbol):
            return False
        if symbol.lifetime is ast.VariableLifetime.Automatic:
            return True
        if not self._calls or not symbol.parentScope.isProceduralContext:
            return False
        # A static variable of a subroutine is state only if it is plainly meant to be.
        in_task = self._calls[-1].subroutineKind is ast.SubroutineKind.Task
        return not (symbol.initializer or (in_task and self.rising))

    def _declare(self, symbol: Any) -> Variable | Array:
        self._locals[symbol] = storage = self.view.new_local(symbol, self.scope)
        if self.is_initial or not symbol.type.isFourState:
            self.set(storage, const(0, width_of(symbol.type)))
        return storage

    def set(self, storage: Variable | Array, value: Node) -> None:
        pieces = [value] if isinstance(storage, Variable) else split(value, storage.declared.width)
        for variable, piece in zip(variables_of(storage), pieces, strict=True):
            self.state.write(variable, 0, piece)

    def get(self, storage: Variable | Array) -> Node:
        return concat(*(self.read(each, 0, each.node.width) for each in variables_of(storage)))

    def _forget(self, storages: Iterable[Variable | Array]) -> None:
        for each in storages:
            self.state.forget([each] if isinstance(each, Variable) else each.words.values())

    def read(self, variable: Variable, start: int, width: int) -> Node:
        value = self.state.read(variable, start, width)
        is_counter = is_const(value) and not variable.declared.public
        if self.sampling and not (variable.local or is_counter):
            return slice_(variable.node, start, width)
        if width == 1 and self.levels and not self.sampling:
            source, inverted = self.signals.bit_source(value)
            if source in self.levels:
                self.levels_read.add(source)
                return TRUE if self.levels[source] != inverted else FALSE
        return value

    def read_memory(self, memory: Array, address: Node) -> Node:
        word = build.read(memory.declared.name, memory.declared.width, address)
        for write in () if self.sampling else self._forwarded.get(memory, ()):
            hit = and_(write.enable, same_number(address, write.address))
            word = merge(word, write.data, write.mask, and_(hit, below(address, memory.depth)))
        return word

    def apply(self, stores: list[Store], blocking: bool, where: Any) -> None:
        for store in stores:
            target, start, end = store.target, store.start, store.start + store.data.width
            if isinstance(target, Array):
                self._write_memory(target, store, blocking, where)
                continue
            holder = target
            if not blocking:
                if target.local:
                    raise self.unsupported("a nonblocking assignment to a local variable", where)
                if target not in self.scheduled:
                    self.scheduled[target] = self.signals.temporary("", target.node.width)
                holder = self.scheduled[target]
            if store.mask is None and store.enable is TRUE:
                self.state.write(holder, start, store.data)
            else:
                self._write_masked(holder, store)
            if (
                self.rising
                and not target.local
                and len(self.statements[target]) <= MOST_ASSIGNMENTS
            ):
                condition, value = and_(self.state.path(), store.enable), self.state.value(holder)
                self.statements[target].append(
                    Statement(condition, start, end, value, self.place(where))
                )

    def _write_masked(self, holder: Variable, store: Store) -> None:
        offset = 0
        for mask in build.parts_of(store.mask or const(-1, store.data.width)):
            start, enable = store.start + offset, store.enable
            data, old = (
                slice_(store.data, offset, mask.width),
                self.state.read(holder, start, mask.width),
            )
            offset += mask.width
            if mask.op is Op.MUX and build.is_zero(mask.args[2]):
                enable, mask = and_(enable, mask.args[0]), mask.args[1]
            if enable is not FALSE and not build.is_zero(mask):
                self.state.write(holder, start, merge(old, data, mask, enable))

    def _write_memory(self, memory: Array, store: Store, blocking: bool, where: Any) -> None:
        assert store.address
        enable, mask = and_(self.state.path(), store.enable), store.mask
        mask = (
            const(-1, store.data.width)
            if mask is None
            else and_(mask, build.sext(enable, mask.width))
        )
        data, mask = (
            build.zext(concat(const(0, store.start), each), memory.declared.width)
            for each in (store.data, mask)
        )
        write = Write(
            clock="",
            enable=enable,
            address=store.address,
            data=data,
            mask=mask,
            place=self.place(where),
        )
        self.writes.append(MemoryWrite(memory, write, blocking))
        if blocking:
            self._forwarded[memory].append(write)

    def decided(self, condition: Node, statement: Any) -> Node:
        """The condition of a statement. Only an `initial` block must know its value."""
        return condition

    def either(
        self, condition: Node, if_true: Callable[[], object], if_false: Callable[[], object]
    ) -> None:
        if is_const(condition):
            (if_true if condition.number else if_false)()
            return
        self.state.enter(condition)
        if_true()
        self._join(condition, if_false)

    def _join(self, condition: Node, if_false: Callable[[], object] | None = None) -> None:
        """Leave the branch that runs if `condition` holds, and run the other."""
        taken, other = self.state.leave(), {}
        if if_false:
            self.state.enter(not_(condition))
            if_false()
            other = self.state.leave()

        def choose(values: dict[int, Node], otherwise: Node, before: Node, _: bool) -> Node:
            return first_match([(condition, values.get(0, before))], otherwise, exclusive=False)

        if taken or other:
            self.state.merge([taken], other, choose)

    def execute(self, statement: Any) -> None:
        handler = _HANDLERS.get(type(statement))
        if handler is None:
            raise self.unsupported("this statement", statement)
        handler(self, statement)

    def _in_turn(self, steps: Iterable[Callable[[], Node | None]], where: Any) -> None:
        """Run steps until something exits. A step may return the condition for going on."""
        exit_, opened = self._exits[-1] if self._exits else None, list[Node]()
        for step in steps:
            going = step() or TRUE
            if exit_:
                going = and_(going, not_(self.state.read(exit_, 0, 1)))
            if going is FALSE:
                break
            if going is not TRUE:
                if len(opened) == MAX_OPEN_ITERATIONS:
                    raise self.unsupported(
                        "a loop whose end depends on signals, with no bound,", where
                    )
                opened.append(going)
                self.state.enter(going)
                if exit_:
                    self.state.write(exit_, 0, FALSE)
        for condition in reversed(opened):
            self._join(condition)

    @contextmanager
    def _exitable(self, target: object) -> Iterator[None]:
        self._exits.append(_Exit(target))
        yield
        self.state.forget([self._exits.pop()])

    def _leave(self, target: object, statement: Any) -> None:
        for exit_ in reversed(self._exits):
            self.state.write(exit_, 0, TRUE)
            if type(exit_.target) is type(target) and exit_.target == target:
                return
        raise self.unsupported("`disable` of a block that does not enclose it", statement)

    def _list(self, statement: Any) -> None:
        if not self._exits:
            for each in statement.list:
                self.execute(each)
            return
        self._in_turn((partial(self.execute, each) for each in statement.list), statement)

    def _block(self, block: Any) -> None:
        if block.blockKind is not ast.StatementBlockKind.Sequential:
            raise self.unsupported("`fork`", block)
        if (symbol := block.blockSymbol) is None:
            self.execute(block.body)
            return
        with self._exitable(symbol):
            self.execute(block.body)
        automatic = (
            s for s in symbol if getattr(s, "lifetime", None) is ast.VariableLifetime.Automatic
        )
        self._forget([self._locals.pop(each) for each in automatic if each in self._locals])

    def _declaration(self, statement: Any) -> None:
        symbol = statement.symbol
        if symbol.lifetime is ast.VariableLifetime.Automatic and width_of(symbol.type):
            storage = self._declare(symbol)
            if symbol.initializer:
                self.set(storage, self.value(symbol.initializer))

    def _if(self, statement: Any) -> None:
        condition = self.decided(self.condition(statement), statement)
        self.branch(condition, statement.ifTrue, statement.ifFalse)

    def branch(self, condition: Node, if_true: Any, if_false: Any) -> None:
        self.either(condition, lambda: self.execute(if_true), lambda: self.execute(if_false))

    def _loop(self, statement: Any, going: Iterable[Node]) -> None:
        """`going` makes ready for each iteration, and gives the condition for running it."""
        body, place, count = statement.body, self.place(statement), itertools.count()

        def iterate() -> None:
            self._iterations += 1
            if self._iterations > MAX_ITERATIONS:
                summary = (
                    f"the loops of this block are past the limit of {MAX_ITERATIONS:,} iterations"
                )
                raise InputError(summary, place, advice="Does this loop ever end?")
            if next(count) == _SUSPECT_ITERATIONS and self._never_ends(statement):
                advice = "Its condition always holds. Is its counter too narrow, or unsigned?"
                raise InputError("this loop never ends", place, advice=advice)
            self.signals.require_bounded(place)
            with self._exitable(_LOOP_BODY):
                self.execute(body)

        conditions = iter(going)
        steps = (lambda: self.decided(next(conditions, FALSE), statement), iterate)
        with self._exitable(_LOOP):
            self._in_turn(itertools.cycle(steps), statement)

    def _never_ends(self, loop: Any) -> bool:
        """Whether nothing leaves a loop, and its condition holds whatever the variables do."""
        kinds = ast.StatementKind
        if isinstance(loop, ast.RepeatLoopStatement | ast.ForeachLoopStatement):
            return False
        if nodes_of(loop.body, kinds.Break, kinds.Return, kinds.Disable):
            return False
        condition = getattr(loop, "stopExpr", None) or getattr(loop, "cond", None)
        if condition is None:
            return True
        probe = Statements(self.view, self.scope)  # it knows the value of no variable
        probe._locals = self._locals
        return probe.truth(condition) is TRUE

    def _for(self, statement: Any) -> None:
        for each in statement.initializers:
            self.value(each)
        stop, steps = statement.stopExpr, statement.steps

        def going() -> Iterator[Node]:
            while True:
                yield self.truth(stop) if stop else TRUE
                for each in steps:
                    self.value(each)

        self._loop(statement, going())

    def _while(self, statement: Any) -> None:
        """Also `do` and `forever`."""
        if self.has_delays(statement):
            raise self.unsupported("a loop with delays", statement)
        condition = getattr(statement, "cond", None)
        tests = (self.truth(condition) if condition else TRUE for _ in itertools.count())
        first = [TRUE] * isinstance(statement, ast.DoWhileLoopStatement)
        self._loop(statement, itertools.chain(first, tests))

    def _repeat(self, statement: Any) -> None:
        count = self.value(statement.count)
        if statement.count.type.isSigned:
            count = mux(build.bit(count, -1), const(0, count.width), count)
        numbers = range(1 << count.width)
        self._loop(statement, (build.ult(const(each, count.width), count) for each in numbers))

    def _foreach(self, statement: Any) -> None:
        dimensions = [each for each in statement.loopDims if each.loopVar]
        if any(each.range is None for each in dimensions):
            raise self.unsupported("a loop over an array of no fixed size", statement)
        indices = [self._declare(each.loopVar) for each in dimensions]
        bounds = [(each.range.left, each.range.right) for each in dimensions]
        ranges = [range(a, b + 1) if a <= b else range(a, b - 1, -1) for a, b in bounds]

        def going() -> Iterator[Node]:
            for numbers in itertools.product(*ranges):
                for index, number in zip(indices, numbers, strict=True):
                    self.set(index, const(number, index.declared.width))
                yield TRUE

        self._loop(statement, going())
        self._forget([self._locals.pop(each.loopVar) for each in dimensions])

    def ignore_delay(self, timing: Any) -> None:
        if not isinstance(timing, _DELAYS):
            self._refuse_wait(timing)

    def has_delays(self, statement: Any) -> bool:
        """Whether there are any, on whatever branch. Other waits are refused."""
        timed = nodes_of(statement, ast.StatementKind.Timed, ast.StatementKind.Wait)
        for each in timed:
            self.ignore_delay(getattr(each, "timing", each))
        return bool(timed)

    def _refuse_wait(self, where: Any) -> None:
        raise InputError(
            "a block that waits inside, with `@` or `wait`, cannot be simulated",
            self.place(where),
            advice="Give it one event control, at its head, and keep its state in a register.",
        )

    def _timed(self, statement: Any) -> None:
        self.ignore_delay(statement.timing)
        self.execute(statement.stmt)

    def _return(self, statement: Any) -> None:
        subroutine = self._calls[-1]
        if statement.expr:
            self.set(self._locals[subroutine.returnValVar], self.value(statement.expr))
        self._leave(subroutine, statement)

    def call(self, expr: Any) -> Node:
        if expr.isSystemCall:
            return system_calls.call(self, expr)
        subroutine = expr.subroutine
        if subroutine.flags & ast.MethodFlags.DPIImport or expr.thisClass:
            if not width_of(expr.type) or any(a.direction is not _IN for a in subroutine.arguments):
                raise self.unsupported(f"the call of '{subroutine.name}'", expr)
            return self.by_slang(expr, width_of(expr.type))
        # slang is far quicker at a constant function, such as one that works out a CRC's matrix.
        # Under a clock, a function with constant arguments may still keep state.
        context = ast.EvalContext(self.view.root, ast.EvalFlags.RequireConstant)
        known = of_value(expr.eval(context)) if width_of(expr.type) and not self.rising else None
        if known and not known.x | known.z:
            return const(known.number, width_of(expr.type))
        if len(self._calls) == MAX_CALL_DEPTH:
            raise InputError(f"calls nest past the limit of {MAX_CALL_DEPTH:,}", self.place(expr))
        arguments = list(zip(subroutine.arguments, expr.arguments, strict=True))
        if not all(width_of(formal.type) for formal, _ in arguments):
            return self.by_slang(expr, width_of(expr.type))
        given = [
            None if formal.direction is _OUT else self.value(_passed(actual))
            for formal, actual in arguments
        ]

        callers, self._locals = self._locals, {}
        depth, exits = self.state.depth, len(self._exits)
        self._calls.append(subroutine)
        try:
            returned, outputs = self._run_body(subroutine, given, bool(width_of(expr.type)))
        except Unsupported as error:
            if self.is_initial or any(formal.direction is not _IN for formal, _ in arguments):
                raise
            # Only what depends on the call is lost, and that may be no more than an assertion.
            while self.state.depth > depth:
                self.state.leave()
            del self._exits[exits:]
            self.view.give_up(subroutine, self.scope, error)
            returned, outputs = self.signals.draft.refused(error, width_of(expr.type)), []
        finally:
            self._forget(self._locals.values())
            self._locals = callers
            self._calls.pop()

        outgoing = (actual for formal, actual in arguments if formal.direction is not _IN)
        for self.port_value, actual in zip(outputs, outgoing, strict=True):
            if isinstance(actual, ast.AssignmentExpression) and actual.isLValueArg:
                self.value(actual)
            else:
                self.assign(actual, self.port_value, True, expr)
        return returned

    def _run_body(
        self, subroutine: Any, given: list[Node | None], returns: bool
    ) -> tuple[Node, list[Node]]:
        """The result, and the values of the arguments that go out."""
        formals = subroutine.arguments
        for formal, value in zip(formals, given, strict=True):
            storage = self._declare(formal)
            if value:
                self.set(storage, value)
        result = self._declare(subroutine.returnValVar) if returns else None
        with self._exitable(subroutine):
            self.execute(subroutine.body)
        outputs = [self.get(self._locals[each]) for each in formals if each.direction is not _IN]
        return self.get(result) if result else build.EMPTY, outputs


def _passed(argument: Any) -> Any:
    """slang writes an `inout` argument as an assignment to what is passed."""
    is_target = isinstance(argument, ast.AssignmentExpression) and argument.isLValueArg
    return argument.left if is_target else argument


_S = Statements
_HANDLERS: dict[type, Callable[[Statements, Any], object]] = {
    type(None): lambda run, statement: None,
    ast.EmptyStatement: lambda run, statement: None,
    ast.StatementList: _S._list,
    ast.BlockStatement: _S._block,
    ast.ExpressionStatement: lambda run, statement: run.value(statement.expr),
    ast.VariableDeclStatement: _S._declaration,
    ast.ConditionalStatement: _S._if,
    ast.CaseStatement: execute_case,
    ast.ForLoopStatement: _S._for,
    ast.WhileLoopStatement: _S._while,
    ast.DoWhileLoopStatement: _S._while,
    ast.ForeverLoopStatement: _S._while,
    ast.RepeatLoopStatement: _S._repeat,
    ast.ForeachLoopStatement: _S._foreach,
    ast.BreakStatement: lambda run, statement: run._leave(_LOOP, statement),
    ast.ContinueStatement: lambda run, statement: run._leave(_LOOP_BODY, statement),
    ast.DisableStatement: lambda run, statement: run._leave(statement.target.symbol, statement),
    ast.ReturnStatement: _S._return,
    ast.TimedStatement: _S._timed,
    ast.WaitStatement: _S._refuse_wait,
    ast.ImmediateAssertionStatement: assertions.immediate,
    ast.ConcurrentAssertionStatement: assertions.concurrent,
}
