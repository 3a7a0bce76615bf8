"""What a kernel is made from, and what it is."""

from dataclasses import dataclass
from functools import cached_property

from twoflop.gpu.glsl.layout import Layout, Packing, pack
from twoflop.gpu.glsl.text import comment, fill
from twoflop.hdl.ir.circuit import Circuit, Memory, Signal
from twoflop.hdl.ir.node import Node

# llvmpipe stops all loops of an invocation after 65,535 iterations together, and says nothing.
MOST_ITERATIONS = 65_000


@dataclass(frozen=True)
class Target:
    """What the text of a kernel needs to know of the device."""

    is_software: bool = False
    shared_memory_size: int = 32768  # the least that OpenGL allows


@dataclass(frozen=True, eq=False)
class Task:
    """A harnessed circuit, with the places of its state and its streams."""

    circuit: Circuit
    layout: Layout
    target: Target

    @cached_property
    def inputs(self) -> Packing:
        return pack([self.circuit.inputs])

    @cached_property
    def recorded(self) -> dict[Node, str]:
        """Each value that is recorded, under the first of its names."""
        return {port.value: port.name for port in reversed(self.circuit.outputs)}

    @cached_property
    def record(self) -> Packing:
        return pack([[Signal(name=name, width=node.width) for node, name in self.recorded.items()]])

    @property
    def block_rows(self) -> int:
        """The words of one lane in the largest of: the registers, a tick's inputs, its record."""
        return max(self.layout.registers.rows, self.inputs.rows, self.record.rows)

    @cached_property
    def memories(self) -> dict[str, Memory]:
        return {memory.name: memory for memory in self.circuit.memories}

    @property
    def depths(self) -> dict[str, int]:
        return {memory.name: memory.depth for memory in self.circuit.memories}

    @property
    def preamble(self) -> dict[str, str]:
        """The values that every kernel's template takes."""
        return {
            "title": comment(f"{self.circuit.name}, in its harness. Made by twoflop."),
            "surfaces": fill("surfaces").rstrip(),
            "input_rows": str(self.inputs.rows),
            "record_rows": str(self.record.rows),
        }


@dataclass(frozen=True, kw_only=True)
class Shader:
    source: str
    group_size: int
    fixed_iterations: int = 0  # of the loops outside the loop over ticks
    tick_iterations: int = 0  # of the loops inside it

    @property
    def most_ticks(self) -> int:
        """In one dispatch on llvmpipe."""
        return (MOST_ITERATIONS - self.fixed_iterations) // (self.tick_iterations + 1)
