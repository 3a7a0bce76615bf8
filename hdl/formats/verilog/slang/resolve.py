"""Replaces the placeholders of variables by the logic that drives them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.formats.verilog.refusals import drivers_error, loop_error
from twoflop.hdl.formats.verilog.slang.signals import Driver, Signals, Variable
from twoflop.hdl.formats.verilog.slang.state import Pieces
from twoflop.hdl.ir.bits import WIRING, components, untangle
from twoflop.hdl.ir.build import const, rebuild, signal, slice_
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import LoopError, Node, Op, walk

_HOLDING = (Op.MUX, Op.AND, Op.OR)  # a loop through these alone keeps a value


class Resolver:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals
        self._layouts: dict[Variable, Pieces] = {}
        self._definitions: dict[Node, Node] = {}
        self._resolved: dict[Node, Node] = {}
        self._gaps: dict[Node, tuple[Variable, Node]] = {}  # stand-ins for bits that nothing drives
        self._plain: set[Node] = set()
        self.undriven: dict[Variable, None] = {}  # those whose undriven bits have been read

    def resolve(self, root: Node) -> Node:
        """`root` over the inputs, the memories, and a signal for each variable's flip-flops."""
        resolved = self._resolved
        if root not in resolved:
            for group in components([root], self._feeders):
                node = group[0]
                if len(group) > 1 or self._definitions.get(node) is node:
                    self._resolve_loop(group)
                elif node in self._definitions:
                    resolved[node] = resolved[self._definitions[node]]
                elif node in self._gaps:
                    variable, resolved[node] = self._gaps[node]
                    self.undriven[variable] = None
                else:
                    args = tuple([resolved[arg] for arg in node.args])
                    resolved[node] = node if args == node.args else rebuild(node, args)
        return resolved[root]

    @property
    def operations(self) -> int:
        """How many have been resolved."""
        return sum(
            bool(node.args) and node.op not in WIRING for node in set(self._resolved.values())
        )

    def _feeders(self, node: Node) -> Iterator[Node]:
        feeders: Iterable[Node] = node.args
        if variable := self._signals.referred_to(node):
            if variable not in self._layouts:
                self._layouts[variable] = self._layout(variable)
            self._definitions[node] = self._layouts[variable].read(node.number, node.width)
            feeders = [self._definitions[node]]
        return (each for each in feeders if each not in self._resolved)

    def _layout(self, variable: Variable) -> Pieces:
        declared, draft = variable.declared, self._signals.draft
        if variable.refusal:
            return Pieces((0,), (draft.refused(variable.refusal, declared.width),))
        drivers = list(variable.drivers)
        for each in variable.flip_flops:
            stored = slice_(signal(declared.name, declared.width), each.start, each.next.width)
            drivers.append(Driver(each.start, stored, each.place))
        starting: dict[int, list[Driver]] = defaultdict(list)
        for driver in drivers:
            starting[driver.start].append(driver)
        cuts = sorted({0, declared.width, *starting, *(d.start + d.value.width for d in drivers)})
        nodes, active = [], list[Driver]()
        for start, end in pairwise(cuts):
            active = [d for d in active if d.start + d.value.width > start] + starting.get(
                start, []
            )
            values = [slice_(d.value, start - d.start, end - start) for d in active]
            if not values:
                nodes.append(self._gap(variable, start, end - start))
            elif len(values) == 1 or (len(set(values)) == 1 and not variable.flip_flops):
                nodes.append(values[0])
            else:
                error = drivers_error(declared, *(each.place for each in active))
                nodes.append(draft.refused(error, end - start))
        return Pieces(tuple(cuts[:-1]), tuple(nodes))

    def _gap(self, variable: Variable, start: int, width: int) -> Node:
        value = const(variable.initial >> start, width)
        if variable.defined >> start & ones(width) == ones(width) and not variable.local:
            return value
        stand_in = signal(f"@undriven{len(self._gaps)}", width)
        self._gaps[stand_in] = variable, value
        return stand_in

    def _resolve_loop(self, group: list[Node]) -> None:
        """Words may feed each other where no bit feeds itself."""
        references = [node for node in group if node in self._definitions]
        stand_ins = {signal(f"@loop{n}", node.width): node for n, node in enumerate(references)}
        opened = self._rebuilt(group, {node: stand_in for stand_in, node in stand_ins.items()})
        definitions = {each: opened[self._definitions[node]] for each, node in stand_ins.items()}
        try:
            values = untangle(definitions, self._plain)
        except LoopError as loop:
            error = self._loop_error([each.args[0] for each in loop.nodes], stand_ins)
            values = [self._signals.draft.refused(error, node.width) for node in references]
        self._resolved |= self._rebuilt(group, dict(zip(references, values, strict=True)))

    def _rebuilt(self, group: list[Node], values: dict[Node, Node]) -> dict[Node, Node]:
        """The nodes of a group, given the values of the placeholders among them."""
        known = self._resolved
        for node in walk(group, lambda each: () if each in values or each in known else each.args):
            if node not in values:
                values[node] = known.get(node) or rebuild(node, [values[a] for a in node.args])
        return values

    def _loop_error(self, on_loop: list[Node], stand_ins: dict[Node, Node]) -> InputError:
        variables, places = [], list[Location | None]()
        for node in (stand_ins[each] for each in on_loop if each in stand_ins):
            variable = self._signals.referred_to(node)
            assert variable
            variables.append(variable.declared)
            places += (
                each.place
                for each in variable.drivers
                if each.start < node.number + node.width
                and node.number < each.start + each.value.width
            )
        logic = {each.op for each in on_loop} - {Op.SIGNAL, *WIRING}
        latch = bool(logic) and logic <= set(_HOLDING)
        return loop_error(variables, list(dict.fromkeys(filter(None, places))), latch=latch)
