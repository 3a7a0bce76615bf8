"""The registers that are added to a design's own, on the one clock of a transition system."""

from dataclasses import replace

from twoflop.hdl.ir.build import TRUE, mux, signal
from twoflop.hdl.ir.circuit import Register
from twoflop.hdl.ir.node import Node

TICK = "tick"  # the clock of a transition system, and of a harness


class AddedState:
    def __init__(self) -> None:
        self.registers: dict[str, Register] = {}

    def register(self, name: str, width: int, *, start: int = 0, shared: bool = False) -> Node:
        """A register that holds its value until `assign` says otherwise.

        It is `shared` if it depends on the clocks alone, which 32 lanes can have in common.
        """
        assert name.startswith("@") and name not in self.registers, name
        node = signal(name, width)
        self.registers[name] = Register(
            name=name, width=width, clock=TICK, next=node, init=start, shared=shared
        )
        return node

    def assign(self, register: Node, value: Node) -> None:
        """Give it what it takes on every tick."""
        if register.width:
            self.registers[register.name] = replace(self.registers[register.name], next=value)

    def remembered(self, name: str, value: Node, when: Node, shared: bool = False) -> Node:
        """The `value` of the latest earlier tick on which `when` held; 0 before there is one."""
        if name not in self.registers:
            register = self.register(name, value.width, shared=shared)
            self.assign(register, mux(when, value, register))
        return signal(name, value.width)

    def started(self) -> Node:
        """That this is not the first tick."""
        return self.remembered("@started", TRUE, TRUE, shared=True)
