"""Has Yosys turn Verilog files into one flat module, and keeps the result by content."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from twoflop.hdl.cache import cached_folder
from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.verilog.memory_files import named_in, require_readable
from twoflop.hdl.formats.verilog.netlist import Netlist
from twoflop.hdl.formats.verilog.rtlil import read_rtlil
from twoflop.hdl.formats.verilog.source import VerilogFiles
from twoflop.hdl.formats.verilog.yosys import (
    FLATTEN,
    WORK,
    Rejection,
    Yosys,
    flattened,
    inside,
    version,
)

_CLASSIC = "read_verilog -defer -noblackbox -icells"
_SLANG = "read_slang -j 1 --no-proc --single-unit --ignore-timing --allow-use-before-declare"
_SLANG += " --unroll-limit 1000000 --timescale 1ns/1ps"
_SIGNED = re.compile(r"^(\w+ signed|(byte|shortint|int|longint|integer)$)")  # of slang's types
_FORMAT = "3"  # changes with the scripts here and with the manifest in the cache
_WRAPPER = "twoflop_wrapper"


class _Top(NamedTuple):
    name: str
    signed: Sequence[str] = ()  # its signed variables, where the netlist does not say


# Leaves the flat design in a folder.
Reader = Callable[[VerilogFiles, Yosys, Path], _Top]


def _the_top(source: VerilogFiles, modules: Mapping[str, set[str]]) -> str:
    """The module that was asked for, or else the only one that no other instantiates."""
    files = ", ".join(file.name for file in source.files)
    if source.top in modules:
        return source.top
    if not modules:
        raise InputError(f"there is no module in {files}")
    if source.top:
        advice = f"The modules are {', '.join(modules)}."
        raise InputError(f"there is no module '{source.top}' in {files}", advice=advice)
    used = {child for name, children in modules.items() for child in children - {name}}
    tops = [name for name in modules if name not in used] or list(modules)
    if len(tops) > 1:
        raise InputError(
            f"the top module of {files} could be {' or '.join(tops)}", advice="Name it with --top."
        )
    return tops[0]


def _files(source: VerilogFiles, folder: Path) -> str:
    preamble = folder / "defines.v"
    preamble.write_bytes(os.fsencode(source.preamble))
    return " ".join([f"{WORK}/{preamble.name}", *(f'"{inside(file)}"' for file in source.files)])


def _classic(dialect: str, source: VerilogFiles, yosys: Yosys, folder: Path) -> _Top:
    options = f"{dialect} {yosys.include_options} {_files(source, folder)}"

    def listed_top() -> str:
        """Only the syntax tree shows an instance under a `generate if` that is false."""
        tree = folder / "tree"
        yosys.run(f"tee -o {WORK}/tree {_CLASSIC} -dump_ast1 -no_dump_ptr {options}", folder)
        log = os.fsdecode(tree.read_bytes())
        tree.unlink()
        modules: dict[str, set[str]] = {}
        children: set[str] = set()
        for kind, name in re.findall(r"AST_(MODULE|CELLTYPE) <.*> str='[^\\]*\\(\S+)'", log):
            if kind == "MODULE":
                children = modules[name] = set()
            else:
                children.add(name)
        return _the_top(source, modules)

    top = source.top or listed_top()
    # An instance gives parameters the signs and types that a simulator would; `chparam` does not.
    wrapper = folder / "wrapper.v"
    text = f"module {_WRAPPER}; \\{top} {source.overrides} top(); endmodule"
    wrapper.write_bytes(os.fsencode(text))
    script = (
        f"{_CLASSIC} {options} {WORK}/{wrapper.name}\n"
        f"select -assert-any $abstract\\{top}\n"
        f"hierarchy -check -top {_WRAPPER}\ndelete {_WRAPPER}\nhierarchy -auto-top\n{FLATTEN}"
    )
    try:
        yosys.run(script, folder)
    except Rejection as error:
        if "is not part of the design" in error.reason:
            # This has no line. Unchecked, the instance stays, and reading the netlist refuses it.
            yosys.run(script.replace("hierarchy -check", "hierarchy"), folder)
            return _Top(top)
        if "selection is empty" in error.reason:
            listed_top()
        unknown = re.search(r"for defparam '(.*)'", error.reason)
        if unknown and unknown[1] in source.parameters:
            raise _no_parameter(top, unknown[1]) from None
        raise
    return _Top(top)


def _slang(source: VerilogFiles, yosys: Yosys, folder: Path) -> _Top:
    options = [f"--top {source.top}"] if source.top else []
    for name, text in source.parameters.items():
        options.append(f"-G {json.dumps(f'{name}={text}', ensure_ascii=False)}")
    # On its command line, slang would keep the quotes round a path.
    (folder / "arguments").write_bytes(os.fsencode(" ".join([*options, _files(source, folder)])))
    read = f"{_SLANG} {yosys.include_options} -f {WORK}/arguments"
    printed = yosys.run(f"{read} --dump-ast\n{FLATTEN}", folder)
    tree, _ = json.JSONDecoder().raw_decode(printed, printed.index('{\n  "name": "$root"'))
    tops = {each["name"]: each["body"] for each in tree["members"] if each["kind"] == "Instance"}
    top = _the_top(source, {name: set() for name in tops})
    members = tops[top].get("members", ())
    known = {each["name"] for each in members if each.get("isLocal") is False}
    for name in source.parameters.keys() - known:  # slang passes over those
        raise _no_parameter(top, name)
    for name in set(named_in(tree)):
        if file := source.find(name):
            require_readable(file)
    return _Top(top, [each["name"] for each in members if _SIGNED.search(str(each.get("type")))])


def _no_parameter(top: str, name: str) -> InputError:
    return InputError(f"'{top}' has no parameter '{name}'")


def _readers(source: VerilogFiles) -> list[Reader]:
    """Yosys has two. Its own is the more lenient with Verilog; slang knows all of SystemVerilog."""
    if any(file.suffix.lower() == ".sv" for file in source.files):
        return [_slang, partial(_classic, "-sv")]
    return [partial(_classic, ""), partial(_classic, "-sv"), _slang]


def _digests(paths: Iterable[Path]) -> dict[str, str]:
    """Of the files among `paths` that can be read."""
    digests = {}
    for path in paths:
        try:
            if path.is_file():
                with path.open("rb") as file:
                    digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        except (OSError, ValueError):  # most strings in a source name no file
            continue
    return digests


def _build(source: VerilogFiles, yosys: Yosys, folder: Path) -> None:
    rejections = []
    for reader in _readers(source):
        try:
            top = reader(source, yosys, folder)
        except Rejection as error:
            rejections.append(error)
            continue
        # Yosys tells which files its own reader opened. Of slang's, only the text tells.
        read = [] if reader is _slang else [str(path) for path in yosys.files_read(folder)]
        for file in map(Path, read):
            if source.is_data(file):
                require_readable(file)
        manifest = {
            "top": top,
            "read": read,
            "digests": _digests(map(Path, read)),
            "complete": reader is not _slang or not source.may_compute_names(),
        }
        (folder / "manifest.json").write_text(json.dumps(manifest))
        return
    # A syntax error may only mean that this reader does not know the construct.
    telling = (each for each in rejections if each.place and "syntax error" not in each.reason)
    raise next(telling, rejections[0])


def elaborate(source: VerilogFiles) -> tuple[VerilogFiles, Netlist]:
    """The source with its top module named, and its netlist."""
    mentioned = _digests([*source.files, *source.mentioned_files()])
    yosys = Yosys([*source.files, *map(Path, mentioned)], source.include_dirs)
    key = [version(), _FORMAT, _CLASSIC, _SLANG, FLATTEN, repr(source), json.dumps(mentioned)]
    is_fresh = False

    def build(folder: Path) -> None:
        nonlocal is_fresh
        _build(source, yosys, folder)
        is_fresh = True

    with tempfile.TemporaryDirectory() as scratch:
        folder = cached_folder("verilog", key, build)
        while not is_fresh:
            manifest = _manifest(folder)
            digests = _digests(map(Path, manifest["read"]))
            if not manifest["complete"]:
                build(folder := Path(scratch))
            elif digests != manifest["digests"]:
                key.append(json.dumps(digests))
                folder = cached_folder("verilog", key, build)
            else:
                break
        top = _Top(*_manifest(folder)["top"])
        netlist = read_rtlil(flattened(folder), yosys.locate, top.signed)
        return replace(source, top=top.name), netlist


def _manifest(folder: Path) -> Any:
    return json.loads((folder / "manifest.json").read_text())
