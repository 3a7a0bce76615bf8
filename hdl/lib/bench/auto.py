"""The automatic testbench: it finds a design's interfaces by their ports, and drives them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.lang.design import to_circuit
from twoflop.hdl.lang.testbench import Testbench
from twoflop.hdl.lib.bench.interfaces import Interface, Protocol
from twoflop.hdl.lib.bench.ports import ports_of
from twoflop.hdl.lib.bench.timebase import restarting
from twoflop.hdl.model.options import RunOptions, annotated, settings_for

# In the order in which they take ports: the channels of a bus look like streams.
PROTOCOLS: Sequence[Protocol] = ()


@dataclass(frozen=True, kw_only=True)
class BenchSummary:
    """What the automatic testbench found, and what it does with it."""

    interfaces: tuple[Interface, ...]
    notes: tuple[str, ...]  # what is compared, and what is not
    resets: Mapping[str, int]
    random: tuple[str, ...]  # the inputs that it leaves alone

    def lines(self) -> Iterator[str]:
        for each in self.interfaces:
            yield f"{each.name}: {each.protocol} {each.role}, on '{each.clock}'"
        yield from self.notes


def _found(circuit: Circuit, options: RunOptions) -> list[tuple[Protocol, list[Interface]]]:
    free = [each for each in ports_of(circuit) if each.name not in options.get("reset", {})]
    found = []
    for protocol in PROTOCOLS:
        if interfaces := list(protocol.find(circuit, free)):
            found.append((protocol, interfaces))
            taken = {port for each in interfaces for port in each.ports.values()}
            free = [each for each in free if each not in taken]
    if not found:
        raise InputError(
            f"'{circuit.name}' has no ports that the automatic testbench knows",
            advice="\n".join(["It looked for:", *(f"  {each.looks_for}" for each in PROTOCOLS)]),
        )
    return found


def with_auto_bench(
    design: object, options: RunOptions
) -> tuple[Circuit, RunOptions, BenchSummary]:
    """The design in its testbench, and the options with which to run that."""
    bench = Testbench(design)
    circuit = annotated(bench._circuit, options)
    settings = settings_for(circuit, options)
    found = _found(circuit, options)
    bench._drivers.held, bench._drivers.bias = settings.constants, settings.bias
    with restarting(bench, circuit, settings.reset):
        notes = [note for protocol, each in found for note in protocol.attach(bench, each)]
    tested = to_circuit(bench)
    driven = {port.name for port in tested.inputs if port.driver}
    bias = {name: chance for name, chance in settings.bias.items() if name not in driven}
    given = {*driven, *settings.constants, *settings.reset}
    summary = BenchSummary(
        interfaces=tuple(each for _, interfaces in found for each in interfaces),
        notes=tuple(notes),
        resets=settings.reset,
        random=tuple(p.name for p in ports_of(circuit) if p.is_input and p.name not in given),
    )
    return tested, {**options, "bias": bias}, summary
