"""Decides the checks of a design's crossings: lanes hunt them, and the solver proves the rest.

The crossings of one instance are put to the solver together, first on the smallest cut of their
cone. Where that fails, the next larger one is tried, and at last the whole design.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from twoflop.cosim.cdc.cuts import Cones, Cut, scope_of
from twoflop.cosim.cdc.result import CrossingStatus, Finding
from twoflop.cosim.prove.lemmas import decide
from twoflop.cosim.prove.obligations import Obligations
from twoflop.cosim.prove.result import TOO_LARGE
from twoflop.cosim.prove.simulation import Simulated, simulated
from twoflop.cosim.prove.solver import solve
from twoflop.hdl.crossings.crossing import Crossing
from twoflop.hdl.lower.blasting import TooManyGates, is_too_large
from twoflop.hdl.model.reachability import Answer, Reach, Reachability, Witness

_FIRST_TURN, _GROWTH = 3.0, 4  # seconds for one problem, and from round to round
_NAMES_SHOWN = 3


@dataclass(eq=False)
class _Group:
    """Crossings that share their cuts. The level after the last cut is the whole design."""

    levels: dict[Crossing, int]  # the first at which each is not known to fail
    cuts: Sequence[Cut]
    too_large: set[int] = field(default_factory=set)


class Decisions:
    def __init__(
        self,
        obligations: Obligations,
        findings: Sequence[Finding],
        progress: Callable[[Finding], None],
        stop: Callable[[], bool],
    ) -> None:
        """Each of the crossings has a check in the design."""
        self._obligations, self._progress, self._stop = obligations, progress, stop
        self._run, self._cones = obligations.run, Cones(obligations.setup.circuit)
        numbers = {each.name: number for number, each in enumerate(self._run.monitors)}
        self.findings = {each.crossing: each for each in findings}
        self.numbers = {each: numbers[each.name] for each in self.findings}
        self.simulated = Simulated()
        self.witnesses: dict[Crossing, Witness] = {}
        self._deadline = 0.0

    def _note(self, finding: Finding) -> None:
        if finding != self.findings[finding.crossing]:
            self.findings[finding.crossing] = finding
            self._progress(finding)

    def _decide(self, crossing: Crossing, status: CrossingStatus, method: str) -> None:
        self._note(
            replace(self.findings[crossing], status=status, method=method, depth=0, remark="")
        )

    def _is_open(self, crossing: Crossing) -> bool:
        return self.findings[crossing].status == "held"

    def _seconds_left(self) -> float:
        return 0 if self._stop() else max(0, self._deadline - time.monotonic())

    def hunt(self, seconds: float, long: bool = False) -> None:
        """A `long` hunt is for what the solver has left: lanes get past a timer that it cannot."""
        if self._stop() or not any(map(self._is_open, self.findings)):
            return
        obligations = self._obligations
        found = simulated(
            obligations.setup,
            self._run,
            obligations.max_ratio,
            seconds=seconds,
            stop=self._stop,
            long=long,
            lenient=[n for each, n in self.numbers.items() if self._is_open(each)],
        )
        for crossing, number in self.numbers.items():
            if number in found.failures:
                self._decide(crossing, "failed", "simulation")
        before = self.simulated
        self.simulated = replace(
            before if long else found,
            failures=found.failures | before.failures,
            exercised=found.exercised | before.exercised,
        )

    @cached_property
    def _groups(self) -> list[_Group]:
        together: dict[object, list[Crossing]] = defaultdict(list)
        for each in self.findings:
            clocks = frozenset([each.source_clock, each.target_clock])
            together[None if self._cones.is_small else (scope_of(each), clocks)].append(each)
        return [
            _Group(dict.fromkeys(each, 0), list(self._cones.cuts(each)) if key else [])
            for key, each in together.items()
        ]

    def _question(self, group: _Group, level: int, question: Reachability) -> Reachability:
        is_whole = level == len(group.cuts)
        return question if is_whole else self._cones.applied(group.cuts[level], question)

    def _take(self, group: _Group, level: int, crossing: Crossing, answer: Answer) -> None:
        finding, is_whole = self.findings[crossing], level == len(group.cuts)
        if answer.reach is Reach.NEVER:
            assert finding.status != "failed", finding
            self._decide(crossing, "proved", answer.method)
        elif answer.witness and is_whole:
            self.witnesses[crossing] = answer.witness
            self._decide(crossing, "failed", answer.method)
        elif answer.witness:
            group.levels[crossing] = level + 1
            self._note(replace(finding, remark=_only_when_cut(group.cuts[level])))
        elif finding.status == "held":
            self._note(replace(finding, depth=max(finding.depth, answer.depth)))

    def _turn(
        self, group: _Group, level: int, asked: Sequence[Crossing], seconds: float, learn: bool
    ) -> None:
        if not (asked and self._seconds_left()) or level in group.too_large:
            return
        whole = self._run.question([self._run.goal(self.numbers[each]) for each in asked])
        question = self._question(group, level, whole)
        seconds = min(seconds, self._seconds_left())

        def take(index: int, answer: Answer) -> None:
            self._take(group, level, asked[index], answer)

        try:
            if learn:
                decide(question, self.simulated, seconds=seconds, stop=self._stop, on_answer=take)
            else:
                solve(question, seconds=seconds, stop=self._stop, on_answer=take)
        except TooManyGates:
            group.too_large.add(level)
            for each in filter(self._is_open, asked):
                self._note(replace(self.findings[each], method=TOO_LARGE))

    def _climb(self, group: _Group, seconds: float, is_first: bool) -> None:
        whole = len(group.cuts)
        for level in range(whole + 1):
            asked = [c for c, at in group.levels.items() if at == level and self._is_open(c)]
            if is_first and not group.cuts:
                # The solver's run to a failure is much shorter than a lane's.
                asked = list(group.levels)
            self._turn(group, level, asked, seconds, learn=not is_first)
        if not is_first:
            # A cut can be the harder problem, since it lacks what keeps the real design simple.
            stuck = [c for c, at in group.levels.items() if at < whole and self._is_open(c)]
            self._turn(group, whole, stuck, seconds / _GROWTH, learn=False)

    def _has_work(self, group: _Group) -> bool:
        levels = (at for each, at in group.levels.items() if self._is_open(each))
        return not group.too_large.issuperset(levels)

    def prove(self, seconds: float) -> None:
        """In rounds with ever longer turns, so that a hard crossing keeps no easy one open."""
        self._deadline, turn = time.monotonic() + seconds, _FIRST_TURN
        for group in self._groups:
            self._climb(group, turn, is_first=True)
        while self._seconds_left() and (groups := list(filter(self._has_work, self._groups))):
            turn *= _GROWTH
            for done, group in enumerate(groups):
                share = self._seconds_left() / (len(groups) - done)
                is_last = share < _GROWTH * turn or (len(groups) == 1 and not group.cuts)
                self._climb(group, share if is_last else turn, is_first=False)

    def mark_vacuous(self, seconds: float) -> None:
        """Those that are proved, and whose source provably never changes."""
        self._deadline, exercised = time.monotonic() + seconds, self.simulated.exercised
        for group in self._groups:
            proved = (each for each in group.levels if self.findings[each].status == "proved")
            unseen = [each for each in proved if self.numbers[each] not in exercised]
            if not (unseen and self._seconds_left()):
                continue
            level = max(group.levels[each] for each in unseen)
            whole = self._run.question([self._run.arises(self.numbers[each]) for each in unseen])
            turn = min(_FIRST_TURN, self._seconds_left())
            if is_too_large(question := self._question(group, level, whole)):
                continue
            answers = solve(question, seconds=turn, stop=self._stop)
            for each, answer in zip(unseen, answers, strict=True):
                self._note(replace(self.findings[each], vacuous=answer.reach is Reach.NEVER))


def _only_when_cut(cut: Cut) -> str:
    names, more = cut.boundary[:_NAMES_SHOWN], len(cut.boundary[_NAMES_SHOWN:])
    listed = ", ".join(map(repr, names)) + f" and {more:,} more" * bool(more)
    return f"it fails if {listed} could do anything, but no such run of the whole design was found"
