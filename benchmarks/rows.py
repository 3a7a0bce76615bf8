"""The rows of the table: their designs, their stimulus and their targets."""

from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from twoflop.hdl.errors import ToolError
from twoflop.hdl.formats.load import Source

_HERE = Path(__file__).resolve().parent
CORPUS = _HERE.parents[1] / "shared" / "corpus"
_PICORV32 = "pythondata_cpu_picorv32"


@dataclass(frozen=True, kw_only=True)
class SpeedTarget:
    times: float | None = None  # Verilator's rate
    rate: float | None = None  # lane-ticks a second


@dataclass(frozen=True, kw_only=True)
class Row:
    name: str
    source: Source
    hold: dict[str, int] = field(default_factory=dict)
    reset: dict[str, int] = field(default_factory=dict)
    hardware: SpeedTarget = SpeedTarget()  # on an H100 or H200
    software: SpeedTarget = SpeedTarget()  # on llvmpipe
    note: str = ""


def _netlist(path: str, rate: float, times: float | None = None) -> Row:
    return Row(
        name=Path(path).stem,
        source=Source([str(CORPUS / path)]),
        hardware=SpeedTarget(rate=rate),
        software=SpeedTarget(times=times),
    )


_ROWS = (
    Row(
        name="uart",
        source=Source(["uart"]),
        hardware=SpeedTarget(times=5000),
        software=SpeedTarget(times=100),
    ),
    Row(name="planet", source=Source([str(CORPUS / "kiss2/planet.kiss2")])),
    Row(
        name="picorv32-bus",
        source=Source(
            [_PICORV32], top="picorv32", parameters={"CATCH_ILLINSN": "0", "CATCH_MISALIGN": "0"}
        ),
        hold=dict.fromkeys(["irq", "pcpi_wr", "pcpi_rd", "pcpi_wait", "pcpi_ready"], 0),
        reset={"resetn": 0},
        hardware=SpeedTarget(times=200),
        software=SpeedTarget(times=4),
        note="random mem_rdata and mem_ready; CATCH_ILLINSN=0 and CATCH_MISALIGN=0, so that the"
        " core goes on executing instead of trapping",
    ),
    Row(
        name="picorv32-sort",
        source=Source([str(_HERE / "sorter.v"), _PICORV32], top="sorter"),
        reset={"resetn": 0},
        hardware=SpeedTarget(times=100),
        software=SpeedTarget(times=2),
        note="sorts 32 random words again and again, new ones each time, in 1 KiB of RAM",
    ),
    Row(
        name="handshake",
        source=Source(["handshake"]),
        hardware=SpeedTarget(rate=1e11),
        note="two clocks, metastability on",
    ),
    _netlist("iscas89/s1488.bench", 5e11, times=100),
    _netlist("iscas89/s5378.bench", 1e11, times=100),
    _netlist("itc99/b14.bench", 1.5e10),
    _netlist("iscas89/s38417.bench", 3e9),
    _netlist("itc99/b17.bench", 1.4e9),
)
ROWS = {row.name: row for row in _ROWS}
SWEPT = ("uart", "picorv32-bus")


def located(name: str) -> Row:
    """A row of the table, or one for any other design. `ToolError` says why it cannot be had."""
    if name not in ROWS:
        return Row(name=name, source=Source([name]))
    row = ROWS[name]
    if any(file.is_relative_to(CORPUS) and not file.exists() for file in row.source.files):
        raise ToolError("the corpus is absent")
    if _PICORV32 not in row.source.names:
        return row
    package = find_spec(_PICORV32)
    if not package or not package.origin:
        raise ToolError("PicoRV32 is absent: pip install pythondata-cpu-picorv32")
    core = str(Path(package.origin).parent / "verilog" / "picorv32.v")
    names = [core if each == _PICORV32 else each for each in row.source.names]
    return replace(row, source=replace(row.source, names=names))
