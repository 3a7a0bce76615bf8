"""Reads a synthesized netlist, and checks that it keeps the design's synchronizers and outputs."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from twoflop.boards.binding import Binding
from twoflop.boards.core import REGISTER_TAG
from twoflop.boards.families.family import Family
from twoflop.boards.top import pad_name
from twoflop.hdl.errors import describe
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.ir.node import sources

Net = int | str  # a number, or a constant

_MERGED = "Store it in a register first. One that samples a memory becomes part of the RAM."


@dataclass(frozen=True, eq=False)
class Cell:
    name: str
    type: str
    register: int | None  # its place among the circuit's registers
    pins: Mapping[str, list[Net]]
    inputs: frozenset[int]  # but for constants
    outputs: frozenset[int]


class Netlist:
    def __init__(self, path: Path, family: Family) -> None:
        module = json.loads(path.read_bytes())["modules"]["top"]
        self._family = family
        self.nets: dict[str, list[Net]] = {
            n: each["bits"] for n, each in module["netnames"].items()
        }
        constants = {
            net
            for cell in module["cells"].values()
            if cell["type"] in ("VCC", "GND")
            for nets in cell["connections"].values()
            for net in nets
        }
        self.cells: dict[str, Cell] = {}
        self._drivers: dict[Net, Cell] = {}
        self._readers: dict[Net, list[Cell]] = defaultdict(list)
        for name, each in module["cells"].items():
            ends: dict[str, set[int]] = defaultdict(set)
            for pin, nets in each["connections"].items():
                direction = each.get("port_directions", {}).get(pin)
                ends[direction] |= {net for net in nets if isinstance(net, int)} - constants
            tag = each["attributes"].get(REGISTER_TAG)
            is_register = tag and each["type"].startswith(family.flip_flop_prefix)
            cell = self.cells[name] = Cell(
                name,
                each["type"],
                int(tag, 2) if is_register else None,
                each["connections"],
                frozenset(ends["input"]),
                frozenset(ends["output"]),
            )
            self._drivers |= dict.fromkeys(cell.outputs, cell)
            for net in cell.inputs:
                self._readers[net].append(cell)

    def is_flip_flop(self, cell: Cell) -> bool:
        return cell.type.startswith(self._family.flip_flop_prefix)

    def readers(self, cell: Cell) -> list[Cell]:
        return [reader for net in cell.outputs for reader in self._readers[net]]

    def driver(self, name: str) -> Cell | None:
        """Of a net as nextpnr names it."""
        return self._drivers.get(self.net(name) or "")

    def net(self, name: str) -> Net | None:
        """From nextpnr's name, which may have an index and the marks of a global buffer."""
        name = re.sub(r"^\$glbnet\$|(\$SB_IO_\w+|\$TRELLIS_IO_\w+)?(_\$glb_\w+)?$", "", name)
        if name in self.nets:
            return self.nets[name][0]
        indexed = re.fullmatch(r"(.*)\[(\d+)\]", name)
        bits = self.nets.get(indexed[1], [])[int(indexed[2]) :] if indexed else []
        return bits[0] if bits else None

    def behind_pad(self, port: str) -> Cell | None:
        net = next(
            cell.pins[data][0]
            for cell in self.cells.values()
            if cell.type in self._family.buffers
            for data, pad in [self._family.buffers[cell.type]]
            if cell.pins[pad] == self.nets[port]
        )
        return self._behind(net)

    def behind_flip_flop(self, cell: Cell) -> Cell | None:
        return self._behind((cell.pins.get("D") or cell.pins["DI"])[0])

    def _behind(self, net: Net) -> Cell | None:
        """What drives it, past inverters, which cannot glitch. None for a constant."""
        cell = self._drivers.get(net)
        while cell and cell.type.startswith(self._family.lut_prefix) and len(cell.inputs) == 1:
            cell = self._drivers.get(min(cell.inputs))
        return cell


def audit(netlist: Netlist, circuit: Circuit, binding: Binding) -> Iterator[str]:
    """A warning for each synchronizer and output that synthesis has not left as it should be."""
    flip_flops: dict[str, list[Cell]] = defaultdict(list)
    for cell in netlist.cells.values():
        if cell.register is not None:
            flip_flops[circuit.registers[cell.register].name].append(cell)
    registers = {each.name: each for each in circuit.registers}
    for each in circuit.synchronizers:
        seconds = set(flip_flops[each.second])
        if not all(seconds.issuperset(netlist.readers(first)) for first in flip_flops[each.first]):
            yield describe(
                f"after synthesis, the first flip-flop of the synchronizer '{each.name}'"
                " drives more than the second",
                [each.place],
                "If its value is a memory's address, store it in a register first.",
            )
        first = registers[each.first]
        # An import's may have a reset there, and what comes from a pin can glitch anyway.
        if not first.imported and all(name in registers for name in sources([first.next])):
            feeding = filter(None, map(netlist.behind_flip_flop, flip_flops[each.first]))
            if not all(map(netlist.is_flip_flop, feeding)):
                yield describe(
                    f"after synthesis, the synchronizer '{each.name}' is not fed by a flip-flop,"
                    " so it can catch a glitch",
                    [each.place],
                    _MERGED,
                )

    drivers = {
        (name, netlist.behind_pad(f"{pad_name(pin)}_0__io"))
        for (name, _), pin in binding.outputs.items()
    }
    glitching = {name for name, cell in drivers if cell and not netlist.is_flip_flop(cell)}
    for output in circuit.outputs:
        if output.name in glitching:
            yield describe(
                f"the output '{output.name}' is not driven by a flip-flop, so its pin can glitch",
                [output.place],
                _MERGED,
            )
