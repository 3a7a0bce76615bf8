"""Makes random cell machines, and runs any grid from a random state."""

import operator
import random

import numpy as np

from twoflop import Cat, Grid, GridSimulator, Mux, signed, unsigned

BOUNDARIES = ("wrap", "zero", "clamp")
_CHEAP = (operator.add, operator.sub, operator.and_, operator.or_, operator.xor, operator.xor)
_CHEAP += (operator.lt, operator.ne)
_COSTLY = (operator.mul, operator.floordiv, operator.mod)


class _Author:
    def __init__(self, dice, grid, is_narrow):
        self.dice, self.grid, self.is_narrow = dice, grid, is_narrow
        self.outputs = [grid.output(f"out{n}", self.shape()) for n in range(dice.randint(1, 2))]
        self.registers = [*self.outputs, grid.reg("hidden", self.shape(), init=1)]
        self.shared = grid.input("shared", self.shape())
        self.table = grid.rom("table", 3, [dice.getrandbits(3) for _ in range(5)])
        self.ram = grid.memory("ram", 2, 2, init=[1]) if dice.random() < 0.3 else None

    def shape(self):
        width = self.dice.choice((1, 1, 2, 3) if self.is_narrow else (1, 8, 13, 32, 33, 65))
        return self.dice.choice((unsigned, unsigned, signed))(width)

    def leaf(self):
        dice, grid = self.dice, self.grid
        output, reach = dice.choice(self.outputs), dice.choice((1, 1, 3 if self.is_narrow else 70))
        match dice.randrange(10):
            case 0:
                return dice.choice((grid.x, grid.y))[dice.randrange(3) :][:3]
            case 1:
                return self.shared
            case 2:
                return dice.choice(self.registers)
            case 3:
                return sum(other[0] for other in grid.around(output))
            case 4 if not self.is_narrow:
                return grid.at(output, grid.x - self.leaf()[:1] * 9, self.leaf())
        return grid.neighbour(output, dice.randint(-reach, reach), dice.randint(-reach, reach))

    def expression(self, depth):
        if not depth:
            return self.leaf()
        dice = self.dice
        a, b = self.expression(depth - 1), self.expression(dice.randrange(depth))
        match dice.randrange(9):
            case 0:
                return Mux(self.leaf()[0], a, b)
            case 1:
                return dice.choice((self.table, self.ram or self.table))[Cat(a[0], b[0])] ^ a
            case 2 if depth == 1:
                return dice.choice(_COSTLY)(a, b)
        return dice.choice(_CHEAP)(a, b)

    def statements(self):
        for register in self.registers:
            # The neighbour keeps a random state from dying out, which would hide any fault.
            register.next = self.expression(2) ^ self.grid.neighbour(self.outputs[0], 1, -1)
        with self.grid.when(self.expression(1)[0]):
            self.dice.choice(self.registers).next = self.expression(1)
        if self.ram:
            self.ram[self.leaf()[0]].next = self.leaf()


def random_grid(seed, size=None):
    """With an even seed the cell is narrow, and can be sliced."""
    dice = random.Random(seed)
    size = size or (dice.choice((3, 31, 33, 130, 257)), dice.choice((1, 2, 7, 40)))
    grid = Grid(f"random{seed}", size=size, boundary=BOUNDARIES[seed % 3])
    author = _Author(dice, grid, is_narrow=seed % 2 == 0)
    author.statements()
    if dice.random() < 0.3:
        grid.next_pass()
        author.statements()
    return grid


def random_bits(seed, width, shape):
    """Of any width."""
    words = np.random.default_rng(seed).integers(0, 1 << 32, (width // 32 + 1, *shape))
    return sum(word.astype(object) << 32 * at for at, word in enumerate(words)) % (1 << width)


def states(design, runs, **options):
    """All registers after each run. The inputs change between runs."""
    found = []
    with GridSimulator(design, **options) as sim:
        grid = sim.grid
        for seed, port in enumerate(grid.cell.outputs):
            bits = random_bits(seed, port.width, (grid.height, grid.width))
            sim[port.name] = bits if port.width > 62 else bits.astype(np.int64)
        for seed, steps in enumerate(runs):
            for name, port in grid.inputs.items():
                sim[name] = int(random_bits(seed, port.width, (1,))[0])
            sim.run(steps)
            found.append(
                {name: (sim[name].tolist(), sim.population(name)) for name in grid.registers}
            )
    return found
