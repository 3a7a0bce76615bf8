"""Templates, and legal GLSL names."""

import functools
import re
from collections.abc import Iterable
from importlib import resources
from string import Template

from twoflop.hdl.ir.names import Names


@functools.cache
def _template(name: str) -> Template:
    return Template((resources.files("twoflop.gpu") / f"{name}.glsl").read_text("utf-8"))


def fill(template: str, **values: object) -> str:
    """`template` is a path under gpu/, without its `.glsl`."""
    return _template(template).substitute(values)


def shader(template: str, group_size: int, **values: object) -> str:
    """A whole compute shader."""
    return fill("glsl/header", group_size=group_size) + "\n" + fill(template, **values)


def block(lines: Iterable[str], depth: int) -> str:
    """Lines for a place in a template that is itself indented by `depth` levels."""
    return ("\n" + "    " * depth).join(lines)


def comment(text: str) -> str:
    """Text that cannot end its comment or continue it on the next line."""
    return "// " + re.sub(r"[^ -\[\]-~]", "?", text)


class Identifiers:
    """Names that recall the user's. Each starts with a prefix, so none is a word of GLSL."""

    def __init__(self) -> None:
        self._names = Names()

    def claim(self, prefix: str, name: str) -> str:
        name = re.sub(r"^@0/", "", re.sub(r"^@([1-9]\d*)/(.*)", r"\2_word\1", name))
        plain = "_".join(re.findall(r"[A-Za-z0-9]+", name))[:64].rstrip("_")
        return self._names.claim(f"{prefix}_{plain or 'x'}")
