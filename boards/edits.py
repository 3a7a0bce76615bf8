"""Changes a synthesized netlist before it is placed."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twoflop.boards.constraints import Constraint, witness_name
from twoflop.boards.families.family import Family
from twoflop.boards.netlist import CLOCK_PIN, MappedNetlist, Net

Module = dict[str, Any]  # as Yosys writes it


@contextmanager
def editing(path: Path) -> Iterator[Module]:
    netlist = json.loads(path.read_bytes())
    yield netlist["modules"]["top"]
    path.write_text(json.dumps(netlist))


def on_real_nets(path: Path, family: Family, wanted: Sequence[Constraint]) -> list[Constraint]:
    """Gives each derived clock's name to the net that flip-flops take after synthesis.

    That may be its inverse, or the net of another clock, or a constant. The constraints that are
    returned have a net each.
    """
    if not any(each.derived for each in wanted):
        return list(wanted)
    netlist = MappedNetlist(path, family)
    by_net = {netlist.net(each.net): each for each in wanted if not each.derived}
    with editing(path) as module:
        for each in wanted:
            witness = netlist.driver(witness_name(each.net)) if each.derived else None
            if witness and (net := netlist.clock(witness)) and net not in by_net:
                module["netnames"][each.net]["bits"] = [net]
                mux = module["cells"][witness.name]["parameters"].get("CLKMUX")
                by_net[net] = each.inverted() if "DFFN" in witness.type or mux == "INV" else each
    return list(by_net.values())


def insert_delays(
    module: Module, family: Family, clocks: Mapping[str, float], data: Mapping[Net, float]
) -> None:
    """Delay by about so many ns the clock pins on some named nets, and the other pins on others."""
    lut = family.delay
    cells, names = module["cells"], module["netnames"]
    used = [nets for cell in cells.values() for nets in cell["connections"].values()]
    used += (each["bits"] for each in names.values())
    fresh = itertools.count(1 + max(n for nets in used for n in nets if isinstance(n, int)))

    def delayed(net: Net, ns: float, of_clock: bool) -> Net:
        chain = [net, *itertools.islice(fresh, math.ceil(ns / lut.ns))]
        for cell in cells.values():
            for pin, nets in cell["connections"].items():
                is_clock = bool(CLOCK_PIN.fullmatch(pin)) and "LUT" not in cell["type"]
                if cell["port_directions"][pin] == "input" and is_clock == of_clock:
                    nets[:] = (chain[-1] if each == net else each for each in nets)
        for before, after in itertools.pairwise(chain):
            first, *unused = lut.inputs
            cells[f"delay{after}"] = {
                "type": lut.type,
                "attributes": {},
                "parameters": {lut.table: "10" * 8},
                "port_directions": dict.fromkeys(lut.inputs, "input") | {lut.output: "output"},
                "connections": {first: [before], lut.output: [after]} | {p: ["0"] for p in unused},
            }
        return chain[-1]

    for name, ns in clocks.items():
        names[name]["bits"] = [delayed(names[name]["bits"][0], ns, of_clock=True)]
    for net, ns in data.items():
        delayed(net, ns, of_clock=False)
