"""Chooses the sizes, crops and scalars that are likely to break a pipeline."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import NamedTuple

from halogen_build.check.signature import Number, Signature
from halogen_build.trial.layout import size_text

_ODD_SIZES = ((2, 3, 2, 1), (7, 5, 1, 2), (17, 13, 3, 2), (67, 35, 2, 1))
_MIDDLE_SIZE = _ODD_SIZES[2]
_THIN_SIZE = (5, 3, 2, 1)
_LONG_SIDE = 37
_MOST_POINTS = 1 << 17
_MOST_REPEATED_POINTS = 1 << 12
_CROPS = (((0, 0), 0), ((-5, 3), 0), ((11, -7), 2), ((1, 1), -2))  # Origins and margins.
_PADDING = 3


class Case(NamedTuple):
    """A call, before constraints and bounds have shaped each buffer."""

    size: tuple[int, ...]  # An extent for each axis.
    origin: tuple[int, ...] = ()  # The mins of the first axes. Those of the others are 0.
    margin: int = 0  # How far an input whose shape is used reaches beyond the outputs.
    padding: int = 0  # Elements between rows.
    is_interleaved: bool = False  # For the buffers that accept any layout.
    scalars: tuple[tuple[str, Number], ...] = ()  # Those that differ from their usual values.

    @property
    def size_text(self) -> str:
        return size_text(self.size)

    def __str__(self) -> str:
        details = {
            f"from ({', '.join(map(str, self.origin))})": any(self.origin),
            "cropped from larger inputs": self.margin > 0,
            "reaching beyond the inputs": self.margin < 0,
            "with padded rows": self.padding,
            "interleaved": self.is_interleaved,
            **{f"{name}={value}": True for name, value in self.scalars},
        }
        return ", ".join([self.size_text, *filter(details.get, details)])

    def plainer(self) -> Iterator[Case]:
        """The case without each of its peculiarities."""
        for field, default in self._field_defaults.items():
            if getattr(self, field) != default:
                yield self._replace(**{field: default})

    def with_extent(self, axis: int, extent: int) -> Case:
        return self._replace(size=(*self.size[:axis], extent, *self.size[axis + 1 :]))


def awkward_cases(signature: Signature) -> list[Case]:
    """The smallest come first."""

    def sized(usual: tuple[int, ...], own: Mapping[int, int] = {}) -> Case:
        extents = (own.get(a, usual[a] if a < len(usual) else 1) for a in range(signature.rank))
        return Case(tuple(signature.channels.get(a, n) for a, n in enumerate(extents)))

    tiles = {axis: sorted(each) for axis, each in signature.tiles.items() if each}
    cases = [sized(()), *(sized((), {axis: _LONG_SIDE}) for axis in range(signature.rank))]
    cases += map(sized, _ODD_SIZES)
    for axis, extents in tiles.items():
        edges = {extent + step for extent in extents for step in (-1, 0, 1)}
        cases += [sized(_THIN_SIZE, {axis: edge}) for edge in sorted(edges) if edge]
    under, exact, over, several = (
        sized(_THIN_SIZE, {axis: each[-1] * count + step for axis, each in tiles.items()})
        for count, step in ((1, -1), (1, 0), (1, 1), (2, 3))
    )
    cases += [case for case in (under, exact, over) if _points(case) <= _MOST_POINTS]
    # The evaluator is slow. If several tiles each way are too many, one axis at a time has them.
    if _points(several) <= _MOST_REPEATED_POINTS:
        cases.append(several)
    else:
        cases += [sized(_THIN_SIZE, {axis: 2 * each[-1] + 3}) for axis, each in tiles.items()]
    cases.sort(key=_points)
    if _points(over) > _MOST_REPEATED_POINTS:
        over = sized(_THIN_SIZE, {0: over.size[0]})
    for base in (sized(_MIDDLE_SIZE), over):
        cases += _crops_of(base, signature)
    # Another layout or another scalar may lead to another branch of the schedule.
    choices = [(), *((pair,) for pair in signature.other_scalars)]
    for base, scalars, is_interleaved in product((sized(()), over), choices, (False, True)):
        cases.append(base._replace(scalars=scalars, is_interleaved=is_interleaved))
    return list(dict.fromkeys(cases))


def _crops_of(base: Case, signature: Signature) -> Iterator[Case]:
    for corner, margin in _CROPS:
        moved = enumerate(corner[: signature.rank])
        origin = tuple(0 if axis in signature.channels else first for axis, first in moved)
        yield base._replace(origin=origin if any(origin) else (), margin=margin, padding=_PADDING)
    yield base._replace(is_interleaved=True)


def _points(case: Case) -> int:
    return math.prod(case.size)
