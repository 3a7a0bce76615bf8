"""Combinational logic: continuous assignments, always blocks, and nets of the other types."""

from dataclasses import replace

from support.random_verilog.expressions import expression
from support.random_verilog.marks import optional, spelled_out
from support.random_verilog.scope import WIDE, Range, Signal
from support.random_verilog.selects import bit_select, reference
from support.random_verilog.statements import Process

# In Icarus, two such blocks can wake each other for ever.
ALWAYS_COMB = spelled_out("always_comb", "always @*")


def assignment(scope):
    output = scope.vector("y", scope.pick(None, None, None, scope.pick(*WIDE)))
    text = f"output {output};\nassign {output.name} = {expression(scope, 3)};\n"
    scope.signals.append(output)
    return text


def split_assignment(scope):
    """Two nets that are driven in parts, one of the parts being a concatenation across both."""
    first, second = scope.vector("y"), scope.vector("y", scope.rng.randint(2, 12))
    size = scope.rng.randrange(1, second.width)
    lower = f"{second.name}[{second.bits.low} +: {size}]"
    upper = f"{second.name}[{second.bits.high} -: {second.width - size}]"
    text = f"output {first};\noutput {second};\n"
    text += f"assign {{{lower}, {first.name}}} = {expression(scope)};\n"
    text += f"assign {upper} = {expression(scope)};\n"
    scope.signals += [first, second]
    return text


def wild_read(scope, signal=None):
    """An output that shows a select which may be out of range. Nothing else reads it."""
    signal = signal or scope.rng.choice([each for each in scope.signals if each.bits])
    output = scope.vector("y", min(signal.width, scope.pick(4, 8, 16)))
    value = (reference if signal.dimensions else bit_select)(scope, signal, wild=True)
    return f"output {output};\nassign {output.name} = {value};\n"


def combinational_block(scope):
    outputs = [scope.vector("y") for _ in range(scope.pick(1, 2, 3))]
    process = Process(scope.adding(*outputs), blocking=outputs)
    # Each has a value on every path, and the block always has an input to wake it.
    body = "".join(f"{each.name} = {scope.pick(*'abc')};\n" for each in outputs)
    body += process.statements(2, 3)
    head = ALWAYS_COMB if scope.sv and scope.chance(0.7) else scope.pick("always @*", "always @(*)")
    kind = "logic" if scope.sv else "reg"
    text = "".join(f"output {kind} {each};\n" for each in outputs)
    scope.signals += outputs
    if scope.chance(0.5):  # the loop variables are the module's
        text += "".join(process.declarations)
        process.declarations.clear()
    return f"{text}{head} {process.block(body)}"


def net_array(scope):
    array = replace(scope.vector("w"), dimensions=(scope.range(scope.rng.randint(2, 5)),))
    text = f"wire {array};\n"
    for address in array.dimensions[0]:
        text += f"assign {array.name}[{address}] = {expression(scope, 1)};\n"
    text += optional(wild_read(scope, array))
    scope.signals.append(array)
    return text


def special_net(scope):
    """A supply, or a pulled net of which some bits, all or none are driven."""
    net = Signal(scope.name("w"), Range(scope.rng.randint(1, 4), 0))
    kind = scope.pick("supply0", "supply1", "tri0", "tri1", "tri1", "tri", "pullup", "pulldown")
    if kind.startswith("pull"):
        net = Signal(net.name)
        text = f"wire {net};\n{kind} ({net.name});\n"
    else:
        text = f"{kind} {net};\n"
    if kind == "tri":
        text += f"assign {net.name} = {expression(scope, 1)};\n"
    elif not kind.startswith("supply") and scope.chance(0.5):
        driven = net.name + ("[1:0]" if net.bits else "")
        text += optional(f"assign {driven} = {expression(scope, 1)};\n")
    output = scope.vector("y", 8)
    scope.signals.append(net)
    return f"{text}output {output};\nassign {output.name} = {{a, {net.name}}};\n"
