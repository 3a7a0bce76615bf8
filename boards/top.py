"""What surrounds the design in the FPGA: its clocks, their resets, and the pads."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from twoflop.boards.binding import Binding
from twoflop.boards.clocks import Choice
from twoflop.boards.core import MODULE, Core
from twoflop.boards.families.family import Kind, Wires
from twoflop.boards.holding import hold_name
from twoflop.boards.resources import Pin
from twoflop.hdl.ir.circuit import Input, InputKind
from twoflop.hdl.model.options import Settings

INSTANCE = "design"
# An iCE40's oscillator takes 100 us to settle, and its block RAM reads 0 for the first 3.
_START_MICROSECONDS = 100
_START_EDGES = 8  # of the slowest clock, as `--reset` gives in a simulation


@dataclass(frozen=True)
class Constraint:
    """A net that clocks flip-flops."""

    net: str
    clock: str
    mhz: float
    is_divided: bool = False  # it clocks only the counter that makes `clock`

    @property
    def timed_mhz(self) -> float:
        """Nextpnr counts picoseconds in 32 bits, so it cannot hold a very long period."""
        return max(self.mhz, 0.001)


def constraints(choices: Mapping[str, Choice]) -> list[Constraint]:
    found = []
    for number, (name, choice) in enumerate(choices.items()):
        found.append(Constraint(f"clock{number}", name, choice.mhz))
        if choice.division > 1:
            found.append(Constraint(f"source{number}", name, choice.setting.mhz, is_divided=True))
    return found


def pad_name(pin: Pin) -> str:
    return "pin_" + re.sub("[^A-Za-z0-9]", "_", pin.site)


class Top:
    """`module` is the whole of what is built."""

    def __init__(
        self,
        platform: Any,
        core: Core,
        choices: Mapping[str, Choice],
        binding: Binding,
        settings: Settings,
        clock_pins: Mapping[str, Pin],
    ) -> None:
        """`clock_pins` has the pins that are sources, by name, but for the board's own clock."""
        from amaranth.hdl import Module

        self.module = Module()
        self._platform, self._core, self._binding = platform, core, binding
        self._settings, self._clock_pins = settings, clock_pins
        self._levels: dict[str, Any] = {}  # by site
        self._reference: Any = None
        self._pad: Any = None
        self._domains = {name: f"domain{number}" for number, name in enumerate(choices)}
        self._clocks: dict[str, Any] = {}

        if any(choice.source.on_pad for choice in choices.values()):
            self._take_pad()
        locks = [self._clock(number, *each) for number, each in enumerate(choices.items())]
        slowest = min(choices, key=lambda name: choices[name].mhz)
        waiting = self._waiting(slowest, choices[slowest].mhz, locks)
        self._waits = {
            name: self._synchronized(waiting, name, f"start{number}")
            for number, name in enumerate(choices)
        }
        self._connect()

    def _take_pad(self) -> None:
        from amaranth.hdl import Signal

        self._pad = self._platform.request(self._platform.default_clk, dir="-").io
        self._reference = Signal(name="reference")

    def _board_clock(self) -> Any:
        from amaranth.lib.io import Buffer

        if self._reference is None:
            port = self._platform.request(self._platform.default_clk, dir="-")
            self.module.submodules.reference = buffer = Buffer("i", port)
            self._reference = buffer.i
        return self._reference

    def _buffer(self, pin: Pin, direction: str) -> Any:
        """A pad of its own, as a resource's other pins may serve something else. Not inverted."""
        from amaranth.build import Attrs, Pins, Resource
        from amaranth.lib.io import Buffer

        name = pad_name(pin)
        resource = Resource(name, 0, Pins(pin.site, dir=direction), Attrs(**pin.attributes))
        self._platform.add_resources([resource])
        buffer = Buffer(direction, self._platform.request(name, dir="-"))
        self.module.submodules[name] = buffer
        return buffer

    def _level(self, pin: Pin) -> Any:
        if pin.site not in self._levels:
            self._levels[pin.site] = self._buffer(pin, "i").i
        return self._levels[pin.site] ^ pin.inverted

    def _domain(self, name: str, clock: Any) -> None:
        from amaranth.hdl import ClockDomain

        domain = ClockDomain(name, reset_less=True)
        self.module.domains += domain
        self.module.d.comb += domain.clk.eq(clock)

    def _clock(self, number: int, name: str, choice: Choice) -> Any:
        """Returns the signal that says that its source is steady."""
        from amaranth.hdl import Signal

        m, source = self.module, choice.source
        # They are kept, as constraints find them by name.
        raw, clock = (Signal(name=f"{n}{number}", attrs={"keep": 1}) for n in ("source", "clock"))
        locked = Signal(init=1, name=f"locked{number}")
        if source.cell:
            reference = self._board_clock() if source.kind is Kind.PLL else None
            pad = self._pad if source.on_pad else None
            wires = Wires(reference=reference, pad=pad, clock=raw, locked=locked)
            m.submodules[f"generator{number}"] = source.cell(choice.setting, wires)
        elif source.name in self._clock_pins:
            m.d.comb += raw.eq(self._level(self._clock_pins[source.name]))
        else:
            m.d.comb += raw.eq(self._board_clock())

        if choice.division == 1:
            m.d.comb += clock.eq(raw)
        else:
            self._domain(f"divider{number}", raw)
            self._divide(m.d[f"divider{number}"], clock, choice.division, f"count{number}")
        self._domain(self._domains[name], clock)
        self._clocks[name] = clock
        return locked

    def _divide(self, statements: Any, clock: Any, division: int, name: str) -> None:
        """Counts each half period down to -1, so that only a sign bit is tested."""
        from amaranth.hdl import Mux, Signal, signed

        count = Signal(signed((division // 2).bit_length() + 1), name=name)
        half = Mux(clock, division - division // 2 - 2, division // 2 - 2)
        statements += count.eq(Mux(count[-1], half, count - 1))
        statements += clock.eq(clock ^ count[-1])

    def _synchronized(self, value: Any, clock: str, name: str) -> Any:
        """That `value` is 1 or has not yet been seen to be 0. Its flip-flops start at 0."""
        from amaranth.hdl import Signal
        from amaranth.lib.cdc import FFSynchronizer

        released = Signal(name=f"{name}_released")
        self.module.submodules[name] = FFSynchronizer(
            ~value, released, o_domain=self._domains[clock]
        )
        return ~released

    def _waiting(self, clock: str, mhz: float, locks: list[Any]) -> Any:
        """1 until all sources have been steady for a while. One timer starts all clocks at once."""
        from amaranth.hdl import Cat, Mux, Signal

        edges = max(math.ceil(_START_MICROSECONDS * mhz), _START_EDGES)
        timer, started = Signal((edges - 1).bit_length() + 1, name="timer"), Signal(name="started")
        unsteady = self._synchronized(~Cat(locks).all(), clock, "lock")
        self.module.d[self._domains[clock]] += [
            timer.eq(Mux(unsteady, 0, timer + 1)),
            started.eq(~unsteady & (started | timer[-1])),
        ]
        return ~started

    def _registered(self, active: Any, clock: str, name: str) -> Any:
        from amaranth.hdl import Signal

        # It is kept so that a clock has a path to time, whatever is left of the design.
        register = Signal(init=1, name=name, attrs={"keep": 1})
        self.module.d[self._domains[clock]] += register.eq(active)
        return register

    def _reset(self, port: Input, level: int, name: str) -> Any:
        """Active from power-on, and while its pin or its held value says so."""
        clock = port.clock or next(iter(self._domains))
        active = self._waits[clock]
        if pin := self._binding.inputs.get((port.name, 0)):
            active |= self._synchronized(self._level(pin) == level, clock, f"{name}_pin")
        active |= self._settings.constants.get(port.name, 0)
        return self._registered(active, clock, name) == level

    def _input(self, port: Input, number: int) -> Any:
        from amaranth.hdl import Cat, Const

        if port.kind is InputKind.RESET or port.name in self._settings.reset:
            return self._reset(port, self._settings.reset.get(port.name, 1), f"reset{number}")
        if port.name in self._settings.constants:
            return Const(self._settings.constants[port.name], port.width)
        if port.clock and port.name == hold_name(port.clock):
            return self._registered(self._waits[port.clock], port.clock, f"hold{number}")
        return Cat(self._level(self._binding.inputs[port.name, n]) for n in range(port.width))

    def _connect(self) -> None:
        from amaranth.hdl import Instance, Signal

        circuit, naming = self._core.circuit, self._core.naming
        outputs = {
            port.name: Signal(port.width, name=f"output{number}")
            for number, port in enumerate(circuit.outputs)
            if port.width
        }
        self.module.submodules[INSTANCE] = Instance(
            MODULE,
            *(("i", naming.clock_ports[name], clock) for name, clock in self._clocks.items()),
            *(
                ("i", naming.ports[port.name], self._input(port, number))
                for number, port in enumerate(circuit.inputs)
                if port.width
            ),
            *(("o", naming.ports[name], value) for name, value in outputs.items()),
        )
        for (name, index), pin in self._binding.outputs.items():
            self.module.d.comb += self._buffer(pin, "o").o.eq(outputs[name][index] ^ pin.inverted)
