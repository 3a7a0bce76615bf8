"""Gives every design the same kind of ports: random words in, words for the signature out.

The wrapper registers the inputs. So one rising edge both advances the design and applies the next
tick's inputs, and Verilator computes the logic once a tick, where it would otherwise do so twice.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from benchmarks.rows import Row
from twoflop.hdl.ir.circuit import Circuit, InputKind

TOP = "twoflop_peer"
_RANDOM_BITS, _SIGNATURE_BITS = 32, 31


@dataclass(frozen=True)
class Wrapper:
    verilog: str
    header: str


def has_peer(circuit: Circuit) -> bool:
    """Whether the design needs no more of the harness than `peer.cpp` has."""
    return (
        len(circuit.clocks) == 1
        and not circuit.data_ports
        and not any(register.async_reset for register in circuit.registers)
        and not any(each.gray for each in circuit.synchronizers)
        and not any(port.driver or port.kind is InputKind.RANDOM for port in circuit.inputs)
    )


def _words(bits: int, size: int) -> range:
    return range(max(1, -(-bits // size)))


def wrap_for_peer(
    circuit: Circuit, row: Row, module: str, clock: str, names: Mapping[str, str]
) -> Wrapper:
    """`names` has the Verilog name of each port."""
    connections, drawn, shown = {clock: "clk"}, 0, 0
    for port in (port for port in circuit.inputs if port.width):
        if port.name in row.reset:
            value = "in_reset" if row.reset[port.name] else "!in_reset"
        elif port.name in row.hold or port.kind is InputKind.RESET:
            value = f"{port.width}'d{row.hold.get(port.name, 0)}"
        else:
            value, drawn = f"inputs[{drawn} +: {port.width}]", drawn + port.width
        connections[names[port.name]] = value
    outputs: list[int] = []
    for output in (output for output in circuit.outputs if output.width):
        connections[names[output.name]] = f"output{len(outputs)}"
        outputs.append(output.width)
        shown += output.width
    randoms = [f"random{index}" for index in _words(drawn, _RANDOM_BITS)]
    words = [f"word{index}" for index in _words(shown, _SIGNATURE_BITS)]
    joined = ", ".join([*(f"output{index}" for index in reversed(range(len(outputs))))] or ["1'b0"])
    given = f"{{{', '.join(reversed(randoms))}}}"
    overrides = ", ".join(f".{name}({value})" for name, value in row.source.parameters.items())
    ports = [
        "input clk",
        "input resetting",
        *(f"input [{_RANDOM_BITS - 1}:0] {name}" for name in randoms),
        *(f"output [{_SIGNATURE_BITS - 1}:0] {name}" for name in words),
    ]
    verilog = [
        f"module {TOP}({', '.join(ports)});",
        "  reg in_reset;",
        f"  reg [{_RANDOM_BITS * len(randoms) - 1}:0] inputs;",
        f"  initial begin in_reset = resetting; inputs = {given}; end",
        f"  always @(posedge clk) begin in_reset <= resetting; inputs <= {given}; end",
        *(f"  wire [{width - 1}:0] output{index};" for index, width in enumerate(outputs)),
        f"  wire [{_SIGNATURE_BITS * len(words) - 1}:0] outputs = {{{joined}}};",
        *(
            f"  assign {name} = outputs[{_SIGNATURE_BITS * index} +: {_SIGNATURE_BITS}];"
            for index, name in enumerate(words)
        ),
        f"  \\{module} {f'#({overrides})' if overrides else ''} tested(",
        ",\n".join(f"    .\\{name} ({value})" for name, value in connections.items()),
        "  );",
        "endmodule",
    ]
    header = [
        "inline void apply(Root& root, Generator& generator) {",
        *(f"    root.{name} = generator.bits();" for name in randoms if drawn),
        "}",
        "inline void observe(const Root& root, Signature& signature) {",
        *(f"    signature.add(root.{name});" for name in words),
        "}",
    ]
    return Wrapper("\n".join(verilog) + "\n", "\n".join(header) + "\n")
