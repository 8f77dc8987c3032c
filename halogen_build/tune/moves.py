"""Ranks the changes that could be made to the autoscheduler's decisions, and learns as it goes."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import count
from random import Random
from typing import NamedTuple

from halogen_build.autoschedule.choices import Decision, Key

_SINGLES_FIRST, _SINGLES_FOR_EACH_MIXTURE = 24, 3
_MOST_REVERSALS = 4  # The model is seldom wrong about more decisions at once.
_MOST_REPEATS = 100  # Draws in a row that give no new mixture.


class Move(NamedTuple):
    """One decision, or with no subject all on that topic."""

    subject: str
    topic: str
    value: int

    def __str__(self) -> str:
        return f"{self.subject or 'every'} {self.topic}: {self.value:d}"


Moves = tuple[Move, ...]


class Guide:
    def __init__(self) -> None:
        self._random = Random(0)
        self._ratios: dict[Move, float] = {}  # From the last time that it was tried alone.
        self._hope: dict[object, float] = defaultdict(lambda: 1.0)  # For keys and for topics.
        self._values_tried: dict[tuple[str, str], set[int]] = defaultdict(set)
        self._taken: dict[tuple[str, str], int] = {}  # For a whole topic, by its costliest stage.
        self._decisions: Mapping[Key, Decision] = {}
        self._promise: dict[Move, float] = {}
        self._tried: set[Moves] = set()
        self._runners_up: list[Moves] = []

    def start_from(self, decisions: Mapping[Key, Decision], runners_up: list[Moves]) -> None:
        """The runners-up beat the last holder too, so they are tried first, all together."""
        self._decisions, self._tried = decisions, set()
        together = tuple(move for moves in runners_up[::-1] for move in moves)
        self._runners_up = [together, *runners_up] if runners_up else []
        heaviest = max((each.weight for each in decisions.values()), default=0) + 1
        shares: dict[Move, list[float]] = defaultdict(list)
        by_weight = sorted(decisions.items(), key=lambda item: item[1].weight)
        for (subject, topic), (taken, others, weight) in by_weight:
            self._taken[subject, topic] = self._taken["", topic] = taken
            for value in others:
                share = (weight + 1) / heaviest * _nearness(taken, value, others)
                shares[Move(subject, topic, value)].append(share)
                shares[Move("", topic, value)].append(share)
        yes_or_no = {key.topic for key, each in decisions.items() if each.is_yes_or_no}
        self._promise = {
            move: sum(some)
            for move, some in shares.items()
            if move.subject or sum(some) > 1.2 * max(some)
            if move.topic not in yes_or_no or len(some) <= _MOST_REVERSALS
        }

    def overrides(self, moves: Moves) -> dict[Key, int]:
        return {
            key: move.value
            for move in moves
            for key, decision in self._decisions.items()
            if key.topic == move.topic and move.subject in ("", key.subject)
            if move.value in decision.others
        }

    def learn(self, moves: Moves, ratio: float | None) -> None:
        """The ratio is its time over the holder's, or None if it changed no code."""
        if len(moves) == 1:
            (move,) = moves
            self._ratios[move] = math.inf if ratio is None else ratio
            self._values_tried[move[:2]].add(move.value)
            factor = 0.35 if ratio is None else 1.5 if ratio < 0.99 else 0.7
            self._hope[move[:2]] = min(self._hope[move[:2]] * factor, 1.5)
            self._hope[move.topic] = min(self._hope[move.topic] * factor**0.25, 1.5)

    def proposals(self) -> Iterator[Moves]:
        """It ends when there is nothing left to try."""
        for number in count(1):
            moves = next((each for each in self._runners_up if each not in self._tried), None)
            draws = [self._best_single, self._mixture]
            is_turn_to_mix = len(self._ratios) > _SINGLES_FIRST and not number % (
                _SINGLES_FOR_EACH_MIXTURE + 1
            )
            for draw in draws[:: -1 if is_turn_to_mix else 1]:
                moves = moves or draw()
            if not moves:
                return
            self._tried.add(moves)
            yield moves

    def _expected(self, move: Move) -> float | None:
        """Its last ratio, or that of a shorter step in the same direction which lost."""
        if move in self._ratios:
            return self._ratios[move]
        ends = sorted(size or math.inf for size in (self._taken[move[:2]], move.value))
        steps = (
            self._ratios.get(move._replace(value=value), 0)
            for value in self._values_tried[move[:2]]
            if ends[0] < (value or math.inf) < ends[1]
        )
        return max((ratio for ratio in steps if 1.02 < ratio < math.inf), default=None)

    def _best_single(self) -> Moves | None:
        def priority(move: Move) -> float:
            hope = self._hope[move[:2]] * self._hope[move.topic]
            return self._promise[move] * hope * _worth_trying(self._expected(move))

        untried = (move for move in self._promise if (move,) not in self._tried)
        best = max(untried, key=priority, default=None)
        return best and (best,)

    def _mixture(self) -> Moves | None:
        """Changes that do little or nothing alone may gain together."""
        moves = list(self._promise)
        ratios = (min(self._expected(move) or 1.05, 1.5) for move in moves)
        weights = [self._promise[m] * ratio**-12 for m, ratio in zip(moves, ratios, strict=True)]
        for _ in range(_MOST_REPEATS if moves else 0):
            drawn = self._random.choices(moves, weights, k=self._random.choice((2, 2, 3)))
            mixture = tuple(sorted({move[:2]: move for move in drawn}.values()))
            if len(mixture) > 1 and mixture not in self._tried:
                return mixture
        return None


def _nearness(taken: int, value: int, others: list[int]) -> float:
    """Half or double a size is the most telling. A size of 0 is larger than all."""
    largest = 2 * max(taken, *others)
    octaves = abs(math.log2((taken or largest) / (value or largest)))
    return max(0.7 ** abs(octaves - 1), 0.3)


def _worth_trying(ratio: float | None) -> float:
    return 1 if ratio is None else 0.005 + 0.3 * min(ratio, 2) ** -30
