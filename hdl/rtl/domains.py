"""Gives each derived clock and each asynchronous reset a local Amaranth clock domain."""

from collections.abc import Iterator
from typing import NamedTuple

from twoflop.hdl.ir.circuit import Circuit, Register, Write
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.rtl.legalize import WritePort
from twoflop.hdl.rtl.logic import LogicPrinter, assignment
from twoflop.hdl.rtl.naming import Naming


class DomainKey(NamedTuple):
    clock: str
    trigger: Node | None
    reset: Node | None  # asynchronous


def clock_net(trigger: Node) -> Node:
    """The wire at the flip-flops. If the trigger is its inverse, they take its falling edge."""
    return trigger.args[0] if trigger.op is Op.NOT else trigger


class LocalDomains:
    def __init__(self, circuit: Circuit, naming: Naming) -> None:
        self._naming = naming
        self._known = {each.node: each.name for each in circuit.registers}
        self._known |= {wire.value: wire.name for wire in reversed(circuit.wires)}
        self._known |= {clock.level: naming.domains[clock.name] for clock in circuit.clocks}
        self.names: dict[DomainKey, str] = {}

    def of(self, item: Register | Write | WritePort) -> str:
        """The name of its domain: its root's own, or a local one."""
        reset = item.async_reset if isinstance(item, Register) else None
        key = DomainKey(item.clock, item.trigger, reset.condition if reset else None)
        root = self._naming.domains[item.clock]
        if not (key.trigger or key.reset):
            return root
        if key not in self.names:
            wanted = root
            if key.trigger:
                net = clock_net(key.trigger)
                wanted = self._known.get(net, f"{root}_derived")
                wanted += "_falling" if net is not key.trigger else "_rising" * (net in self._known)
            # Amaranth drops a leading `cd_` from the name of a domain.
            wanted = wanted.replace("cd_", "cd", wanted.startswith("cd_"))
            self.names[key] = self._naming.fresh_prefix(
                wanted + "_cleared" * bool(key.reset), ("_clk", "_rst")
            )
        return self.names[key]

    def nodes(self) -> Iterator[Node]:
        for _, trigger, reset in self.names:
            yield from filter(None, (trigger and clock_net(trigger), reset))

    def declarations(self, logic: LogicPrinter) -> Iterator[list[str]]:
        for (clock, trigger, reset), name in self.names.items():
            options = "async_reset=True" if reset else "reset_less=True"
            source = f'ClockSignal("{self._naming.domains[clock]}")'
            if trigger:
                options = 'clk_edge="neg", ' * (clock_net(trigger) is not trigger) + options
                # Each signal on the way would delay it by a step of Amaranth's simulator.
                source = logic.in_one_piece(clock_net(trigger)).text
            yield [
                f'm.domains += ClockDomain("{name}", {options}, local=True)',
                f'm.d.comb += ClockSignal("{name}").eq({source})',
                *(
                    [assignment("comb", f'ResetSignal("{name}")', logic.terms[reset])]
                    if reset
                    else []
                ),
            ]
