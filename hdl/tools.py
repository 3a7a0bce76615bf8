"""Finds and runs outside tools, and ends them with their children when twoflop ends."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from twoflop.hdl.errors import ToolError, install_advice

# Watchdogs are shell scripts that read a pipe from twoflop. The system closes that pipe however
# twoflop ends, even by SIGKILL, and they then clean up after it.
_KILL_GROUP = "read line; kill -s KILL 0"
_REMOVE_FOLDER = 'read line; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }'


@dataclass(frozen=True)
class Tool:
    version: str
    path: Path

    @property
    def release(self) -> tuple[int, ...]:
        """Its major and minor number. An unknown version is older than any other."""
        return tuple(map(int, re.findall(r"\d+", self.version)[:2]))


def find_program(name: str | Path, option: str, version: str = r"\d+\.\d+") -> Tool | None:
    """A program on PATH. `version` is a pattern for that part of what `option` makes it print."""
    if not (path := shutil.which(name)):
        return None
    done = run_tool([path, option])
    found = re.search(version, done.stdout + done.stderr)
    return Tool(
        found[found.lastindex or 0] if found else "of unknown version", Path(path).absolute()
    )


def find_package(name: str, extra: str) -> Tool:
    """A Python package that the extra brings."""
    from importlib import metadata

    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise ToolError(f"{name} is not installed", advice=install_advice(extra)) from None
    return Tool(package.version, Path(str(package.locate_file(""))))


def find_abc() -> Tool:
    """ABC: the one in the pyosys package, or else one on PATH."""
    with contextlib.suppress(ToolError):
        package = find_package("pyosys", "prove")
        if path := shutil.which("yosys-abc", path=package.path / "pyosys"):
            return Tool(f"of Yosys {package.version}", Path(path))
    for name in ("yosys-abc", "berkeley-abc", "abc"):
        if path := shutil.which(name):
            return Tool("of unknown version", Path(path).absolute())
    raise ToolError(
        "ABC, the model checker, is not installed",
        advice=f"{install_advice('prove')}\nWhere pyosys has no wheel, put yosys-abc on PATH.",
    )


@contextlib.contextmanager
def watchdog(script: str, *arguments: str) -> Iterator["subprocess.Popen[bytes] | None"]:
    """A shell that leads a new process group, which is killed when the block ends.

    Windows has neither, and gets None.
    """
    if os.name != "posix":
        yield None
        return
    with subprocess.Popen(
        ["/bin/sh", "-c", script, "twoflop-watchdog", *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,
    ) as shell:
        try:
            yield shell
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(shell.pid, signal.SIGKILL)


@contextlib.contextmanager
def scratch_folder(parent: Path | None = None, prefix: str = "twoflop-") -> Iterator[Path]:
    """A temporary folder that is removed when the block ends, or when twoflop is killed."""
    scratch = tempfile.TemporaryDirectory(prefix=prefix, dir=parent, ignore_cleanup_errors=True)
    with watchdog(_REMOVE_FOLDER, scratch.name), scratch:
        yield Path(scratch.name)


@contextlib.contextmanager
def started_tool(
    command: Sequence[str | Path],
    folder: Path | None = None,
    env: Mapping[str, str] | None = None,
    **options: Any,
) -> Iterator["subprocess.Popen[str]"]:
    """Start a tool. It and its children are killed when the block ends. `options` go to `Popen`."""
    with contextlib.ExitStack() as cleanup:
        # A tool that is killed cannot remove its temporary files, so it gets a folder for them.
        scratch = cleanup.enter_context(scratch_folder())
        environment = {**(os.environ if env is None else env), "TMPDIR": str(scratch)}
        with watchdog(_KILL_GROUP) as leader:
            try:
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    process_group=leader.pid if leader else None,
                    text=True,
                    errors="surrogateescape",
                    **{"stdin": subprocess.DEVNULL, **options},
                )
            except OSError as error:
                raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None
            cleanup.enter_context(process)
            cleanup.callback(process.kill)
            yield process


def run_tool(
    command: Sequence[str | Path],
    folder: Path | None = None,
    env: Mapping[str, str] | None = None,
    *,
    stdin: str = "",
    on_line: Callable[[str], object] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end, and keep its output.

    `on_line` gets each line as it comes. Standard error is then merged into `stdout`, and
    there can be no `stdin`.
    """
    assert not (stdin and on_line)
    with started_tool(
        command,
        folder,
        env,
        stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if on_line else subprocess.PIPE,
    ) as process:
        if on_line is None:
            stdout, stderr = process.communicate(stdin or None)
        else:
            assert process.stdout
            lines = []
            for line in process.stdout:
                on_line(line)
                lines.append(line)
            stdout, stderr = "".join(lines), ""
        return subprocess.CompletedProcess(command, process.wait(), stdout, stderr)


def announce_compiling(line: str) -> None:
    """An `on_line` for YoWASP's tools, which tells the user why their first run is slow."""
    if tool := re.match(r"Preparing to run (\S+)\.", line):
        print(
            f"{tool[1]} is being compiled for this machine, once. That can take a minute.",
            file=sys.stderr,
        )
