"""The steps from source files to a circuit."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from twoflop.hdl.errors import InputError
from twoflop.hdl.formats.files import read_bytes
from twoflop.hdl.formats.verilog.slang.assembly import Assembly
from twoflop.hdl.formats.verilog.slang.compiling import (
    compile_top,
    find_top,
    unpacked_ports,
    with_typed_parameters,
)
from twoflop.hdl.formats.verilog.slang.hierarchy import Hierarchy
from twoflop.hdl.formats.verilog.slang.inventory import assertions_in, left_out
from twoflop.hdl.formats.verilog.slang.parsing import Parsed, parse
from twoflop.hdl.formats.verilog.slang.signals import Signals
from twoflop.hdl.formats.verilog.slang.view import View
from twoflop.hdl.formats.verilog.source import VerilogFiles
from twoflop.hdl.ir.circuit import Circuit, Skipped

_GUARD = re.compile(rb"SYNTHESIS|(translate|synthesis)_off")


class Reading:
    """The source, parsed. `source` names its top module and every file that it needs."""

    def __init__(self, source: VerilogFiles) -> None:
        self._given = source
        self.hardware = parse(source, synthesis=True)
        self.memory_files: list[tuple[str, str]] = []  # known after `lower`
        try:
            source = replace(source, top=find_top(source, self._views()))
        except InputError:
            if not self.hardware.errors:
                raise
            if not source.top:
                raise self.hardware.error(self.hardware.errors[0]) from None
        files = dict.fromkeys(file for view in self._views() for file in view.files)
        self.source = with_typed_parameters(replace(source, files=tuple(files)), self.hardware)

    @cached_property
    def _simulation(self) -> Parsed | None:
        """The source as a simulator sees it, if that can differ."""
        if any(_GUARD.search(read_bytes(file)) for file in self.hardware.files_read):
            return parse(self._given, synthesis=False)
        return None

    def _views(self) -> Iterator[Parsed]:
        yield self.hardware
        if self._simulation:
            yield self._simulation

    @property
    def files_read(self) -> list[Path]:
        return list(dict.fromkeys(file for view in self._views() for file in view.files_read))

    def assertions(self, reason: str) -> list[Skipped]:
        """All in the top module and in what it may instantiate, as if none were run."""
        found, modules = {}, [self.source.top]
        for view in self._views():
            for name in modules:
                if definition := view.definitions.get(name):
                    modules += sorted(view.instantiated(definition).difference(modules))
                    for each in assertions_in(definition):
                        place = view.place(each.keyword.location)
                        skipped = Skipped(
                            kind=each.kind, name=each.name(view, name), reason=reason, place=place
                        )
                        found[each.identity(view)] = skipped
        return [*found.values(), *left_out(self._views(), modules)]

    def lower(self) -> Circuit:
        compiled = compile_top(self.hardware, self.source)
        if compiled.errors:
            raise compiled.errors[0]
        signals = Signals()
        views = [View(compiled, self.source, signals, None)]
        hierarchy = Hierarchy(views[0])
        inputs, outputs = hierarchy.lower()
        modules = hierarchy.modules | self._add_guarded_assertions(views, signals)
        for view in views:
            self.memory_files += view.memory_files
        parts = Assembly(signals).parts(views, inputs, outputs)
        parts = replace(parts, skipped=(*parts.skipped, *left_out(self._views(), modules)))
        source = replace(self.source, unpacked_ports=unpacked_ports(compiled.top))
        memories = (each.declared for each in signals.arrays if each.is_memory)
        return signals.draft.finish(parts, source, [each.name for each in memories if each.public])

    def _add_guarded_assertions(self, views: list[View], signals: Signals) -> set[str]:
        """Add a simulator's view if it has assertions of its own, and return its modules."""
        parsed, draft = self._simulation, signals.draft
        if parsed is None:
            return set()
        notes = dict(draft.notes)
        known = {each.identity(self.hardware) for each in assertions_in(self.hardware.tree.root)}
        is_more = any(
            each.identity(parsed) not in known for each in assertions_in(parsed.tree.root)
        )
        modules: set[str] = set()
        if is_more or (known and parsed.instantiated() != self.hardware.instantiated()):
            try:
                view = View(compile_top(parsed, self.source), self.source, signals, views[0])
                hierarchy = Hierarchy(view)
                hierarchy.lower()
            except InputError as error:
                reason = str(error).partition("\n")[0]
                seen = {each.place for each in views[0].samples}
                for number, each in enumerate(self.assertions(reason)):
                    if each.place not in seen:
                        views[0].skipped["", (Path(), number, 0)] = each
            else:
                views.append(view)
                modules = hierarchy.modules
                for variable in signals.variables:
                    # It may be one that the faulty part of the source would drive.
                    if variable.bench and not (variable.drivers or variable.flip_flops):
                        variable.refusal = variable.refusal or view.failure
        draft.notes = notes
        if parsed.errors:
            fault = parsed.error(parsed.errors[0])
            text = f"assertions may be missed in the code that synthesis leaves out: {fault.reason}"
            draft.note(text, fault.place)
        return modules
