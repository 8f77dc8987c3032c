"""Checks one library for one target: runs the cases, and shrinks and explains those that fail."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from halogen_build.analysis.calls import reachable_functions
from halogen_build.check.blame import Blame, blame
from halogen_build.check.cases import Case, awkward_cases
from halogen_build.check.judge import Judge, Outcome, Settings, Verdict
from halogen_build.check.signature import Signature
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.trial.emulation import CannotRunError
from halogen_build.trial.layout import size_text

_EVERY_EXTENT_UP_TO = 16  # Beyond this, the smallest that fails is found by halving.


class Finding(NamedTuple):
    case: Case  # The smallest that was found to fail in this way.
    outcome: Outcome
    blame: Blame


@dataclass
class Survey:
    outcomes: list[tuple[Case, Outcome]] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # One for each kind of failure.

    def count(self, verdict: Verdict) -> int:
        return sum(outcome.verdict is verdict for _, outcome in self.outcomes)


class Surveyor:
    def __init__(
        self,
        build: Callable[[], Program],
        target: Target,
        settings: Settings,
        progress: Callable[[str], None],
    ) -> None:
        self._build, self._target = build, target
        self._settings, self._progress = settings, progress

    def survey(self, program: Program, sizes: Sequence[tuple[int, ...]]) -> Survey:
        """With no sizes, it chooses them."""
        for function in reachable_functions(program.outputs):
            if function.extern:
                symbol = function.extern.symbol
                raise CannotRunError(f"The reference evaluator cannot call {symbol}, an extern.")
        self._progress("compiling")
        with Judge(program, self._target, self._settings) as judge:
            return self._survey(judge, sizes)

    def _survey(self, judge: Judge, sizes: Sequence[tuple[int, ...]]) -> Survey:
        survey = Survey()
        cases = [_given_case(size, judge.signature) for size in sizes]
        survey.outcomes += self._run(judge, cases or awkward_cases(judge.signature))
        if not sizes and survey.count(Verdict.DECLINED) == len(survey.outcomes):
            survey.outcomes += self._run(judge, [Case(judge.signature.estimated_size())])
        firsts: dict[Verdict, tuple[Case, Outcome]] = {}
        for case, outcome in survey.outcomes:
            if outcome.verdict.is_finding:
                firsts.setdefault(outcome.verdict, (case, outcome))
        for case, outcome in firsts.values():
            if not sizes and outcome.verdict is not Verdict.HANG:
                case, outcome = self._shrink(judge, case, outcome)
            survey.findings.append(Finding(case, outcome, self._blame(case, outcome)))
        return survey

    def _run(self, judge: Judge, cases: Sequence[Case]) -> Iterator[tuple[Case, Outcome]]:
        deadline = time.monotonic() + self._settings.seconds
        for number, case in enumerate(cases):
            if number and time.monotonic() > deadline:
                yield case, Outcome(Verdict.SKIPPED, "There was no time left.")
                continue
            self._progress(f"case {number + 1} of {len(cases)}: {case}")
            outcome, is_new = judge.judge(case)
            if is_new:
                yield case, outcome

    def _shrink(self, judge: Judge, case: Case, outcome: Outcome) -> tuple[Case, Outcome]:
        deadline = time.monotonic() + self._settings.seconds

        def adopt(smaller: Case) -> bool:
            nonlocal case, outcome
            if time.monotonic() > deadline:
                return False
            self._progress(f"shrinking {case}")
            other, _ = judge.judge(smaller)
            if other.verdict is outcome.verdict:
                case, outcome = smaller, other
            return case == smaller

        before = None
        while case != before:
            before = case
            any(map(adopt, case.plainer()))
            for axis in reversed(range(len(case.size))):
                if axis in judge.signature.channels:
                    continue
                passing = 0
                while passing + 1 < case.size[axis]:
                    halfway = (passing + case.size[axis]) // 2
                    extent = passing + 1 if passing < _EVERY_EXTENT_UP_TO else halfway
                    if not adopt(case.with_extent(axis, extent)):
                        passing = extent
        return case, outcome

    def _blame(self, case: Case, outcome: Outcome) -> Blame:
        if outcome.verdict is Verdict.UNSTABLE:
            return Blame([], is_finished=True)

        def still_fails(program: Program) -> bool:
            with Judge(program, self._target, self._settings) as judge:
                other, _ = judge.judge(case)
            if outcome.verdict is Verdict.REFUSED:
                return other[:2] == outcome[:2]
            if other.verdict in (Verdict.REFUSED, Verdict.DECLINED, Verdict.SKIPPED):
                raise HalideError(other.message)
            return other.verdict.is_finding

        seconds = self._settings.seconds
        return blame(self._build, still_fails, outcome.message, seconds, self._progress)


def _given_case(size: tuple[int, ...], signature: Signature) -> Case:
    if len(size) > signature.rank:
        message = f"The size {size_text(size)} has too many extents for {signature.program.name}."
        raise HalideError(message, hint=f"It takes at most {signature.rank}.")
    rest = (signature.channels.get(axis, 1) for axis in range(len(size), signature.rank))
    return Case((*size, *rest))
