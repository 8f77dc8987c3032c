"""Coordinates in numbers: how each moves with the loop variables, and between what limits.

    clamp(2 * x + 1, 0, 99)   ->  slope 2 in x, offset 1, limits 0 and 99
    (x + 1) / 2               ->  slope 0.5 in x, offset 0 to 0.5
    image[x]                  ->  jumps with x, limits 0 and 255

These only guide. No directive relies on them for its result to be right.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

Span = tuple[float, float]  # The first and the last.
_NONE: frozenset[str] = frozenset()


class Index(NamedTuple):
    slopes: tuple[tuple[str, float], ...]  # In order of name.
    low: float  # It lies between the sum of its slopes plus low, and that sum plus high.
    high: float
    least: float
    most: float
    jumps: frozenset[str] = _NONE  # The variables that it follows in no regular way.
    tag: int = 0  # Tells apart indices that differ in data or parameters. 0 if it has neither.

    @property
    def key(self) -> object:
        """Equal for two that are the same coordinate."""
        return self.slopes, self.low, self.high, self.tag

    @property
    def is_uniform(self) -> bool:
        return not self.slopes and not self.jumps

    @property
    def variables(self) -> frozenset[str]:
        return self.jumps.union(name for name, _ in self.slopes)

    def slope(self, variable: str | None) -> float:
        for name, slope in self.slopes:
            if name == variable:
                return slope
        return 0

    def follows(self, variable: str | None) -> bool:
        return variable in self.jumps or bool(self.slope(variable))

    def steps_with(self, variable: str | None) -> bool:
        return abs(self.slope(variable)) == 1 and variable not in self.jumps

    def span(self, ranges: Mapping[str, Span]) -> Span:
        low, high = self.low, self.high
        for name, slope in self.slopes:
            first, last = ranges[name]
            low += slope * (first if slope > 0 else last)
            high += slope * (last if slope > 0 else first)
        return min(max(low, self.least), self.most), max(min(high, self.most), self.least)


def length(span: Span) -> int:
    return max(int(span[1] - span[0]) + 1, 1)


def hull(a: Span, b: Span) -> Span:
    return min(a[0], b[0]), max(a[1], b[1])


def between(least: float, most: float, jumps: frozenset[str] = _NONE, tag: int = 0) -> Index:
    return Index((), least, most, least, most, jumps, tag)


def variable(name: str, span: Span) -> Index:
    return Index(((name, 1),), 0, 0, *span)


def joint_tag(word: object, *indices: Index) -> int:
    return hash((word, *(each.key for each in indices))) or 1


def add(a: Index, b: Index) -> Index:
    slopes = a.slopes or b.slopes
    if a.slopes and b.slopes:
        sums = dict(a.slopes)
        for name, slope in b.slopes:
            sums[name] = sums.get(name, 0) + slope
        slopes = tuple(sorted(each for each in sums.items() if each[1]))
    low, high, least, most = a.low + b.low, a.high + b.high, a.least + b.least, a.most + b.most
    if not slopes:
        least, most = max(least, min(low, most)), min(most, max(high, least))
    return Index(slopes, low, high, least, most, a.jumps | b.jumps, a.tag + b.tag)


def scale(a: Index, factor: float) -> Index:
    if factor == 1:
        return a
    if factor == 0:
        return between(0, 0)
    slopes = tuple((name, slope * factor) for name, slope in a.slopes)
    low, high = sorted((a.low * factor, a.high * factor))
    least, most = sorted((a.least * factor, a.most * factor))
    return Index(slopes, low, high, least, most, a.jumps, a.tag and hash((a.tag, factor)))


def floored(a: Index, slack: float = 1) -> Index:
    """`slack` is the largest fraction that can be lost."""
    least, most = (math.floor(end) if math.isfinite(end) else end for end in (a.least, a.most))
    if not a.slopes:
        return a._replace(low=least, high=most, least=least, most=most)
    return a._replace(low=a.low - slack, least=least, most=most)


def either(a: Index, b: Index, jumps: frozenset[str] = _NONE) -> Index:
    least, most = min(a.least, b.least), max(a.most, b.most)
    if a.slopes != b.slopes:
        return between(least, most, jumps | a.variables | b.variables, joint_tag("either", a, b))
    tag = joint_tag("either", a, b) if a.tag or b.tag or jumps else 0
    low, high = min(a.low, b.low), max(a.high, b.high)
    return Index(a.slopes, low, high, least, most, jumps | a.jumps | b.jumps, tag)


def substitute(a: Index, values: Mapping[str, Index]) -> Index:
    result = between(a.low, a.high, tag=a.tag)
    for name, slope in a.slopes:
        result = add(result, scale(values[name], slope))
    least = min(max(a.least, result.least), a.most)
    result = result._replace(least=least, most=max(min(a.most, result.most), least))
    if not a.jumps:
        return result
    sources = [values[name] for name in sorted(a.jumps)]
    jumps = result.jumps.union(*(each.variables for each in sources))
    return result._replace(jumps=jumps, tag=joint_tag(result.tag, *sources))
