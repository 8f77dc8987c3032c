"""Draws the stage graph as SVG: from left to right if that fits, and otherwise downwards."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Iterator, Sequence

from halogen_build.explain.layers import Place, in_layers
from halogen_build.explain.markup import Markup, tag
from halogen_build.explain.report import Func
from halogen_build.explain.wording import TIMES, footprint_text
from halogen_build.support.wording import bytes_text

MOST_FUNCS_WITH_INLINED = 32
_HEIGHT, _GAP, _STEP, _MARGIN = 40, 14, 30, 6
_WIDEST_ROW = 880
_LONGEST_NAME = 28
_NAME_WIDTH, _NOTE_WIDTH = 7.3, 6.1  # Of one character.


def stage_graph(funcs: Sequence[Func], warned: Container[int]) -> Markup:
    reads = _reads_shown(funcs)
    widths = {node: _width(funcs[node]) for node in reads}
    layers = in_layers(reads, dict.fromkeys(reads, _HEIGHT), _GAP)
    depths = [max(widths[p.node] * (not p.is_waypoint) for p in layer) for layer in layers]
    is_across = sum(depths) + _STEP * len(layers) <= _WIDEST_ROW
    if not is_across:
        layers, depths = in_layers(reads, widths, _GAP), [_HEIGHT] * len(layers)
    return _Drawing(funcs, layers, depths, widths, is_across).svg(warned)


def _reads_shown(funcs: Sequence[Func]) -> dict[int, list[int]]:
    """A large graph leaves inlined Funcs out, and its edges pass through them."""
    is_large = len(funcs) > MOST_FUNCS_WITH_INLINED
    hidden = {func.id for func in funcs if is_large and func.role == "inlined"}
    reads: dict[int, list[int]] = {}
    for func in funcs:
        sources = (s for each in func.reads for s in (reads[each] if each in hidden else [each]))
        reads[func.id] = list(dict.fromkeys(sources))
    return {node: sources for node, sources in reads.items() if node not in hidden}


def _name(func: Func) -> str:
    return (
        func.name if len(func.name) <= _LONGEST_NAME else f"{func.name[: _LONGEST_NAME - 1]}\u2026"
    )


def _note(func: Func) -> str:
    if func.role in ("input", "output"):
        return footprint_text(func).replace(f" {TIMES} ", TIMES)
    return bytes_text(func.bytes) if func.bytes else func.role


def _width(func: Func) -> int:
    columns = sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in _name(func))
    return round(max(columns * _NAME_WIDTH, len(_note(func)) * _NOTE_WIDTH)) + 22


class _Drawing:
    """Lengths run along the layers, and positions across them."""

    def __init__(
        self,
        funcs: Sequence[Func],
        layers: list[list[Place]],
        depths: list[int],
        widths: dict[int, int],
        is_across: bool,
    ) -> None:
        self._funcs = funcs
        self._places = [place for layer in layers for place in layer]
        self._depths = depths
        self._widths = widths
        self._is_across = is_across
        self._middles: list[float] = []
        self._length = _MARGIN - _STEP
        for depth in depths:
            self._middles.append(self._length + _STEP + depth / 2)
            self._length += _STEP + depth

    def _point(self, length: float, position: float) -> tuple[int, int]:
        point = round(length), round(position)
        return point if self._is_across else (point[1], point[0])

    def _text(self, length: float, position: float) -> str:
        return "{} {}".format(*self._point(length, position))

    def _half(self, place: Place) -> float:
        """Of its length."""
        if place.is_waypoint:
            return 0
        return (self._widths[place.node] if self._is_across else _HEIGHT) / 2

    def _edge(self, a: Place, b: Place) -> str:
        """It bends only between the layers, where it can meet no box."""
        start, end = self._middles[a.layer], self._middles[b.layer]
        leaves, enters = start + self._depths[a.layer] / 2, end - self._depths[b.layer] / 2 - 5
        middle, text, tip = (leaves + enters) / 2, self._text, end - self._half(b)
        curve = f"{text(middle, a.position)} {text(middle, b.position)} {text(enters, b.position)}"
        path = f"M{text(start + self._half(a), a.position)}L{text(leaves, a.position)}C{curve}"
        path += f"L{text(tip, b.position)}"
        if not b.is_waypoint:
            barbs = text(tip - 5, b.position - 3), text(tip - 5, b.position + 3)
            path += f"M{barbs[0]}L{text(tip, b.position)}L{barbs[1]}"
        return path

    def _edges_from(self, place: Place) -> Iterator[str]:
        pending = [place]
        while pending:
            start = pending.pop()
            yield from (self._edge(start, end) for end in start.after)
            pending += [end for end in start.after if end.is_waypoint]

    def _node(self, place: Place, is_warned: bool) -> Markup:
        func, width = self._funcs[place.node], self._widths[place.node]
        x, y = self._point(self._middles[place.layer], place.position)
        left, top = x - width // 2, y - _HEIGHT // 2
        return tag(
            f"a.{func.role}",
            tag("title", ": ".join(filter(None, [func.name, func.computed]))),
            tag("path", d="".join(self._edges_from(place))) if place.after else None,
            tag("rect", x=left, y=top, width=width, height=_HEIGHT, rx=7),
            tag("text.name", _name(func), x=x, y=y - 3),
            tag("text.note", _note(func), x=x, y=y + 12),
            tag("circle", cx=left + width - 2, cy=top + 2, r=5) if is_warned else None,
            href=f"#func-{func.id}",
        )

    def svg(self, warned: Container[int]) -> Markup:
        breadth = max(place.position + place.breadth / 2 for place in self._places)
        width, height = self._point(self._length + _MARGIN, breadth)
        nodes = (self._node(p, p.node in warned) for p in self._places if not p.is_waypoint)
        box = f"0 0 {width} {height}"
        # It shrinks to fit the page, but not so far that it cannot be read.
        style = f"max-width:{width}px;min-width:{round(0.7 * width)}px"
        return tag("svg", nodes, viewBox=box, style=style, aria_label="The stage graph")
