"""The handles that `System.add` returns: instances, their ports, and groups of ports."""

from dataclasses import dataclass

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.ir.circuit import Circuit, Input, Output
from twoflop.hdl.ir.nets import Drive
from twoflop.hdl.lang.source import checked_name, here, misuse, suggest
from twoflop.hdl.lang.value import Value


@dataclass(frozen=True, eq=False)
class Terminal:
    """One port of one instance."""

    system: object
    instance: str
    name: str
    port: Input | Output  # as the system's circuit has it
    place: Location | None  # where the instance was added
    drive: Drive | None = None  # of an inout pin, whose `port` is its level
    pull: int = 0

    @property
    def can_let_go(self) -> bool:
        """Whether it drives its net, but not always."""
        return bool(self.drive or (isinstance(self.port, Output) and self.port.enable))


def terminals_of(system: object, instance: str, part: Circuit) -> list[Terminal]:
    """The ports of an instantiated circuit. The three ports of an inout pin are one."""
    outputs, place = {port.name: port for port in part.outputs}, here()
    pins = {
        pin.name: (Drive(outputs.pop(pin.value).value, outputs.pop(pin.enable).value), pin.pull)
        for pin in part.inouts
    }
    ports: list[Input | Output] = [*part.inputs, *outputs.values()]
    return [
        Terminal(system, instance, port.name[len(instance) + 1 :], port, place, *pin)
        for port in ports
        for pin in [pins.get(port.name, (None, 0))]
    ]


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

    def __init__(self, label: str, terminals: dict[str, Terminal], is_group: bool = False) -> None:
        self._label = label
        self._terminals = terminals
        self._is_group = is_group

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise misuse(
                f"`=` cannot drive '{self._label}.{name}'", advice="Use `connect` or `tie`."
            )
        super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"<ports of '{self._label}'>"

    def __getitem__(self, name: str) -> "Port | Ports":
        if checked_name(name) in self._terminals:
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
        return Ports(f"{self._label}.{name}", group, is_group=True)

    def __getattr__(self, name: str) -> "Port | Ports":
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]


def refuse_pin(pin: Terminal) -> InputError:
    return misuse(
        f"'{pin.port.name}' is an inout pin",
        pin.port.place,
        advice="`join` makes a net of pins and ports, and returns its level.",
    )


def paired(first: Ports, second: Ports) -> list[tuple[Port, Port]]:
    """The inputs and outputs that have one name. Every port of a group must be among them."""
    pairs = {
        name: (Port(one), Port(other))
        for name, one in first._terminals.items()
        if (other := second._terminals.get(name))
        and isinstance(one.port, Input) != isinstance(other.port, Input)
        and not (one.drive or other.drive)
    }
    if not pairs:
        raise misuse(
            f"no output of '{first._label}' or '{second._label}' has the name of an input"
            " of the other",
            advice="Connect them port by port.",
        )
    for side, opposite in ((first, second), (second, first)):
        for name, terminal in side._terminals.items():
            if side._is_group and terminal.drive:
                raise refuse_pin(terminal)
            if side._is_group and name not in pairs:
                wanted = "output" if isinstance(terminal.port, Input) else "input"
                raise misuse(
                    f"'{opposite._label}' has no {wanted} '{name}' for '{terminal.port.name}'",
                    terminal.port.place,
                    advice="A group connects whole. To leave a port out, connect port by port.",
                )
    return list(pairs.values())
