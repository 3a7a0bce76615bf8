"""Prints a circuit's logic: what is short and used once in place, the rest as named signals."""

from collections.abc import Iterable, Mapping, Sequence

from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.rtl.branches import count_uses
from twoflop.hdl.rtl.naming import Naming
from twoflop.hdl.rtl.terms import Term, comparison, infix, literal, operation

# This bounds an expression's depth too, on which Amaranth recurses.
_MAX_INLINE = 64
_MAX_REPEATED = 36
_MAX_IN_ONE_PIECE = 12  # nodes
_COMPARISONS = (Op.EQ, Op.ULT, Op.SLT)
_WIRING = (Op.SLICE, Op.ZEXT, Op.SEXT, Op.NOT)


def assignment(domain: str, target: str, value: Term) -> str:
    return f"m.d.{domain} += {target}.eq({value.text})"


class LogicPrinter:
    """`terms` has each root's expression, and `definitions` the statements that those rely on."""

    def __init__(
        self,
        circuit: Circuit,
        naming: Naming,
        roots: Iterable[Node],
        states: Mapping[str, Sequence[str]],
        scope: str,
    ) -> None:
        """`states` has the constants of each state register; `scope` goes before a new name."""
        self._circuit, self._naming, self._states, self._scope = circuit, naming, states, scope
        self.terms: dict[Node, Term] = {}
        self.definitions: list[list[str]] = []
        self._resets = {clock.reset: naming.domains[clock.name] for clock in circuit.clocks}
        self._levels = {clock.level: naming.domains[clock.name] for clock in circuit.clocks}
        self._operands: dict[Node, list[Term]] = {}  # of comparisons that have no name

        wires = {wire.value: wire.name for wire in reversed(circuit.wires)}
        uses = count_uses(roots)
        cheap: set[Node] = set()  # no clearer for having a name
        for node in walk(uses):
            term = self._term(node)
            simple = node.op in _WIRING or (node.op is Op.EQ and node.args[1].op is Op.CONST)
            repeatable = simple and node.args[0] in cheap and len(term.text) <= _MAX_REPEATED
            if not node.args or node.op is Op.READ:
                cheap.add(node)
            elif (
                node in wires or len(term.text) > _MAX_INLINE or (uses[node] > 1 and not repeatable)
            ):
                term = self._define(node, wires.get(node, "t"), term)
                cheap.add(node)
            elif repeatable:
                cheap.add(node)
            self.terms[node] = term

    def value_for(self, register: str, value: Node) -> Term:
        """The term of `value`, with a state's name where it is one."""
        states = self._states.get(register, ())
        if value.op is Op.CONST and value.number < len(states):
            return literal(value.number, states[value.number])
        return self.terms[value]

    def in_one_piece(self, root: Node) -> Term:
        """The term of a root, with no named signal in it if it is short."""
        nodes = walk([root])
        if len(nodes) > _MAX_IN_ONE_PIECE or any(node.op is Op.READ for node in nodes):
            return self.terms[root]
        terms: dict[Node, Term] = {}
        for node in nodes:
            args = [terms[arg] for arg in node.args]
            terms[node] = operation(node, args) if args else self.terms[node]
        return terms[root]

    def _define(self, node: Node, wanted: str, term: Term) -> Term:
        name = self._scope + self._naming.fresh(wanted)
        width = node.width if term.signed else min(node.width, term.width)
        self.definitions.append([f"{name} = Signal({width})", assignment("comb", name, term)])
        self._operands.pop(node, None)
        return Term(name, width)

    def _term(self, node: Node) -> Term:
        args = [self.terms[arg] for arg in node.args]
        if node.op is Op.SIGNAL:
            return self._signal(node)
        if node.op is Op.READ:
            memory = self._naming.attributes[node.name]
            port = self._scope + self._naming.fresh(f"{memory}_read")
            self.definitions.append(
                [
                    f'{port} = self.{memory}.read_port(domain="comb")',
                    assignment("comb", f"{port}.addr", args[0]),
                ]
            )
            return Term(f"{port}.data", node.width)
        if node.op is Op.NOT and node.args[0] in self._operands:
            return comparison(node.args[0], self._operands[node.args[0]], holds=False)
        if node.op is Op.NOT and self._has_two_states(node.args[0]):
            return self._is_state(node.args[0].name, 0)
        if node.op in _COMPARISONS:
            if node.args[0].op is Op.SIGNAL:
                args[1] = self.value_for(node.args[0].name, node.args[1])
            self._operands[node] = args
        return operation(node, args)

    def _signal(self, node: Node) -> Term:
        if node.name in self._resets:
            return Term(f'ResetSignal("{self._resets[node.name]}")', 1)
        if node in self._levels:
            return Term(f'ClockSignal("{self._levels[node]}")', 1)
        if self._has_two_states(node):
            return self._is_state(node.name, 1)
        signed = self._circuit.named[node.name].signed
        return Term(f"self.{self._naming.attributes[node.name]}", node.width, signed)

    def _has_two_states(self, node: Node) -> bool:
        """The IR tests such a register's one bit, where the source named a state."""
        return (
            node.op is Op.SIGNAL and node.width == 1 and len(self._states.get(node.name, ())) == 2
        )

    def _is_state(self, register: str, state: int) -> Term:
        current = Term(f"self.{self._naming.attributes[register]}", 1)
        return infix(current, "==", literal(state, self._states[register][state]))
