"""Changes one of the autoscheduler's decisions at a time, and keeps each change that is quicker."""

from __future__ import annotations

import time
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.search import write_schedule
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.tune.trials import Trials

_LEAST_GAIN = 0.98  # Anything closer may be noise.
_MOST_REPEATS = 200  # Draws in a row that give no new schedule.
_PATIENCE = 5  # A candidate gets this many times as long as the first schedule took.


class Attempt(NamedTuple):
    change: str
    source: str
    seconds: float | None  # For a call.
    is_best: bool = False
    failure: str = ""


def climb(trials: Trials, target: Target, parallelism: int, budget: float) -> Iterator[Attempt]:
    """The first attempt is the autoscheduler's own schedule, which is timed whatever the budget."""
    deadline, random = time.monotonic() + budget, Random(0)
    choices = Choices()
    source = write_schedule(trials.outputs, target, parallelism, choices)
    trials.take_as_reference(write_schedule(trials.outputs, target, 1, is_plain=True), None)
    start = time.monotonic()
    seconds = trials.seconds_for(source, None)
    patience = _PATIENCE * (time.monotonic() - start) + 1
    yield Attempt("the autoscheduler's choices", source, seconds, is_best=True)
    seen, repeats = {source}, 0
    while repeats < _MOST_REPEATS and time.monotonic() < deadline:
        changes = _draw_changes(choices, random, count=1 + repeats // 20 % 3)
        other = Choices(choices.overrides | changes)
        candidate = write_schedule(trials.outputs, target, parallelism, other)
        repeats = repeats + 1 if candidate in seen else 0
        if repeats:
            continue
        seen.add(candidate)
        label = ", ".join(f"{key}: {value}" for key, value in changes.items())
        try:
            taken = trials.seconds_for(candidate, min(patience, deadline - time.monotonic()))
            if taken < _LEAST_GAIN * seconds:
                # The machine may just have been quieter, so the gain has to show twice.
                seconds = min(seconds, trials.seconds_for(source, patience))
                taken = max(taken, trials.seconds_for(candidate, patience))
        except HalideError as error:
            if time.monotonic() < deadline:
                yield Attempt(label, candidate, None, failure=error.message.splitlines()[-1])
            continue
        is_best = taken < _LEAST_GAIN * seconds
        if is_best:
            choices, source, seconds = other, candidate, taken
        yield Attempt(label, candidate, taken, is_best)


def _draw_changes(choices: Choices, random: Random, count: int) -> dict[str, int]:
    """Costly stages are drawn more often, and so are values near the present one."""
    moves, weights = [], []
    for key, (taken, others, weight) in choices.decisions.items():
        largest = 2 * max([taken, *others])
        for value in others:
            small, large = sorted((taken or largest, value or largest))
            moves.append((key, value))
            weights.append((weight + 1) ** 0.75 * small / large)
    return dict(random.choices(moves, weights, k=count)) if moves else {}
