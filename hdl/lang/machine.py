"""A machine: a body with ports."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any

from twoflop.hdl.ir.node import sources
from twoflop.hdl.lang.body import Body, Number
from twoflop.hdl.lang.deadlines import with_deadlines
from twoflop.hdl.lang.design import Design, Lowered
from twoflop.hdl.lang.draft import PORTS, Declaration, Role
from twoflop.hdl.lang.lowering import lower_machine
from twoflop.hdl.lang.shape import ShapeLike, stored, to_shape
from twoflop.hdl.lang.sleep import Sleep, VectorTable
from twoflop.hdl.lang.source import checked_name, misuse
from twoflop.hdl.lang.value import Value, ValueLike, to_condition


def checked_mhz(mhz: object) -> float | None:
    if mhz is None:
        return None
    if not isinstance(mhz, Real) or not 0 < float(mhz) < math.inf:
        raise misuse(f"{mhz!r} is not a frequency", advice="Give a positive number of MHz.")
    return float(mhz)


class Machine(Body, Design):
    """A state machine on one clock."""

    def __init__(self, name: str, *, mhz: float | None = None) -> None:
        super().__init__(name)
        self._mhz = checked_mhz(mhz)
        self._ports: dict[str, Declaration] = {}
        self._sleep = Sleep(self)

    def _declare(self, role: Role, name: str, shape: ShapeLike, **details: Any) -> Declaration:
        if role in PORTS and checked_name(name) in self._ports:
            raise misuse(f"'{self.name}' has two ports named '{name}'", self._ports[name].place)
        declaration = super()._declare(role, name, shape, **details)
        if role in PORTS:
            self._ports[name] = declaration
        return declaration

    def _incoming(self, role: Role, name: str, shape: ShapeLike, **details: Any) -> Value:
        port = self._declare(role, name, shape, **details)
        return Value(port.node, port.shape.signed)

    def input(self, name: str, shape: ShapeLike = 1) -> Value:
        """A signal that is already on this machine's clock."""
        return self._incoming(Role.INPUT, name, shape)

    def req(
        self, name: str, shape: ShapeLike = 1, *, init: Number = 0, gray: bool = False
    ) -> Value:
        """A signal from any clock, read through two flip-flops that start at `init`."""
        if to_shape(shape).width > 1 and not gray:
            raise misuse(
                f"the req '{name}' has several bits, which can arrive on different ticks",
                advice="Pass gray=True if it changes one bit at a time. If not, use `data`.",
            )
        bits = stored(init, to_shape(shape), f"'{name}'")
        return self._incoming(Role.REQ, name, shape, init=(bits,), gray=gray)

    def data(self, name: str, shape: ShapeLike = 1, *, granted_by: ValueLike) -> Value:
        """Wires from any clock, which may be read only while `granted_by` holds."""
        grant = to_condition(granted_by)
        used = set(sources([grant]))
        ports = [port for port in self._ports.values() if port.handle in used]
        unsafe = [port for port in ports if port.role in (Role.INPUT, Role.DATA)]
        if unsafe or not any(port.role is Role.REQ for port in ports):
            raise misuse(
                f"the grant of '{name}' must be made of a req and this machine's own state",
                *(port.place for port in unsafe),
                advice="For example `granted_by=req`, or `granted_by=req != ack` for two phases.",
            )
        return self._incoming(Role.DATA, name, shape, grant=grant)

    def output(
        self, name: str, shape: ShapeLike = 1, *, init: Number = 0, reset_less: bool = False
    ) -> Value:
        """A register at a port."""
        return self._register(Role.OUTPUT, name, shape, init, reset_less)

    def subscribe(self, *values: Value, init: Number = -1) -> VectorTable:
        """A vector table. A change of value k sets bit k of `modified`, and wakes the machine.

        A change counts while bit k of `subscribed` is 1, which starts as in `init`.
        """
        return self._sleep.subscribe(values, init)

    def sleep(self) -> None:
        """Hold all state after this tick, until a `modified` bit is set. One may be set already."""
        self._sleep.sleep()

    def sleep_output(self, name: str) -> None:
        """A port that is 1 while the machine sleeps."""
        self._sleep.show(name)

    def _lower(self) -> Lowered:
        self._blocks.require_entered()
        lowered = self._sleep.applied(lower_machine(self._draft, self._mhz))
        # Last, so that a wait goes on in sleep: never to wake is a deadlock too.
        return replace(lowered, circuit=with_deadlines(lowered.circuit, self._draft.deadlines))
