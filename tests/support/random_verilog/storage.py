"""Registers and memories.

What a clocked block assigns with `=` is read by no other block, which would race with it.
"""

import itertools
import math
from dataclasses import replace

from support.random_verilog.expressions import condition, expression, literal
from support.random_verilog.initial import fill, initial_block
from support.random_verilog.logic import wild_read
from support.random_verilog.marks import optional
from support.random_verilog.resets import always, clocked_block, one_line_register
from support.random_verilog.scope import FIXED, NARROW, Range, Signal
from support.random_verilog.selects import reference, word
from support.random_verilog.statements import Process, begin_end


def _clocked(scope, blocking, nonblocking, readable):
    """A block that writes these variables, and whose reset clears all, some or parts of them."""
    process = Process(scope.adding(*readable), blocking, nonblocking)
    constants, clears_all, clear = scope.constants(), scope.chance(0.5), ""
    for variable in blocking + nonblocking:
        operator = "=" if variable in blocking else "<="
        if clears_all or scope.chance(0.5):
            clear += fill(process, variable, operator, constants)
        elif scope.chance(0.4):
            clear += f"{reference(constants, variable)} {operator} {expression(constants, 1)};\n"
    # Without a write that is sure to happen, many a register would never change.
    body = "".join(
        optional(f"{word(scope, each).name} {operator} {expression(process.scope)};\n")
        for group, operator in ((blocking, "="), (nonblocking, "<="))
        for each in group
        if scope.chance(0.7)
    )
    if scope.chance(0.15):  # a task that works on the module's own variables
        name, inner = scope.name("task"), replace(process, declarations=[])
        task = f"task {name};\n{inner.block(body + inner.statements(2, 2))}endtask\n"
        return task + clocked_block(process, clear, f"{name};\n", clears_all)
    return clocked_block(process, clear, body + process.statements(2, 3), clears_all)


def registers(scope):
    stored = [scope.vector("q") for _ in range(scope.pick(1, 2, 3))]
    blocking = [scope.vector("t") for _ in range(scope.pick(0, 0, 1, 2))]
    variables = stored + blocking
    if scope.chance(0.5):
        text = "".join(f"output reg {each} = {literal(scope, each.width)};\n" for each in variables)
    else:
        text = "".join(f"output reg {each};\n" for each in variables)
        text += initial_block(scope, variables)
    text += _clocked(scope, blocking, stored, variables)
    scope.signals += stored
    return text


def register(scope):
    made = scope.vector("q")
    text = one_line_register(scope, made, expression(scope.adding(made)))
    scope.signals.append(made)
    return text


def shared_vector(scope):
    """A vector whose two parts are written by different blocks, with different resets."""
    made = scope.vector("q", scope.rng.randint(2, 12))
    size = scope.rng.randrange(1, made.width)
    text = f"output reg {made} = {literal(scope, made.width)};\n"
    scope.signals.append(made)
    for part in (f"{made.bits.low} +: {size}", f"{made.bits.high} -: {made.width - size}"):
        target = Signal(f"{made.name}[{part}]")
        text += optional(_clocked(scope, [], [target], []))
    return text


def _array(scope, width=None):
    sizes = scope.pick((2,), (3,), (4,), (5,), (6,), (8,), (11,), (16,), (2, 3), (3, 2), (4, 3))
    vector = scope.vector("m", width or scope.rng.choice(NARROW))
    return replace(vector, dimensions=tuple(map(scope.range, sizes)))


def _read_ports(scope, array, prefix="y"):
    """Outputs that show an array: at wild addresses and, if it is small, whole."""
    text = "".join(optional(wild_read(scope, array)) for _ in range(2))
    count = math.prod(map(len, array.dimensions))
    if count * array.width <= 64:
        output = Signal(scope.name(prefix), Range(count * array.width - 1, 0))
        places = itertools.product(*array.dimensions)
        words = ", ".join(array.name + "".join(f"[{each}]" for each in at) for at in places)
        text += optional(f"output {output};\nassign {output.name} = {{{words}}};\n")
    return text


def memory(scope):
    """An array that one block writes through several ports, and reads into registers."""
    array, output = _array(scope), scope.vector("q")
    is_blocking, is_complete = scope.chance(0.25), scope.chance(0.8)
    text = f"reg {array};\noutput reg {output} = 0;\n{initial_block(scope, [array], is_complete)}"
    readable = [output, *[array] * is_complete]
    blocking, nonblocking = ([array], [output]) if is_blocking else ([], [array, output])
    text += _clocked(scope, blocking, nonblocking, readable) + _read_ports(scope, array)
    scope.signals += [output, *[array] * (is_complete and not is_blocking)]
    return text


def byte_memory(scope):
    """An array with a block for each lane of its words, and a registered read port."""
    size, lanes = scope.pick(1, 2, 4, 8), scope.pick(2, 3)
    array = _array(scope, size * lanes)
    text = f"reg {array};\n{initial_block(scope, [array])}"
    for lane in range(lanes):
        addressed = word(scope, array, wild=scope.chance(0.5))
        target = f"{addressed.name}[{array.bits.low + lane * size} +: {size}]"
        write = f"if ({condition(scope, 0)}) {target} <= {expression(scope, 1)} ^ a;\n"
        text += optional(f"always @(posedge clk) {write}")
    output = scope.vector("q", array.width)
    read = begin_end(f"{output.name} <= {word(scope, array, wild=True).name};\n")
    text += optional(f"output reg {output};\n{always(scope)} {read}") + _read_ports(scope, array)
    scope.signals.append(array)
    return text


def rom(scope):
    array, is_complete = _array(scope), scope.chance(0.7)
    text = f"reg {array};\n{initial_block(scope, [array], is_complete)}"
    text += _read_ports(scope, array, FIXED)
    scope.signals += [array] * is_complete
    return text
