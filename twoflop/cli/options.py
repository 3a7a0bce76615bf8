"""The options that commands share, in groups. Each field is named as its option is."""

import dataclasses
import shlex
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from twoflop.cli.parameters import Option, Positional
from twoflop.cosim.simulate.names import EngineName, KernelName
from twoflop.hdl.errors import InputError
from twoflop.hdl.limits import MAX_LANES, MAX_TICKS

if TYPE_CHECKING:
    from twoflop.cosim.simulate.engines import EngineChoice
    from twoflop.hdl.formats.load import Source
    from twoflop.hdl.model.options import RunOptions

T = TypeVar("T")

Json = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
_Texts = list[str] | None
PortClock = Annotated[
    _Texts, Option(metavar="PATTERN=CLOCK", help="The clock that ports belong to.")
]
ClockPorts = Annotated[
    _Texts, Option(metavar="NAME", help="A port that is a clock, though its name does not say so.")
]
Waive = Annotated[
    _Texts, Option(metavar="PATTERN", help="Allow the crossings of matching signals.")
]
Asynchronous = Annotated[
    _Texts, Option("--async", metavar="PATTERN", help="Ports that can change at any moment.")
]
Related = Annotated[
    _Texts, Option(metavar="A,B[@DEGREES]", help="Clocks that keep step, at a ratio and a phase.")
]
Sdc = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="SDC or XDC: clocks, their relations, constants and false paths."),
]


# The fields of `DesignGroup` whose order among each other counts, and their options.
ORDERED = {
    "design": "",
    "file_list": "-f",
    "relative_file_list": "-F",
    "include": "-I",
    "library_dir": "-y",
    "library_file": "-v",
    "libext": "--libext",
    "undefine": "-U",
    "cores_root": "--cores-root",
    "flag": "--flag",
    "mapping": "--mapping",
}


@dataclass(frozen=True, kw_only=True)
class DesignGroup:
    design: Annotated[
        list[str],
        Positional(
            metavar="[DESIGN]...",
            help="FILE.py[:NAME], a built-in design, a .kiss2, .blif or .bench file,"
            " Verilog or VHDL files, a file list or a FuseSoC .core.",
        ),
    ] = None  # type: ignore[assignment]
    param: Annotated[
        _Texts,
        Option(metavar="NAME=VALUE", help="A function's argument, a parameter or a generic."),
    ] = None
    top: Annotated[str | None, Option(metavar="MODULE", help="The top module or entity.")] = None
    file_list: Annotated[
        _Texts, Option("-f", metavar="FILE", help="A file list; paths start at the working folder.")
    ] = None
    relative_file_list: Annotated[
        _Texts, Option("-F", metavar="FILE", help="A file list; paths start at the list.")
    ] = None
    include: Annotated[
        _Texts,
        Option("-I", "--include", metavar="DIR", help="A folder of includes; or +incdir+DIR."),
    ] = None
    define: Annotated[
        _Texts, Option("-D", "--define", metavar="NAME[=VALUE]", help="A macro; or +define+NAME.")
    ] = None
    undefine: Annotated[_Texts, Option("-U", metavar="NAME", help="Undefine a macro.")] = None
    library_dir: Annotated[
        _Texts, Option("-y", metavar="DIR", help="A folder with a file for each module.")
    ] = None
    library_file: Annotated[
        _Texts, Option("-v", metavar="FILE", help="A file of modules to use where needed.")
    ] = None
    libext: Annotated[
        _Texts, Option(metavar=".EXT", help="A type of the files in -y; or +libext+.EXT.")
    ] = None
    black_box: Annotated[
        _Texts,
        Option(metavar="PATTERN", help="Modules that are left out; their outputs are random."),
    ] = None
    target: Annotated[str | None, Option(metavar="NAME", help="A core's target.")] = None
    cores_root: Annotated[
        _Texts, Option(metavar="DIR", help="A folder of cores that a core depends on.")
    ] = None
    flag: Annotated[_Texts, Option(metavar="NAME", help="Set one of a core's flags.")] = None
    mapping: Annotated[
        _Texts, Option(metavar="CORE", help="A core that maps virtual cores to real ones.")
    ] = None
    # The field of each ordered value, as they were typed. `DesignCommand` fills it in.
    order: Annotated[_Texts, Option(hidden=True)] = None

    @property
    def names_design(self) -> bool:
        return bool(self.design or self.file_list or self.relative_file_list)

    def in_order(self) -> Iterator[tuple[str, str]]:
        """Each ordered value, after its option."""
        values = {name: deque(getattr(self, name) or ()) for name in ORDERED}
        for name in self.order or ():
            yield ORDERED[name], values[name].popleft()
        yield from ((ORDERED[name], each) for name in ORDERED for each in values[name])

    def source(self, clocks: Sequence[str] | None = None) -> "Source":
        """`clocks` has the values of --clock, whose names tell an import's clock ports."""
        from twoflop.hdl.formats.load import Source
        from twoflop.hdl.formats.projects import project

        names, include_dirs, arguments = [], [], []
        after_list = False
        for option, value in self.in_order():
            argument = project.Argument(option, value)
            # A list or a core brings files and folders, which come between those around it.
            after_list |= bool(self.order) and (argument.is_list or argument.is_core)
            if after_list or option not in (project.SOURCE_FILE, "-I"):
                arguments.append(argument)
            elif option == "-I":
                include_dirs.append(Path(value))
            else:
                names.append(value)
        if self.target is not None:
            arguments.append(project.Argument("--target", self.target))
        defines = [each if "=" in each else f"{each}=1" for each in self.define or ()]
        return Source(
            names,
            top=self.top,
            include_dirs=include_dirs,
            defines=pairs("-D", "NAME or NAME=VALUE", defines, str),
            parameters=pairs("--param", "NAME=VALUE", self.param, str),
            arguments=arguments,
            clocks=clock_names(clocks),
            black_boxes=self.black_box or (),
        )

    def added_to(self, stored: "Source") -> "Source":
        """A failure file's design, with these options before its own."""
        own = self.source()
        kept = [
            each
            for each in stored.arguments
            if not (each.option == "-U" and each.value in own.defines)
            and not (each.option == "--target" and self.target)
        ]
        return dataclasses.replace(
            stored,
            top=own.top or stored.top,
            include_dirs=[*own.include_dirs, *stored.include_dirs],
            defines={**stored.defines, **own.defines},
            parameters={**stored.parameters, **own.parameters},
            arguments=[*own.arguments, *kept],
            black_boxes=[*stored.black_boxes, *own.black_boxes],
        )


@dataclass(frozen=True, kw_only=True)
class PlainHarnessGroup:
    clock: Annotated[
        _Texts,
        Option(
            metavar="NAME[=MHZ]", help="A port that is a clock; its frequency, or its range LO..HI."
        ),
    ] = None
    aperture: Annotated[
        float | None,
        Option(metavar="F", help="The part of a period in which a change is in doubt; 0 is off."),
    ] = None
    port_clock: PortClock = None
    reset: Annotated[
        _Texts, Option(metavar="PORT=LEVEL", help="A port that is active at the start.")
    ] = None
    hold: Annotated[_Texts, Option(metavar="PORT=VALUE", help="Keep an input steady.")] = None
    bias: Annotated[
        _Texts, Option(metavar="PORT=P", help="How likely each bit of an input is to be 1.")
    ] = None
    waive: Waive = None
    async_: Asynchronous = None
    related: Related = None
    stops: Annotated[
        _Texts, Option(metavar="CLOCK", help="A clock that a hunt pauses now and then.")
    ] = None

    def harness(self) -> "RunOptions":
        stated = [each for each in self.clock or () if "=" in each]
        options: RunOptions = {
            "clocks": pairs("--clock", "NAME=MHZ or NAME=LO..HI", stated, _frequency),
            "port_clock": pairs("--port-clock", "PATTERN=CLOCK", self.port_clock, str),
            "reset": pairs("--reset", "PORT=0 or PORT=1", self.reset, int),
            "hold": pairs("--hold", "PORT=INTEGER", self.hold, _held),
            "bias": pairs("--bias", "PORT=P, with P from 0 to 1", self.bias, float),
            "waive": tuple(self.waive or ()),
            "asynchronous": tuple(self.async_ or ()),
            "related": tuple(self.related or ()),
            "stops": tuple(self.stops or ()),
        }
        if self.aperture is not None:
            options["aperture"] = self.aperture
        return options


@dataclass(frozen=True, kw_only=True)
class HarnessGroup(PlainHarnessGroup):
    """The constraints need the design, so `harness` leaves them to `load_run`."""

    sdc: Sdc = None


@dataclass(frozen=True, kw_only=True)
class EngineGroup:
    engine: Annotated[EngineName, Option(help="What runs it.")] = "auto"
    kernel: Annotated[
        KernelName, Option(metavar="auto|word|sliced", help="A lane a thread, or 32 lanes a word.")
    ] = "auto"
    profile: Annotated[
        Literal["desktop", "mobile"] | None, Option(help="The limits of the fragment engine.")
    ] = None

    def choice(self) -> "EngineChoice":
        from twoflop.cosim.simulate.engines import EngineChoice

        return EngineChoice(self.engine, self.kernel, self.profile)


@dataclass(frozen=True, kw_only=True)
class RunGroup(HarnessGroup, EngineGroup):
    cycles: Annotated[
        int | None, Option(metavar="N", min=1, max=MAX_TICKS, help="How many ticks to run.")
    ] = None
    lanes: Annotated[
        int | None, Option(metavar="N", min=1, max=MAX_LANES, help="How many independent runs.")
    ] = None
    lane: Annotated[
        int | None,
        Option(
            metavar="N",
            min=0,
            max=MAX_LANES - 1,
            help="The lane to trace. Without --lanes, only it runs.",
        ),
    ] = None
    seed: Annotated[int, Option(metavar="N", min=0, help="Seeds all that is random.")] = 0
    stimulus: Annotated[
        Path | None, Option(metavar="F.csv", help="Directed inputs, and expected outputs.")
    ] = None
    trace: Annotated[Path | None, Option(metavar="F.csv|F.vcd", help="Record one lane.")] = None

    @property
    def traced_lane(self) -> int:
        return self.lane or 0

    def lane_range(self, default: int) -> range:
        """The lanes to run. A stimulus is the same for all, so one is enough."""
        if self.lanes is None and self.lane is not None:
            return range(self.lane, self.lane + 1)
        lanes = range(self.lanes or (1 if self.stimulus else default))
        if self.lane is not None and self.lane not in lanes:
            raise InputError(f"--lane {self.lane} is not among the lanes 0 to {lanes[-1]}")
        return lanes

    def narrowed(self, lane: int, tick: int) -> "RunGroup":
        """The same run, of one lane and as far as one tick."""
        cycles = self.cycles if self.stimulus else tick + 1
        return dataclasses.replace(self, lanes=None, lane=lane, cycles=cycles, trace=None)


def clock_names(texts: Sequence[str] | None) -> list[str]:
    """Of the values of --clock, which may have frequencies."""
    return list(dict.fromkeys(text.rsplit("=", 1)[0].strip() for text in texts or ()))


def _integer(text: str) -> int:
    return int(text) if text.lstrip("+-").isdecimal() else int(text, 0)


def _held(text: str) -> int | str:
    """A number, or the names of members."""
    return text if all(name.isidentifier() for name in text.split("|")) else _integer(text)


def _frequency(text: str) -> float | tuple[float, float]:
    low, dots, high = text.partition("..")
    return (float(low), float(high)) if dots else float(text)


def pairs(
    option: str, form: str, texts: Sequence[str] | None, convert: Callable[[str], T]
) -> dict[str, T]:
    found: dict[str, T] = {}
    for text in texts or ():
        # A macro's or a parameter's value may hold a "="; elsewhere only the name may.
        parts = text.partition("=") if option in ("-D", "--param") else text.rpartition("=")
        name, equals, value = map(str.strip, parts)
        try:
            if not (name and equals):
                raise ValueError
            converted = convert(value)
        except ValueError:
            raise InputError(f"{option} takes {form}, not {text!r}") from None
        if name in found and found[name] != converted:
            raise InputError(f"{option} gives {name!r} two values")
        found[name] = converted
    return found


def command_line(command: str, design: DesignGroup, run: HarnessGroup, *more: str) -> str:
    """A shell command with these options."""

    def words(group: DesignGroup | HarnessGroup) -> Iterator[str]:
        for field in dataclasses.fields(group):
            value = getattr(group, field.name)
            if field.name not in (*ORDERED, "order") and value != field.default:
                for each in value if isinstance(value, list) else [value]:
                    yield from (f"--{field.name.rstrip('_').replace('_', '-')}", str(each))

    names = (
        word
        for option, value in design.in_order()
        for word in ((option, value) if option else (as_argument(value),))
    )
    return shlex.join(["twoflop", command, *names, *words(design), *more, *words(run)])


def as_argument(path: str) -> str:
    """A file's name, such that no command takes it for an option."""
    return f"./{path}" if path.startswith(("-", "+")) else path
