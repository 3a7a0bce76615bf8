"""The cocotb test, which runs inside the Verilog simulator and plays the jobs that it is sent.

It uses cocotb's layer over VPI directly: handles and triggers would cost several times as much as
the simulation itself.
"""

import os
import pickle
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import cocotb
from cocotb import simulator
from cocotb.triggers import Event

from twoflop.cosim.compare.simulators.cocotb_handles import Finder, has_value
from twoflop.cosim.compare.simulators.cocotb_session import FINISHED_STATUS, SETUP_VARIABLE
from twoflop.cosim.compare.simulators.player import Pin, Plan, Player, Role

_AT_ONCE = 3  # the action of cocotb's `Immediate`
_STEP_EXPONENT = -6  # a microsecond, so that delays such as `q <= #1 d` are over


class _Model:
    def __init__(self, top: Any, plan: Plan, paths: Mapping[Pin, Sequence[str]]) -> None:
        find = Finder(top).find
        self._handles: dict[Pin, Any] = {
            pin: next(filter(None, (find(path, pin.width) for path in options)), None)
            for pin, options in paths.items()
        }
        self._clocks = plan.clocks
        self._levels = -1
        self._changes = cache(self._clock_changes)

    def width(self, pin: Pin) -> int | None:
        handle = self._handles[pin]
        if handle and pin.role is Role.MEMORY:
            handle = handle.get_handle_by_index(0)
        if not has_value(handle):
            return None
        return len(handle.get_signal_val_binstr())

    def reader(self, pin: Pin) -> Callable[[], str]:
        read: Callable[[], str] = self._handles[pin].get_signal_val_binstr
        return read

    def word_reader(self, memory: Pin) -> Callable[[int], str]:
        array, nothing = self._handles[memory], "x" * memory.width
        word, depth = cache(array.get_handle_by_index), array.get_num_elems()
        return lambda index: word(index).get_signal_val_binstr() if index < depth else nothing

    def writer(self, pin: Pin) -> Callable[[int], None]:
        handle, style = self._handles[pin], f"0{pin.width}b"
        if pin.width < 32:
            return partial(handle.set_signal_val_int, _AT_ONCE)
        return lambda value: handle.set_signal_val_binstr(_AT_ONCE, format(value, style))

    def zero_unknown(self, pin: Pin) -> None:
        handles = [self._handles[pin]] if self._handles[pin] else []
        if handles and pin.role is Role.MEMORY:
            low, high = sorted(handles[0].get_range()[:2])
            handles = list(map(handles[0].get_handle_by_index, range(low, high + 1)))
        for handle in handles:
            if "x" in (bits := handle.get_signal_val_binstr().lower()):
                handle.set_signal_val_binstr(_AT_ONCE, bits.replace("x", "0"))

    def _clock_changes(self, old: int, new: int) -> list[Callable[[], None]]:
        return [
            partial(self.writer(clock), new >> index & 1)
            for index, clock in enumerate(self._clocks)
            if (old ^ new) >> index & 1 and self.width(clock) == 1
        ]

    def set_clocks(self, levels: int) -> None:
        for change in self._changes(self._levels, levels):
            change()
        self._levels = levels


def _fork_lanes(descriptors: Mapping[int, Path]) -> Connection:
    """Returns in one process for each lane: all of them at power-on, for the price of one start.

    `descriptors` has each lane's end of its connection, and the file for what the lane prints.
    """
    for own, log in descriptors.items():
        if os.fork() == 0:
            for other in set(descriptors) - {own}:
                os.close(other)
            with log.open("wb") as output:
                for stream in (1, 2):
                    os.dup2(output.fileno(), stream)
            return Connection(own)
    for descriptor in descriptors:
        os.close(descriptor)
    for _ in descriptors:
        # The simulator ends as its first failed lane did, so that twoflop can tell how that was.
        if status := os.waitstatus_to_exitcode(os.wait()[1]):
            os._exit(status if status > 0 else 128 - status)
    os._exit(0)


def _serve(plan: Plan, model: _Model, connection: Connection) -> Iterator[None]:
    player = Player(plan, model)
    yield  # at time 0, the simulator's own initial values would overwrite ours
    for pin in plan.zeroed:
        model.zero_unknown(pin)
    yield from player.power_on()
    while True:
        job = connection.recv()
        connection.send((yield from player.play(job)) if job else player.widths)


@cocotb.test()
async def play_lanes(top: Any) -> None:
    plan, paths, descriptors = pickle.loads(Path(os.environ[SETUP_VARIABLE]).read_bytes())
    steps = _serve(plan, _Model(top._handle, plan, paths), _fork_lanes(descriptors))
    delay = 10 ** max(_STEP_EXPONENT - simulator.get_precision(), 0)

    def step() -> None:
        try:
            next(steps)
        except (EOFError, ConnectionError):
            os._exit(0)
        except Exception:
            traceback.print_exc()
            os._exit(1)
        simulator.register_timed_callback(delay, step)

    step()
    try:
        await Event().wait()
    finally:
        # Only the end of the simulation gets here. An orderly exit would hang: Verilator joins
        # threads that a forked process does not have.
        os._exit(FINISHED_STATUS)
