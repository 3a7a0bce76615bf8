"""Packed structs, packed arrays and enums, as far as Icarus 11 has them."""

import itertools

from support.random_verilog.expressions import condition, expression, literal
from support.random_verilog.logic import ALWAYS_COMB
from support.random_verilog.marks import optional, spelled_out
from support.random_verilog.resets import always, clocked_block
from support.random_verilog.scope import Range, Signal
from support.random_verilog.selects import as_integer, index
from support.random_verilog.statements import Process, begin_end, indented


def _driven(scope, name, width, parts):
    """A block that writes a variable whole and by its parts, and an output that shows it."""
    output = scope.vector("y", width)
    text = f"output {output};\nassign {output.name} = {name};\n"
    is_clocked = scope.chance(0.5)
    operator = "<=" if is_clocked else "="
    body = "".join(
        optional(f"if ({condition(scope, 0)}) {part} {operator} {expression(scope)};\n")
        for part in scope.rng.choices(parts, k=3)
    )
    if not is_clocked:
        return f"{text}{ALWAYS_COMB} " + begin_end(f"{name} = a;\n{body}")
    text += f"initial {name} = {literal(scope, width)};\n"
    clear = f"{name} <= {literal(scope, width)};\n"
    return text + clocked_block(Process(scope), clear, body, clears_all=True)


def packed_struct(scope):
    kind, name = scope.name("type"), scope.name("s")
    members = [Signal(scope.name("f"), Range(scope.rng.randint(1, 8), 0)) for _ in range(3)]
    fields = indented("".join(f"logic {each};\n" for each in members))
    parts = [f"{name}.{each.name}" for each in members]
    text = f"typedef struct packed {{\n{fields}}} {kind};\n{kind} {name};\n"
    selects = [f"{each}{scope.pick('[0]', '[1]', '[1:0]')}" for each in parts]
    text += _driven(scope, name, sum(each.width for each in members), parts * 2 + selects)
    scope.signals += map(Signal, [name, *parts])
    return text


def packed_array(scope):
    name = scope.name("p")
    outer, inner = scope.range(scope.pick(2, 3, 4)), scope.range(scope.pick(2, 3, 8))

    def element():
        if scope.chance(0.5):
            row = index(scope, outer.low, outer.high)
            # Icarus loses the top bits of a narrow index as it scales it.
            return f"{name}[{spelled_out(row, as_integer(row))}]"
        row = scope.rng.randint(outer.low, outer.high)
        return f"{name}[{row}][{index(scope, inner.low, inner.high)}]"

    text = f"logic {outer}{inner} {name};\n"
    text += _driven(scope, name, len(outer) * len(inner), [element() for _ in range(3)])
    output = scope.vector("y", len(inner))
    text += optional(f"output {output};\nassign {output.name} = {element()};\n")
    scope.signals.append(Signal(name))
    return text


def state_machine(scope):
    kind, state, output = scope.name("type"), scope.name("state"), scope.vector("y")
    names = [scope.name("S") for _ in range(scope.pick(2, 3, 5))]
    codes = sorted(scope.rng.sample(range(8), len(names)))
    members = scope.pick(names, [f"{n} = {code}" for n, code in zip(names, codes, strict=True)])
    base = scope.pick("", "logic [2:0] ", "bit [3:0] ", "logic signed [3:0] ")
    text = f"typedef enum {base}{{{', '.join(members)}}} {kind};\n"
    text += f"{kind} {state} = {scope.rng.choice(names)};\n"
    arms = "".join(
        optional(f"{each}: if ({condition(scope)}) {state} <= {following};\n")
        for each, following in itertools.pairwise(names)
    )
    head = f"{scope.pick('', 'unique ', 'priority ')}case ({state})"
    body = f"{head}\n{indented(arms)}  default: {state} <= {names[0]};\nendcase\n"
    text += clocked_block(Process(scope), f"{state} <= {names[-1]};\n", body, clears_all=True)
    scope.signals.append(Signal(state))
    shown = scope.pick(state, f"{state} - {names[-1]}")
    return f"{text}output {output};\nassign {output.name} = {shown};\n"


def two_state_variable(scope):
    kind, width = scope.pick(("byte", 8), ("shortint", 16), ("int", 32), ("longint", 64))
    made = Signal(scope.name("t"), Range(width - 1, 0))
    process, output = Process(scope.adding(made), nonblocking=[made]), scope.vector("y")
    text = f"{kind} {scope.pick('', '', 'unsigned ')}{made.name};\n"
    text += f"{always(scope)} {process.block(process.statements(1, 2))}"
    scope.signals.append(made)
    return f"{text}output {output};\nassign {output.name} = {made.name};\n"
