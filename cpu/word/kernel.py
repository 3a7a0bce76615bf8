"""Prints the kernel, which unpacks a tile into slots and calls the segments of each tick."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from twoflop.cpu.function import FunctionText
from twoflop.cpu.task import ENTRY, GROUP, KernelText, NativeTask, byte_lanes
from twoflop.cpu.word.domains import VectorDomain, shared_signals
from twoflop.cpu.word.effects import effects_of, input_row
from twoflop.cpu.word.memories import MemoryPrinter, read_cost
from twoflop.cpu.word.printer import SegmentPrinter, lanes_in
from twoflop.cpu.word.schedule import Commit, RecordRow, TickSegment, segments_of
from twoflop.cpu.word.slots import ScratchSlots, SlotForm
from twoflop.hdl.drivers.verdict import STOP
from twoflop.hdl.ir.build import signal
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.ir.node import Node
from twoflop.hdl.lower.layout import Slot
from twoflop.hdl.lower.word_task import for_word_kernel
from twoflop.hdl.lower.word_tick import word_slots, word_tick
from twoflop.hdl.lower.words import WORD, word_name

_POINTERS = (*(form.value for form in SlotForm), "%state", "%rom", "%inputs", "%record")
_MOST_FIELDS = 200  # that one function packs or unpacks
_MODULE_TEXT = 40_000  # characters
_SPARE = signal(
    "@spare", WORD
)  # keeps the row of the state that lanes write to if they do not write


class _Callee(NamedTuple):
    name: str
    parameters: Sequence[str]
    printer: SegmentPrinter
    guard: Node | None


class _WordKernel:
    def __init__(self, task: NativeTask) -> None:
        self._task, self._tick = task, word_tick(task)
        self.tile = byte_lanes(task.processor)
        declared = {
            signal(word_name(each.name, index), slot.width)
            for each in task.circuit.registers
            for index, slot in enumerate(task.layout.registers.slots[each.name])
            if each.shared
        }
        shared = shared_signals(self._tick.following, declared)
        effects, self._domains = effects_of(task, self._tick, shared)
        self._segments = segments_of(effects, self._domains, shared)
        self._stored = dict(word_slots(task.layout.registers))
        self._fields = {
            node: slot
            for node, slot in self._stored.items()
            if node in self._domains or node in self._tick.following
        }
        first = next(each for each in task.circuit.registers if each.width)
        self._spare = task.layout.registers.slots[first.name][0].row
        self._fields[_SPARE] = Slot(self._spare, 0, WORD)
        self.slots = ScratchSlots(
            task.processor, self._fields, shared, self._segments, self._domains
        )
        self._input_rows = {input_row(row): row for row in range(task.inputs.rows)}
        self._callees: list[_Callee] = []

    def _printer(self, domain: VectorDomain) -> tuple[SegmentPrinter, MemoryPrinter]:
        def leaf(node: Node) -> str:
            if node.args:
                return memories.read(node)
            return out.load(_stream(out, "%inputs", self._input_rows[node]))

        out = SegmentPrinter(self._task.processor, domain, self._domains, self.slots, leaf)
        memories = MemoryPrinter(out, self._task, self._tick, self._spare)
        return out, memories

    def _callee(self, out: SegmentPrinter, guard: Node | None = None) -> _Callee:
        out.lines.append("ret void")
        body = "\n".join(out.lines)
        parameters = [each for each in (*_POINTERS, "%stride") if each in body]
        self._callees.append(_Callee(f"@part{len(self._callees)}", parameters, out, guard))
        return self._callees[-1]

    def _segment(self, segment: TickSegment) -> _Callee:
        out, memories = self._printer(segment.domain)
        for step in segment.steps:
            if isinstance(step, Node):
                out.define(step)
            elif isinstance(step, Commit):
                out.put(*step)
            elif isinstance(step, RecordRow):
                out.store(out.word(step.value), _stream(out, "%record", step.row))
            else:
                memories.write(step)
        return self._callee(out, segment.guard)

    def _unpacking(self) -> Iterator[_Callee]:
        for rows in _batches(self._fields.items()):
            out, _ = self._printer(VectorDomain.WIDE)
            for row, fields in rows.items():
                word = out.load(out.at("%state", row * GROUP))
                for node, slot in fields:
                    out.values[node] = out.field(word, slot.shift, slot.width)
                    out.put(node, node)
            yield self._callee(out)

    def _packing(self) -> Iterator[_Callee]:
        changing = [(node, self._fields[node]) for node in (_SPARE, *self._tick.following)]
        steady: dict[int, int] = {}
        for node, slot in self._stored.items():
            if node not in self._tick.following:
                steady[slot.row] = steady.get(slot.row, 0) | ones(slot.width) << slot.shift
        for rows in _batches(changing):
            out, _ = self._printer(VectorDomain.WIDE)
            for row, fields in rows.items():
                at = out.at("%state", row * GROUP)
                word = out.joined((node, slot.shift) for node, slot in fields if node is not _SPARE)
                if row in steady:
                    old = out.value(_SPARE) if row == self._spare else out.load(at)
                    word = out.binary("or", WORD, word, out.binary("and", WORD, old, steady[row]))
                out.store(word, at)
            yield self._callee(out)

    def _pointers(self, out: FunctionText, lane: int) -> dict[str, str]:
        """The arguments that stay the same, for a call that starts at this lane of the tile."""
        word = lane // GROUP * self._task.layout.rows * GROUP + lane % GROUP
        regions = {x.value: out.at("%scratch", self.slots.start(x, lane), "i8") for x in SlotForm}
        return regions | {"%state": out.at("%state", word), "%rom": "%rom", "%stride": "%stride"}

    def _any(self, out: FunctionText, guard: Node) -> str:
        form = self.slots.form(guard, VectorDomain.WIDE)
        at = out.at("%scratch", self.slots.start(form, 0) + self.slots.offsets[guard][form], "i8")
        if form is SlotForm.BITS:
            return out.emit(f"icmp ne i64 {out.emit(f'load i64, ptr {at}')}, 0")
        return _is_any(out, out.binary("icmp slt", 8, out.load(at, 8), 0))

    def _call(self, out: FunctionText, callees: Iterable[_Callee], streams: dict[str, str]) -> None:
        for name, parameters, printer, guard in callees:
            if guard:
                taken, after = out.fresh(), out.fresh()
                out.lines += [
                    f"br i1 {self._any(out, guard)}, label %{taken}, label %{after}",
                    f"{taken}:",
                ]
            for lane in range(0, self.tile, lanes_in(printer.domain, self._task.processor)):
                values = self._arguments[lane] | {
                    each: out.at(streams[each], lane) for each in parameters if each in streams
                }
                arguments = ", ".join(f"{_type(each)} {values[each]}" for each in parameters)
                out.lines.append(f"call void {name}({arguments})")
            if guard:
                out.lines += [f"br label %{after}", f"{after}:"]

    def _goes_on(self, out: FunctionText, record: str) -> str:
        task, more = self._task, out.emit("icmp ult i64 %ran, %ticks")
        for port in (each for each in task.circuit.outputs if each.name == STOP):
            for row, shift, width in task.record.slots[task.recorded[port.value]]:
                bits = out.binary(
                    "and", WORD, out.load(_stream(out, record, row)), ones(width) << shift
                )
                stops = _is_any(out, out.binary("icmp ne", WORD, bits, 0))
                more = out.emit(f"select i1 {stops}, i1 false, i1 {more}")
        return more

    def modules(self) -> list[str]:
        task, out = self._task, FunctionText(self.tile)
        self._arguments = {x: self._pointers(out, x) for x in range(0, self.tile, self.tile // 4)}
        self._call(out, self._unpacking(), {})
        out.lines += ["br label %start", "start:", "br label %tick.start", "tick.start:"]
        out.lines.append("%tick = phi i64 [0, %start], [%ran, %tick.end]")
        streams = {
            name: _stream(out, name, out.emit(f"mul i64 %tick, {packing.rows}"))
            for name, packing in (("%inputs", task.inputs), ("%record", task.record))
        }
        self._call(out, map(self._segment, self._segments), streams)
        out.lines += ["br label %tick.end", "tick.end:", "%ran = add i64 %tick, 1"]
        goes_on = self._goes_on(out, streams["%record"])
        out.lines += [f"br i1 {goes_on}, label %tick.start, label %done", "done:"]
        self._call(out, self._packing(), {})
        out.lines.append("ret i64 %ran")
        return _modules(out.text(ENTRY), self._callees)


def _type(parameter: str) -> str:
    return "ptr noalias" if parameter in _POINTERS else "i64"


def _stream(out: FunctionText, base: str, row: int | str) -> str:
    return out.at(base, out.emit(f"mul i64 {row}, %stride") if row else 0)


def _is_any(out: FunctionText, bits: str) -> str:
    whole = out.emit(f"bitcast {out.vector(1)} {bits} to i{out.lanes}")
    return out.emit(f"icmp ne i{out.lanes} {whole}, 0")


def _batches(fields: Iterable[tuple[Node, Slot]]) -> Iterator[dict[int, list[tuple[Node, Slot]]]]:
    """The fields by their rows, as many at a time as suit one function."""
    batch, count = {}, 0
    ordered = sorted(fields, key=lambda each: each[1])
    for row, members in itertools.groupby(ordered, lambda each: each[1].row):
        batch[row] = list(members)
        if (count := count + len(batch[row])) >= _MOST_FIELDS:
            yield batch
            batch, count = {}, 0
    if batch:
        yield batch


def _modules(entry: str, callees: Iterable[_Callee]) -> list[str]:
    """The first has the entry, and as many of the functions as make a module of the usual size."""
    modules: list[list[str]] = [[entry]]
    helpers: list[dict[str, str]] = [{}]
    size = len(entry)
    for name, parameters, out, _ in callees:
        if size > _MODULE_TEXT:
            modules, helpers, size = [*modules, []], [*helpers, {}], 0
        header = f"void {name}({', '.join(f'{_type(each)} {each}' for each in parameters)})"
        modules[-1].append(out.text(f"define hidden {header}"))
        helpers[-1] |= out.helpers
        size += len(modules[-1][-1])
        if len(modules) > 1:
            modules[0].append(f"declare hidden {header} nounwind")
    return ["\n".join([*x, *more.values()]) for x, more in zip(modules, helpers, strict=True)]


def word_kernel(task: NativeTask) -> KernelText:
    task = for_word_kernel(task, read_cost(task.processor))
    kernel = _WordKernel(task)
    return KernelText(
        modules=kernel.modules(), tile=kernel.tile, rom=task.rom, scratch_bytes=kernel.slots.bytes
    )
