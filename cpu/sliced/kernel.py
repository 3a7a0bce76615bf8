"""Prints the bit-sliced kernel. Each element of a vector is a group of 32 lanes.

A call turns a tile's rows into planes, runs all its ticks on those, and turns them back.
"""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from twoflop.cpu.expressions import NodePrinter
from twoflop.cpu.sliced import instructions as logic
from twoflop.cpu.sliced.schedule import (
    ONES,
    STATE,
    UNUSED,
    ZEROS,
    Chunk,
    LoadPlace,
    StorePlace,
    TickPlan,
    plan_tick,
)
from twoflop.cpu.sliced.transposes import lane_functions, numbers, transposed_width
from twoflop.cpu.task import ENTRY, GROUP, KernelText, NativeTask
from twoflop.hdl.drivers.verdict import STOP
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import Node
from twoflop.hdl.lower import steps
from twoflop.hdl.lower.network import INPUT_TABLES
from twoflop.hdl.lower.slicing import slice_tick
from twoflop.hdl.lower.steps import Step, Tick
from twoflop.hdl.lower.words import WORD

# By instruction set: its logic instructions, unless one does any gate of three inputs, and the
# vector registers that hold values between gates.
_MACHINES: dict[str, tuple[tuple[int, ...], int]] = {
    "avx512": ((), 30),
    "avx2": (logic.X86, 14),
    "sse2": (logic.X86, 14),
    "neon": (logic.NEON, 30),
    "generic": (logic.X86, 14),
}
_A, _B, _ = INPUT_TABLES
_OPERATIONS = {logic.AND: "and", logic.OR: "or", logic.XOR: "xor"}
_CHUNK_PARAMETERS = "ptr %state", "ptr %rom", "ptr %scratch"


class _PlanePrinter(NodePrinter):
    """Prints one function, in which `%scratch` holds the places of a plan."""

    def __init__(self, task: NativeTask, tick: Tick, plan: TickPlan) -> None:
        super().__init__(task.processor.vector_bits // WORD, self._shared_word)
        self._task, self._tick, self._plan = task, tick, plan
        self._kind, self._pitch = self.vector(WORD), GROUP * task.layout.rows
        self._held: dict[int, str] = {}
        self.called: set[str] = set()

    def _at(self, place: int) -> str:
        return self.at("%scratch", place * self.lanes)

    # Volatile, or LLVM would undo the plan's choice of what stays in registers, and take long to.
    def _get(self, place: int) -> str:
        return self.emit(f"load volatile {self._kind}, ptr {self._at(place)}")

    def _put(self, value: str, place: int) -> None:
        self.lines.append(f"store volatile {self._kind} {value}, ptr {self._at(place)}")

    def _shared_word(self, node: Node) -> str:
        if node.name in self._tick.shared_state:
            place = STATE + self._tick.shared_state[node.name]
        else:
            place = self._plan.inputs + self._tick.shared_inputs[node.name]
        return self.field(self._get(place), 0, node.width, max(2, node.width))

    def call(self, name: str, *arguments: str) -> None:
        """Of a function in another module. Each argument starts with its type."""
        self.called.add(name)
        self.helpers[name] = f"declare void @{name}({', '.join(a.split()[0] for a in arguments)})"
        self.lines.append(f"call void @{name}({', '.join(arguments)})")

    def _gate(self, table: int, inputs: Sequence[str]) -> str:
        a, b, c = (*inputs, *inputs, *inputs)[:3]
        if table == _A:
            return a
        if table in _OPERATIONS:
            return self.binary(_OPERATIONS[table], WORD, a, b)
        if table in (logic.AND_NOT, _B & ~_A):
            kept, inverted = (a, b) if table == logic.AND_NOT else (b, a)
            return self.binary("and", WORD, kept, self.binary("xor", WORD, inverted, ones(WORD)))
        if self._task.processor.instruction_set == "avx512":
            operands = "".join(f"{self._kind} {each}, " for each in (c, b, a))
            return self.emit(
                f"call {self._kind} @llvm.x86.avx512.pternlog.d.512({operands}i32 {table})"
            )
        if table == logic.NOT:
            return self.binary("xor", WORD, a, ones(WORD))
        if table == logic.OR_NOT:
            return self._gate(logic.OR, [a, self._gate(logic.NOT, [b])])
        assert table == logic.SELECT
        arms = self._gate(logic.AND, [b, a]), self._gate(logic.AND_NOT, [c, a])
        return self._gate(logic.OR, arms)

    def _step(self, step: Step) -> None:
        inputs = [self._held[value] for value in step.inputs]
        match step:
            case StorePlace():
                self._put(inputs[0], step.place)
            case LoadPlace():
                self._held[step.outputs[0]] = self._get(step.place)
            case steps.Compute():
                self._held[step.outputs[0]] = self._gate(step.table, inputs)
            case steps.ReadShared():
                self._held[step.outputs[0]] = self.word(step.word)
            case _:
                raise TypeError(step)

    def _buffer(self, number: int) -> str:
        """Room for a word of each lane."""
        return f"ptr {self._at(self._plan.places + WORD * number)}"

    def _transpose(self, direction: str, buffer: int, places: Sequence[int], filler: int) -> str:
        width, name = transposed_width(len(places)), f"@places.{self.fresh()}"
        table = numbers([*places, *[filler] * (width - len(places))])
        self.helpers[name] = f"{name} = private constant [{width} x i32] [{table}]"
        words = self._buffer(buffer)
        self.call(f"{direction}.{width}", words, "ptr %scratch", f"ptr {name}")
        return words

    def _read(self, step: steps.ReadMemory) -> None:
        inside, *address = step.inputs
        addresses, is_ram = self._transpose("to_words", 0, address, ZEROS), bool(step.memory.writes)
        pairs = sorted(zip(step.bits, step.outputs, strict=True))
        for index, found in itertools.groupby(pairs, lambda pair: pair[0] // WORD):
            places = {bit % WORD: place for bit, place in found}
            row = self._task.layout.memory_row(step.memory, index)
            self.call(
                "read",
                f"ptr {self.at('%state', GROUP * row) if is_ram else self.at('%rom', row)}",
                *(f"i32 {each * is_ram}" for each in (self._pitch, 1, GROUP.bit_length() - 1)),
                f"ptr {self._at(inside)}",
                addresses,
                self._buffer(1),
            )
            outputs = [places.get(bit, UNUSED) for bit in range(max(places) + 1)]
            self._transpose("to_planes", 1, outputs, UNUSED)

    def _write(self, step: steps.WriteMemory) -> None:
        [enable], address, data, common, mask = step.parts()
        addresses = self._transpose("to_words", 0, address, ZEROS)
        for index, shared in enumerate(common):
            part = slice(WORD * index, WORD * (index + 1))
            row = self._task.layout.memory_row(step.memory, index)
            self.call(
                "write",
                f"ptr {self.at('%state', GROUP * row)}",
                f"i64 {self._pitch}",
                f"ptr {self._at(enable)}",
                addresses,
                self._transpose("to_words", 1, data[part], ZEROS),
                f"ptr {self._at(shared)}",
                self._transpose("to_words", 2, mask[part], ZEROS) if mask else "ptr null",
            )

    def _is_any(self, places: Iterable[int]) -> str:
        """That some lane has a 1 in one of these planes."""
        plane = functools.reduce(functools.partial(self.binary, "or", WORD), map(self._get, places))
        whole = self.emit(f"bitcast {self._kind} {plane} to i{WORD * self.lanes}")
        return self.emit(f"icmp ne i{WORD * self.lanes} {whole}, 0")

    def _end_unless_any(self, place: int) -> None:
        label, is_any = self.fresh(), self._is_any([place])
        self.lines += [f"br i1 {is_any}, label %{label}, label %end", f"{label}:"]

    def chunk(self, number: int) -> str:
        chunk: Chunk = self._plan.chunks[number]
        if chunk.access and chunk.is_rare:
            self._end_unless_any(chunk.access.inputs[0])
        for step in chunk.steps:
            self._step(step)
        if number == 0:
            updates = {name: self.word(word) for name, word in self._tick.shared_updates.items()}
            for name, word in updates.items():
                self._put(word, STATE + self._tick.shared_state[name])
        if isinstance(chunk.access, steps.ReadMemory):
            self._read(chunk.access)
        elif chunk.access:
            if not chunk.is_rare:
                self._end_unless_any(chunk.access.inputs[0])
            self._write(chunk.access)
        self.lines += ["br label %end", "end:", "ret void"]
        return self.module(f"define void @chunk{number}({', '.join(_CHUNK_PARAMETERS)})")

    def _move_row(self, verb: str, row: str, pitch: int, place: int, is_shared: bool) -> None:
        name = f"{verb}_{'shared_' * is_shared}row"
        self.call(name, f"ptr {row}", f"i64 {pitch}", f"ptr {self._at(place)}")

    def _move_state(self, verb: str, positions: Iterable[int]) -> None:
        for position in positions:
            row, place = self.at("%state", GROUP * self._tick.rows[position]), WORD * position
            self._move_row(verb, row, self._pitch, STATE + place, position < self._tick.shared_rows)

    def _move_stream(self, verb: str, table: str, rows: int, shared_rows: int, place: int) -> None:
        first = self.emit(f"mul i64 %tick, {rows}")
        for row in range(rows):
            start = self.emit(f"mul i64 {self.emit(f'add i64 {first}, {row}')}, %stride")
            pointer = self.at(table, start)
            self._move_row(verb, pointer, GROUP, place + WORD * row, row < shared_rows)

    def _stop_places(self) -> Iterator[int]:
        task = self._task
        for port in task.circuit.outputs:
            for slot in task.record.slots[task.recorded[port.value]] if port.name == STOP else ():
                first = self._plan.record + WORD * slot.row + slot.shift
                yield from range(first, first + slot.width)

    def run(self) -> str:
        task, tick, plan = self._task, self._tick, self._plan
        self._put(self.constant(0), ZEROS)
        self._put(self.constant(ones(WORD)), ONES)
        self._move_state("load", range(len(tick.rows)))
        self.lines += ["br label %loop", "loop:", "%tick = phi i64 [0, %entry], [%ran, %loop]"]
        self._move_stream("load", "%inputs", task.inputs.rows, task.inputs.shared_rows, plan.inputs)
        for number in range(len(plan.chunks)):
            self.call(f"chunk{number}", *_CHUNK_PARAMETERS)
        self._move_stream("store", "%record", task.record.rows, 0, plan.record)
        self.lines += ["%ran = add i64 %tick, 1", "%is.last = icmp eq i64 %ran, %ticks"]
        ends = "%is.last"
        if stops := list(self._stop_places()):
            ends = self.emit(f"or i1 {ends}, {self._is_any(stops)}")
        self.lines += [f"br i1 {ends}, label %done, label %loop", "done:"]
        written = [step.plane for step in tick.steps if isinstance(step, steps.WriteState)]
        written += [tick.shared_state[name] for name in tick.shared_updates]
        self._move_state("store", sorted({plane // WORD for plane in written}))
        self.lines.append("ret i64 %ran")
        return self.module(ENTRY)


def sliced_kernel(task: NativeTask) -> KernelText:
    instructions, registers = _MACHINES[task.processor.instruction_set]
    if instructions:
        tick = slice_tick(task, logic.prices(instructions))
        tick = replace(tick, steps=logic.as_instructions(tick.steps, instructions))
    else:
        tick = slice_tick(task)
    plan = plan_tick(task, tick, registers)
    first, *others = (_PlanePrinter(task, tick, plan) for _ in range(1 + len(plan.chunks)))
    modules = [first.run(), *(each.chunk(number) for number, each in enumerate(others))]
    modules.append(lane_functions(first.lanes, {name for each in others for name in each.called}))
    return KernelText(
        modules=modules,
        tile=GROUP * first.lanes,
        rom=task.rom,
        scratch_bytes=4 * first.lanes * (plan.places + 3 * WORD),
    )
