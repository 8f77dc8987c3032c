"""The decisions of one search, so that the tuner can take them differently in the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple


class Key(NamedTuple):
    subject: str  # A Func or a stage.
    topic: str


class Decision(NamedTuple):
    taken: int
    others: list[int]
    weight: float  # The model's cost for the stage that it concerns.

    @property
    def is_yes_or_no(self) -> bool:
        return {self.taken, *self.others} == {0, 1}


class Choices:
    def __init__(self, overrides: Mapping[Key, int] | None = None) -> None:
        self.overrides = dict(overrides or {})
        self.decisions: dict[Key, Decision] = {}
        self.kept: dict[Key, int] = {}  # What a change to another decision should not undo.

    def with_changes(self, changes: Mapping[Key, int]) -> Choices:
        return Choices({**self.kept, **self.overrides, **changes})

    def asked(self, subject: str, topic: str) -> int | None:
        return self.overrides.get(Key(subject, topic))

    def pick(
        self, subject: str, topic: str, usual: int, options: Iterable[int], weight: float
    ) -> int:
        """The usual value, unless one of the options has been asked for."""
        allowed = list(dict.fromkeys([usual, *options]))
        asked = self.asked(subject, topic)
        taken = asked if asked is not None and asked in allowed else usual
        self.note(subject, topic, taken, allowed, weight)
        return taken

    def note(
        self, subject: str, topic: str, taken: int, options: Iterable[int], weight: float
    ) -> None:
        others = [each for each in options if each != taken]
        self.decisions[Key(subject, topic)] = Decision(taken, others, weight)

    def decide(self, subject: str, topic: str, usual: bool, weight: float) -> bool:
        return bool(self.pick(subject, topic, usual, (False, True), weight))
