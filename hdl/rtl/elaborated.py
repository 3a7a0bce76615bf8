"""Runs the printed source, and finds the circuit's signals in what Amaranth makes of it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.rtl.source import AmaranthSource, print_component

_PORT_NUMBER = re.compile(r"^( *wire width \d+ (?:input|output) )(\d+)", re.MULTILINE)


def instantiate(source: AmaranthSource) -> Any:
    namespace: dict[str, Any] = {"__name__": source.naming.module}
    exec(compile(source.text, f"<{source.naming.module}>", "exec"), namespace)
    return namespace[source.naming.component]()


@dataclass(frozen=True)
class Rtlil:
    """RTLIL, and the paths to the circuit's state from below its top module."""

    rtlil: str
    registers: Mapping[str, str]
    memories: Mapping[str, str]
    write_addresses: Mapping[str, list[str]]


class Elaborated:
    """The component with its domains declared. Tables are indexed by names in the circuit.

    What has no bits is in none of them, and of the memories only those that are written.
    """

    def __init__(self, circuit: Circuit) -> None:
        from amaranth.hdl import ClockDomain, Fragment

        source = print_component(circuit)
        self.naming = naming = source.naming
        component = instantiate(source)
        self.fragment = Fragment.get(component, None)

        self.clocks: dict[str, Any] = {}
        self.inputs: dict[str, Any] = {}
        for clock in circuit.clocks:
            domain = ClockDomain(naming.domains[clock.name], reset_less=not clock.reset)
            self.fragment.add_domains(domain)
            self.clocks[clock.name] = domain.clk
            domain.clk.name = naming.clock_ports[clock.name]
            if clock.reset:
                self.inputs[clock.reset] = domain.rst
        ports = {name: getattr(component, each) for name, each in naming.port_attributes.items()}
        self.inputs |= {
            p.name: ports[p.name] for p in circuit.inputs if p.width and p.name in ports
        }
        self.outputs = {port.name: ports[port.name] for port in circuit.outputs if port.width}
        for name, signal in (self.inputs | self.outputs).items():
            signal.name = naming.ports[name]

        self.registers: dict[str, Any] = {}
        for register in circuit.registers:
            if register.name in source.stages:
                # An FFSynchronizer's stages exist only in its fragment.
                name, stage = source.stages[register.name]
                statements = self.fragment.find_subfragment(name).statements
                self.registers[register.name] = statements[naming.domains[register.clock]][
                    stage
                ].lhs
            elif register.width:
                self.registers[register.name] = getattr(component, naming.attributes[register.name])
        self.memories = {
            memory.name: getattr(component, naming.attributes[memory.name])
            for memory in circuit.memories
            if memory.width and memory.writes
        }

    def netlist(self) -> Rtlil:
        from amaranth.back import rtlil
        from amaranth.hdl._ir import PortDirection as Direction

        ports = [
            *((each.name, each, Direction.Input) for each in self.clocks.values()),
            *((each.name, each, Direction.Input) for each in self.inputs.values()),
            *((each.name, each, Direction.Output) for each in self.outputs.values()),
        ]
        design = self.fragment.prepare(ports, hierarchy=(self.naming.module,))

        # Of the signals that carry one value, the first becomes the Verilog `reg` and the others
        # wires. A deposit needs the `reg`, so it must be the register's own signal.
        own = set(map(id, self.registers.values()))
        names = design.fragments[design.fragment].signal_names
        for signal in [signal for signal in names if id(signal) not in own]:
            names[signal] = names.pop(signal)

        text, _ = rtlil.convert_fragment(design, name=self.naming.module, emit_src=False)
        # Amaranth numbers ports from 0, which Yosys takes for "no number" and moves to the end.
        text = _PORT_NUMBER.sub(lambda port: f"{port[1]}{int(port[2]) + 1}", text)

        def path(signal: Any) -> str:
            fragment = design.fragments[design.signal_lca[signal]]
            return ".".join([*fragment.name[1:], fragment.signal_names[signal]])

        return Rtlil(
            text,
            {name: path(signal) for name, signal in self.registers.items()},
            {name: self.naming.attributes[name] for name in self.memories},
            {
                name: [path(port.addr) for port in memory.write_ports]
                for name, memory in self.memories.items()
            },
        )
