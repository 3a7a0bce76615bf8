"""`twoflop list`."""

import inspect

from twoflop.cli.options import Json
from twoflop.cli.output import print_json, print_table


def list_designs(as_json: Json = False) -> None:
    """List the built-in designs, with what --param can set."""
    from twoflop.hdl.lib import BUILT_IN

    designs, rows = [], []
    for name, function in BUILT_IN.items():
        summary = (inspect.getdoc(function) or "").partition("\n")[0]
        defaults = {p.name: p.default for p in inspect.signature(function).parameters.values()}
        designs.append({"name": name, "parameters": defaults, "summary": summary})
        rows.append((name, " ".join(f"{key}={value}" for key, value in defaults.items()), summary))
    if as_json:
        print_json({"designs": designs})
    else:
        print_table(rows)
