"""The handles that `System.add` returns: instances, their ports, and groups of ports."""

from dataclasses import dataclass

from twoflop.hdl.errors import Place
from twoflop.hdl.ir.circuit import Input, Output
from twoflop.hdl.lang.source import misuse, suggest
from twoflop.hdl.lang.value import Value


@dataclass(frozen=True, eq=False)
class Terminal:
    """One port of one instance."""

    system: object
    instance: str
    name: str
    port: Input | Output  # as the system's circuit has it
    place: Place | None  # where the instance was added


class Port(Value):
    """A port of an instance. It is a value too, for glue logic on one clock."""

    __slots__ = ("_terminal",)

    def __init__(self, terminal: Terminal) -> None:
        port = terminal.port
        super().__init__(port.node if isinstance(port, Input) else port.value, port.signed)
        self._terminal = terminal

    def __repr__(self) -> str:
        return f"<port '{self._terminal.port.name}'>"


class Ports:
    """The ports of an instance, by attribute or by name.

    Where there is no port `out`, but `out_valid` and `out_data` exist, `.out` is the group of
    them, with the ports `valid` and `data`.
    """

    def __init__(self, label: str, terminals: dict[str, Terminal]) -> None:
        self._label = label
        self._terminals = terminals

    def __repr__(self) -> str:
        return f"<ports of '{self._label}'>"

    def __getitem__(self, name: str) -> "Port | Ports":
        if name in self._terminals:
            return Port(self._terminals[name])
        group = {
            member[len(name) + 1 :]: terminal
            for member, terminal in self._terminals.items()
            if member.startswith((f"{name}_", f"{name}."))
        }
        if not group:
            raise misuse(
                f"'{self._label}' has no port '{name}'", advice=suggest(name, self._terminals)
            )
        return Ports(f"{self._label}.{name}", group)

    def __getattr__(self, name: str) -> "Port | Ports":
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]
