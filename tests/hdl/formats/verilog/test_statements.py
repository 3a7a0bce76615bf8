"""Generated always blocks against Icarus: nested conditions, and assignments that overlap."""

import random

import pytest
from support.verilog import imported

from twoflop.cosim.compare import assert_equivalent


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def value(self, readable):
        a, b = self.rng.choices(readable, k=2)
        number = self.rng.randrange(256)
        return self.rng.choice([a, f"{a} + {b}", f"{a} ^ {b}", f"8'd{number}", f"m[{a}[1:0]]"])

    def target(self, name):
        low = self.rng.randrange(8)
        high = self.rng.randrange(low, 8)
        return name + self.rng.choice(["", "", f"[{high}:{low}]", "[a[2:0]]", "[b[1:0] +: 4]"])

    def statement(self, depth, targets, readable):
        rng = self.rng

        def inner():
            count = rng.choice((0, 1, 1, 2, 3))
            body = " ".join(self.statement(depth - 1, targets, readable) for _ in range(count))
            return f"begin {body} end"

        def bit():
            return f"{rng.choice(readable)}[{rng.randrange(8)}]"

        kind = rng.choice(("if", "else", "case", "casez", "one")) if depth else None
        if kind is None or rng.random() < 0.2:
            name, operator = rng.choice(targets)
            return f"{self.target(name)} {operator} {self.value(readable)};"
        if kind in ("if", "else"):
            return f"if ({bit()}) {inner()}" + (f" else {inner()}" if kind == "else" else "")
        label = {
            "case": lambda: ", ".join(map(str, rng.sample(range(4), rng.randint(1, 2)))),
            "casez": lambda: f"2'b{''.join(rng.choices('01?', k=2))}",
            "one": bit,
        }[kind]
        labels = [label() for _ in range(rng.randint(1, 4))] + ["default"] * rng.randrange(2)
        subject = "1'b1" if kind == "one" else f"{{{bit()}, {bit()}}}"
        arms = " ".join(f"{each}: {inner()}" for each in labels)
        return f"{'casez' if kind == 'casez' else 'case'} ({subject}) {arms} endcase"

    def block(self, targets, readable):
        return " ".join(self.statement(3, targets, readable) for _ in range(3))

    def module(self):
        combinational = self.block([("x", "="), ("y", "=")], ["a", "b", "p", "x", "y"])
        stored = [("p", "<="), ("q", "<="), ("t", "="), ("m[a[4:3]]", "<=")]
        clocked = self.block(stored, ["a", "b", "p", "q", "t", "x"])
        return f"""
            module generated(input clk, input [7:0] a, b, output reg [7:0] x, y, p, q,
                             output [31:0] all);
                reg [7:0] t = 3, m [0:3];
                initial begin p = 1; q = 2; m[0] = 4; m[1] = 5; m[2] = 6; m[3] = 7; end
                assign all = {{m[3], m[2], m[1], m[0]}};
                always @* begin x = a; y = b; {combinational} end
                always @(posedge clk) begin {clocked} end
            endmodule
        """


@pytest.mark.parametrize("name", ["design.v", "design.sv"])
@pytest.mark.parametrize("seed", range(2))
def test_generated_blocks_agree_with_icarus(tmp_path, seed, name):
    circuit = imported(tmp_path, Writer(seed).module(), name, top="generated")
    assert assert_equivalent(circuit, cycles=200, lanes=2).skipped_bits < 100
