"""Cuts a tick into chunks, and decides where in memory each value is kept, and when it moves.

A place is the number of a vector in a thread's scratch memory. The state is updated in place, which
halves what the caches must hold, so an old value that is still needed is first saved.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from twoflop.hdl.drivers.verdict import VERDICT
from twoflop.hdl.lower import steps
from twoflop.hdl.lower.partition import into_chunks, only_for_writes
from twoflop.hdl.lower.slots import Slots
from twoflop.hdl.lower.spill import Load, with_loads
from twoflop.hdl.lower.steps import Step, Tick
from twoflop.hdl.lower.task import KernelTask
from twoflop.hdl.lower.words import WORD

# The first places: a plane of zeros, one of ones, and one for bits that nothing reads.
ZEROS, ONES, UNUSED, STATE = range(4)

_CHUNK_SIZE = 1500  # LLVM takes more than twice the time for a function of twice the length

Access = steps.ReadMemory | steps.WriteMemory


@dataclass(frozen=True, slots=True, eq=False)
class LoadPlace(Step):
    place: int


@dataclass(frozen=True, slots=True, eq=False)
class StorePlace(Step):
    place: int


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """Straight-line code, which starts and ends with nothing in registers."""

    steps: Sequence[Step]  # gates, loads and stores; in the first chunk, also the shared words
    access: Access | None  # follows the steps. Its inputs and outputs are places
    is_rare: bool  # it runs only if the access, a write, is enabled in some lane


@dataclass(frozen=True, kw_only=True)
class TickPlan:
    chunks: Sequence[Chunk]
    inputs: int  # the place of the first plane of a tick's inputs
    record: int
    places: int


def _with_late_moves(work: Sequence[Step], old: Mapping[int, int]) -> Iterator[Step]:
    """A register that only copies another is written once its own old value is dead."""
    copied = set(old.values())
    moves = {
        old[step.plane]: step
        for step in work
        if isinstance(step, steps.WriteState) and step.inputs[0] in copied and step.plane in old
    }
    uses = Counter(value for step in work for value in step.inputs)
    waiting = set(moves.values())

    def releasing(step: Step) -> Iterator[Step]:
        pending = [step]
        while pending:
            yield (step := pending.pop())
            for value in step.inputs:
                uses[value] -= 1
                if not uses[value] and value in moves:
                    pending.append(moves.pop(value))

    for value in [value for value in moves if not uses[value]]:
        yield from releasing(moves.pop(value))
    for step in work:
        if step not in waiting:
            yield from releasing(step)
    while moves:
        yield from releasing(moves.popitem()[1])


def _with_old_values(work: Sequence[Step], old: Mapping[int, int]) -> list[Step]:
    """Add to each write of a register its old value, if a later step wants that."""
    last = {value: index for index, step in enumerate(work) for value in step.inputs}
    return [
        replace(step, inputs=(*step.inputs, old[step.plane]))
        if isinstance(step, steps.WriteState) and last.get(old.get(step.plane, -1), 0) > index
        else step
        for index, step in enumerate(work)
    ]


def _is_constant(step: Step) -> bool:
    return isinstance(step, steps.Compute) and not step.inputs


def _is_verdict(step: Step | None) -> bool:
    return isinstance(step, steps.WriteMemory) and step.memory.name == VERDICT


def _cut(tick: Tick, old: Mapping[int, int]) -> list[tuple[list[Step], Access | None]]:
    """The steps that are no leaves, in runs that each end with a memory's access, if any."""
    lazy = only_for_writes(tick)
    work = [s for s in tick.steps if not isinstance(s, steps.Leaf) and not _is_constant(s)]
    rare = {step: None for step in work if _is_verdict(lazy.get(step))}
    rare |= dict.fromkeys(filter(_is_verdict, work))
    # The verdict reads no register but through its own steps, which end the tick.
    work = list(_with_late_moves([step for step in work if step not in rare], old))
    work = _with_old_values([*work, *rare], old)
    often = work[: len(work) - len(rare)]

    runs: list[tuple[list[Step], Access | None]] = []
    for part in (*into_chunks(replace(tick, steps=often), _CHUNK_SIZE), rare):
        run: list[Step] = []
        for step in part:
            if isinstance(step, Access):
                runs.append((run, step))
                run = []
            else:
                run.append(step)
        if run or not runs:
            runs.append((run, None))

    unmade = {step.outputs[0]: step for step in tick.steps if isinstance(step, steps.ReadShared)}
    first = [
        each
        for step in runs[0][0]
        for each in (*(unmade.pop(value) for value in step.inputs if value in unmade), step)
    ]
    return [([*first, *unmade.values()], runs[0][1]), *runs[1:]]


class _Placer:
    def __init__(self, task: KernelTask, tick: Tick, work: Sequence[Step]) -> None:
        self.inputs = STATE + tick.planes
        self.record = self.inputs + WORD * task.inputs.rows
        self.spills = self.record + WORD * task.record.rows
        self.slots = Slots()
        self._spilled: set[int] = set()
        self._homes: dict[int, int] = {}
        for step in tick.steps:
            if isinstance(step, steps.ReadState):
                self._homes[step.outputs[0]] = STATE + step.plane
            elif isinstance(step, steps.ReadInput):
                self._homes[step.outputs[0]] = self.inputs + step.plane
            elif isinstance(step, steps.Compute) and _is_constant(step):
                self._homes[step.outputs[0]] = ONES if step.table else ZEROS
        self._loads: Counter[int] = Counter()  # that are still to come
        self._written: set[int] = set()  # the values that a write gives a home before any load
        for step in work:
            if isinstance(step, Load | Access):
                self._loads.update(step.outputs if isinstance(step, Load) else step.inputs)
            elif not step.outputs and not self._loads[step.inputs[0]]:
                self._written.add(step.inputs[0])

    def _spill(self, value: int) -> int:
        self._spilled.add(value)
        self._homes[value] = self.spills + self.slots.take(value)
        return self._homes[value]

    def _loaded(self, value: int) -> int:
        self._loads[value] -= 1
        if not self._loads[value] and value in self._spilled:
            self.slots.free([value])
        return self._homes[value]

    def access(self, step: Access) -> Access:
        outputs = tuple(self._spill(each) if self._loads[each] else UNUSED for each in step.outputs)
        return replace(step, inputs=tuple(map(self._loaded, step.inputs)), outputs=outputs)

    def place(self, step: Step) -> Iterator[Step]:
        if isinstance(step, Load):
            yield LoadPlace((), step.outputs, self._loaded(step.outputs[0]))
        elif isinstance(step, steps.WriteState | steps.WriteRecord):
            place = step.plane + (STATE if isinstance(step, steps.WriteState) else self.record)
            for old in step.inputs[1:]:
                if self._loads[old] and self._homes[old] == place:
                    yield StorePlace((old,), (), self._spill(old))
            yield StorePlace(step.inputs[:1], (), place)
            self._homes[step.inputs[0]] = place
        else:
            yield step
            if self._loads[value := step.outputs[0]] and value not in self._written:
                yield StorePlace((value,), (), self._spill(value))


def plan_tick(task: KernelTask, tick: Tick, registers: int) -> TickPlan:
    old = {step.plane: step.outputs[0] for step in tick.steps if isinstance(step, steps.ReadState)}
    runs = [(with_loads(run, registers, 1), access) for run, access in _cut(tick, old)]
    work = [step for run, access in runs for step in (*run, access) if step]
    placer = _Placer(task, tick, work)
    chunks = [
        Chunk(
            steps=[each for step in run for each in placer.place(step)],
            access=access and placer.access(access),
            is_rare=_is_verdict(access),
        )
        for run, access in runs
    ]
    places = placer.spills + placer.slots.count
    return TickPlan(chunks=chunks, inputs=placer.inputs, record=placer.record, places=places)
