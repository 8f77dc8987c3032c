"""The part of each producer that one tile needs, in integers."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

from halogen_build.autoschedule.bodies import Box
from halogen_build.autoschedule.indices import Index, Span, hull, length
from halogen_build.autoschedule.nodes import Node, Stage

Reach = tuple[Node, tuple[Index, ...]]


class Reaches(dict[Stage, list[Reach]]):
    """What each stage reads of stored Funcs, with the taps of a stencil merged."""

    def __missing__(self, stage: Stage) -> list[Reach]:
        merged: dict[object, Reach] = {}
        for access in stage.accesses.values():
            if isinstance(access.source, Node):
                key = access.source, *(index.slopes for index in access.coordinates)
                _, earlier = merged.get(key, (None, access.coordinates))
                merged[key] = access.source, tuple(map(_covering, earlier, access.coordinates))
        self[stage] = list(merged.values())
        return self[stage]


def _covering(a: Index, b: Index) -> Index:
    offsets, limits = hull(a[1:3], b[1:3]), hull(a[3:5], b[3:5])
    return Index(a.slopes, *offsets, *limits, a.jumps | b.jumps)


def middle(span: Span, size: int) -> Span:
    first = span[0] + max(length(span) - size, 0) // 2
    return first, min(first + size - 1, span[1])


def separable_loops(node: Node) -> list[str]:
    """The dimensions of which a part can be computed without the rest."""
    return [name for name in node.function.args if all(name in s.ranges for s in node.stages)]


class Footprints:
    """For a tile in the middle of a stage, if the candidates, consumers first, were all in it."""

    def __init__(
        self,
        root: Stage,
        tile: Mapping[str, int],
        candidates: Sequence[Node],
        reaches: Reaches,
        has_one_step: bool = False,
    ) -> None:
        """With `has_one_step`, a reduction that takes its steps outermost is at just one."""
        self._arguments = root, tile, candidates, reaches
        self.boxes: dict[Node, Box] = {}
        self.ranges: dict[Stage, dict[str, Span]] = {}
        self._bytes: dict[Node, int] = {}
        self._has_one_step = has_one_step
        self._visit(root, {name: middle(root.ranges[name], size) for name, size in tile.items()})
        for node in candidates:
            if (box := self.boxes.get(node)) is None:
                continue
            separable = separable_loops(node)
            for d, name in enumerate(node.function.args):
                box[d] = box[d] if name in separable else node.box[d]
            spans = dict(zip(node.function.args, box, strict=True))
            for stage in node.stages:
                self._visit(stage, {name: spans[name] for name in separable})

    def _visit(self, stage: Stage, narrowed: dict[str, Span]) -> None:
        ranges = self.ranges[stage] = stage.ranges | narrowed
        if self._has_one_step and stage.has_steps_outside:
            ranges |= {name: middle(ranges[name], 1) for name in stage.ordered}
        for source, coordinates in self._arguments[3][stage]:
            box = [index.span(ranges) for index in coordinates]
            earlier = self.boxes.get(source)
            self.boxes[source] = list(map(hull, earlier, box)) if earlier else box

    @cached_property
    def of_one_step(self) -> Footprints:
        return Footprints(*self._arguments, has_one_step=True)

    def bytes(self, node: Node) -> int:
        if node not in self._bytes:
            self._bytes[node] = node.element_bytes * math.prod(map(length, self.boxes[node]))
        return self._bytes[node]

    def extents(self, stage: Stage) -> dict[str, int]:
        return {name: length(span) for name, span in self.ranges[stage].items()}
