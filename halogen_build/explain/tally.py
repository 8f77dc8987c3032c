"""Counts how often each statement runs in one call, without running it.

A statement runs wherever the conditions of the loops and branches around it all hold. Each is an
array over the loops that it depends on. They are summed one loop at a time from the inside, so
rows and columns are counted apart and then multiplied. A branch on data is taken to hold.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

import numpy as np

from halogen_build.algebra.graph import conjuncts
from halogen_build.explain.values import Values, can_combine
from halogen_build.interpret.arithmetic import Array
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.statements import Allocate, Block, Call, For, If, Let, Statement, Store, walk
from halogen_build.lower.gpu.kernels import LAUNCH

_MOST_SAMPLES = 1 << 14
_MOST_AXES = 30

Count = int | None
Factors = Sequence["Array | None"]  # None stands for a loop whose length is not known.


class Tally:
    def __init__(self, values: Values, block: Block) -> None:
        self._values = values
        self._axes = 0
        self.is_sampled = False
        self.has_met_data = False
        self.runs: dict[Statement, Count] = {}
        self.iterations: dict[tuple[For, bool], Count] = {}  # By whether they are in the interior.
        # The most that an extent, the size of an allocation or the shape of a launch comes to.
        self.largest: dict[Node, Count] = {}
        self._block(block, [], 1)

    def _block(self, block: Block, factors: Factors, runs: Count) -> None:
        for statement in block:
            self.runs[statement] = _added(self.runs.get(statement, 0), runs)
            for size in _sizes_in(statement):
                self._measure(size, factors, runs)
            if isinstance(statement, For):
                self._loop(statement, factors, runs)
            elif isinstance(statement, If):
                self._branch(statement, factors, runs)
            elif isinstance(statement, Let):
                self._let(statement)
            else:
                for inner in statement.blocks():
                    self._block(inner, factors, runs)

    def _let(self, let: Let) -> None:
        """The arguments are read from memory, and keep the values that they were given."""
        if not let.value.depends & READS_MEMORY:
            self._values.bind(let.symbol, self._values(let.value))

    def _measure(self, size: Node, factors: Factors, runs: Count) -> None:
        value = self._values(size)
        most: Count = None
        if runs == 0:
            most = size.constant or 0
        elif value is not None and value.size == 1:
            most = max(value.item(), 0)
        elif value is not None:
            masks = [each > 0 for each in factors if each is not None]
            most = self._over_loops([*masks, np.maximum(value, 0)], np.max)
        before = self.largest.get(size, 0)
        self.largest[size] = None if most is None or before is None else max(before, most)

    def _over_loops(self, factors: Factors, combine: Callable[..., Array]) -> Count:
        pending = [each for each in factors if each is not None]
        if len(pending) < len(factors):
            return None
        for axis in range(self._axes, 0, -1):
            along = [each for each in pending if each.ndim >= axis and each.shape[-axis] > 1]
            if along:
                if not can_combine(along):
                    return None
                pending = [each for each in pending if all(each is not a for a in along)]
                pending.append(combine(reduce(np.multiply, along), axis=-axis, keepdims=True))
        return round(float(np.prod([float(each.item()) for each in pending])))

    def _under(self, block: Block, factors: Factors, runs: Count, new: Factors) -> Count:
        new = [each for each in new if each is None or each.size > 1 or each.item() != 1]
        if new and runs != 0:
            is_never = any(each is not None and not each.any() for each in new)
            runs = 0 if is_never else self._over_loops([*factors, *new], np.sum)
        self._block(block, [*factors, *new], runs)
        return runs

    def _branch(self, branch: If, factors: Factors, runs: Count) -> None:
        clauses = [self._values(each) for each in conjuncts(branch.condition)]
        known = [each for each in clauses if each is not None]
        if len(known) < len(clauses) and runs != 0:
            self.has_met_data |= any(isinstance(e, Store) and e.stage for e in walk((branch,)))
        self._under(branch.then, factors, runs, [each for each in known if not each.all()])
        if branch.otherwise:
            holds = self._values(branch.condition)
            self._under(
                branch.otherwise, factors, runs, [np.array([False]) if holds is None else ~holds]
            )

    def _loop(self, loop: For, factors: Factors, runs: Count) -> None:
        extent = self._values(loop.extent)
        length = None if self._axes == _MOST_AXES else self.largest[loop.extent]
        with self._counting(loop, length if runs != 0 else 0) as (counter, weight):
            within = None
            if counter is not None and extent is not None and can_combine([counter, extent]):
                within = (counter < extent) * weight
            inside = self._interior(loop, counter)
            for is_interior, block in ((False, loop.body), (True, loop.interior)):
                if block:
                    count = self._under(block, factors, runs, [within, inside == is_interior])
                    key = loop, is_interior
                    self.iterations[key] = _added(self.iterations.get(key, 0), count)

    def _interior(self, loop: For, counter: Array | None) -> Array:
        """Which iterations are in it."""
        if not loop.interior:
            return np.array([False])
        first, end = map(self._values, loop.interior_range)
        if (
            counter is None
            or first is None
            or end is None
            or not can_combine([counter, first, end])
        ):
            self.has_met_data = True
            return np.array([True])
        inside: Array = (first <= counter) & (counter < end)
        return inside

    @contextmanager
    def _counting(self, loop: For, length: Count) -> Iterator[tuple[Array | None, float]]:
        """The values of the loop's counter, and how many iterations each stands for."""
        counter, weight = None, 1.0
        if length is not None:
            samples = min(max(length, 1), _MOST_SAMPLES)
            weight = max(length, 1) / samples
            self.is_sampled |= weight > 1
            counter = ((np.arange(samples) + 0.5) * weight).astype(np.int64)
            counter = counter.reshape(-1, *[1] * self._axes)
        has_axis = counter is not None and counter.size > 1
        self._axes += has_axis
        with self._values.scope():
            self._values.bind(loop.symbol, counter)
            yield counter, weight
        self._axes -= has_axis


def _added(a: Count, b: Count) -> Count:
    return None if a is None or b is None else a + b


def launch_shape(statement: Statement) -> Sequence[Node]:
    """For a kernel's launch: the blocks along three axes, the threads and the shared bytes."""
    is_launch = isinstance(statement, Call) and statement.function == LAUNCH
    return statement.values()[2].args if is_launch else ()


def _sizes_in(statement: Statement) -> Sequence[Node]:
    if isinstance(statement, For):
        return [statement.extent]
    return [statement.size] if isinstance(statement, Allocate) else launch_shape(statement)
