"""Finds and runs outside tools, and ends them with their children when twoflop ends."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from twoflop.hdl.errors import ToolError, install_advice

# Leads a tool's process group, and kills the group when its standard input closes. The system
# closes that pipe however twoflop ends, even by SIGKILL.
_WATCHDOG = ("/bin/sh", "-c", "read line; kill -s KILL 0")


@dataclass(frozen=True)
class Tool:
    version: str
    path: Path


def find_package(name: str, extra: str) -> Tool:
    """A Python package that the extra brings."""
    try:
        package = metadata.distribution(name)
    except metadata.PackageNotFoundError:
        raise ToolError(f"{name} is not installed", advice=install_advice(extra)) from None
    return Tool(package.version, Path(str(package.locate_file(""))))


@contextlib.contextmanager
def _process_group() -> Iterator[int | None]:
    """A new process group, which is killed when the block ends. Windows has none."""
    if os.name != "posix":
        yield None
        return
    with subprocess.Popen(_WATCHDOG, stdin=subprocess.PIPE, process_group=0) as watchdog:
        try:
            yield watchdog.pid
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(watchdog.pid, signal.SIGKILL)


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
        scratch = tempfile.TemporaryDirectory(prefix="twoflop-", ignore_cleanup_errors=True)
        environment = {
            **(os.environ if env is None else env),
            "TMPDIR": cleanup.enter_context(scratch),
        }
        with _process_group() as group:
            try:
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=environment,
                    process_group=group,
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
    on_line: Callable[[str], object] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end, and keep its output.

    `on_line` gets each line as it comes. Standard error is then merged into `stdout`.
    """
    errors = subprocess.STDOUT if on_line else subprocess.PIPE
    with started_tool(command, folder, env, stdout=subprocess.PIPE, stderr=errors) as process:
        if on_line is None:
            stdout, stderr = process.communicate()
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
