"""One lowering of a pipeline, with its arguments at their typical values."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar, cast

from halogen_build.explain.sizes import Sizes
from halogen_build.explain.tally import Tally
from halogen_build.ir.node import Storage
from halogen_build.ir.statements import Block, For, LoopStyle, Statement, Store, walk
from halogen_build.lower.plan import Box, Func, Stage
from halogen_build.lower.record import Record
from halogen_build.lower.vector.reductions import vectorize_reductions
from halogen_build.pipeline.function import Function

Key = TypeVar("Key")
Item = TypeVar("Item")
# A definition, which is the same in every lowering and in every copy of a private Func.
StageKey = tuple[Function, int]
Bounds = list[tuple[int, int]]  # The first and last coordinates.


class Lowered:
    def __init__(self, record: Record) -> None:
        self.record = record
        self.sizes = Sizes(record.plan)
        self.tally = Tally(self.sizes.values, record.nest)
        kept = set(record.plan.funcs)
        self.owners: dict[Storage, Func] = {
            storage: func
            for func, layout, _ in record.layouts
            if func in kept
            for storage in layout.storages
        }
        # The lanes of the vectorized loop around each stage. A version that runs has the last word.
        self.widths: dict[StageKey, int] = {}
        for loop in sorted(_vector_loops(record.nest), key=lambda each: self.tally.runs[each] != 0):
            self.widths |= _widths_in(loop)
        # Reductions along a row are vectorized after the nest is built.
        self.row_widths: dict[StageKey, int] = {}
        for loop in _vector_loops(record.after.get(vectorize_reductions, ())):
            self.row_widths |= _widths_in(loop)

    def bounds(self, boxes: Iterable[Box]) -> Bounds | None:
        """Of the smallest box around those given."""
        around: Bounds | None = None
        for box in boxes:
            ends = [self.sizes.values.number(end) for span in box for end in span]
            known = [int(end) for end in ends if end is not None]
            if len(known) < len(ends):
                return None
            found = list(zip(known[::2], known[1::2], strict=True))
            pairs = zip(found, around or found, strict=True)
            around = [(min(a[0], b[0]), max(a[1], b[1])) for a, b in pairs]
        return around


def _vector_loops(block: Block) -> Iterator[For]:
    loops = (each for each in walk(block) if isinstance(each, For))
    return (loop for loop in loops if loop.style is LoopStyle.VECTORIZED)


def _widths_in(loop: For) -> dict[StageKey, int]:
    return {key_of(stage): loop.extent.constant for _, stage in stores_in(loop.body)}


def extents_of(bounds: Bounds) -> list[int]:
    return [max(last - first + 1, 0) for first, last in bounds]


def volume_of(bounds: Bounds) -> int:
    return math.prod(extents_of(bounds))


def stage_of(statement: Statement) -> Stage | None:
    """The stage whose values a statement writes."""
    return cast("Stage | None", statement.stage) if isinstance(statement, Store) else None


def key_of(stage: Stage) -> StageKey:
    """An opening stands among its update's loops, but is the Func's first definition."""
    is_opening = stage.func.stages[stage.index] is not stage
    return stage.func.function, 0 if is_opening else stage.index


def stores_in(block: Block) -> Iterator[tuple[Store, Stage]]:
    for statement in walk(block):
        if stage := stage_of(statement):
            yield cast(Store, statement), stage


def shown_name(loop_name: str) -> str:
    return loop_name.replace("__lanes", "lanes")


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """A key that has no pair gives an empty list."""
    groups: dict[Key, list[Item]] = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return groups
