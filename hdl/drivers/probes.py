"""The outputs through which a harnessed circuit is recorded, and the trace that they make."""

from collections.abc import Iterator, Mapping

from twoflop.hdl.drivers.schedule import Schedule
from twoflop.hdl.ir.build import and_
from twoflop.hdl.ir.circuit import Circuit, Memory
from twoflop.hdl.ir.derived import below, merge, same_number
from twoflop.hdl.ir.lanes import Lanes
from twoflop.hdl.ir.node import Node
from twoflop.hdl.ir.trace import DoubtTrace, Trace, WriteTrace


def _write_probes(memory: Memory) -> Iterator[tuple[str, Node]]:
    for index, write in enumerate(memory.writes):
        word = memory.read(write.address)
        for other in memory.writes:
            same = same_number(write.address, other.address)
            word = merge(word, other.data, other.mask, and_(other.enable, same))
        yield f"enable{index}/{memory.name}", and_(write.enable, below(write.address, memory.depth))
        yield f"address{index}/{memory.name}", write.address
        yield f"word{index}/{memory.name}", word


def probes(
    circuit: Circuit, schedule: Schedule, exact: Mapping[str, Node], chosen: Mapping[str, Node]
) -> dict[str, Node]:
    """The edges of `circuit` are already in the enables of its writes."""
    return {
        "interval/": schedule.interval,
        **{f"edge/{clock}": edge for clock, edge in schedule.edges.items()},
        **{f"input/{port.name}": port.driver or port.node for port in circuit.inputs},
        **{f"output/{port.name}": port.value for port in circuit.outputs},
        **{f"register/{register.name}": register.node for register in circuit.registers},
        **{f"wire/{wire.name}": wire.value for wire in circuit.wires},
        **{name: node for memory in circuit.memories for name, node in _write_probes(memory)},
        **{f"exact/{name}": node for name, node in exact.items()},
        **{f"chosen/{name}": node for name, node in chosen.items()},
    }


def to_trace(
    circuit: Circuit, recorded: Mapping[str, Lanes], first_tick: int, lanes: range, time_unit: float
) -> Trace:
    def table(kind: str) -> dict[str, Lanes]:
        prefix = f"{kind}/"
        return {
            name[len(prefix) :]: rows for name, rows in recorded.items() if name.startswith(prefix)
        }

    return Trace(
        first_tick=first_tick,
        ticks=len(recorded["interval/"]),
        lanes=lanes,
        edges=table("edge"),
        intervals=recorded["interval/"],
        time_unit=time_unit,
        inputs=table("input"),
        outputs=table("output"),
        registers=table("register"),
        wires=table("wire"),
        writes={
            memory.name: tuple(
                WriteTrace(
                    enable=recorded[f"enable{index}/{memory.name}"],
                    address=recorded[f"address{index}/{memory.name}"],
                    word=recorded[f"word{index}/{memory.name}"],
                )
                for index in range(len(memory.writes))
            )
            for memory in circuit.memories
        },
        doubts={
            name: DoubtTrace(exact=rows, chosen=recorded[f"chosen/{name}"])
            for name, rows in table("exact").items()
        },
    )
