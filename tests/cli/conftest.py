import json
import shlex
from dataclasses import dataclass

import pytest

from twoflop.cli import main

FILES = {
    "toggle.kiss2": ".i 1\n.o 1\n1 off on 1\n1 on off 0\n0 on on 1\n",
    "gate.bench": "INPUT(a)\nINPUT(b)\nOUTPUT(y)\ny = AND(a, b, loose)\n",
    "designs.py": """\
from twoflop import Machine, System, Testbench, signed

def summer(width=8):
    m = Machine("summer")
    step, total = m.input("step", signed(4)), m.output("total", signed(width))
    with m.state("=add"):
        total.next = total + step
        m.goto("rest, [bold]now")
    with m.state("rest, [bold]now"):
        m.goto("=add")
    return m

def unlucky():
    m = Machine("unlucky")
    number = m.input("number", 12)
    m.output("last", 12).next = number
    m.check("[red]not 13[/red]", number != 13)
    return m

def careless():
    m = Machine("careless")
    word = m.data("word", 8, granted_by=m.req("req"))
    m.output("last", 8).next = word
    return m

def bench():
    tb = Testbench(summer())
    tb.drive(tb.dut.step, tb.random(3))
    return tb
""",
}


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with a few designs in it."""
    folder = tmp_path / "mes [données]"
    folder.mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def twoflop(folder, capsys):
    """Runs a command line in this process."""

    def run(line, *more):
        return Done(main([*shlex.split(line), *map(str, more)]), *capsys.readouterr())

    return run
