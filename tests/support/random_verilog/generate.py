"""Generate loops and conditions."""

from support.random_verilog.expressions import condition, expression, literal
from support.random_verilog.marks import optional
from support.random_verilog.scope import Range
from support.random_verilog.statements import begin_end, indented


def _region(scope, text):
    return scope.pick(text, f"generate\n{indented(text)}endgenerate\n")


def _driver(scope, target):
    """A block's own wire or register, which drives `target`; and that signal's name."""
    local = scope.vector("w")
    text = scope.pick(
        f"wire {local} = {expression(scope)};\n",
        f"reg {local} = {literal(scope, local.width)};\n"
        f"always @(posedge clk) {local.name} <= {expression(scope.adding(local))};\n",
    )
    return f"{text}assign {target} = {local.name};\n", local.name


def generate_loop(scope):
    count, size, first = scope.pick(2, 3, 4), scope.pick(1, 2, 3), scope.pick(0, 0, 1, -1)
    output, peek = scope.vector("y", count * size), scope.vector("y")
    name, label, last = scope.name("g"), scope.name("lane"), first + count - 1
    part = f"{output.name}[({name} - ({first})) * {size} + ({output.bits.low}) +: {size}]"
    body, local = _driver(scope.counting(name, Range(first, last)), part)
    head = scope.pick(
        f"{name} = {first}; {name} <= {last}; {name} = {name} + 1",
        f"{name} = {last}; {name} >= {first}; {name} = {name} - 1",
    )
    text = f"output {output};\ngenvar {name};\n"
    text += _region(scope, f"for ({head}) {begin_end(body, label)}")
    scope.signals.append(output)
    return text + optional(f"output {peek};\nassign {peek.name} = {label}[{last}].{local};\n")


def generate_choice(scope):
    output, constants = scope.vector("y"), scope.elaboration()
    one, other = (begin_end(_driver(scope, output.name)[0], scope.name("arm")) for _ in range(2))
    text = scope.pick(
        f"if ({condition(constants)}) {one}else {other}",
        f"case ({expression(constants, 1)} & 3)\n0, 3: {one}default: {other}endcase\n",
    )
    scope.signals.append(output)
    return f"output {output};\n{_region(scope, text)}"
