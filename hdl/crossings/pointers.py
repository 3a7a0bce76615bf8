"""Finds the crossings that keep a memory's reads apart from its writes."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from twoflop.hdl.crossings.crossing import Crossing, Rule
from twoflop.hdl.crossings.structure import Structure
from twoflop.hdl.ir.circuit import Memory, Register
from twoflop.hdl.ir.node import Node, Op, walk

_NEAR = 3  # flip-flops between an address and the register that tells of it
_FAR = 12  # flip-flops between a synchronizer's input and the address or flag that it governs
_CARRIERS = (Rule.TORN_VECTOR, Rule.SYNCHRONIZER_GLITCH, Rule.FIRST_STAGE_READ, Rule.UNSTABLE_DATA)


class _Side:
    """The ports that a memory has on one clock."""

    def __init__(
        self, structure: Structure, roots: tuple[str, ...], addresses: list[Node], logic: list[Node]
    ) -> None:
        self._structure, self.roots = structure, roots
        self._counters = self._counting(addresses) or self._counting(logic)
        shown = (port.value for port in structure.circuit.outputs)
        names = (end.name for end in structure.ends([*addresses, *logic, *shown]))
        self._governing = set(structure.behind(names, roots, _FAR))

    def _counting(self, logic: list[Node]) -> set[str]:
        """The nearest registers behind it that are more than a delay."""
        structure, names = self._structure, [end.name for end in self._structure.ends(logic)]
        for depth in range(_NEAR):
            found = {
                name
                for name in structure.behind(names, self.roots, depth)
                if isinstance(register := structure.stages.registers.get(name), Register)
                if not (
                    structure.origins(name, self.roots) or structure.stages.only_shifts(register)
                )
            }
            if found:
                return found
        return set()

    def sends(self, crossing: Crossing) -> bool:
        """Whether it tells how far this side has come."""
        structure, names = self._structure, [each.name for each in crossing.sources]
        if crossing.source_clock not in self.roots:
            return False
        if not self._counters.isdisjoint(structure.behind(names, self.roots, _NEAR)):
            return True
        # A Gray code, or a ring of flags, from which the address is made.
        return crossing.rule is Rule.TORN_VECTOR and not set(names).isdisjoint(
            structure.behind(self._counters, self.roots, 1)
        )

    def heeds(self, crossing: Crossing) -> bool:
        """Whether it governs this side's address or enable, or a flag that the outside heeds."""
        registers = self._structure.stages.registers
        return any(
            name in self._governing and self._structure.domains.roots(registers[name]) == self.roots
            for name, _, _ in crossing.targets
            if name in registers
        )


def pointers_of(
    structure: Structure,
    crossings: Iterable[Crossing],
    memory: str,
    read_logic: Sequence[Node],
    readers: tuple[str, ...],
) -> tuple[str, ...]:
    """Their names. There are none unless each writer tells the reader how far it has come."""
    stored, roots = structure.circuit.named[memory], structure.domains.roots
    assert isinstance(stored, Memory)
    reads = [n.args[0] for n in walk(read_logic) if n.op is Op.READ and n.name == memory]
    reader = _Side(structure, readers, reads, list(read_logic))
    carriers = [each for each in crossings if each.rule in _CARRIERS]
    found: list[Crossing] = []
    for clock in dict.fromkeys(map(roots, stored.writes)):
        if structure.domains.foreign(clock, readers):
            writes = [each for each in stored.writes if roots(each) == clock]
            enables = [node for each in writes for node in (each.enable, each.mask)]
            writer = _Side(structure, clock, [each.address for each in writes], enables)
            if not (
                sent := [each for each in carriers if writer.sends(each) and reader.heeds(each)]
            ):
                return ()
            found += (
                *sent,
                *(each for each in carriers if reader.sends(each) and writer.heeds(each)),
            )
    return tuple(dict.fromkeys(each.name for each in found))


def with_pointers(structure: Structure, crossing: Crossing, others: Iterable[Crossing]) -> Crossing:
    if crossing.rule is not Rule.UNGUARDED_MEMORY:
        return crossing
    targets = [structure.targets[each.name] for each in crossing.targets]
    logic, readers = [each.logic for each in targets], structure.domains.roots(targets[0].item)
    return replace(
        crossing, pointers=pointers_of(structure, others, crossing.source, logic, readers)
    )
