"""Whatever a file holds, a reader gives a result or a message."""

import random

import pytest
from support.damage import damaged

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats import files
from twoflop.hdl.formats.csv_stimulus import read_stimulus
from twoflop.hdl.formats.load import READERS
from twoflop.hdl.ir.printer import format_circuit
from twoflop.hdl.passes.review import review

SAMPLES = {
    ".kiss2": b".i 2\n.o 2\n.p 3\n.s 2\n.r a\n1- a b 10\n0- * * 00\n11 b a -1\n.e\n",
    ".bench": b"INPUT(a)\nOUTPUT(y)\nq = DFF(y)\nn = NOT(q)\ny = XOR(a, n, q)\n",
    ".blif": b".model m\n.inputs a c\n.outputs y\n.latch y q re c 1\n.names a q y\n1- 1\n01 1\n",
    ".csv": b'title\ncycle,i,rst,o,state\n0,0x1,0,"0",a\n1,0b10,1.0,,\n',
}


@pytest.mark.parametrize("suffix", SAMPLES)
def test_damaged_files(saved, suffix):
    table = READERS[".kiss2"](saved("table.kiss2", SAMPLES[".kiss2"]))
    draw, read = random.Random(suffix), 0
    for _ in range(1500):
        path = saved("damaged" + suffix, damaged(SAMPLES[suffix], draw))
        try:
            if suffix == ".csv":
                assert read_stimulus(path, table).ticks
            else:
                circuit = READERS[suffix](path)
                assert format_circuit(circuit) and not review(circuit).errors
            read += 1
        except InputError as error:
            assert len(str(error)) < 1000
    assert 0 < read < 1500


def test_a_file_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_SIZE", 1 << 20)
    with pytest.raises(InputError, match="larger than the limit of 1 MiB"):
        files.read_text(saved("big.bench", "#" * (1 + (1 << 20))))
