"""A function of integer points that is computed on demand, a batch at a time, and only once."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from halogen_build.interpret.arithmetic import Array, dtype_of
from halogen_build.ir.types import Type


class Points(NamedTuple):
    """Some points: an int32 array of `size` coordinates for each dimension."""

    coordinates: Sequence[Array]
    size: int

    def subset(self, which: Array) -> Points:
        return Points([each[which] for each in self.coordinates], len(which))


def spread(values: Array, size: int) -> Array:
    """Values that may be one constant for all the points, as one for each."""
    return values if len(values) == size else values.repeat(size)


@cache
def _key_weight(dimension: int) -> np.int64:
    # The keys of points in two dimensions are distinct. In more, two points collide by a
    # chance of 2**-64.
    if dimension < 2:
        return np.int64(1 << 32 * dimension)
    return np.int64(random.Random(dimension).getrandbits(63) | 1)


class Memo:
    """Each point that has been asked for has a slot, which is its place in the arrays of values."""

    def __init__(self, types: Sequence[Type], compute: Callable[[Points], Sequence[Array]]) -> None:
        self.values = [np.empty(0, dtype_of(type)) for type in types]
        self._compute = compute
        self._keys = np.empty(0, np.int64)  # Sorted.
        self._slots = np.empty(0, np.intp)
        self.has_value = np.empty(0, bool)

    def slots(self, points: Points) -> Array:
        slots = self.reserve(points)
        missing = np.flatnonzero(~self.has_value[slots])
        if len(missing):
            new, first = np.unique(slots[missing], return_index=True)
            computed = self._compute(points.subset(missing[first]))
            for values, each in zip(self.values, computed, strict=True):
                values[new] = each
            self.has_value[new] = True
        return slots

    def reserve(self, points: Points) -> Array:
        """Slots that need hold no value yet, because they are about to be written."""
        keys = np.zeros(points.size, np.int64)
        for dimension, coordinate in enumerate(points.coordinates):
            keys += coordinate.astype(np.int64) * _key_weight(dimension)
        if len(self._keys):
            places = self._keys.searchsorted(keys)
            missing = np.flatnonzero(self._keys.take(places, mode="clip") != keys)
            if not len(missing):
                return self._slots[places]
        else:
            missing = np.arange(points.size)
        self._add(np.unique(keys[missing]))
        return self._slots[self._keys.searchsorted(keys)]

    def read(self, points: Points) -> list[Array]:
        slots = self.slots(points)
        return [values[slots] for values in self.values]

    def _add(self, keys: Array) -> None:
        *self.values, self.has_value = (
            np.concatenate([old, np.zeros(len(keys), old.dtype)])
            for old in (*self.values, self.has_value)
        )
        all_keys = np.concatenate([self._keys, keys])
        all_slots = np.concatenate([self._slots, np.arange(len(self._keys), len(all_keys))])
        order = all_keys.argsort(kind="stable")
        self._keys, self._slots = all_keys[order], all_slots[order]
