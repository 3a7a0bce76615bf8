"""Covers a network with as few three-input functions as it can: one instruction each on a GPU."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from twoflop.hdl.lower.network import ALL, INPUT_TABLES, Cut, Network, compose

_LOOKAHEAD = 24  # the most nodes to visit when pricing a cut, which keeps long chains linear
_REFINEMENTS = 2


class MappedGate(NamedTuple):
    inputs: tuple[int, ...]
    table: int


class _Cover:
    def __init__(self, network: Network, roots: Sequence[int]) -> None:
        self.cuts = network.cuts
        self.chosen: list[Cut] = [cuts[0] if cuts else ((), 0) for cuts in self.cuts]
        self.uses = [0] * len(self.cuts)
        self.roots = roots
        self.change(roots, 1)

    def change(self, nodes: Iterable[int], step: int) -> None:
        """Change each node's use count, and its inputs' counts if it comes alive or dies."""
        pending = list(nodes)
        while pending:
            node = pending.pop()
            self.uses[node] += step
            if self.uses[node] == (step > 0):
                pending += self.chosen[node][0]

    def choose_by_flow(self) -> None:
        """Price each node by its own gate and a fair share of those below it."""
        sharers = [max(1, count) for count in self.uses]
        self.change(self.roots, -1)
        flow = [0.0] * len(self.cuts)
        for node, cuts in enumerate(self.cuts):
            if cuts:
                prices = [sum(flow[each] for each in nodes) for nodes, _ in cuts]
                self.chosen[node] = cuts[prices.index(min(prices))]
                flow[node] = (1 + min(prices)) / sharers[node]
        self.change(self.roots, 1)

    def _gates_changed(self, nodes: Iterable[int], step: int, counts: dict[int, int]) -> int:
        """How many gates `change` would bring into use or take out, noting its work in `counts`."""
        pending, gates = list(nodes), 0
        while pending:
            node = pending.pop()
            counts[node] = counts.get(node, self.uses[node]) + step
            if counts[node] == (step > 0) and self.cuts[node]:
                gates += 1
                if gates < _LOOKAHEAD:
                    pending += self.chosen[node][0]
        return gates

    def choose_exactly(self) -> None:
        """Give each node the cut that adds the fewest gates to the cover as it stands."""
        for node, cuts in enumerate(self.cuts):
            if len(cuts) < 2:
                continue
            old = self.chosen[node]
            counts: dict[int, int] = {}
            if self.uses[node]:
                self._gates_changed(old[0], -1, counts)
            new = min(
                (old, *cuts),
                key=lambda cut: (self._gates_changed(cut[0], 1, dict(counts)), len(cut[0])),
            )
            self.chosen[node] = new
            if self.uses[node] and new is not old:
                self.change(new[0], 1)
                self.change(old[0], -1)


def map_to_gates(network: Network, roots: Sequence[int]) -> dict[int, MappedGate]:
    """Gates, by the bit that each makes, from which all the bits `roots` follow.

    Their inputs are other gates or leaves that are not inverted. Each comes after its inputs.
    """
    cover = _Cover(network, [bit >> 1 for bit in roots])
    cover.choose_by_flow()
    cover.choose_by_flow()
    for _ in range(_REFINEMENTS):
        cover.choose_exactly()

    # A gate inverts its output or an input for free, so each makes the sense that a root wants.
    sense = {bit >> 1: bit & 1 for bit in roots if network.cuts[bit >> 1]}
    gates = {}
    for node, (nodes, table) in enumerate(cover.chosen):
        if nodes and cover.uses[node]:
            flips = (
                INPUT_TABLES[index] ^ ALL * sense.get(each, 0) for index, each in enumerate(nodes)
            )
            inputs = tuple(2 * each + sense.get(each, 0) for each in nodes)
            own = sense.get(node, 0)
            gates[2 * node + own] = MappedGate(inputs, compose(table, *flips) ^ ALL * own)
    for bit in roots:
        if bit >> 1 == 0:
            gates[bit] = MappedGate((), ALL * bit)
        elif bit & 1 != sense.get(bit >> 1, 0):
            gates[bit] = MappedGate((bit ^ 1,), INPUT_TABLES[0] ^ ALL)
    return gates
