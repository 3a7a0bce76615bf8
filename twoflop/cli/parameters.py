"""Makes Click's options and arguments of the annotated parameters of a command's function.

Typer does the same, but it imports Pydantic, which takes a quarter of a small run.
"""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click


class Option:
    """Stands in `Annotated`, after the type. With no spellings, it is named as its parameter is."""

    def __init__(
        self, *spellings: str, min: int | None = None, max: int | None = None, **settings: Any
    ) -> None:
        """`settings` go to Click."""
        self.spellings, self.bounds, self.settings = spellings, (min, max), settings


class Positional(Option):
    """An argument."""


def _type_of(kind: Any, option: Option) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    if kind is Path:
        return click.Path(path_type=Path)
    if option.bounds != (None, None):
        bounded = (click.IntRange if kind is int else click.FloatRange)(*option.bounds)
        bounded.name = "integer" if kind is int else "number"  # or an error would ask for a range
        return bounded
    return kind


def _parameter(parameter: inspect.Parameter) -> click.Parameter:
    name, (kind, option) = parameter.name, get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    is_list, is_required = get_origin(kind) is list, parameter.default is parameter.empty
    click_type = _type_of(get_args(kind)[0] if is_list else kind, option)
    settings = {"required": is_required, "type": click_type, **option.settings}
    if is_list:
        settings["callback"] = lambda _, __, values: list(values) or None
    elif not is_required:
        settings["default"] = parameter.default
    if isinstance(option, Positional):
        return click.Argument([name], nargs=-1 if is_list else 1, **settings)
    spellings = option.spellings or [f"--{name.replace('_', '-')}"]
    if kind is bool:
        return click.Option([*spellings, name], is_flag=True, **settings)
    return click.Option([*spellings, name], multiple=is_list, show_default=True, **settings)


def _is_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


def parameters_of(function: Callable[..., object]) -> Iterator[click.Parameter]:
    """A parameter whose type is a dataclass is a group, and its fields stand in its place."""
    for each in inspect.signature(function).parameters.values():
        yield from parameters_of(each.annotation) if _is_group(each) else [_parameter(each)]


def called_with(function: Callable[..., object], /, **values: object) -> object:
    """Call it with the values of `parameters_of(function)`, gathered in their groups again."""
    arguments = {
        name: called_with(each.annotation, **values) if _is_group(each) else values[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**arguments)
