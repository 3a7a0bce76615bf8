"""A flat design as Yosys has it: cells, joined by nets of one bit each."""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from twoflop.hdl.errors import InputError, Place

Nets = Sequence[int]  # lowest bit first

# The nets that stand for constants. ANY is the `?` of a `casez` pattern.
ZERO, ONE, UNDEFINED, ANY = CONSTANTS = range(4)

# Parts of the names that Yosys gives to its own variables, even where it marks them as the user's.
_TEMPORARIES = ("$func$", "$mem2reg_", "$memwr$", "$past$", "$unnamed_block$", "$fordecl_block$")


def number(bits: str) -> int:
    """Binary digits as Yosys writes them, with 0 for x."""
    return int(bits.replace("x", "0").replace("z", "0") or "0", 2)


@dataclass(frozen=True, kw_only=True, eq=False)
class Variable:
    """A wire or reg."""

    name: str
    public: bool  # the source spells its name
    nets: range
    offset: int = 0
    ascending: bool = False  # declared [0:7]
    signed: bool = False
    direction: str = ""  # of a port: input, output or inout
    position: int = 0  # among the ports
    init: str = ""  # binary digits
    place: Place | None = None

    def label(self, start: int, width: int) -> str:
        """Some of the bits, as Verilog selects them."""
        if width == len(self.nets):
            return self.name
        high, low = (
            self.offset + (len(self.nets) - 1 - index if self.ascending else index)
            for index in (start + width - 1, start)
        )
        return f"{self.name}[{low}]" if width == 1 else f"{self.name}[{high}:{low}]"


def is_public(identifier: str) -> bool:
    return identifier[0] == "\\" and not any(part in identifier for part in _TEMPORARIES)


@dataclass(frozen=True, kw_only=True)
class Storage:
    """The declaration of a memory."""

    name: str
    public: bool
    width: int
    depth: int
    offset: int  # the address of the first word
    place: Place | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Cell:
    type: str
    inputs: Mapping[str, Nets]
    outputs: Mapping[str, Nets]
    parameters: Mapping[str, str] = field(default_factory=dict)  # binary digits, or text
    name: str = ""  # empty unless the source gives one
    place: Place | None = None
    last_line: int = 0
    branches: Sequence[Place | None] = ()  # of a `case` or `if`: each arm, then the default

    def __getitem__(self, parameter: str) -> int:
        return number(self.parameters.get(parameter, ""))

    @property
    def width(self) -> int:
        return sum(map(len, self.outputs.values()))

    @property
    def is_clocked(self) -> bool:
        return "dff" in self.type or bool(self["CLK_ENABLE"])


class Netlist:
    def __init__(self) -> None:
        self.variables: list[Variable] = []
        self.ports: list[Variable] = []
        self.memories: dict[str, Storage] = {}
        self.cells: list[Cell] = []
        self.owners: list[Variable | None] = [None] * len(CONSTANTS)  # by net
        # A cell's outputs count as one word, in their order; so does an input port.
        self.drivers: dict[int, tuple[Cell | Variable, int]] = {}
        # Nets that the IR cannot hold. They are an error only if something depends on them.
        self.refusals: dict[int, InputError] = {}
        self._aliases: dict[int, int] = {}

    def new_nets(self, width: int) -> range:
        self.owners += [None] * width
        return range(len(self.owners) - width, len(self.owners))

    def add_variable(self, variable: Variable) -> None:
        self.variables.append(variable)
        self.owners[variable.nets.start : variable.nets.stop] = [variable] * len(variable.nets)
        if variable.direction:
            bisect.insort(self.ports, variable, key=lambda port: port.position)
        if variable.direction == "input":
            self._drive(variable.nets, variable)

    def add_cell(self, cell: Cell) -> None:
        self.cells.append(cell)
        self._drive([net for nets in cell.outputs.values() for net in nets], cell)

    def _drive(self, nets: Nets, driver: Cell | Variable) -> None:
        for index, net in enumerate(nets):
            if self._is_free(net, driver.place):
                self.drivers[net] = driver, index

    def connect(self, targets: Nets, sources: Nets, place: Place | None = None) -> None:
        for target, source in zip(targets, sources, strict=True):
            if self._aliases.get(target) != source and self._is_free(target, place):
                self._aliases[target] = source

    def _is_free(self, net: int, place: Place | None) -> bool:
        if net not in self.drivers and net not in self._aliases:
            return net not in CONSTANTS
        self._aliases.pop(net, None)
        first = self.drivers[net][0].place if net in self.drivers else None
        owner = self.owners[net]
        self.refusals[net] = InputError(
            f"{repr(owner.name) if owner and owner.public else 'a net'} has more than one driver",
            owner.place if owner else None,
            first,
            place,
            advice="Drive it from one place. For a tri-state bus, use a multiplexer.",
        )
        return False

    def source(self, net: int) -> int:
        """The net that `net` is another name of: a constant, a driven net, or an undriven one."""
        trail: dict[int, None] = {}
        while net in self._aliases and net not in self.refusals:
            if net in trail:
                owners = (self.owners[each] for each in trail)
                self.refusals[net] = loop_error([each for each in owners if each], [], latch=False)
                break
            trail[net] = None
            net = self._aliases[net]
        for each in trail:
            self._aliases[each] = net
        return net

    def runs(self, nets: Nets) -> Iterator[tuple[Cell | Variable | int, int, int]]:
        """`nets` in stretches: their driver, the first bit of it, and how many bits.

        A net with no usable driver comes alone, with its own number in the driver's place.
        """
        current: tuple[Cell | Variable | int, int] | None = None
        width = 0
        for net in nets:
            if net in self._aliases:
                net = self.source(net)
            found = (net, 0) if net in self.refusals else self.drivers.get(net, (net, 0))
            if current and found[0] is current[0] and found[1] == current[1] + width:
                width += 1
                continue
            if current:
                yield *current, width
            current, width = found, 1
        if current:
            yield *current, width


def loop_error(variables: Sequence[Variable], cells: Sequence[Cell], *, latch: bool) -> InputError:
    named = list(dict.fromkeys(each for each in variables if each.public))[:4]
    names = ", ".join(repr(each.name) for each in named) or "a net"
    places = [cell.place for cell in cells[:8]]
    places = places if any(places) else [each.place for each in named]
    if latch:
        return InputError(
            f"a latch holds {names}, and latches cannot be simulated",
            *places,
            advice="Assign it in every branch, or store it on a rising clock edge.",
        )
    return InputError(
        f"a combinational loop runs through {names}", *places, advice="Break it with a register."
    )
