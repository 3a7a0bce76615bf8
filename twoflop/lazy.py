"""Public names that are imported at their first use, so that a run loads only what it needs."""

import sys
from collections.abc import Collection, Mapping
from importlib import import_module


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
