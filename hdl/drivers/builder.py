"""Collects the registers that the harness adds, and how each lane's copies start."""

from dataclasses import replace

from twoflop.hdl.ir.build import add, concat, const, mul, shift_right, signal, slice_, xor, zext
from twoflop.hdl.ir.circuit import Register
from twoflop.hdl.ir.node import Node

TICK = "tick"  # the one clock of a harnessed circuit
GROUP_BITS = 5  # each 32 lanes are a group, which shares a clock schedule and a generator

# The inputs of the logic that starts a lane and sums it up.
LANE = signal("@lane", 32)
SEED = signal("@seed", 64)
# A register: the lane's place in its group.
PLACE = signal("@place", GROUP_BITS)

_GOLDEN = 0x9E3779B9


def scramble(word: Node, salt: Node) -> Node:
    """A hash of two 32-bit words, one-to-one in each. The constants are those of MurmurHash3."""
    word = add(xor(word, salt), const(_GOLDEN, 32))
    word = mul(xor(word, shift_right(word, 16)), const(0x85EBCA6B, 32))
    word = mul(xor(word, shift_right(word, 13)), const(0xC2B2AE35, 32))
    return xor(word, shift_right(word, 16))


class HarnessBuilder:
    def __init__(self, scripted: bool = False) -> None:
        self.scripted = scripted
        self.transcript: dict[str, Node] = {}
        self.streams: dict[str, Node] = {}
        self.registers: dict[str, Register] = {}
        self.starts: dict[str, Node] = {}
        seed = scramble(scramble(slice_(SEED, 32, 32), const(0, 32)), slice_(SEED, 0, 32))
        self._drawn = scramble(zext(slice_(LANE, GROUP_BITS, 32 - GROUP_BITS), 32), seed)
        self.register(PLACE.name, GROUP_BITS, start=slice_(LANE, 0, GROUP_BITS))

    def draw(self) -> Node:
        """Another random word to start from, the same throughout a group."""
        for half in (0, 32):
            self._drawn = scramble(self._drawn, slice_(SEED, half, 32))
        return self._drawn

    def draw_below(self, bound: Node) -> Node:
        return slice_(
            mul(zext(self.draw(), 64), concat(bound, const(0, 64 - bound.width))), 32, bound.width
        )

    def decided(self, name: str, chance: Node) -> Node:
        """What is left to `chance` on each tick, unless a script from the host decides it."""
        if self.scripted:
            chance = self.streams[name] = signal(name, chance.width)
        self.transcript[name] = chance
        return chance

    def register(
        self, name: str, width: int, *, start: int | Node = 0, shared: bool = False
    ) -> Node:
        """A register that holds its value until `assign` says otherwise."""
        assert name.startswith("@") and name not in self.registers, name
        node = signal(name, width)
        init = start if isinstance(start, int) else 0
        # Each lane has a script of its own, so lanes share nothing, and draw nothing.
        self.registers[name] = Register(
            name=name,
            width=width,
            clock=TICK,
            next=node,
            init=init,
            shared=shared and not self.scripted,
        )
        if isinstance(start, Node) and (node is PLACE or not self.scripted):
            self.starts[name] = start
        return node

    def assign(self, register: Node, value: Node) -> None:
        """What it takes on every tick."""
        if register.width:
            self.registers[register.name] = replace(self.registers[register.name], next=value)
