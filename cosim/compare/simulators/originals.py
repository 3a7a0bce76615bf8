"""The RTL of a design with imports: their own source, and emitted Verilog only for the rest.

Comparing an import with its own export would show nothing about the import.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import filterfalse
from pathlib import Path

from twoflop.cosim.compare.simulators.ghdl import is_vhdl, vhdl_source
from twoflop.cosim.compare.simulators.verilog import VerilogSource
from twoflop.hdl.cache import cached_folder
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.files import read_text
from twoflop.hdl.formats.verilog.source import VerilogFiles, data_folder
from twoflop.hdl.ir.build import const, is_const, rebuild, signal
from twoflop.hdl.ir.circuit import Circuit, ImportedModule, Input, Output
from twoflop.hdl.ir.node import Node
from twoflop.hdl.ir.rewrite import rewrite
from twoflop.hdl.passes.originals import enable_of, is_mark
from twoflop.hdl.passes.simplify import simplify
from twoflop.hdl.rtl.convert import emitted_verilog
from twoflop.hdl.rtl.naming import Naming

_TOP = "twoflop_top"


def _escaped(name: str) -> str:
    return f"\\{name} "


def _path(original: ImportedModule, name: str) -> str:
    return f"{original.instance}.{name}" if original.instance else name


def _has_pieces(module: ImportedModule, port: str) -> bool:
    """Whether inputs named `port[3]` are bits of `port`, and not ports with escaped names."""
    return (
        isinstance(module.source, VerilogFiles)
        and port.isidentifier()
        and (
            any(port == each for each, _ in module.clock_bits)
            or f"\\{port}[" not in "".join(map(read_text, module.source.files))
        )
    )


def _shared_nets(design: Circuit) -> dict[Node, int]:
    """The levels of the nets inside the design that an import's inout is on, with their pulls."""
    pulls = {net.name: net.pull for net in design.nets}
    inouts = {each.name for each in design.inouts}
    pads = {port.node for port in design.inputs if port.name in inouts}
    return {
        wire.value: pulls.get(wire.value.name, 0)
        for module in design.originals
        for wire in module.inputs
        if any(each.name == wire.name for each in module.inouts)
        and wire.value not in pads
        and not is_const(wire.value)
    }


def _glue(design: Circuit) -> Circuit:
    """All but the imports. What joins it to them are ports, each named as its net in the top.

    An import drives its inouts itself. So of a net that one is on, the glue makes only the level
    that the other pins would give it, as `@drive/N`, and reads the real one, as `@net/N`.
    """
    marks: dict[Node, Node] = {}
    feeds: list[Output] = []
    for number, module in enumerate(design.originals):
        drives = {name for each in module.inouts for name in (each.value, each.enable)}
        for wire in filter(lambda each: is_mark(each.value), module.outputs):
            port = signal(f"@{number}.{wire.name}", wire.width)
            marks[wire.value] = const(0, wire.width) if wire.name in drives else port
        feeds += (Output(name=f"@{number}.{wire.name}", value=wire.value) for wire in module.inputs)
    nets = {level: number for number, level in enumerate(_shared_nets(design))}
    marks |= {level: signal(f"@net/{number}", level.width) for level, number in nets.items()}
    driving: list[Output] = []

    def rule(node: Node, args: Sequence[Node]) -> Node | None:
        if node in nets:
            driving.append(Output(name=f"@drive/{nets[node]}", value=rebuild(node, args)))
        return marks.get(node)

    imported = {_path(each, name) for each in design.originals for name in each.stored}
    ports = (node for node in marks.values() if not is_const(node))
    glue = Circuit(
        name="twoflop_glue",
        clocks=tuple(replace(clock, driver=None) for clock in design.clocks),
        inputs=(
            *(replace(port, driver=None) for port in design.inputs),
            *(Input(name=node.name, width=node.width, clock=None) for node in ports),
        ),
        outputs=(*design.outputs, *feeds),
        inouts=design.inouts,
        registers=tuple(each for each in design.registers if each.name not in imported),
        memories=tuple(each for each in design.memories if each.name not in imported),
        synchronizers=tuple(each for each in design.synchronizers if each.first not in imported),
    )
    glue = glue.mapped(rewrite(glue.nodes(), rule))
    return simplify(replace(glue, outputs=(*glue.outputs, *driving)))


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
        inouts = {each.name for each in hardware.inouts}
        self._inside = {name for each in hardware.inouts for name in (each.value, each.enable)}
        ports: list[tuple[str, Input | Output]] = [
            *(("inout" if port.name in inouts else "input", port) for port in hardware.inputs),
            *(("output", port) for port in hardware.outputs if port.name not in self._inside),
        ]
        self._ports = [f"input wire {port}" for port in self._clocks.values()]
        self._ports += (
            f"{direction} wire [{port.width - 1}:0] {self._nets[port.name]}"
            for direction, port in ports
            if port.width
        )
        # The net of each level that an import's inout can be on.
        self._levels = {p.node: self._nets[p.name] for p in hardware.inputs if p.name in inouts}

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

    def _clock(self, name: str) -> str:
        """A testbench's own clock is not among the ports, and nothing that is compared needs it."""
        return self._clocks.get(name, "1'b0")

    def add_glue(self, design: Circuit) -> None:
        glue = _glue(design)
        (text, netlist), naming = emitted_verilog(glue), Naming(glue)
        self.modules.append(text)
        ports: list[Input | Output] = [*glue.inputs, *glue.outputs]
        nets = {
            naming.ports[port.name]: self.net(port.name, port.width)
            for port in ports
            if port.width and port.name not in self._inside
        }
        nets |= {port: self._clock(clock) for clock, port in naming.clock_ports.items()}
        self.instantiate(naming.module, "twoflop_glue", nets)
        self.registers |= {name: f"twoflop_glue.{path}" for name, path in netlist.registers.items()}
        self.memories |= {name: f"twoflop_glue.{path}" for name, path in netlist.memories.items()}
        for number, (level, pull) in enumerate(_shared_nets(design).items()):
            net = self._levels[level] = self.net(f"@net/{number}", level.width)
            drive = self.net(f"@drive/{number}", level.width)
            bits = [pull >> bit & 1 for bit in range(level.width)]
            for bit, pulled in enumerate(bits):
                drives = f"{drive}[{bit}] != {pulled}"
                self._joins.append(f"assign {net}[{bit}] = {drives} ? {drive}[{bit}] : 1'bz;")
                self._joins.append(f"{'pullup' if pulled else 'pulldown'} ({net}[{bit}]);")

    def _floating(self, value: str, enable: str, width: int) -> str:
        """A net for a tri-state output, whose level and enable the glue reads apart."""
        net = self.net(f"@floating/{value}", width)
        for bit in range(width):
            self._joins.append(f"assign {enable}[{bit}] = {net}[{bit}] !== 1'bz;")
        self._joins.append(f"assign {value} = {net} & {enable};")
        return net

    def _port_nets(self, number: int, original: ImportedModule) -> dict[str, str]:
        """What each port of an import is connected to, and each of its `inner_inputs`."""
        prefix = f"@{number}." if original.instance else ""
        drives = {name for each in original.inouts for name in (each.value, each.enable)}
        inouts = {each.name for each in original.inouts}
        wires = (
            w for w in (*original.inputs, *original.outputs) if w.width and w.name not in drives
        )
        nets = {
            wire.name: (wire.name in inouts and self._levels.get(wire.value))
            or self.net(prefix + wire.name, wire.width)
            for wire in wires
        }
        for wire in original.outputs:
            enable = wire.name in nets and nets.pop(enable_of(wire.name), None)
            if enable and original.instance:
                nets[wire.name] = self._floating(nets[wire.name], enable, wire.width)
        nets |= {port: self._clock(clock) for port, clock in original.clocks.items()}

        # A port with a clock among its bits is put together, each bit from the last that gives it.
        widths = {wire.name: wire.width for wire in original.inputs}
        bits: dict[str, dict[int, str]] = {}
        for name in widths:
            piece = re.fullmatch(r"(.+)\[(?:\d+:)?(\d+)\]", name)
            if (
                piece
                and name in nets
                and name not in original.inner_inputs
                and _has_pieces(original, piece[1])
            ):
                net = nets.pop(name)
                own = {int(piece[2]) + bit: f"{net}[{bit}]" for bit in range(widths[name])}
                bits.setdefault(piece[1], {}).update(own)
        for (port, bit), clock in original.clock_bits.items():
            bits.setdefault(port, {})[bit] = self._clock(clock)
        for port, own in bits.items():
            own = {bit: f"{nets[port]}[{bit}]" for bit in range(widths.get(port, 0))} | own
            listed = (own.get(bit, "1'b0") for bit in range(max(own), -1, -1))
            nets[port] = self.net(f"@bits/{number}.{port}", max(own) + 1)
            self._joins.append(f"assign {nets[port]} = {{{', '.join(listed)}}};")
        return nets

    def add_original(self, number: int, original: ImportedModule) -> None:
        instance, nets = f"twoflop_part{number}", self._port_nets(number, original)
        inner = {path: self._clock(clock) for path, clock in original.inner_clocks.items()}
        inner |= {
            path: nets.pop(name) for name, path in original.inner_inputs.items() if name in nets
        }
        self._joins += (
            f"always @({net}) {instance}.{path} = {net};" for path, net in inner.items()
        )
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
        memories = {name: name for name in first.stored - first.variables.keys()}
        return VerilogSource(
            files=(),
            registers=registers,
            memories=memories,
            elaborate=partial(ElaboratedOriginal, design),
        )

    top = _Top(hardware)
    if first.instance:
        top.add_glue(design)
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
