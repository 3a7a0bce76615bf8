"""Reads nextpnr's report: what each clock achieves, and its slowest path in the user's names."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twoflop.boards.core import Core
from twoflop.boards.netlist import MappedCell, MappedNetlist
from twoflop.boards.top import INSTANCE, Constraint
from twoflop.hdl.errors import Location, ToolError, describe
from twoflop.hdl.ir.circuit import Memory, Register

_SURROUNDINGS = "the logic that starts the clocks"
_LINES_SHOWN = 3


@dataclass(frozen=True)
class CriticalPath:
    start: Register | Memory | None  # None: not in the design
    end: Register | Memory | None
    logic_ns: float
    routing_ns: float

    @property
    def ns(self) -> float:
        return self.logic_ns + self.routing_ns

    def __str__(self) -> str:
        start, end = (
            f"'{each.name}'" if each else _SURROUNDINGS for each in (self.start, self.end)
        )
        return f"from {start} to {end}" if self.start or self.end else f"in {_SURROUNDINGS}"

    def explained(self, summary: str, advice: str) -> str:
        writers = self.end.writes if isinstance(self.end, Memory) else ()
        lines = self.end.assignments if isinstance(self.end, Register) else writers
        places = [each.place for each in lines[-_LINES_SHOWN:]] or [_place(self.end)]
        return describe(
            summary,
            [_place(self.start), *places],
            f"The slowest path runs {self}.\nIt takes {self.logic_ns:.1f} ns in logic,"
            f" and {self.routing_ns:.1f} ns in routing.\n{advice}",
        )


class Timing:
    def __init__(
        self, report: Path, netlist: MappedNetlist, core: Core, constraints: Sequence[Constraint]
    ) -> None:
        self._netlist, self._core = netlist, core
        data = json.loads(report.read_bytes())
        self.utilization: Mapping[str, Mapping[str, int]] = data["utilization"]
        self._by_net = {netlist.net(each.net): each for each in constraints}
        reported = {self._constraint(name): each for name, each in data["fmax"].items()}
        # Nextpnr drops a constraint without a word, and then passes the clock at a default.
        for each in constraints:
            if (
                each not in reported
                or abs(reported[each]["constraint"] / each.timed_mhz - 1) > 0.01
            ):
                raise ToolError(f"nextpnr did not time '{each.clock}' at {each.mhz:.6g} MHz")
        self.achieved: dict[Constraint, float] = {c: reported[c]["achieved"] for c in constraints}
        self._paths = {
            (self._constraint(each["from"]), self._constraint(each["to"])): each["path"]
            for each in data["critical_paths"]
        }

    def _constraint(self, event: str) -> Constraint | None:
        return self._by_net.get(self._netlist.net(event.removeprefix("posedge ")))

    @property
    def worst(self) -> Constraint:
        return min(self.achieved, key=self.margin)

    def margin(self, constraint: Constraint) -> float:
        """Under 1, it fails."""
        return self.achieved[constraint] / constraint.mhz

    def path(self, source: Constraint, target: Constraint) -> CriticalPath:
        steps = self._paths[source, target]
        nets = [step["net"] for step in steps if step["type"] == "routing"]
        return CriticalPath(
            start=self._stored(self._netlist.driver(nets[0])),
            end=self._stored(self._capturing(steps[-1]["to"]["cell"])),
            logic_ns=_delay(steps, "clk-to-q", "logic", "setup"),
            routing_ns=_delay(steps, "routing"),
        )

    def crossings(self) -> Iterator[tuple[Constraint, Constraint, CriticalPath]]:
        """The slowest path between each two clocks."""
        for source, target in self._paths:
            if source and target and source != target:
                yield source, target, self.path(source, target)

    def _capturing(self, name: str) -> MappedCell | None:
        """Nextpnr adds to the names of cells, and packs a flip-flop under the name of its LUT."""
        cells = self._netlist.cells
        cell = next(filter(None, (cells.get(name[:end]) for end in range(len(name), 0, -1))), None)
        if cell is None or self._stored(cell) or self._netlist.is_flip_flop(cell):
            return cell
        return next(filter(self._stored, self._netlist.readers(cell)), None)

    def _stored(self, cell: MappedCell | None) -> Register | Memory | None:
        circuit, names = self._core.circuit, self._core.naming.attributes
        if cell is None:
            return None
        if cell.register is not None:
            return circuit.registers[cell.register]
        for memory in circuit.memories:
            stem = f"{INSTANCE}.{names[memory.name]}"
            is_part = cell.name.startswith((f"{stem}.", f"{stem}[", f"{stem}_read"))
            if is_part and (self._netlist.is_flip_flop(cell) or cell.name[-1].isdigit()):
                return memory
        return None


def _place(item: Register | Memory | None) -> Location | None:
    return item.place if item else None


def _delay(steps: Sequence[Mapping[str, Any]], *kinds: str) -> float:
    return float(sum(step["delay"] for step in steps if step["type"] in kinds))
