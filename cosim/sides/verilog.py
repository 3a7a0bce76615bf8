"""The Verilog that a simulator compiles: our own, or someone's files."""

import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from twoflop.cosim.sides.player import Pin, Role
from twoflop.hdl.errors import InputError, ToolError, TwoflopError
from twoflop.hdl.ir.circuit import Circuit
from twoflop.hdl.rtl import convert
from twoflop.hdl.rtl.elaborated import Elaborated
from twoflop.hdl.rtl.naming import Naming


@dataclass(frozen=True, kw_only=True)
class VerilogSource:
    """Verilog that twoflop did not emit. Only its ports are compared."""

    files: tuple[Path, ...]
    top: str | None = None  # None: the module named like the design, or the only one unused
    include_dirs: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    parameters: Mapping[str, str] = field(default_factory=dict)  # values as Verilog writes them
    folder: Path | None = None  # where `$readmemh` looks; None: the current one
    # By the design's name for a port or clock, where the Verilog has another.
    ports: Mapping[str, str] = field(default_factory=dict)
    # By the design's name for a register, its path from below the top module, for deposits.
    # `path@3` is the bits of a reg from bit 3 up. None: the run has no metastability.
    registers: Mapping[str, str] | None = None
    memories: Mapping[str, str] = field(default_factory=dict)  # likewise
    zeroed: bool = False  # those registers and memories start at 0 wherever they would be x
    elaborate: Callable[[], Any] | None = None  # gives Amaranth's simulator a design in its place


@dataclass(frozen=True, kw_only=True)
class Unit:
    """What to compile, with absolute paths, and where things are in it."""

    source: VerilogSource
    top: str
    emitted: bool
    paths: Mapping[tuple[Role, str, int], tuple[str, ...]]  # the first that exists counts
    scratch: Path

    def paths_of(self, pin: Pin) -> tuple[str, ...]:
        return self.paths.get((pin.role, pin.name, pin.port), ())

    def compile_error(self, tool: str, output: str) -> TwoflopError:
        lines = "\n".join(output.strip().splitlines()[:12])
        if self.emitted:
            return ToolError(f"{tool} could not compile the emitted Verilog", advice=lines)
        names = ", ".join(file.name for file in self.source.files)
        return InputError(f"{tool} could not compile {names}", advice=lines)


@contextmanager
def prepare(circuit: Circuit, source: VerilogSource | None) -> Iterator[Unit]:
    """The unit of `source`, or without one that of the circuit's own Verilog."""
    with tempfile.TemporaryDirectory(prefix="twoflop-") as name:
        yield _foreign(circuit, source, Path(name)) if source else _emitted(circuit, Path(name))


def _ports(circuit: Circuit, naming: Naming) -> Iterator[tuple[Role, str, str]]:
    """Each port, with its name in the circuit and in emitted Verilog."""
    yield from ((Role.CLOCK, name, port) for name, port in naming.clock_ports.items())
    yield from ((Role.INPUT, port.name, naming.ports[port.name]) for port in circuit.inputs)
    yield from ((Role.OUTPUT, port.name, naming.ports[port.name]) for port in circuit.outputs)


def _emitted(circuit: Circuit, scratch: Path) -> Unit:
    elaborated = Elaborated(circuit)
    netlist = elaborated.netlist()
    file = scratch / "emitted.v"
    file.write_text(convert.rtlil_to_verilog(netlist.rtlil))
    paths = {(role, name, 0): port for role, name, port in _ports(circuit, elaborated.naming)}
    paths |= {(Role.REGISTER, name, 0): path for name, path in netlist.registers.items()}
    paths |= {(Role.MEMORY, name, 0): path for name, path in netlist.memories.items()}
    for name, addresses in netlist.write_addresses.items():
        paths |= {(Role.ADDRESS, name, port): path for port, path in enumerate(addresses)}
    return Unit(
        source=VerilogSource(files=(file,), folder=scratch),
        top=elaborated.naming.module,
        emitted=True,
        paths={key: (path,) for key, path in paths.items()},
        scratch=scratch,
    )


def _foreign(circuit: Circuit, source: VerilogSource, scratch: Path) -> Unit:
    texts = []
    for file in source.files:
        try:
            texts.append(file.read_text(errors="replace"))
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror}") from None
    naming = Naming(circuit)
    paths: dict[tuple[Role, str, int], tuple[str, ...]] = {
        (role, name, 0): (source.ports[name],)
        if name in source.ports
        else (port, name, f"\\{name} ")
        for role, name, port in _ports(circuit, naming)
    }
    paths |= {(Role.REGISTER, name, 0): (path,) for name, path in (source.registers or {}).items()}
    paths |= {(Role.MEMORY, name, 0): (path,) for name, path in source.memories.items()}
    return Unit(
        source=replace(
            source,
            files=tuple(file.absolute() for file in source.files),
            include_dirs=tuple(
                folder.absolute()
                for folder in (*source.include_dirs, *(file.parent for file in source.files))
            ),
        ),
        top=source.top or _top("\n".join(texts), naming.module, source),
        emitted=False,
        paths=paths,
        scratch=scratch,
    )


def _top(text: str, design: str, source: VerilogSource) -> str:
    code = re.sub(r'"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', " ", text, flags=re.DOTALL)
    modules = list(dict.fromkeys(re.findall(r"\bmodule\s+([A-Za-z_][\w$]*)", code)))
    if design in modules:
        return design
    used = Counter(re.findall(r"([\w$]+)(?=\s*#|\s+[A-Za-z_][\w$]*\s*[(\[])", code))
    used.subtract(re.findall(r"\bmodule\s+([\w$]+)(?=\s*#)", code))
    roots: list[str] = [name for name in modules if used[name] <= 0]
    if len(roots) == 1:
        return roots[0]
    names = ", ".join(file.name for file in source.files)
    if not modules:
        raise InputError(f"there is no module in {names}")
    raise InputError(
        f"cannot tell which module of {names} to compare: {', '.join(roots or modules)}",
        advice=f"Name it '{design}', like the design, or leave the others out.",
    )
