"""The decisions of one search, so that the tuner can take them differently in the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Decision(NamedTuple):
    taken: int
    others: list[int]
    weight: float  # The model's cost for the stage that it concerns.


class Choices:
    def __init__(self, overrides: Mapping[str, int] | None = None) -> None:
        self.overrides = dict(overrides or {})
        self.decisions: dict[str, Decision] = {}

    def pick(self, key: str, usual: int, options: Iterable[int], weight: float) -> int:
        """The usual value, unless one of the options has been asked for."""
        allowed = list(dict.fromkeys([usual, *options]))
        asked = self.overrides.get(key, usual)
        taken = asked if asked in allowed else usual
        self.note(key, taken, allowed, weight)
        return taken

    def note(self, key: str, taken: int, options: Iterable[int], weight: float) -> None:
        self.decisions[key] = Decision(taken, [each for each in options if each != taken], weight)

    def decide(self, key: str, usual: bool, weight: float) -> bool:
        return bool(self.pick(key, usual, (False, True), weight))
