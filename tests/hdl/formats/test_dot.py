import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from twoflop import Machine
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.dot import to_dot
from twoflop.hdl.formats.kiss2 import read_kiss2
from twoflop.hdl.lang.design import to_circuit


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_names_as_they_are_spelled(saved):
    names = ['say"so', r"\N\l", "<b>&amp;", "état"]
    rows = [f"1 {a} {b} 0" for a, b in zip(names, [*names[1:], names[0]], strict=True)]
    table = saved("ring.kiss2", "\n".join([".i 1", ".o 1", *rows, "0 * état 1"]))
    drawing = to_dot(read_kiss2(table)).encode()
    svg = subprocess.run(["dot", "-Tsvg"], input=drawing, capture_output=True, check=True).stdout
    texts = [
        " ".join(each.text.split()) for each in ElementTree.fromstring(svg).findall(".//{*}text")
    ]
    assert sorted(texts) == sorted(["ring", *names, "any state", "0 / 1", *["1 / 0"] * 4])


def test_a_design_without_states_has_no_diagram():
    m = Machine("plain")
    m.output("y").next = m.input("a")
    with pytest.raises(InputError, match="no named states"):
        to_dot(to_circuit(m))
