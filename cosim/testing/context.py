"""`sim`: what a test reads, sets and waits with."""

import inspect
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from typing import Any, Literal, TypeVar

from twoflop.cosim.testing.domains import ClockDomains
from twoflop.cosim.testing.scheduler import Scheduler
from twoflop.cosim.testing.setting import Setter
from twoflop.cosim.testing.signals import Readable, SignalFinder
from twoflop.cosim.testing.tasks import Task
from twoflop.cosim.testing.timeline import SECOND
from twoflop.cosim.testing.triggers import TickTrigger, TriggerCombination
from twoflop.hdl.lang.body import MemoryValue
from twoflop.hdl.lang.clocks import ClockLike
from twoflop.hdl.lang.probe import Probe
from twoflop.hdl.lang.source import misuse
from twoflop.hdl.lang.value import Value

__tracebackhide__ = True

T = TypeVar("T")


class SimulatorContext:
    """It follows the context of an Amaranth testbench.

    A signal is a name such as "tx.count", `sim.dut.tx.count`, a machine's own value, or an
    expression of values. With several lanes, what is read is an array with an entry for each.
    """

    def __init__(
        self,
        scheduler: Scheduler,
        signals: SignalFinder,
        setter: Setter,
        domains: ClockDomains,
        seed: int,
    ) -> None:
        self._scheduler, self._signals, self._setter = scheduler, signals, setter
        self._domains, self._seed = domains, seed
        self._no_events = TriggerCombination(scheduler, signals)
        self._no_events._is_used = True

    def __repr__(self) -> str:
        return f"<sim of '{self._signals.circuit.name}'>"

    def __contains__(self, name: object) -> bool:
        return name in self._signals.dut

    @property
    def dut(self) -> Probe:
        """The design's ports, registers, wires, memories and instances, by attribute or by path."""
        return self._signals.dut

    @property
    def time(self) -> float:
        """In seconds."""
        return self._signals.timeline.now / SECOND

    @property
    def lanes(self) -> int:
        return self._signals.lanes

    @property
    def seed(self) -> int:
        """For the test's own random numbers."""
        return self._seed

    def get(self, signal: "Readable | MemoryValue", /) -> Any:
        """Its value, with all that was set settled. A memory gives its words."""
        scheduler, signals = self._scheduler, self._signals
        if scheduler.has_ended or scheduler.mistake:
            scheduler.require_usable()
        scheduler.was_read = True
        if recent := signals.recent.get(id(signal)):
            value = recent[1]
        elif (memory := signals.memory_in(signal)) is not None:
            return signals.contents(memory)
        else:
            value = signals.expression(signal)
        return value.decode(value.read())

    def set(
        self, signal: "str | Value | MemoryValue", value: object, /, *, enable: object = None
    ) -> None:
        """Set an input, a register or a memory, or a part of one. A root clock then stops running.

        An inout port is driven in the lanes where `enable` is not 0, and let go by a value of None.
        """
        scheduler = self._scheduler
        if scheduler.has_ended or scheduler.mistake:
            scheduler.require_usable()
        self._setter.set(signal, value, enable)
        if not scheduler.current:
            scheduler.raise_violation()

    def pull(self, pin: str | Value, level: Literal["up", "down"], /) -> None:
        """Put a resistor on an inout port, as a board would."""
        self._scheduler.require_usable()
        self._setter.pull(pin, level)

    def clock_of(self, port: str | Value, /) -> str:
        """The name of the clock that a port belongs to."""
        return self._domains.clock_of(port)

    def tick(self, clock: ClockLike | Value | None = None, *, domain: object = None) -> TickTrigger:
        """The next rise of a clock: by default the design's only one, or `sync`.

        `domain` is Amaranth's name for the argument.
        """
        scheduler = self._scheduler
        if scheduler.has_ended or scheduler.mistake:
            scheduler.require_usable()
        if clock is None and domain is None:
            return TickTrigger(scheduler, self._signals, self._domains.default)
        if clock is not None and domain is not None:
            raise misuse("a tick takes `clock` or `domain`, and not both")
        found = self._domains.find(domain if clock is None else clock)
        return TickTrigger(scheduler, self._signals, found)

    def _events(self) -> TriggerCombination:
        self._scheduler.require_usable()
        return self._no_events

    def delay(self, seconds: float) -> TriggerCombination:
        return self._events().delay(seconds)

    def changed(self, *signals: Readable) -> TriggerCombination:
        """The next change of any of these, in any lane."""
        return self._events().changed(*signals)

    def edge(self, bit: Readable, polarity: int) -> TriggerCombination:
        return self._events().edge(bit, polarity)

    def posedge(self, bit: Readable, /) -> TriggerCombination:
        return self._events().posedge(bit)

    def negedge(self, bit: Readable, /) -> TriggerCombination:
        return self._events().negedge(bit)

    def start(self, coroutine: Awaitable[T], /) -> Task[T]:
        """Run it in the background, from the caller's next `await` until the test ends."""
        self._scheduler.require_usable()
        if not inspect.isawaitable(coroutine):
            raise misuse(
                f"{coroutine!r} is not a coroutine",
                advice="Call the `async def` function: `sim.start(monitor(sim))`.",
            )
        return self._scheduler.start(coroutine)

    @contextmanager
    def critical(self) -> Iterator[None]:
        """The test does not end while a task is in this block."""
        if not (task := self._scheduler.current):
            raise misuse("only a task can be critical")
        task._critical += 1
        try:
            yield
        finally:
            task._critical -= 1
