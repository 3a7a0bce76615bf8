"""Time in a testbench that holds at any ratio of the clocks, and the reset at its start."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from weakref import WeakKeyDictionary

from twoflop.hdl.crossings.domains import Domains, has_derived_clocks
from twoflop.hdl.ir.build import not_
from twoflop.hdl.ir.circuit import Input
from twoflop.hdl.ir.node import Node, sources
from twoflop.hdl.lang.expressions import Const
from twoflop.hdl.lang.source import here, misuse, suggest
from twoflop.hdl.lang.testbench import Process, Testbench
from twoflop.hdl.lang.value import Value, ValueLike
from twoflop.hdl.model.options import require_reset

_RESET_ROUNDS = 8  # no shorter than `--reset`, so that waiting for the one covers the other
_START_ROUND = _RESET_ROUNDS + 2


@dataclass(frozen=True, eq=False)
class Timebase:
    """A token goes round all clocks, so that in one round each has risen at least once."""

    token: Value  # flips once a round
    age: Value  # the rounds so far, until the start
    started: Value  # that the design is out of its first reset, if it needs one


_timebases: WeakKeyDictionary[Testbench, Timebase] = WeakKeyDictionary()


def lasting(process: Process, name: str, width: int = 1, init: int = 0) -> Value:
    """A register that outlasts the design's resets, so as to judge what they do."""
    return process.reg(name, width, init=init, reset_less=True)


def timebase(bench: Testbench) -> Timebase:
    if bench not in _timebases:
        circuit = bench._circuit
        stations = [bench.on(clock.name, "round") for clock in circuit.clocks]
        tokens = [lasting(each, "token") for each in stations]
        for earlier, later in pairwise(tokens):
            later.next = earlier
        tokens[0].next = ~tokens[-1]
        age = lasting(stations[0], "age", _START_ROUND.bit_length())
        with stations[0].when((tokens[0] == tokens[-1]) & (age != _START_ROUND)):
            age.next = age + 1
        imported = any(each.imported for each in circuit.registers)
        started = age == _START_ROUND if imported else Const(1)
        # Plain values, as a register would keep its testbench alive in this table.
        _timebases[bench] = Timebase(Value(tokens[0].node), Value(age.node), started)
    return _timebases[bench]


def new_round(bench: Testbench, process: Process) -> Value:
    """Is 1 on one tick of the process in each round."""
    token, seen = timebase(bench).token, lasting(process, "token")
    seen.next = token
    return seen != token


def check_patiently(
    bench: Testbench, process: Process, name: str, condition: Value, rounds: int
) -> None:
    """`condition` must hold at least once in any so many rounds."""
    waited, later = lasting(process, "waited", rounds.bit_length()), new_round(bench, process)
    with process.when(condition | ~timebase(bench).started):
        waited.next = 0
    with process.elsewhen(later):
        waited.next = waited + 1
        process.check(name, waited < rounds)


def signal(bench: Testbench, name: str) -> Value:
    """A signal of the design; inverted, if its name starts with `~`."""
    found = bench.dut[name.removeprefix("~")]
    if not isinstance(found, Value):
        raise misuse(f"'{name}' is not a single signal")
    return ~found if name.startswith("~") else found


def input_port(bench: Testbench, name: str) -> Input:
    ports = {port.name: port for port in bench._circuit.inputs}
    if (bare := name.removeprefix("~")) not in ports:
        raise misuse(f"'{bench._circuit.name}' has no input '{bare}'", advice=suggest(bare, ports))
    return ports[bare]


def drive(bench: Testbench, name: str, value: Value) -> None:
    bench.drive(bench.dut[input_port(bench, name).name], ~value if name.startswith("~") else value)


def clock_of(bench: Testbench, name: str, given: str | None) -> str:
    """The clock that is given, or else that of a port."""
    circuit, bare = bench._circuit, name.removeprefix("~")
    _, node = bench._aliases[signal(bench, bare).node.name]
    domains = Domains(circuit)
    clocks = {clock for source in sources([node]) for clock in domains.writers(source)}
    if len(circuit.clocks) == 1:
        clocks = {circuit.clocks[0].name}
    if not given and len(clocks) != 1:
        raise misuse(f"it is not clear which clock '{bare}' belongs to", advice="Pass clock=.")
    return given or _derived_clock(bench, node) or clocks.pop()


def _derived_clock(bench: Testbench, port: Node) -> str | None:
    """The falling edge or the derived clock that all the flip-flops at a port have, if any.

    An import that gates or divides a clock inside still keeps to its root at its ports.
    """
    circuit, names = bench._circuit, set(sources([port]))
    if not has_derived_clocks(circuit):
        return None
    registers = [each for each in circuit.registers if each.name in names] or [
        each for each in circuit.registers if names & set(sources([each.next]))
    ]
    triggers = {each.trigger for each in registers}
    if len(triggers) != 1 or (trigger := triggers.pop()) is None:
        return None
    if registers[0].imported and all(trigger is not not_(each.level) for each in circuit.clocks):
        return None
    name = f"@{trigger.key}"
    bench._derived_clocks[name] = trigger
    return name


def running(bench: Testbench, clock: str) -> ValueLike:
    """That the built-in reset of a clock, if it has one, is not active."""
    level = bench._derived_clocks.get(bench._clock_named(clock))
    roots = Domains(bench._circuit).roots_behind(level) if level else (clock,)
    reset = next((each.reset for each in bench._circuit.clocks if each.name in roots[:1]), None)
    return ~signal(bench, reset) if reset else 1


def power_on_reset(bench: Testbench, levels: Mapping[str, int]) -> None:
    """Hold ports at these levels for eight edges of every clock; release each on its own clock."""
    for name, level in levels.items():
        port = input_port(bench, name)
        require_reset(port, level, here(in_library=False))
        process = bench.on(port.clock or bench._circuit.clocks[0].name, "reset")
        line = lasting(process, "line", init=level)
        with process.when(timebase(bench).age >= _RESET_ROUNDS):
            line.next = 1 - level
        drive(bench, name, line)
        bench._drivers.reset_levels[port.name] = level ^ name.startswith("~")
