"""What all designs have in common: they lower to a circuit."""

import abc
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from twoflop.hdl.errors import InputError
from twoflop.hdl.ir.circuit import Assignment, Circuit, Monitor, Print, Write, nodes_in
from twoflop.hdl.ir.node import Node, sources
from twoflop.hdl.lang.frozen import FrozenFlag
from twoflop.hdl.lang.source import misuse
from twoflop.hdl.passes.originals import with_marks, without_marks

if TYPE_CHECKING:  # an imported design needs none of the language
    from twoflop.hdl.lang.draft import Declared
    from twoflop.hdl.lang.outline import Outline


@dataclass(frozen=True)
class Lowered:
    """A circuit that may still read memories of machines outside it, by their handles."""

    circuit: Circuit
    # What each handle became, once for each instance. A memory is a READ of no address.
    origins: Mapping[str, tuple[Node, ...]] = field(default_factory=dict)
    derived_clocks: Mapping[str, Node] = field(default_factory=dict)  # the level of each, by path
    # Of a testbench: what the handles of its `dut` stand for. It grows as `dut` is used.
    aliases: Mapping[str, tuple["Declared", Node]] = field(default_factory=dict)
    outline: "Outline | None" = None  # of a body


class Design(abc.ABC):
    name: str
    _frozen: FrozenFlag

    @abc.abstractmethod
    def _lower(self) -> Lowered: ...

    def __repr__(self) -> str:
        return f"<{type(self).__name__} '{self.name}'>"


def is_elaboratable(design: object) -> bool:
    """Whether it is one of Amaranth's. Asking Amaranth would make every run import it."""
    return any(kind.__name__ == "Elaboratable" for kind in type(design).__mro__)


def called(function: Callable[..., object]) -> object:
    """The design that a function returns."""
    name = getattr(function, "__name__", repr(function))
    try:
        inspect.signature(function).bind()
    except TypeError as error:
        raise misuse(f"'{name}' is {error}", advice="Call it, and pass on its result.") from None
    design = function()
    if design is None:
        raise misuse(f"'{name}' returns nothing", advice="Make it return its design.")
    return design


def lower(design: object) -> Lowered:
    if isinstance(design, Design):
        return design._lower()
    if isinstance(design, Circuit):
        return Lowered(with_marks(design))
    if is_elaboratable(design):
        from twoflop.hdl.formats.verilog.amaranth import read_amaranth

        return lower(read_amaranth(design))
    if callable(design):
        return lower(called(design))
    raise misuse(
        f"{design!r} is not a design",
        advice="Give a Machine, a System, a Testbench, an Amaranth elaboratable,"
        " or a function that returns one.",
    )


def to_circuit(design: object) -> Circuit:
    """The circuit of a design, or of a function that returns one."""
    return design if isinstance(design, Circuit) else closed(lower(design).circuit)


def closed(circuit: Circuit) -> Circuit:
    """The same circuit, if it reads nothing outside itself."""
    for handle in stray_handles(circuit):
        _refuse_stray_memory(circuit, handle)
    return without_marks(circuit)


def stray_handles(circuit: Circuit) -> list[str]:
    """What the circuit reads, but does not hold."""
    known = circuit.named.keys() | {clock.level.name for clock in circuit.clocks}
    return [name for name in sources(circuit.nodes()) if name not in known]


def _refuse_stray_memory(circuit: Circuit, handle: str) -> None:
    from twoflop.hdl.lang.draft import declaration_of

    statements: list[Assignment | Write | Monitor | Print] = [
        *(each for register in circuit.registers for each in register.assignments),
        *(write for memory in circuit.memories for write in memory.writes),
        *circuit.monitors,
        *circuit.prints,
    ]
    users = (each.place for each in statements if handle in sources(nodes_in(each)))
    memory = declaration_of(handle)
    raise InputError(
        f"{memory.description} is read where it cannot be reached",
        next(users, None),
        memory.place,
        advice="Add the reader to a system that holds exactly one instance of that machine.",
    )
