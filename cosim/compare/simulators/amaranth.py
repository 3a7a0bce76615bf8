"""Amaranth's own simulator, on the component itself."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from twoflop.cosim.compare.simulators.player import Job, Pin, Plan, Player, Reply, Role
from twoflop.cosim.compare.simulators.side import Side
from twoflop.cosim.compare.simulators.verilog import VerilogSource
from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.meaning import ones
from twoflop.hdl.rtl.elaborated import Elaborated


@contextmanager
def open_side(circuit: Circuit, source: VerilogSource | None) -> Iterator[Side]:
    elaborate = source.elaborate if source else partial(Elaborated, circuit)
    if elaborate is None:
        raise InputError(
            "Amaranth's simulator cannot run Verilog files, or a system with imports",
            advice="Compare them on icarus or verilator.",
        )
    yield lambda plan, lanes: nullcontext(_Session(elaborate, plan, lanes))


class _AmaranthModel:
    def __init__(self, elaborated: Elaborated, plan: Plan, context: Any) -> None:
        from amaranth.hdl import Cat

        self._elaborated, self._context = elaborated, context
        self._clocks = Cat(map(self._find, plan.clocks))

    def _find(self, pin: Pin) -> Any:
        rtl = self._elaborated
        if pin.role is Role.ADDRESS:
            return rtl.memories[pin.name].write_ports[pin.port].addr
        return {
            Role.CLOCK: rtl.clocks,
            Role.INPUT: rtl.inputs,
            Role.OUTPUT: rtl.outputs,
            Role.REGISTER: rtl.registers,
            Role.MEMORY: rtl.memories,
        }[pin.role][pin.name]

    def width(self, pin: Pin) -> int:
        found = self._find(pin)
        return int(found.shape) if pin.role is Role.MEMORY else len(found)

    def reader(self, pin: Pin) -> Callable[[], str]:
        get, signal = self._context.get, self._find(pin)
        mask, style = ones(pin.width), f"0{pin.width}b"
        return lambda: format(get(signal) & mask, style)

    def word_reader(self, memory: Pin) -> Callable[[int], str]:
        get, data = self._context.get, self._find(memory).data
        style, nothing = f"0{memory.width}b", "x" * memory.width
        return lambda index: format(get(data[index]), style) if index < data.depth else nothing

    def writer(self, pin: Pin) -> Callable[[int], None]:
        set_value, signal = self._context.set, self._find(pin)
        return lambda value: set_value(signal, value)

    def set_clocks(self, levels: int) -> None:
        self._context.set(self._clocks, levels)


class _Lane:
    """Each `set` settles the logic, so time passes only to hand control back between jobs."""

    def __init__(self, elaborated: Elaborated, plan: Plan) -> None:
        from amaranth.sim import Simulator

        self._job: Job | None = None

        async def testbench(context: Any) -> None:
            self.player = Player(plan, _AmaranthModel(elaborated, plan, context))
            list(self.player.power_on())
            # A bitstream honours this attribute, and the simulator does not.
            for name, signal in elaborated.registers.items():
                attributes = getattr(signal, "attrs", {})  # an import's registers are slices
                if "init" in attributes and all(pin.name != name for pin in plan.power_on):
                    context.set(signal, signal.attrs["init"].value)
            while True:
                await context.delay(1e-9)
                assert self._job
                steps = self.player.play(self._job)
                try:
                    while True:
                        next(steps)
                except StopIteration as done:
                    self._reply: Reply = done.value

        self._simulator = Simulator(elaborated.fragment)
        self._simulator.add_testbench(testbench)
        self._simulator.advance()

    def play(self, job: Job) -> Reply:
        self._job = job
        self._simulator.advance()
        return self._reply


class _Session:
    def __init__(self, elaborate: Callable[[], Elaborated], plan: Plan, lanes: int) -> None:
        # A simulator uses its fragment up, so each lane has its own.
        self._lanes = [_Lane(elaborate(), plan) for _ in range(lanes)]

    def widths(self) -> Mapping[Pin, int | None]:
        return self._lanes[0].player.widths

    def play(self, jobs: Sequence[Job]) -> list[Reply]:
        return [lane.play(job) for lane, job in zip(self._lanes, jobs, strict=True)]
