"""Changes the autoscheduler's decisions, and keeps each change that wins a race against the best.

Candidates are compiled in batches on every core, and then timed while nothing else runs.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.search import write_schedule
from halogen_build.support.errors import HalideError
from halogen_build.toolchain.workers import available_cores
from halogen_build.trial.isolation import several_within
from halogen_build.tune.moves import Guide, Moves
from halogen_build.tune.race import FEWEST_ROUNDS, Result, race
from halogen_build.tune.trials import SECONDS_IN_A_TURN, Trials

# A candidate gets so many times as long as the first schedule took, and so many seconds more.
_PATIENCE, _GRACE = 2, 2
_LARGEST_BATCH = 8
_SECONDS_TO_START_A_BATCH = 1.5
_ROUNDS, _SECONDS_FOR_A_RACE = 16, 0.5
_FINAL_ROUNDS, _FINAL_SHARE, _FINALISTS = 400, 0.07, 4
_NEAR = 1.02
_MOST_IDLE_BATCHES = 12  # In a row, with no new code.


class Candidate(NamedTuple):
    choices: Choices
    source: str
    code: bytes  # Empty if the source had been seen before.


class Attempt(NamedTuple):
    change: str
    source: str
    seconds: float | None  # For a call, at the speed that the machine had at the start.
    is_best: bool = False
    failure: str = ""


class Climb:
    def __init__(self, trials: Trials, parallelism: int, budget: float) -> None:
        self._trials, self._parallelism = trials, parallelism
        self._deadline = time.monotonic() + budget * (1 - _FINAL_SHARE)
        self._final_seconds = budget * _FINAL_SHARE
        self._guide = Guide()
        self._holders: list[Candidate] = []
        self._sources: set[str] = set()
        self._codes: set[int] = set()
        self._near_misses: list[tuple[float, Candidate]] = []  # The quickest first.
        self._compile_seconds = self._turn_seconds = self._seconds = 0.0
        self._turn_limit: float | None = None
        self._by_hand = b""
        self.untuned_seconds = 0.0
        self.hand: Attempt | None = None

    def attempts(self, compile_by_hand: Callable[[], bytes]) -> Iterator[Attempt]:
        """The first is the autoscheduler's own schedule, which is timed whatever the budget.

        `compile_by_hand` is called in a fork, and gives nothing if there is no such schedule.
        """
        yield self._start(compile_by_hand)
        idle = 0
        while idle < _MOST_IDLE_BATCHES and self._has_time_for(1):
            batch, failures = self._compile_batch()
            idle = 0 if batch else idle + 1
            yield from failures
            if batch:
                yield from self._challenge(batch)
        yield from self._final()

    def _start(self, compile_by_hand: Callable[[], bytes]) -> Attempt:
        trials = self._trials
        trials.take_as_reference(write_schedule(trials.outputs, trials.target, 1, is_plain=True))
        works = partial(self._build, Choices()), lambda: Candidate(Choices(), "", compile_by_hand())
        start = time.monotonic()
        for position, outcome in several_within(None, works, available_cores()):
            if not isinstance(outcome, HalideError):
                if position:
                    self._by_hand = outcome.code
                else:
                    self._compile_seconds = time.monotonic() - start
                    self._hold(outcome, [])
            elif position:
                self.hand = Attempt("", "", None, failure=outcome.message.splitlines()[-1])
            else:
                raise outcome
        first, start = self._holders[0], time.monotonic()
        self._sources.add(first.source)
        self._codes.add(hash(first.code))
        self._seconds = self.untuned_seconds = min(self._turn(first.code) for _ in range(3))
        self._turn_seconds = max(2 * self._seconds, SECONDS_IN_A_TURN)
        self._turn_limit = _PATIENCE * (time.monotonic() - start) + _GRACE
        return Attempt("the autoscheduler's choices", first.source, self._seconds, is_best=True)

    def _build(self, choices: Choices) -> Candidate:
        trials = self._trials
        source = write_schedule(trials.outputs, trials.target, self._parallelism, choices)
        return Candidate(
            choices, source, b"" if source in self._sources else trials.compile(source)
        )

    def _turn(self, code: bytes) -> float:
        is_trusted = any(code == each.code for each in self._holders)
        return self._trials.turn(code, None if is_trusted else self._turn_limit)

    def _hold(self, candidate: Candidate, runners_up: list[Moves]) -> None:
        self._holders.append(candidate)
        self._guide.start_from(candidate.choices.decisions, runners_up)

    def _has_time_for(self, candidates: int) -> bool:
        """To compile one more, and then to race so many."""
        racing = (candidates + 1) * FEWEST_ROUNDS * self._turn_seconds
        return time.monotonic() + self._compile_seconds + racing < self._deadline

    def _compile_batch(self) -> tuple[list[tuple[Moves, Candidate]], list[Attempt]]:
        """The candidates that have new code, and the failures."""
        guide, jobs, start = self._guide, available_cores(), time.monotonic()
        choices = self._holders[-1].choices
        started: list[Moves] = []
        batch: list[tuple[Moves, Candidate]] = []
        failures = []

        def works() -> Iterator[Callable[[], Candidate]]:
            for moves in guide.proposals():
                started.append(moves)
                yield partial(self._build, choices.with_changes(guide.overrides(moves)))
                if len(started) >= jobs and not has_room():
                    return

        def has_room() -> bool:
            is_early = time.monotonic() < start + _SECONDS_TO_START_A_BATCH
            size = len(batch) + jobs
            return is_early and size <= _LARGEST_BATCH and self._has_time_for(size)

        limit = min(_PATIENCE * self._compile_seconds + _GRACE, self._deadline - start)
        for position, outcome in several_within(limit, works(), jobs):
            moves = started[position]
            if isinstance(outcome, HalideError):
                guide.learn(moves, math.inf)
                if time.monotonic() < self._deadline:
                    cause = outcome.message.splitlines()[-1]
                    failures.append(Attempt(_label(moves), "", None, failure=cause))
                continue
            self._sources.add(outcome.source)
            if outcome.code and hash(outcome.code) not in self._codes:
                self._codes.add(hash(outcome.code))
                batch.append((moves, outcome))
            else:
                guide.learn(moves, None)
        return batch, failures

    def _challenge(self, batch: list[tuple[Moves, Candidate]]) -> Iterator[Attempt]:
        holder, codes = self._holders[-1].code, [each.code for _, each in batch]
        seconds = max(_SECONDS_FOR_A_RACE, self._compile_seconds / 3)
        _, results = race(self._turn, holder, codes, _ROUNDS, seconds)
        batch.sort(key=lambda entry: results[entry[1].code].ratio)
        winners = [entry for entry in batch if results[entry[1].code].has_won]
        best, before = winners[0][1] if winners else None, self._seconds
        for moves, candidate in reversed(batch):
            ratio = results[candidate.code].ratio
            self._guide.learn(moves, ratio)
            if candidate is not best and ratio < _NEAR:
                self._near_misses.append((before * ratio, candidate))
        self._near_misses = sorted(self._near_misses, key=lambda entry: entry[0])[:_FINALISTS]
        if best:
            self._hold(best, [moves for moves, _ in winners[1:]])
            self._seconds *= results[best.code].ratio
        for moves, candidate in reversed(batch):
            result = results[candidate.code]
            yield _attempt(_label(moves), candidate.source, before, result, candidate is best)

    def _final(self) -> Iterator[Attempt]:
        """Luck may have decided a race, so the quickest few race the first again, for longer."""
        first = self._holders[0]
        room = self._final_seconds / (_ROUNDS * self._turn_seconds) - 2
        holders = self._holders[:0:-1][: int(min(max(room, 1), _FINALISTS))]
        others = [each for _, each in self._near_misses[: int(max(room - len(holders), 0))]]
        codes = [each.code for each in (*holders, *others)]
        codes += {self._by_hand} - {b"", first.code}
        results = {first.code: Result([1.0])}
        if codes:
            seconds = self._final_seconds
            own, raced = race(self._turn, first.code, codes, _FINAL_ROUNDS, seconds, False)
            self.untuned_seconds, results = own, results | raced
        if self._by_hand:
            self.hand = _attempt("", "", self.untuned_seconds, results[self._by_hand])
        # A holder has proved itself once already, so it need only be ahead.
        allowed = first, *holders, *(each for each in others if results[each.code].has_won)
        best = min(allowed, key=lambda each: results[each.code].ratio)
        if codes:
            change = "the autoscheduler's choices" if best is first else "the quickest finalist"
            label = f"{change}, timed again"
            yield _attempt(label, best.source, self.untuned_seconds, results[best.code], True)


def _attempt(
    change: str, source: str, holder_seconds: float, result: Result, is_best: bool = False
) -> Attempt:
    seconds = None if result.failure else holder_seconds * result.ratio
    return Attempt(change, source, seconds, is_best, result.failure)


def _label(moves: Moves) -> str:
    return ", ".join(map(str, moves))
