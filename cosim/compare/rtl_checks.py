"""Evaluates a design's checks on the values that an RTL side had."""

from collections.abc import Mapping

import numpy as np

from twoflop.cosim.compare.differences import Played
from twoflop.cosim.compare.simulators.player import Role
from twoflop.cosim.simulate.result import Failure, failure_of
from twoflop.hdl.ir.build import and_, not_
from twoflop.hdl.ir.circuit import Circuit, MonitorKind
from twoflop.hdl.ir.node import Op
from twoflop.hdl.ir.reference import Evaluator


class RtlChecks:
    """As on an engine, a lane is watched up to its first broken check or assumption.

    What the RTL does not hold or show, such as a testbench's registers, comes from the engine.
    """

    def __init__(self, circuit: Circuit, resets: Mapping[str, int]) -> None:
        """`resets` has the ports that turn checks off, each with its active level."""
        kinds = (MonitorKind.ASSUME, MonitorKind.CHECK)  # on one tick, an assumption comes first
        self._monitors = [each for kind in kinds for each in circuit.monitors if each.kind is kind]
        self._broken = [and_(each.enable, not_(each.condition)) for each in self._monitors]
        self._evaluator = Evaluator(self._broken)
        self._resets = resets
        self._clock_resets = {clock.name: clock.reset for clock in circuit.clocks}
        self._shown = {o.name: o.value.name for o in circuit.outputs if o.value.op is Op.SIGNAL}
        self._stopped: set[int] = set()
        self.failures: list[Failure] = []

    def watch(self, played: Played, last_tick: int) -> None:
        rows, trace = played.rows, played.rows.trace
        if not self._monitors or rows.lane in self._stopped:
            return
        own = {}
        for pin, seen in played.reply.watched.items():
            name = self._shown.get(pin.name) if pin.role is Role.OUTPUT else pin.name
            if name and pin.role is not Role.ADDRESS:
                own[name] = seen.bits | played.expected(pin) & seen.unknown

        awake = np.arange(trace.ticks) <= last_tick - trace.first_tick
        for port, level in self._resets.items():
            awake &= rows.of(trace.inputs, port) != level
        found = []
        for number, broken in enumerate(rows.evaluate(self._evaluator, self._broken, own)):
            counts = awake & (broken != 0)
            if clock := self._monitors[number].clock:
                counts &= rows.of(trace.edges, clock) != 0
                if reset := self._clock_resets[clock]:
                    counts &= rows.of(trace.inputs, reset) == 0
            found += [(int(counts.argmax()), number)] if counts.any() else []
        if found:
            row, number = min(found)
            self._stopped.add(rows.lane)
            if (monitor := self._monitors[number]).kind is MonitorKind.CHECK:
                self.failures.append(failure_of(monitor, trace.first_tick + row, rows.lane))
