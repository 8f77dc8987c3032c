"""Finds the directives that a failure needs, by building the pipeline without them."""

from __future__ import annotations

import time
import warnings
from collections.abc import Callable
from typing import NamedTuple

from halogen_build.check.directives import PROMISE, Directive, build_without
from halogen_build.pipeline.program import Program

# With these, the user vouches for something that the compiler would otherwise check.
VOUCHERS = ("allow_race_conditions", "atomic", PROMISE)


class Blame(NamedTuple):
    directives: list[Directive]  # Without any one of them, the failure goes away.
    is_finished: bool


def blame(
    build: Callable[[], Program],
    still_fails: Callable[[Program], bool],
    message: str,
    seconds: float,
    progress: Callable[[str], None],
) -> Blame:
    """`message` is the failure's. A directive whose line it names is tried first."""
    _, directives = build_without(build, ())
    search = _Search(build, still_fails, seconds, progress)
    everything = list(range(len(directives)))
    named = [n for n, each in enumerate(directives) if f"{each.location} " in message]
    vouchers = [n for n, each in enumerate(directives) if each.name in VOUCHERS]
    for suspects in (named, vouchers, everything):
        if responsible := search.among(suspects):
            return Blame([directives[n] for n in sorted(responsible)], not search.is_out_of_time)
    return Blame([], not search.is_out_of_time)


class _Search:
    def __init__(
        self,
        build: Callable[[], Program],
        still_fails: Callable[[Program], bool],
        seconds: float,
        progress: Callable[[str], None],
    ) -> None:
        self._build, self._still_fails, self._progress = build, still_fails, progress
        self._deadline = time.monotonic() + seconds
        self._dropped: frozenset[int] = frozenset()  # The failure needs none of these.
        self._answers: dict[frozenset[int], bool | None] = {}
        self.is_out_of_time = False

    def among(self, suspects: list[int]) -> list[int]:
        """A directive that others build on can be tried only after those have gone."""
        responsible: list[int] = []
        suspects = [n for n in suspects if n not in self._dropped]
        while suspects:
            before = self._dropped
            needed, suspects = self._halve(suspects)
            responsible += needed
            if self._dropped == before:
                break
        return responsible

    def _halve(self, suspects: list[int]) -> tuple[list[int], list[int]]:
        """Those that are needed, and those without which there is no pipeline to try."""
        needed, undecided, groups = list[int](), list[int](), [suspects]
        while groups:
            group = groups.pop()
            fails = self._fails_without(self._dropped.union(group))
            if fails:
                self._dropped = self._dropped.union(group)
            elif len(group) > 1:
                groups += group[: len(group) // 2], group[len(group) // 2 :]
            else:
                (undecided if fails is None else needed).extend(group)
        return needed, sorted(undecided)

    def _fails_without(self, dropped: frozenset[int]) -> bool | None:
        """None if there is no answer."""
        if dropped not in self._answers:
            if self._answers and time.monotonic() > self._deadline:
                self.is_out_of_time = True
                return None
            self._progress(f"looking for the directive, build {len(self._answers) + 1}")
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    program, _ = build_without(self._build, dropped)
                    self._answers[dropped] = self._still_fails(program)
            except Exception:  # The generator's own code may count on a directive too.
                self._answers[dropped] = None
        return self._answers[dropped]
