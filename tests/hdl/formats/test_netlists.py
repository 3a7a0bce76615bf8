import pytest
from support.stepping import outputs_of

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.bench import read_bench
from twoflop.hdl.formats.blif import read_blif

A, B = [0, 1, 0, 1], [0, 0, 1, 1]
BLIF = ".model m\n.inputs a b clk\n.outputs y\n.names a q y\n11 1\n"
BENCH = "INPUT(a)\nINPUT(b)\nOUTPUT(y)\n"


@pytest.mark.parametrize(
    ("gate", "expected"),
    [
        ("AND(a, b)", [0, 0, 0, 1]),
        ("nand (a,b)", [1, 1, 1, 0]),
        ("OR( a ,\tb )", [0, 1, 1, 1]),
        ("NOR(a, \\\r\n b)", [1, 0, 0, 0]),
        ("XOR(a, b, a)", [0, 0, 1, 1]),
        ("XNOR(a, b) # same", [1, 0, 0, 1]),
        ("NOT(a)", [1, 0, 1, 0]),
        ("BUFF(a)", A),
        ("vdd", [1, 1, 1, 1]),
        ("DFF(a)", [0, 0, 1, 0]),
    ],
)
def test_bench_gates(saved, gate, expected):
    circuit = read_bench(saved("t.bench", f"{BENCH}y = {gate}"))
    assert outputs_of(circuit, a=A, b=B) == {"y": expected}


@pytest.mark.parametrize(
    ("logic", "expected"),
    [
        (".names a b y\n1- 1\n-1 1", [0, 1, 1, 1]),
        (".names a \\\r\n b y\r\n10\t0 # the off-set", [1, 0, 1, 1]),
        (".names y\n1", [1, 1, 1, 1]),
        (".names y", [0, 0, 0, 0]),
        (".latch a y 1\n.end", [1, 0, 1, 0]),
        (".clock c\n.names c d\n1 1\n.latch a y re d 2", [0, 0, 1, 0]),
        (".names a y\n1 1\n.exdc\n.names b y\n1 1\n.end", A),
    ],
)
def test_blif_logic(saved, logic, expected):
    circuit = read_blif(saved("t.blif", f".model m\n.inputs a b\n.outputs y\n{logic}"))
    assert [port.name for port in circuit.inputs] == ["a", "b", "rst"]
    assert outputs_of(circuit, a=A, b=B) == {"y": expected}


def test_awkward_nets_keep_their_meaning(saved):
    text = "INPUT(rst)\nOUTPUT(rst)\nOUTPUT(y)\nOUTPUT(y)\ny = NOR(rst, loose)\n"
    circuit = read_bench(saved("t.bench", text))
    assert circuit.clocks[0].reset == "rst_1"
    assert outputs_of(circuit, rst=[0, 1]) == {"rst_out": [0, 1], "y": [1, 0]}
    assert (circuit.notes[0].text, circuit.notes[0].place.line) == (
        "nothing drives 'loose', so it is 0",
        5,
    )


def test_a_chain_of_100_000_gates_loads(saved):
    gates = [f"n{k + 1} = NAND(n{k}, b)" for k in reversed(range(100_001))]
    text = "\n".join(["INPUT(n0)", "INPUT(b)", "OUTPUT(n100001)", *gates])
    circuit = read_bench(saved("chain.bench", text))
    assert outputs_of(circuit, n0=[0, 1], b=[1, 1]) == {"n100001": [1, 0]}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_bench, BENCH + "y = AND(a, z)\nz = NOT(y)", r"combinational loop.*t:4 .*t:5"),
        (read_bench, BENCH + "a = NOT(b)", r"'a' has two drivers.*t:1 .*t:4"),
        (read_bench, BENCH + "y = MUX(a, b)", r"'MUX' is not a gate.*t:4"),
        (read_bench, BENCH + "y = NOT(a, b)", r"one input, not 2.*t:4"),
        (read_bench, BENCH + "y = AND(a, b", r"cannot read.*t:4"),
        (read_bench, BENCH + "y = NOT(@a)", r"cannot start with '@'.*t:4"),
        (read_bench, BENCH.encode() + b"y = NOT(\xe9)", r"UTF-8.*t:4"),
        (read_bench, "", "no outputs"),
        (read_blif, BLIF + ".latch b q fe clk 0", r"falling edge.*t:6"),
        (read_blif, BLIF + ".latch b q ah clk", r"level-sensitive.*t:6"),
        (read_blif, BLIF + ".latch b q re clk\n.latch q r re b", r"2 clocks.*t:6 .*t:7"),
        (read_blif, BLIF + ".latch b q re y", r"derived.*t:6 .*t:4"),
        (read_blif, BLIF + ".latch b q re a", r"'a' is also read as data.*t:6"),
        (read_blif, BLIF + ".latch b q 7", r"cannot read this .latch.*t:6"),
        (read_blif, BLIF + ".subckt half a=a y=q", r".subckt is not supported.*t:6"),
        (read_blif, BLIF + "00 0", r"both 0 and 1.*t:5 .*t:6"),
        (read_blif, BLIF + "1 1", r"does not fit.*t:6"),
        (read_blif, BLIF + ".end\n.names q", r"follows the model's .end.*t:7"),
    ],
)
def test_what_cannot_run_is_refused_with_its_line(saved, read, text, message):
    with pytest.raises(InputError, match=f"(?s){message}"):
        read(saved("t", text))
