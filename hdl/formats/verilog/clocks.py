"""Which ports are clocks, and to which clock each other input belongs."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace

from twoflop.hdl.crossings.analysis import clocks_of
from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.ir.circuit import Circuit, InputKind, nodes_in
from twoflop.hdl.ir.node import Node, Op, sources


def refused_clock(rising: Node, ports: Container[str], place: Location | None) -> InputError:
    """Why a block that runs when `rising` goes from 0 to 1 cannot be simulated."""
    inner = rising.args[0] if rising.op in (Op.NOT, Op.SLICE) else rising
    if inner.op is Op.SIGNAL and inner.name in ports and rising.op is Op.NOT:
        summary = f"the falling edge of '{inner.name}' cannot be simulated"
        advice = "Every flip-flop must take the rising edge of an input port."
    elif inner.op is Op.SIGNAL and inner.name in ports:
        summary = f"one bit of the port '{inner.name}' cannot be a clock"
        advice = "Wrap the module in one that has a port for each clock."
    else:
        origins = ", ".join(repr(name) for name in sources([rising])[:4] if name[0] != "@")
        summary = f"a clock that is derived from {origins or 'logic'} cannot be simulated"
        advice = "Use a clock enable, or make this clock an input port."
    return InputError(summary, place, advice=advice)


def _readers(uses: Iterable[tuple[str, Iterable[Node]]]) -> Mapping[str, set[str]]:
    """For each name, the clocks whose nodes read it."""
    by_clock: dict[str, list[Node]] = {}
    for clock, nodes in uses:
        by_clock.setdefault(clock, []).extend(nodes)
    readers: dict[str, set[str]] = {}
    for clock, nodes in by_clock.items():
        for name in sources(nodes):
            readers.setdefault(name, set()).add(clock)
    return readers


def with_input_clocks(circuit: Circuit) -> Circuit:
    """Gives each input the clock of the flip-flops that it touches; None if that is ambiguous."""
    registers, first_stages = circuit.registers, circuit.first_stages
    synchronous = _readers(
        [(each.clock, [each.next]) for each in registers if each.name not in first_stages]
        + [(write.clock, nodes_in(write)) for each in circuit.memories for write in each.writes]
    )
    sampled = _readers((each.clock, [each.next]) for each in registers if each.name in first_stages)
    # The stronger evidence comes first: a synchronizer or an asynchronous reset suits any clock.
    evidence = [synchronous]
    if len(circuit.clocks) > 1:
        evidence += [
            _readers(
                (
                    each.clock,
                    [*nodes_in(each.async_reset), *[each.next] * (each.name in first_stages)],
                )
                for each in registers
            ),
            _readers((each.clock, nodes_in(each)) for each in circuit.monitors if each.clock),
            _readers(
                (clock, [output.value])
                for output in circuit.outputs
                for name in sources([output.value])
                for clock in clocks_of(circuit.named[name])
            ),
        ]
    shown = set(sources(nodes_in(circuit.outputs)))
    inputs = []
    for port in circuit.inputs:
        clocks = next((each[port.name] for each in evidence if port.name in each), None)
        clock, *others = clocks or [circuit.clocks[0].name]
        only_sampled = port.name in sampled and not (port.name in synchronous or port.name in shown)
        kind = InputKind.REQ if only_sampled else InputKind.PLAIN
        inputs.append(replace(port, clock=None if others else clock, kind=kind))
    return replace(circuit, inputs=tuple(inputs))
