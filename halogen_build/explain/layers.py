"""Lays a graph with no cycles out in layers, so that every edge goes to the next one.

An edge that skips layers passes through a waypoint in each. All edges from one node share their
waypoints, so a Func that everything reads is one line with branches.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

_SWEEPS = 6


@dataclass(eq=False)
class Place:
    node: int
    layer: int
    is_waypoint: bool
    breadth: float  # The room that it takes across its layer.
    position: float = 0  # Of its middle, across its layer.
    before: list[Place] = field(default_factory=list)
    after: list[Place] = field(default_factory=list)


def in_layers(
    reads: Mapping[int, Sequence[int]], breadths: Mapping[int, float], gap: float
) -> list[list[Place]]:
    """`reads` has producers first. Each node goes as late as its readers allow."""
    heights = dict.fromkeys(reads, 0)
    for node in reversed(list(reads)):
        for source in reads[node]:
            heights[source] = max(heights[source], heights[node] + 1)
    top = max(heights.values())
    layers: list[list[Place]] = [[] for _ in range(top + 1)]
    trunks: dict[int, list[Place]] = {}

    def add(place: Place, sources: list[Place]) -> Place:
        layers[place.layer].append(place)
        place.before = sources
        for source in sources:
            source.after.append(place)
        return place

    def reach(source: int, layer: int) -> Place:
        trunk = trunks[source]
        while trunk[-1].layer < layer:
            trunk.append(add(Place(source, trunk[-1].layer + 1, True, gap), trunk[-1:]))
        return trunk[layer - trunk[0].layer]

    for node, sources in reads.items():
        layer = top - heights[node]
        ends = [reach(source, layer - 1) for source in sources]
        trunks[node] = [add(Place(node, layer, False, breadths[node] + gap), ends)]
    _arrange(layers)
    return layers


def _arrange(layers: list[list[Place]]) -> None:
    """Moves each place towards its neighbours, going up and down the layers in turn."""
    for layer in layers:
        _pack(layer, [0] * len(layer))
    for sweep in range(_SWEEPS):
        is_upwards = sweep % 2 == 0
        for layer in layers[::-1] if is_upwards else layers:
            wishes = {
                place: fmean(
                    p.position for p in (place.after if is_upwards else place.before) or [place]
                )
                for place in layer
            }
            layer.sort(key=wishes.__getitem__)
            _pack(layer, [wishes[place] for place in layer])
    start = min(layer[0].position - layer[0].breadth / 2 for layer in layers)
    for place in (place for layer in layers for place in layer):
        place.position -= start


def _pack(layer: list[Place], wishes: Sequence[float]) -> None:
    """As near to the wishes as the places can be without overlap: runs that collide move as one."""
    offsets = [0.0]
    for a, b in pairwise(layer):
        offsets.append(offsets[-1] + (a.breadth + b.breadth) / 2)
    runs: list[list[float]] = []
    for wish, offset in zip(wishes, offsets, strict=True):
        runs.append([wish - offset])
        while len(runs) > 1 and fmean(runs[-2]) > fmean(runs[-1]):
            runs[-2:] = [runs[-2] + runs[-1]]
    starts = [start for run in runs for start in [fmean(run)] * len(run)]
    for place, start, offset in zip(layer, starts, offsets, strict=True):
        place.position = start + offset
