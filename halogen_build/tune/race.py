"""Compares challengers with a holder on a machine whose speed wanders.

All take short turns, and a time is only ever compared with the holder's in the same round.
"""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from halogen_build.support.errors import HalideError

_LEAST_GAIN = 0.992
FEWEST_ROUNDS = 5
# The rounds won must exceed those lost by so many standard deviations of a fair coin's count.
_CONFIDENCE = 2


@dataclass
class Result:
    ratios: list[float] = field(default_factory=list)  # Its time over the holder's.
    failure: str = ""

    @property
    def ratio(self) -> float:
        return math.inf if self.failure else statistics.median_low(self.ratios)

    @property
    def has_won(self) -> bool:
        lead = sum(1 if each < 1 else -1 for each in self.ratios)
        return self.ratio < _LEAST_GAIN and lead >= _CONFIDENCE * math.sqrt(len(self.ratios))

    @property
    def has_lost(self) -> bool:
        """The fewer the rounds, the further behind it has to be."""
        return self.ratio > _LEAST_GAIN + 0.6 / max(len(self.ratios), 1) ** 2


def race(
    turn: Callable[[bytes], float],
    holder: bytes,
    challengers: Iterable[bytes],
    rounds: int,
    seconds: float,
    drops_losers: bool = True,
) -> tuple[float, dict[bytes, Result]]:
    """The holder's time, and each challenger's result. `seconds` may cut the rounds short."""
    results = {code: Result() for code in challengers}
    running, own, end = list(results), [], time.monotonic() + seconds
    for number in range(rounds):
        # The holder is in the middle, and the order is reversed each time, so drift favours none.
        order = [*running[::2], holder, *running[1::2]][:: -1 if number % 2 else 1]
        times = {}
        for code in order:
            try:
                times[code] = turn(code)
            except HalideError as error:
                if code == holder:
                    raise
                results[code].failure = error.message.splitlines()[-1]
        own.append(times.pop(holder))
        for code, taken in times.items():
            results[code].ratios.append(taken / own[-1])
        running = [code for code in times if not (drops_losers and results[code].has_lost)]
        if not running or (number + 1 >= FEWEST_ROUNDS and time.monotonic() > end):
            break
    return statistics.median(own), results
