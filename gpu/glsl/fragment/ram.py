"""The two ways in which fragments have RAM.

A fragment writes only its own texel. So a little RAM becomes registers, which are all rewritten in
each pass. More than that stays in place, and triangles are put on the words that a tick changes.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from twoflop.gpu.glsl.fragment.tables import Table
from twoflop.hdl.drivers.builder import TICK
from twoflop.hdl.ir.build import add, and_, const, eq, is_zero, mux, signal, slice_, zext
from twoflop.hdl.ir.circuit import Circuit, Memory, Register, Surface
from twoflop.hdl.ir.derived import below, choose, equals, merge, resize
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.ir.rewrite import rewrite
from twoflop.hdl.lower.layout import rows_of
from twoflop.hdl.lower.words import WORD

_MOST_ROWS = 72  # that become registers; each costs a multiplexer for each port on every tick


def cell_name(memory: str, address: int) -> str:
    return f"@ram/{memory}/{address}"


def small_rams(circuit: Circuit) -> frozenset[str]:
    """The names of those that become registers."""
    rams = sorted((each for each in circuit.memories if each.writes), key=rows_of)
    small, room = [], _MOST_ROWS
    for ram in rams:
        room -= rows_of(ram)
        if room >= 0:
            small.append(ram)
    # Code RAM is one texture, which either swaps or stays.
    stays = any(each.surface is Surface.CODE_RAM for each in rams[len(small) :])
    return frozenset(e.name for e in small if not (stays and e.surface is Surface.CODE_RAM))


def _cells(ram: Memory) -> Iterator[Register]:
    for address in range(ram.depth if ram.width else 0):
        name = cell_name(ram.name, address)
        value = signal(name, ram.width)
        for port in ram.writes:
            value = merge(
                value, port.data, port.mask, and_(port.enable, equals(port.address, address))
            )
        init = ram.init[address] if address < len(ram.init) else 0
        yield Register(
            name=name, width=ram.width, clock=TICK, next=value, init=init, surface=ram.surface
        )


def with_registers(circuit: Circuit, rams: Collection[str]) -> Circuit:
    """The circuit with a register for each word of these RAMs."""
    cells = {each.name: list(_cells(each)) for each in circuit.memories if each.name in rams}

    def rule(node: Node, args: Sequence[Node]) -> Node | None:
        if node.op is Op.READ and node.name in cells:
            return choose(args[0], [cell.node for cell in cells[node.name]])
        return None

    circuit = replace(
        circuit,
        registers=(*circuit.registers, *(cell for each in cells.values() for cell in each)),
        memories=tuple(each for each in circuit.memories if each.name not in rams),
    )
    return circuit.mapped(rewrite(circuit.nodes(), rule))


def changes(circuit: Circuit, table: Table) -> Iterator[tuple[Node, Node]]:
    """For each word of each write port: its row in the table plus one, or 0; and its new value."""
    for ram in (each for each in circuit.memories if each.name in table.slots):
        ports = [port for port in ram.writes if not is_zero(port.enable)]
        for number, port in enumerate(ports, 1):
            value = ram.read(port.address)
            for other in ports[:number]:
                width = max(port.address.width, other.address.width)
                same = eq(zext(port.address, width), zext(other.address, width))
                value = merge(value, other.data, other.mask, and_(other.enable, same))
            writes = and_(port.enable, below(port.address, ram.depth))
            for index, slot in enumerate(table.slots[ram.name]):
                row = add(resize(port.address, WORD), const(slot.row + 1, WORD))
                word = zext(slice_(value, WORD * index, slot.width), WORD)
                yield mux(writes, row, const(0, WORD)), word
