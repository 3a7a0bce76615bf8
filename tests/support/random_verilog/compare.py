"""Runs a design in Icarus under a plain testbench, and in twoflop, and compares their outputs."""

import random
import re
import subprocess
from dataclasses import dataclass

import numpy as np
from support.random_verilog.marks import verilog
from support.random_verilog.resets import RESET_PORTS
from support.random_verilog.scope import FIXED
from support.verilog import corner_values, saved

from twoflop import Simulator, Stimulus, read_verilog

TICKS = 48
PATIENCE = 60  # seconds, after which Icarus is taken to be in a loop
REFUSALS = ("InputError", "MisreadError", "SlangError")  # how the kinds of those faults start


class IcarusError(Exception):
    """Icarus cannot run the design, which is then no fault of twoflop's."""


@dataclass(frozen=True)
class Fault:
    kind: str  # the same for all faults that may have one cause
    detail: str

    def __str__(self):
        return self.detail


def stimulus(design):
    """A column of values for each input but the clock."""
    rng = random.Random(design.seed)
    columns = {}
    for each in design.inputs:
        corners = corner_values(rng, each.width, TICKS)
        columns[each.name] = [rng.choice((x, rng.getrandbits(each.width))) for x in corners]
    for reset in RESET_PORTS:
        active = [reset.at_start] + [rng.random() < 0.08 for _ in range(TICKS - 1)]
        columns[reset.name] = [reset.level if each else 1 - reset.level for each in active]
    return {name: column for name, column in columns.items() if name in design.ports}


def save(design, folder):
    for name, text in design.files.items():
        if name in design.text:
            saved(folder, text, name)
    return saved(folder, design.text, f"top.{design.suffix}")


def _bench(design, outputs):
    """Inputs are x at time 0, so that their first values wake all combinational blocks."""
    columns, widths = stimulus(design), {each.name: each.width for each in design.inputs}
    pins = ", ".join(f".{name}({name})" for name, way in design.ports.items() if way == "input")
    shown = ", ".join(f"dut.{name}" for name in outputs)
    lines = ["module bench;", "reg clk = 0;"]
    lines += [f"reg [{widths.get(name, 1) - 1}:0] {name};" for name in columns]
    lines += [f"top dut({pins});", "task tick; begin"]
    lines += [f'#1 $display("row{" %b" * len(outputs)}", {shown});', "clk = 1; #1 clk = 0; #1;"]
    lines += ["end endtask", "initial begin #1;"]
    for tick in range(TICKS):
        values = (
            f"{name} = {widths.get(name, 1)}'d{column[tick]}; " for name, column in columns.items()
        )
        lines.append(f"{''.join(values)}tick;")
    return "\n".join([*lines, "end", "endmodule", ""])


def _run(command, folder):
    try:
        done = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=False, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        raise IcarusError(f"{command[0]} does not end") from None
    if done.returncode or "implicit definition" in done.stderr:
        raise IcarusError(done.stderr)
    return done


def icarus_trace(design, folder):
    """For each output, its bits before the clock's edge on each tick."""
    outputs = [name for name, way in design.ports.items() if way == "output"]
    save(design, folder)
    file = saved(folder, verilog(design.marked, is_for_icarus=True), f"icarus.{design.suffix}")
    bench = saved(folder, _bench(design, outputs), "bench.v")
    # By default, Icarus makes unsized numbers and parameters wider than the standard says.
    flags = ["-g2012" if design.suffix == "sv" else "-g2005", "-gstrict-expr-width", "-Wimplicit"]
    for command in (
        ["iverilog", *flags, "-s", "bench", "-o", "bench", file.name, bench.name],
        ["vvp", "-n", "bench"],
    ):
        done = _run(command, folder)
    rows = [line.split()[1:] for line in done.stdout.splitlines() if line.startswith("row ")]
    return dict(zip(outputs, zip(*rows, strict=True), strict=True))


def _twoflop_trace(circuit, columns):
    # The clock is an input like any other if all that it clocks is left out.
    inputs = {
        port.name: np.array(columns.get(port.name, [0] * TICKS), dtype=object)
        for port in circuit.inputs
    }
    with Simulator(circuit, engine="reference", aperture=0) as sim:
        traces = list(sim.record(Stimulus(ticks=TICKS, inputs=inputs)))
    return {
        port.name: [f"{int(x):0{port.width}b}" for t in traces for x in t.outputs[port.name][:, 0]]
        for port in circuit.outputs
    }


def find_fault(design, folder, expected=None, is_exact=True):
    """The first way in which twoflop fails on a design, whose trace in Icarus is `expected`.

    An output is x only where it shows a select out of range or a missing initial value, with no
    logic in between. twoflop promises 0 for those, so no bit is left unchecked. Unless
    `is_exact`, they may be anything, and Yosys's own reader may be used.
    """
    columns, expected = stimulus(design), expected or icarus_trace(design, folder)
    try:
        circuit = read_verilog(save(design, folder), top="top")
        actual = _twoflop_trace(circuit, columns)
    except Exception as error:
        message = f"{type(error).__name__}: {error}".replace(f"{folder}/", "")
        return Fault(re.sub(r"'.*?'|\d+", "", message.splitlines()[0]), message)
    for note in circuit.notes:
        if is_exact and "own reader" in note.text:
            return Fault("read without slang", str(note))
    for tick in range(TICKS):
        for name, rows in expected.items():
            pattern = re.sub("[xz]", "0" if is_exact else ".", rows[tick])
            if not re.fullmatch(pattern, actual[name][tick]):
                inputs = " ".join(f"{port}={column[tick]}" for port, column in columns.items())
                values = f"{rows[tick]} in Icarus, {actual[name][tick]} in twoflop"
                return Fault("wrong bit", f"on tick {tick} ({inputs}), {name} is {values}")
    return None


def bit_counts(trace):
    """How many output bits could move, how many are known on an average tick, and how many move."""
    outputs = (rows for name, rows in trace.items() if not name.startswith(FIXED))
    histories = ["".join(bits) for rows in outputs for bits in zip(*rows, strict=True)]
    known = sum(each.count("0") + each.count("1") for each in histories) / TICKS
    return np.array([len(histories), known, sum("0" in each and "1" in each for each in histories)])
