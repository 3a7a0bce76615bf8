"""The word-level kernel: a lane a thread, for data paths and memories."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from twoflop.gpu.glsl.expressions import literal
from twoflop.gpu.glsl.masks import MaskPrinter
from twoflop.gpu.glsl.task import Shader, ShaderTask
from twoflop.gpu.glsl.text import Identifiers, block, shader
from twoflop.hdl.ir.build import is_ones, signal
from twoflop.hdl.ir.circuit import Memory, nodes_in
from twoflop.hdl.ir.node import Op, walk
from twoflop.hdl.lower.layout import KEPT, Packing, Slot
from twoflop.hdl.lower.words import (
    split_into_words,
    word_name,
    word_widths,
    word_writes,
)

# The words of shared memory that a lane may take. More would leave too few threads on a processor.
SHARED_WORDS = 128
# With small work groups NVIDIA's speed is erratic, so they are only for making room.
_GROUP_SIZES = (256, 128, 64)


def rows_text(packing: Packing, values: Mapping[str, Sequence[str]]) -> dict[int, str]:
    """GLSL that packs `values` into a `uint`, for each row that holds any of them."""
    terms = defaultdict(list)
    for name, words in values.items():
        for slot, word in zip(packing.slots[name], words, strict=True):
            terms[slot.row].append(f"{word} << {slot.shift}" if slot.shift else word)
    return {row: " | ".join(terms[row]) for row in sorted(terms)}


def _slots(packing: Packing, name: str) -> Iterator[tuple[str, Slot]]:
    return ((word_name(name, index), slot) for index, slot in enumerate(packing.slots[name]))


class _Memories:
    """Small RAMs move into shared memory for the length of a dispatch."""

    def __init__(self, task: ShaderTask, read: set[str], identifiers: Identifiers) -> None:
        self._layout = task.layout
        self._words: dict[str, tuple[Memory, int]] = {}
        self.shared: dict[str, str] = {}
        words = task.target.shared_memory_size // 4
        room = whole = min(SHARED_WORDS, words // min(_GROUP_SIZES))
        for memory in sorted(task.circuit.memories, key=lambda memory: memory.depth):
            for index in range(len(word_widths(memory.width))):
                name = word_name(memory.name, index)
                self._words[name] = memory, index
                if memory.writes and name in read and memory.depth <= room:
                    room -= memory.depth
                    self.shared[name] = identifiers.claim("m", name)
        fitting = [size for size in _GROUP_SIZES if size * (whole - room) <= words]
        self.group_size = min(fitting) if task.target.is_software else max(fitting)

    def _stored(self, name: str, address: str, following: bool) -> str:
        memory, index = self._words[name]
        surface = memory.surface.following if following else memory.surface.current
        if bool(memory.writes) != bool(memory.surface.following):
            # A RAM that nothing writes is stored as ROM; a ROM that differs by lane, as RAM.
            surface = ("OUT_DATA" if following else "IN_DATA") if memory.writes else "IN_CONST"
        return f"{surface}({literal(self._layout.memory_row(memory, index))} + {address})"

    def word(self, name: str, address: str, following: bool = False) -> str:
        if name in self.shared:
            return f"{self.shared[name]}[{address} * {self.group_size}u + local]"
        return self._stored(name, address, following)

    def declarations(self) -> Iterator[str]:
        for name, variable in self.shared.items():
            yield f"shared uint {variable}[{self._words[name][0].depth * self.group_size}];"

    def copies(self, back: bool) -> Iterator[str]:
        for name in self.shared:
            ends = [self.word(name, "i"), self._stored(name, "i", back)]
            target, source = reversed(ends) if back else ends
            yield f"for (uint i = 0u; i < {self._words[name][0].depth}u; i++) {target} = {source};"

    @property
    def iterations(self) -> int:
        return sum(2 * (self._words[name][0].depth + 1) for name in self.shared)


@functools.lru_cache(maxsize=KEPT)
def word_kernel(task: ShaderTask) -> Shader:
    circuit, packing = task.circuit, task.layout.registers
    changing = [each for each in circuit.registers if each.next is not each.node]
    words = split_into_words(
        [*(each.next for each in changing), *task.recorded, *nodes_in(circuit.memories)],
        task.depths,
    )
    writes = list(word_writes(circuit.memories, words))
    roots = [
        word for node in (*(each.next for each in changing), *task.recorded) for word in words[node]
    ]
    roots += [node for _, *nodes in writes for node in nodes]
    used = {node.name for node in walk(roots) if node.op in (Op.SIGNAL, Op.READ)}

    identifiers = Identifiers()
    memories = _Memories(task, used, identifiers)
    stored_rows = {slot.row for each in changing for slot in packing.slots[each.name]}
    variables: dict[str, str] = {}
    printer, load = MaskPrinter(variables, memories.word), []
    for register in circuit.registers:
        for name, slot in _slots(packing, register.name):
            if name in used or slot.row in stored_rows:
                variables[name] = identifiers.claim("r", name)
                source = printer.field(
                    f"{register.surface.current}({slot.row}u)", slot.shift, slot.width
                )
                load.append(f"uint {variables[name]} = {source};")

    for port in circuit.inputs:
        for name, slot in _slots(task.inputs, port.name):
            variables[name] = identifiers.claim("i", name.replace("@input/", ""))
            source = printer.field(f"IN_EXT_DATA({slot.row}u)", slot.shift, slot.width)
            printer.lines.append(f"uint {variables[name]} = {source};")
    printer.compute(roots)

    tick = printer.lines
    recorded = {name: list(map(printer.word, words[node])) for node, name in task.recorded.items()}
    tick += [f"RECORD({row}u) = {text};" for row, text in rows_text(task.record, recorded).items()]
    for name, enable, address, data, mask in writes:
        word, new = printer.word(address), printer.word(data)
        if not is_ones(mask):
            bits = printer.word(mask)
            new = f"{memories.word(name, word)} & ~{bits} | {new} & {bits}"
        tick.append(
            f"if ({printer.value(enable)} != 0u) {memories.word(name, word, True)} = {new};"
        )

    assigned = {
        signal(name, slot.width): value
        for each in changing
        for (name, slot), value in zip(_slots(packing, each.name), words[each.next], strict=True)
    }
    updates = printer.assignments(assigned, identifiers)

    final: dict[str, list[str]] = {}
    surfaces: dict[int, str] = {}
    for register in circuit.registers:
        slots = list(_slots(packing, register.name))
        if any(slot.row in stored_rows for _, slot in slots):
            final[register.name] = [
                printer.word(signal(name, slot.width)) if name in variables else ""
                for name, slot in slots
            ]
            surfaces |= {slot.row: register.surface.following or "OUT_DATA" for _, slot in slots}
    rows = rows_text(packing, final)
    store = [f"{surfaces[row]}({row}u) = {rows[row]};" for row in sorted(stored_rows)]

    source = shader(
        "glsl/word",
        memories.group_size,
        **task.preamble,
        declarations="\n".join([*memories.declarations(), *printer.functions.values()]),
        load=block([*load, *memories.copies(back=False)], 1),
        tick=block([*tick, *updates], 2),
        store=block([*store, *memories.copies(back=True)], 1),
    )
    return Shader(
        source=source,
        group_size=memories.group_size,
        fixed_iterations=memories.iterations,
        tick_iterations=printer.loop_iterations,
    )
