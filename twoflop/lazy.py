"""Names that are imported at their first use, so that a run loads only what it needs."""

import sys
from collections.abc import Callable, Collection, Mapping
from importlib import import_module
from typing import Any


def lazy_function(module: str, name: str) -> Callable[..., Any]:
    """For a table of functions, of which a run calls few."""
    return lambda *arguments: getattr(import_module(module), name)(*arguments)


def export_lazily(module: str, sources: Mapping[str, Collection[str]]) -> None:
    """Give `module` the names that `sources` lists, each under the module that defines it.

    The module imports them under `TYPE_CHECKING` too. Checkers do not see the `__getattr__` that it
    gets here, or they would take a misspelt name for one of these.
    """
    namespace = vars(sys.modules[module])
    homes = {name: home for home, names in sources.items() for name in names}

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module '{module}' has no attribute '{name}'")
        return getattr(import_module(homes[name]), name)

    namespace.update(__getattr__=find, __dir__=lambda: [*{*homes, *namespace}])
