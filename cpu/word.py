"""The word-level kernel: a lane in each element of a vector, for data paths and memories."""

from twoflop.cpu.expressions import NodePrinter
from twoflop.cpu.task import ENTRY, KernelText, NativeTask
from twoflop.hdl.drivers.verdict import STOP
from twoflop.hdl.ir.build import is_ones
from twoflop.hdl.ir.node import Node, Op, walk
from twoflop.hdl.lower.choice import Estimate
from twoflop.hdl.lower.word_task import for_word_kernel
from twoflop.hdl.lower.word_tick import word_slots, word_tick
from twoflop.hdl.lower.words import WORD


def _tile(task: NativeTask) -> int:
    return min(task.block, task.processor.vector_bits // WORD)


def word_estimate(task: NativeTask, lanes: int, cores: int) -> Estimate:
    nodes, tiles = len(walk(task.circuit.nodes())), -(-lanes // _tile(task))
    return Estimate(0.02 + 3e-4 * nodes, 4e-10 * nodes * max(1, tiles / cores))


def word_kernel(task: NativeTask) -> KernelText:
    task = for_word_kernel(task)
    tick, lanes = word_tick(task), _tile(task)
    slots, inputs = dict(word_slots(task.layout.registers)), dict(word_slots(task.inputs))

    def stream(base: str, rows: int, row: int) -> str:
        line = out.emit(f"add i64 {out.emit(f'mul i64 %tick, {rows}')}, {row}")
        return out.at(base, out.emit(f"mul i64 {line}, %stride"))

    def pointers(memory: str, address: Node) -> str:
        index, first = out.word(address), tick.first_rows[memory]
        if memory in tick.rams:
            index = out.binary(
                "add", WORD, out.binary("mul", WORD, index, task.block), out.places()
            )
        base = (
            out.at("%state", first * task.block) if memory in tick.rams else out.at("%rom", first)
        )
        return out.emit(f"getelementptr i32, ptr {base}, {out.vector(WORD)} {index}")

    def gather(at: str) -> str:
        if lanes == 1:
            return out.load(at)
        return out.emit(
            f"call {word} @llvm.masked.gather.v{lanes}i32.v{lanes}p0({out.vector('ptr')} {at},"
            f" i32 4, {out.vector(1)} splat (i1 1), {word} poison)"
        )

    def leaf(node: Node) -> str:
        if node.op is Op.READ:
            return out.field(gather(pointers(node.name, node.args[0])), 0, node.width)
        slot = inputs[node]
        return out.field(out.load(stream("%inputs", task.inputs.rows, slot.row)), *slot[1:])

    out = NodePrinter(lanes, leaf)
    word = out.vector(WORD)
    first = {
        node: out.field(out.load(out.at("%state", slot.row * task.block)), *slot[1:])
        for node, slot in slots.items()
    }
    out.lines += ["br label %loop", "loop:", "%tick = phi i64 [0, %entry], [%ran, %loop]"]
    head = len(out.lines)
    out.values = first | {node: f"%{out.fresh()}" for node in tick.following}
    out.compute(tick.roots)
    for row, value in out.rows(task.record, tick.recorded).items():
        out.store(value, stream("%record", task.record.rows, row))
    for memory, enable, address, data, mask in tick.writes:
        at, new = pointers(memory, address), out.word(data)
        if lanes == 1 or not is_ones(mask):
            old = gather(at)
            changed = out.binary("and", WORD, out.binary("xor", WORD, old, new), out.word(mask))
            new = out.select(WORD, out.value(enable), out.binary("xor", WORD, old, changed), old)
        if lanes == 1:
            out.store(new, at)
        else:
            out.lines.append(
                f"call void @llvm.masked.scatter.v{lanes}i32.v{lanes}p0({word} {new},"
                f" {out.vector('ptr')} {at}, i32 4, {out.vector(1)} {out.value(enable)})"
            )
    out.lines[head:head] = [
        f"{out.values[node]} = phi {out.vector(out.bits_for(node.width))}"
        f" [{first[node]}, %entry], [{out.value(following)}, %loop]"
        for node, following in tick.following.items()
    ]
    out.lines += ["%ran = add i64 %tick, 1", "%more = icmp ult i64 %ran, %ticks"]
    more = "%more"
    for port in (each for each in task.circuit.outputs if each.name == STOP):
        for each in tick.recorded[task.recorded[port.value]]:
            stops = out.binary("icmp ne", WORD, out.word(each), 0)
            bits = out.emit(f"bitcast {out.vector(1)} {stops} to i{lanes}")
            more = out.emit(f"and i1 {more}, {out.emit(f'icmp eq i{lanes} {bits}, 0')}")
    out.lines += [f"br i1 {more}, label %loop, label %done", "done:"]
    for row in sorted({slots[node].row for node in tick.following}):
        parts = [(tick.following.get(n, n), at.shift) for n, at in slots.items() if at.row == row]
        out.store(out.joined(parts), out.at("%state", row * task.block))
    out.lines.append("ret i64 %ran")
    return KernelText(modules=[out.module(ENTRY)], tile=lanes, rom=task.rom)
