"""The RTL of a design with imports: their own source, and emitted Verilog only for the rest.

Comparing an import with its own export would show nothing about the import.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path

from twoflop.cosim.compare.simulators.ghdl import is_vhdl, vhdl_source
from twoflop.cosim.compare.simulators.verilog import VerilogSource
from twoflop.hdl.cache import cached_folder
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.source import VerilogFiles, data_folder
from twoflop.hdl.ir.build import signal
from twoflop.hdl.ir.circuit import Circuit, ImportedModule, Input, Output
from twoflop.hdl.ir.node import Node
from twoflop.hdl.ir.rewrite import rewrite
from twoflop.hdl.passes.originals import is_mark
from twoflop.hdl.passes.simplify import simplify
from twoflop.hdl.rtl import convert
from twoflop.hdl.rtl.elaborated import Elaborated
from twoflop.hdl.rtl.naming import Naming

_TOP = "twoflop_top"


def _escaped(name: str) -> str:
    return f"\\{name} "


def _path(original: ImportedModule, name: str) -> str:
    return f"{original.instance}.{name}" if original.instance else name


def _glue(design: Circuit) -> Circuit:
    """All but the imports. What joins it to them are ports, each named as its net in the top."""
    marks = {
        wire.value: signal(f"@{number}.{wire.name}", wire.width)
        for number, original in enumerate(design.originals)
        for wire in original.outputs
        if is_mark(wire.value)
    }

    def rule(node: Node, _: Sequence[Node]) -> Node | None:
        return marks.get(node)

    imported = {_path(each, name) for each in design.originals for name in each.stored}
    feeds = [
        Output(name=f"@{number}.{wire.name}", value=wire.value)
        for number, original in enumerate(design.originals)
        for wire in original.inputs
    ]
    glue = Circuit(
        name="twoflop_glue",
        clocks=design.clocks,
        inputs=(
            *design.inputs,
            *(Input(name=node.name, width=node.width, clock=None) for node in marks.values()),
        ),
        outputs=(*design.outputs, *feeds),
        registers=tuple(each for each in design.registers if each.name not in imported),
        memories=tuple(each for each in design.memories if each.name not in imported),
        synchronizers=tuple(each for each in design.synchronizers if each.first not in imported),
    )
    return simplify(glue.mapped(rewrite(glue.nodes(), rule)))


class _Top:
    """A Verilog module that has the ports that emitted Verilog would, and holds its parts."""

    def __init__(self, hardware: Circuit) -> None:
        naming = Naming(hardware)
        self._clocks = naming.clock_ports
        self._nets = dict(naming.ports)
        self.modules: list[str] = []
        self.registers: dict[str, str] = {}
        self.memories: dict[str, str] = {}
        self._wires: list[str] = []
        self._instances: list[str] = []
        self._joins: list[str] = []
        self._ports = [
            *(f"input wire {port}" for port in self._clocks.values()),
            *(
                f"{direction} wire [{port.width - 1}:0] {self._nets[port.name]}"
                for direction, ports in (("input", hardware.inputs), ("output", hardware.outputs))
                for port in ports
                if port.width
            ),
        ]

    def net(self, name: str, width: int) -> str:
        if name not in self._nets:
            self._nets[name] = f"twoflop_net{len(self._wires)}"
            self._wires.append(f"wire [{width - 1}:0] {self._nets[name]};")
        return self._nets[name]

    def instantiate(self, module: str, name: str, nets: Mapping[str, str]) -> None:
        pins = ", ".join(f".{_escaped(port)}({net})" for port, net in nets.items())
        self._instances.append(f"{module} {name} ({pins});")

    def join_pieces(
        self, port: str, pieces: Sequence[tuple[str, int]], net: str, is_input: bool
    ) -> None:
        """A port of an unpacked type cannot take a vector, so each of its pieces gets its bits."""
        low = 0
        for select, width in pieces:
            inside, outside = f"{port}{select}", f"{net}[{low + width - 1}:{low}]"
            target, value = (inside, outside) if is_input else (outside, inside)
            self._joins.append(f"assign {target} = {value};")
            low += width

    def add_glue(self, glue: Circuit) -> None:
        elaborated = Elaborated(glue)
        naming, netlist = elaborated.naming, elaborated.netlist()
        self.modules.append(convert.rtlil_to_verilog(netlist.rtlil))
        ports: list[Input | Output] = [*glue.inputs, *glue.outputs]
        nets = {naming.ports[p.name]: self.net(p.name, p.width) for p in ports if p.width}
        nets |= {port: self._clocks[clock] for clock, port in naming.clock_ports.items()}
        self.instantiate(naming.module, "twoflop_glue", nets)
        self.registers |= {name: f"twoflop_glue.{path}" for name, path in netlist.registers.items()}

    def add_original(self, number: int, original: ImportedModule) -> None:
        prefix, instance = f"@{number}." if original.instance else "", f"twoflop_part{number}"
        wires = (wire for wire in (*original.inputs, *original.outputs) if wire.width)
        nets = {wire.name: self.net(prefix + wire.name, wire.width) for wire in wires}
        nets |= {port: self._clocks[clock] for port, clock in original.clocks.items()}
        renamed: Mapping[str, str] = {}
        if isinstance(source := original.source, VerilogFiles):
            module = f"{_escaped(source.top)}{source.overrides}"
            inputs = {wire.name for wire in original.inputs}
            for port, pieces in source.unpacked_ports.items():
                if net := nets.pop(port, None):
                    self.join_pieces(f"{instance}.{_escaped(port)}", pieces, net, port in inputs)
        else:
            from twoflop.cosim.compare.simulators.amaranth_original import verilog_of

            module = f"twoflop_amaranth{number}"
            text, renamed = verilog_of(original, module)
            self.modules.append(text)
        self.instantiate(module, instance, nets)
        for name, (variable, first_bit) in original.variables.items():
            path = f"{instance}.{renamed.get(variable, variable)}"
            self.registers[_path(original, name)] = f"{path}@{first_bit}"
        for name in original.stored - original.variables.keys():
            self.memories[_path(original, name)] = f"{instance}.{name}"

    def lines(self) -> Iterator[str]:
        yield from self.modules
        yield f"module {_TOP}({', '.join(self._ports)});"
        yield from (f"  {line}" for line in (*self._wires, *self._instances))
        if self._joins:
            yield "  /* verilator lint_off ASSIGNIN */"
            yield from (f"  {line}" for line in self._joins)
        yield "endmodule\n"


def _defines(sources: Sequence[VerilogFiles]) -> dict[str, str]:
    """A simulator compiles all files with one set: that under which the hardware was read."""
    defines: dict[str, str] = {}
    for source in sources:
        for name, text in source.synthesis_defines.items():
            if defines.setdefault(name, text) != text:
                raise InputError(
                    f"two imports define '{name}' differently, and a simulator takes only one",
                    advice="Make it a parameter.",
                )
    return defines


def original_source(hardware: Circuit, rtl: str | None) -> VerilogSource | None:
    """What the side `rtl`, or else the default one, runs of a design with imports.

    Only GHDL reads VHDL. For another simulator that part is emitted; None if all of it is.
    """
    assert hardware.marked
    if vhdl := vhdl_source(hardware, rtl):
        return vhdl
    design = hardware.marked.circuit
    design = replace(design, originals=tuple(filterfalse(is_vhdl, design.originals)))
    if not design.originals:
        return None
    first = design.originals[0]
    if rtl in ("amaranth", None) and not (first.instance or isinstance(first.source, VerilogFiles)):
        from twoflop.cosim.compare.simulators.amaranth_original import ElaboratedOriginal

        registers = {name: name for name in first.variables}
        return VerilogSource(
            files=(), registers=registers, elaborate=partial(ElaboratedOriginal, design)
        )

    top = _Top(hardware)
    if first.instance:
        top.add_glue(_glue(design))
    for number, original in enumerate(design.originals):
        top.add_original(number, original)
    text = os.fsencode("\n".join(top.lines()))
    folder = cached_folder("top", [text], lambda folder: (folder / "top.v").write_bytes(text))
    sources = [each.source for each in design.originals if isinstance(each.source, VerilogFiles)]
    files: list[Path] = [file for source in sources for file in source.files]
    return VerilogSource(
        files=tuple(dict.fromkeys([*files, folder / "top.v"])),
        top=_TOP,
        include_dirs=tuple(each for source in sources for each in source.search_path),
        defines=_defines(sources),
        folder=data_folder(sources),
        registers=top.registers,
        memories=top.memories,
    )
