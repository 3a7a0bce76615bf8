"""Functions, tasks, and the parameters that are computed with them."""

from dataclasses import replace

from support.random_verilog.expressions import call, condition, expression
from support.random_verilog.logic import combinational_block
from support.random_verilog.marks import optional, spelled_out
from support.random_verilog.scope import FIXED, Range, Routine, Signal
from support.random_verilog.statements import Process, begin_end, indented
from support.random_verilog.storage import registers


def _variable(scope, prefix):
    made = scope.vector(prefix)
    return replace(made, bits=Range(made.width - 1, 0)) if scope.is_elaborated else made


def _routine(scope, keyword, head, result, outputs=()):
    """The text of a function or task that computes `result`, and how many inputs it has.

    It reads only its arguments, since nothing else would wake an `assign` or `always @*` that calls
    it, and sets each local before reading it, since a static one keeps its value between calls.
    """
    inputs = [scope.vector("x") for _ in range(scope.pick(1, 2, 2, 3))]
    variables = [_variable(scope, "t") for _ in range(scope.pick(0, 1, 1, 2))]
    declarations = [f"reg {each};\n" for each in variables]
    inner = replace(scope, signals=[*inputs * 3, *scope.parameters], tasks=[])
    last = ""
    if scope.sv and keyword == "function":
        name, result = result.name, replace(result, name=scope.name("t"))
        declarations.append(f"logic {result};\n")
        last = scope.pick(f"return {result.name};\n", f"{name} = {result.name};\n")
    body = "".join(f"{each.name} = {expression(inner, 1)};\n" for each in [*variables, result])
    written = [result, *variables, *inputs[: 0 if scope.is_elaborated else scope.pick(0, 1)]]
    # Icarus crashes on a function's bare result as an index or the amount of a shift.
    readable = result if last or outputs else Signal(f"{{{result.name}}}")
    process = Process(inner.adding(readable, *variables), written)
    body += process.statements(2, 2)
    if last and scope.chance(0.5):
        early = f"if ({condition(process.scope)}) return {expression(process.scope)};\n"
        body += optional(early) + process.statements(1, 1)
    ports = [f"input {each}" for each in inputs] + [f"output {each}" for each in outputs]
    if scope.chance(0.5):
        head += f"({', '.join(ports)})"
    else:
        declarations[:0] = (f"{each};\n" for each in ports)
    text = indented("".join(declarations + process.declarations) + begin_end(body + last))
    return f"{keyword} {scope.pick('', 'automatic ')}{head};\n{text}end{keyword}\n", len(inputs)


def _calls(scope, function):
    """Outputs that show a function's result for signals, for constants and in a parameter."""
    text = ""
    for caller, prefix in ((scope, "y"), (scope.constants(), FIXED)):
        output = scope.vector(prefix)
        text += optional(f"output {output};\nassign {output.name} = {call(caller, function)};\n")
    # Icarus computes this parameter as a net, and so any function will do.
    value, output = scope.vector("P"), scope.vector(FIXED)
    declared = f"{spelled_out('localparam', 'wire')} {value} = {call(scope.constants(), function)};"
    return text + optional(f"{declared}\noutput {output};\nassign {output.name} = {value.name};\n")


def function(scope):
    inner = scope.elaboration() if scope.chance(0.5) else scope
    result = _variable(inner, "f")
    head = str(result)
    if scope.chance(0.15):
        result = Signal(result.name, Range(31, 0), signed=True)
        head = f"integer {result.name}"
    text, inputs = _routine(inner, "function", head, result)
    made = Routine(result.name, inputs, is_elaborated=inner.is_elaborated)
    text += _calls(scope, made)
    # Calls are inlined, so the design would grow fast if each function could call all before it.
    scope.functions[:] = [made]
    return text


def recursive_function(scope):
    result, value, depth = scope.vector("f"), scope.vector("x"), scope.name("n")
    inner = replace(scope.constants(), signals=[value], functions=[]).counting(depth, Range(0, 3))
    deeper = f"{result.name}({depth} - 1, {expression(inner, 1)})"
    last, step = expression(inner, 1), f"{deeper} {scope.pick(*'+-^')} {expression(inner, 1)}"
    body = scope.pick(
        f"if ({depth} == 0) {result.name} = {last};\nelse {result.name} = {step};\n",
        f"{result.name} = {depth} > 0 ? {step} : {last};\n",
    )
    made = Routine(result.name, 1, first=(str(scope.rng.randint(1, 3)),))
    head = f"function automatic {result}(input integer {depth}, input {value});"
    text = f"{head}\n{indented(body)}endfunction\n{_calls(scope, made)}"
    scope.functions.append(made)
    return text


def task(scope):
    """A task and the one block that calls it. In Icarus, two callers would wake each other."""
    name, result = scope.name("task"), scope.vector("t")
    text, inputs = _routine(scope, "task", name, result, outputs=[result])
    caller = replace(scope, tasks=[Routine(name, inputs)])
    return text + scope.pick(combinational_block, combinational_block, registers)(caller)


def parameter(scope):
    constants, made = scope.elaboration(), scope.vector("P")
    value = expression(constants)
    if constants.functions and scope.chance(0.7):
        value = call(constants, scope.rng.choice(constants.functions))
    declared = str(made)
    if scope.chance(0.4):  # its width, and perhaps its sign, then come from its value
        made = Signal(made.name)
        declared = scope.pick("", "signed ", "integer ") + made.name
    scope.parameters.append(made)
    scope.signals.append(made)
    output = scope.vector(FIXED)
    shown = optional(f"output {output};\nassign {output.name} = {made.name};\n")
    return f"localparam {declared} = {value};\n{shown}"
