"""What a user can set for a run, checked against the design."""

import enum
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from numbers import Integral, Real
from typing import TypedDict

import numpy as np
from numpy.typing import ArrayLike

from twoflop.hdl.errors import InputError, Location
from twoflop.hdl.ir.circuit import Circuit, Input, InputKind, Waiver
from twoflop.hdl.ir.lanes import Lanes, to_bits
from twoflop.hdl.lang.source import suggest

_WIDEST_RATIO = 1e6
# For clocks that state no frequency. Square roots of primes never fall into step with each other.
_UNRELATED_MHZ = [25 * math.sqrt(prime) for prime in (4, 2, 7, 3, 11, 5, 13)]


class RunOptions(TypedDict, total=False):
    clocks: Mapping[str, float | tuple[float, float]]  # MHz, or a range to draw from
    aperture: float  # as a share of the reading clock's period; 0: no metastability
    hold: Mapping[str, ArrayLike]  # a number, or one for each lane
    bias: Mapping[str, float]  # the chance that each bit of a port is 1
    reset: Mapping[str, int]  # the level at which a port is active
    port_clock: Mapping[str, str]  # from a glob to a clock
    waive: Iterable[str]  # globs


@dataclass(frozen=True, kw_only=True)
class Settings:
    mhz: Mapping[str, tuple[float, float]]  # for every clock: lowest and highest
    pinned: frozenset[str]  # the clocks whose frequencies are options, and not the design's
    aperture: float
    constants: Mapping[str, int]  # ports that are held alike in all lanes
    per_lane: Mapping[str, Lanes]  # ports that are held at a value for each lane
    bias: Mapping[str, float]
    reset: Mapping[str, int]


def fitted(values: ArrayLike, width: int, name: str) -> Lanes:
    """The bit patterns of integers that a user gives for a signal, signed or not."""

    def integer(value: object) -> int:
        number = value.value if isinstance(value, enum.Enum) else value
        if not isinstance(number, Integral | np.bool_):
            raise InputError(f"'{name}' takes integers, not {value!r}")
        return int(number)

    array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    if array.dtype.kind not in "biu":
        array = np.array(np.frompyfunc(integer, 1, 1)(array), dtype=object)
    for extreme in (int(array.min()), int(array.max())) if array.size else ():
        if not -(1 << width >> 1) <= extreme < 1 << width:
            raise InputError(f"{extreme} does not fit the {width} bits of '{name}'")
    return to_bits(array, width)


def port_named(circuit: Circuit, name: str) -> Input:
    ports = {port.name: port for port in circuit.inputs if port.kind is not InputKind.RANDOM}
    if name not in ports:
        raise InputError(f"'{circuit.name}' has no input '{name}'", advice=suggest(name, ports))
    if ports[name].driver:
        raise InputError(f"the testbench drives '{name}', so nothing else can")
    return ports[name]


def require_reset(port: Input, level: object, place: Location | None = None) -> None:
    if level not in (0, 1) or port.width != 1:
        message = f"the reset '{port.name}' must be one bit wide, and its level 0 or 1"
        raise InputError(message, place)
    if port.kind is InputKind.RESET and level == 0:
        raise InputError(
            f"the built-in reset '{port.name}' is active at 1, so the design would stay in reset",
            place,
            advice="Give the level at which a reset is active, not the one at which it rests.",
        )


def clock_named(circuit: Circuit, name: str) -> str:
    names = [clock.name for clock in circuit.clocks]
    if name not in names:
        raise InputError(f"'{circuit.name}' has no clock '{name}'", advice=suggest(name, names))
    return name


def _frequencies(circuit: Circuit, options: RunOptions) -> dict[str, tuple[float, float]]:
    mhz = {}
    # The first of the unrelated frequencies is round, so it could be in step with a stated one.
    any_stated = bool(options.get("clocks")) or any(clock.mhz for clock in circuit.clocks)
    for index, clock in enumerate(circuit.clocks, any_stated):
        round_, place = divmod(index, len(_UNRELATED_MHZ))
        stated = clock.mhz or _UNRELATED_MHZ[place] * (1 + round_ / math.pi)
        mhz[clock.name] = stated, stated
    for name, given in options.get("clocks", {}).items():
        low, high = given if isinstance(given, tuple | list) and len(given) == 2 else (given, given)
        if not (isinstance(low, Real) and isinstance(high, Real) and 0 < low <= high < math.inf):
            raise InputError(
                f"{given!r} is not a frequency for '{name}'",
                advice="Give a positive number of MHz, or a range from low to high.",
            )
        mhz[clock_named(circuit, name)] = float(low), float(high)
    ends = [end for ends in mhz.values() for end in ends]
    if max(ends) > min(ends) * _WIDEST_RATIO:
        raise InputError(f"{max(ends):g} MHz is over a million times {min(ends):g} MHz")
    return mhz


def _fraction(value: object, what: str) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{what} must be from 0 to 1, not {value!r}")
    return float(value)


def settings_for(circuit: Circuit, options: RunOptions) -> Settings:
    for name in options.keys() - RunOptions.__annotations__.keys():
        raise InputError(
            f"there is no option '{name}'", advice=suggest(name, RunOptions.__annotations__)
        )
    named = [*options.get("hold", {}), *options.get("bias", {}), *options.get("reset", {})]
    for name in named:
        port_named(circuit, name)
        if named.count(name) > 1:
            raise InputError(f"'{name}' can have only one of hold, bias and reset")
    for name, level in options.get("reset", {}).items():
        require_reset(port_named(circuit, name), level)
    held = {
        name: fitted(values, port_named(circuit, name).width, name)
        for name, values in options.get("hold", {}).items()
    }
    return Settings(
        mhz=_frequencies(circuit, options),
        pinned=frozenset(options.get("clocks", ())),
        aperture=_fraction(options.get("aperture", 0.25), "the aperture"),
        constants={name: int(values) for name, values in held.items() if values.ndim == 0},
        per_lane={name: values for name, values in held.items() if values.ndim},
        bias={
            name: _fraction(p, f"the bias of '{name}'")
            for name, p in options.get("bias", {}).items()
        },
        reset={name: int(level) for name, level in options.get("reset", {}).items()},
    )


def annotated(circuit: Circuit, options: RunOptions) -> Circuit:
    """The circuit with the waivers and the clocks of ports that the options give."""
    clocks = {port.name: port.clock for port in circuit.inputs}
    if len(circuit.clocks) == 1:
        clocks = dict.fromkeys(clocks, circuit.clocks[0].name)
    for pattern, clock in options.get("port_clock", {}).items():
        names = [name for name in clocks if name == pattern or fnmatchcase(name, pattern)]
        if not names:
            raise InputError(f"no input matches '{pattern}'", advice=suggest(pattern, clocks))
        clocks |= dict.fromkeys(names, clock_named(circuit, clock))
    patterns = options.get("waive", ())
    waivers = [
        Waiver(pattern=pattern, reason="waived for this run")
        for pattern in ([patterns] if isinstance(patterns, str) else patterns)
    ]
    if not waivers and all(port.clock == clocks[port.name] for port in circuit.inputs):
        return circuit
    return replace(
        circuit,
        inputs=tuple(replace(port, clock=clocks[port.name]) for port in circuit.inputs),
        waivers=(*circuit.waivers, *waivers),
    )
