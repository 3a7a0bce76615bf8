"""Prints a circuit as the Python source of an Amaranth component. This is the one RTL emitter."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from twoflop.hdl.ir.circuit import Circuit, InputKind, Memory, Register, nodes_in
from twoflop.hdl.ir.meaning import as_signed
from twoflop.hdl.ir.node import Node, Op
from twoflop.hdl.passes.hardware import logic_of
from twoflop.hdl.rtl.branches import Assign, Statement, count_uses, nodes_of, recover
from twoflop.hdl.rtl.legalize import legalize, rtl_depth, write_ports
from twoflop.hdl.rtl.logic import LogicPrinter, assignment
from twoflop.hdl.rtl.naming import IMPORTS, Naming
from twoflop.hdl.rtl.terms import Term, exact, number

# Amaranth asks for the line of each operation, and Python finds it in time that grows with the
# function's length. So a large circuit is spread over many methods.
_LARGE_CIRCUIT = 2000  # nodes
_METHOD_BLOCKS = 100

Block = list[str]  # lines that stay together


@dataclass(frozen=True)
class AmaranthSource:
    text: str
    naming: Naming
    stages: Mapping[str, tuple[str, int]]  # by register: its FFSynchronizer, and which stage it is


def print_component(circuit: Circuit) -> AmaranthSource:
    """`circuit` must be hardware alone, and simplified."""
    return _Printer(legalize(circuit)).source()


def _indented(lines: Iterable[str]) -> list[str]:
    return [line and f"    {line}" for line in lines]


def _shape(width: int, signed: bool) -> str:
    return f"signed({width})" if signed and width else str(width)


def _paragraphs(*groups: Sequence[Block]) -> list[Block]:
    """The blocks, with an empty line before each group."""
    return [block for group in groups if group for block in (["", *group[0]], *group[1:])]


class _Printer:
    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.naming = naming = Naming(circuit)
        self.registers = {each.name: each for each in circuit.registers if each.width}
        self.has_reset = {clock.name for clock in circuit.clocks if clock.reset}
        self.states = {
            machine.register: [
                naming.fresh(f"{machine.register.rpartition('.')[0]} {state}".upper())
                for state in machine.states
            ]
            for machine in circuit.state_machines
            if machine.register in self.registers
        }

        self.writes = {
            each.name: write_ports(each) for each in circuit.memories if each.width and each.writes
        }
        self.outputs = [
            each
            for each in circuit.outputs
            if each.width and naming.shown_by.get(each.value.name) != each.name
        ]
        shared = [output.value for output in self.outputs]
        for ports in self.writes.values():
            shared += nodes_in(tuple(ports))
        uses = count_uses(
            [*shared, *(n for each in self.registers.values() for n in logic_of(each))]
        )
        stored = {node.name for node in uses if node.op is Op.READ} | set(self.writes)
        self.memories = [memory for memory in circuit.memories if memory.name in stored]

        self.synchronizers = self._synchronizers(uses)
        self.stages = {
            register.name: (name, stage)
            for name, pair in self.synchronizers.items()
            for stage, register in enumerate(pair)
        }
        self.cleared = [each for each in self.registers.values() if each.async_reset]
        plain = [
            r for r in self.registers.values() if not r.async_reset and r.name not in self.stages
        ]
        self.statements = [
            statement
            for clock in circuit.clocks
            for statement in recover((each for each in plain if each.clock == clock.name), uses)
        ]

        shared += [first.next for first, _ in self.synchronizers.values()]
        shared += [node for register in self.cleared for node in logic_of(register)]
        self.large = len(uses) > _LARGE_CIRCUIT
        self.scope = "self." if self.large else ""
        roots = [*shared, *nodes_of(self.statements)]
        self.logic = LogicPrinter(circuit, naming, roots, self.states, self.scope)

    def _resets(self, register: Register) -> bool:
        return register.resettable and register.clock in self.has_reset

    def _synchronizers(self, uses: Mapping[Node, int]) -> dict[str, tuple[Register, Register]]:
        """The pairs that an FFSynchronizer equals. Imported ones may do more than it."""
        pairs: dict[str, tuple[Register, Register]] = {}
        paired: set[str] = set()
        for each in self.circuit.synchronizers:
            first, second = self.registers.get(each.first), self.registers.get(each.second)
            if (
                first
                and second
                and (second.next, second.init, second.clock)
                == (first.node, first.init, first.clock)
                and uses[first.node] == 1
                and first.name not in self.naming.shown_by
                and not any(stage.async_reset or self._resets(stage) for stage in (first, second))
                and paired.isdisjoint((first.name, second.name))
            ):
                paired |= {first.name, second.name}
                pairs[self.naming.fresh(f"{each.name}_synchronizer")] = first, second
        return pairs

    def source(self) -> AmaranthSource:
        methods: list[str] = []
        declarations = self._spread(self._declarations(), "_declare", "", methods)
        body = self._spread(self._body(), "_describe", "m", methods)
        members = [
            "def __init__(self):",
            *_indented([*self._signature(), *declarations]),
            "",
            "def elaborate(self, platform):",
            *_indented(["m = Module()", *body, "", "return m"]),
            *methods,
        ]
        constants = [
            line
            for states in self.states.values()
            for line in ("", *(f"{name} = {value}" for value, name in enumerate(states)))
        ]
        component = [f"class {self.naming.component}(wiring.Component):", *_indented(members)]
        words = set(re.findall(r"\w+", "\n".join(component)))
        imports = [
            f"from {module} import {', '.join(used)}"
            for module, names in IMPORTS.items()
            if (used := [name for name in names if name in words])
        ]
        domains = ", ".join(self.naming.domains.values()) or "none"
        title = f'"""{self.naming.module}, emitted by twoflop. Clock domains: {domains}."""'
        lines = [title, "", *imports, *constants, "", "", *component]
        return AmaranthSource("".join(f"{line}\n" for line in lines), self.naming, self.stages)

    def _spread(self, blocks: list[Block], name: str, argument: str, methods: Block) -> Block:
        """The lines of `blocks`, or in a large circuit calls to `methods` that hold them."""
        if not self.large:
            return [line for block in blocks for line in block]
        calls = []
        for part, start in enumerate(range(0, len(blocks), _METHOD_BLOCKS)):
            calls.append(f"self.{name}_{part}({argument})")
            methods += ["", f"def {name}_{part}(self{argument and f', {argument}'}):"]
            for block in blocks[start : start + _METHOD_BLOCKS]:
                methods += _indented(filter(None, block))
        return calls

    def _init(self, register: Register, bits: int) -> str:
        """The `init` argument, if one is needed."""
        states = self.states.get(register.name, ())
        if bits < len(states):
            return f", init={states[bits]}"
        value = as_signed(bits, register.width) if register.signed else bits
        return f", init={number(value)}" if value else ""

    def _signature(self) -> Block:
        attribute = self.naming.port_attributes
        members = [
            f'"{attribute[port.name]}": In({_shape(port.width, port.signed)}),'
            for port in self.circuit.inputs
            if port.kind is not InputKind.RESET
        ]
        shown = {port: self.registers[name] for name, port in self.naming.shown_by.items()}
        for output in self.circuit.outputs:
            register = shown.get(output.name)
            init = self._init(register, register.init) if register else ""
            shape = _shape(output.width, output.signed)
            members.append(f'"{attribute[output.name]}": Out({shape}{init}),')
        return ["super().__init__({", *_indented(members), "})"]

    def _declarations(self) -> list[Block]:
        hidden = {first.name for first, _ in self.synchronizers.values()}
        registers = [
            self._register(each) for each in self.registers.values() if each.name not in hidden
        ]
        return _paragraphs(
            [each for each in registers if each], [*map(self._memory, self.memories)]
        )

    def _register(self, register: Register) -> Block:
        target = self._target(register)
        keeps = not (self._resets(register) or register.async_reset or register.name in self.stages)
        if register.name in self.naming.shown_by and not keeps:
            return []  # the signature makes it
        start = register.async_reset.value if register.async_reset else register.init
        options = self._init(register, start) + ", reset_less=True" * keeps
        if start != register.init:
            # Amaranth has one value for power-on and reset; the attribute gives Yosys the other.
            options += f', attrs={{"init": Const({number(register.init)}, {register.width})}}'
        return [f"{target} = Signal({_shape(register.width, register.signed)}{options})"]

    def _memory(self, memory: Memory) -> Block:
        start = (
            f"self.{self.naming.attributes[memory.name]} = "
            f"Memory(shape={memory.width}, depth={rtl_depth(memory)}, init=["
        )
        words = textwrap.wrap(", ".join(map(number, memory.init)), 84, break_long_words=False)
        return [start, *_indented(words), "])"] if words else [f"{start}])"]

    def _target(self, register: Register) -> str:
        return f"self.{self.naming.attributes[register.name]}"

    def _body(self) -> list[Block]:
        names = [self.naming.attributes[memory.name] for memory in self.memories]
        outputs = [
            [
                assignment(
                    "comb", f"self.{self.naming.port_attributes[o.name]}", self.logic.terms[o.value]
                )
            ]
            for o in self.outputs
        ]
        # Definitions go first and in order: Amaranth's search for loops then stays shallow.
        return _paragraphs(
            [[f"m.submodules.{name} = self.{name}"] for name in names],
            self.logic.definitions,
            [self._synchronizer(name, *pair) for name, pair in self.synchronizers.items()],
            *([block] for block in self._write_ports()),
            [list(self._statement(each)) for each in self.statements if isinstance(each, Assign)],
            *(
                [list(self._statement(each))]
                for each in self.statements
                if not isinstance(each, Assign)
            ),
            list(self._cleared()),
            outputs,
        )

    def _synchronizer(self, name: str, first: Register, second: Register) -> Block:
        source = exact(self.logic.terms[first.next], first.width).text
        init = f", init={number(first.init)}" if first.init else ""
        domain = self.naming.domains[first.clock]
        return [
            f"m.submodules.{name} = FFSynchronizer(",
            f'    {source}, {self._target(second)}, o_domain="{domain}"{init})',
        ]

    def _write_ports(self) -> Iterator[Block]:
        for memory in self.memories:
            name = self.naming.attributes[memory.name]
            for port in self.writes.get(memory.name, ()):
                variable = self.scope + self.naming.fresh(f"{name}_write")
                options = f'domain="{self.naming.domains[port.clock]}"'
                if port.granularity < memory.width:
                    options += f", granularity={port.granularity}"
                pins = {"addr": port.address, "data": port.data, "en": port.enable}
                yield [
                    f"{variable} = self.{name}.write_port({options})",
                    *(
                        assignment("comb", f"{variable}.{pin}", self.logic.terms[node])
                        for pin, node in pins.items()
                    ),
                ]

    def _statement(self, statement: Statement) -> Iterator[str]:
        if isinstance(statement, Assign):
            register = statement.register
            value = self.logic.value_for(register.name, statement.value)
            yield assignment(self.naming.domains[register.clock], self._target(register), value)
            return
        for index, (condition, body) in enumerate(statement.arms):
            if condition is None:
                yield "with m.Else():"
            else:
                test = exact(self.logic.terms[condition], 1).text
                yield f"with m.{'Elif' if index else 'If'}({test}):"
            yield from _indented([line for each in body for line in self._statement(each)])

    def _cleared(self) -> Iterator[Block]:
        """Registers with an asynchronous reset, which in Amaranth only a domain can have."""
        domains: dict[tuple[str, Node], str] = {}
        for register in self.cleared:
            assert register.async_reset
            key, parent = (
                (register.clock, register.async_reset.condition),
                self.naming.domains[register.clock],
            )
            if key not in domains:
                name = domains[key] = self.naming.fresh(f"{parent}_cleared")
                yield [
                    f'm.domains += ClockDomain("{name}", async_reset=True, local=True)',
                    f'm.d.comb += ClockSignal("{name}").eq(ClockSignal("{parent}"))',
                    assignment("comb", f'ResetSignal("{name}")', self.logic.terms[key[1]]),
                ]
            value = self.logic.terms[register.next]
            if self._resets(register):
                text = f'Mux(ResetSignal("{parent}"), {number(register.init)}, {value.text})'
                value = Term(text, register.width)
            # In Amaranth's simulator the copied clock is one step late, so the data must be too.
            following = self.scope + self.naming.fresh(f"{register.name}_next")
            yield [
                f"{following} = Signal({register.width})",
                assignment("comb", following, value),
                assignment(domains[key], self._target(register), Term(following, register.width)),
            ]
