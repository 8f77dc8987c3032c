"""The user's Python on the page: links to its lines, and the files with their syntax coloured."""

from __future__ import annotations

import keyword
import linecache
import os
import tokenize
from collections import defaultdict
from collections.abc import Iterator, Mapping

from halogen_build.explain.markup import Content, Markup, tag
from halogen_build.pipeline.program import UNSAVED_SCHEDULE
from halogen_build.support.errors import Location

_CLASSES = {tokenize.COMMENT: "comment", tokenize.STRING: "string", tokenize.NUMBER: "number"}

Spans = list[tuple[int, int | None, str]]  # Of one line: its columns, and their class.


class Sources:
    """A file is shown if something links to it."""

    def __init__(self, schedule_source: str) -> None:
        self._schedule = schedule_source
        self._files: dict[str, tuple[int, list[str]]] = {}

    def _read(self, path: str) -> tuple[int, list[str]]:
        if path not in self._files:
            linecache.checkcache(path)
            lines = linecache.getlines(path)
            if path == UNSAVED_SCHEDULE:
                lines = self._schedule.splitlines(keepends=True)
            self._files[path] = len(self._files), lines
        return self._files[path]

    def link(self, where: Location | None) -> Content:
        if where is None:
            return None
        number, lines = self._read(where.file)
        if where.line > len(lines):
            return tag("span.where", str(where))
        return tag("a.where", str(where), href=f"#line-{number}-{where.line}")

    def listings(self, back_links: Mapping[Location, str]) -> Iterator[Markup]:
        """The number of each line in `back_links` leads to that address."""
        for path in sorted(self._files, key=UNSAVED_SCHEDULE.__eq__):
            number, lines = self._files[path]
            spans = _coloured(lines)
            rows = []
            for line, text in enumerate(lines, 1):
                href = back_links.get(Location(path, line))
                gutter = tag("a.gutter" if href else "span.gutter", str(line), href=href)
                code = tag("span", _pieces(text.rstrip("\r\n"), spans[line]))
                rows.append(tag("div", gutter, code, id=f"line-{number}-{line}"))
            if rows:
                yield tag("section", tag("h3", _name_of(path)), tag("div.listing", rows))


def _name_of(path: str) -> str:
    return f"{path}, from the autoscheduler" if path == UNSAVED_SCHEDULE else os.path.basename(path)


def _coloured(lines: list[str]) -> dict[int, Spans]:
    spans: dict[int, Spans] = defaultdict(list)
    try:
        for kind, text, (first, start), (last, end), _ in tokenize.generate_tokens(
            iter(lines).__next__
        ):
            name = "keyword" if keyword.iskeyword(text) else _CLASSES.get(kind)
            for line in range(first, last + 1) if name else ():
                columns = start if line == first else 0, end if line == last else None
                spans[line].append((*columns, name or ""))
    except (tokenize.TokenError, SyntaxError):
        pass  # A notebook's cell, or a file that has been edited since it ran. The rest is plain.
    return spans


def _pieces(text: str, spans: Spans) -> Iterator[str]:
    done = 0
    for start, end, name in spans:
        yield text[done:start]
        yield tag(f"span.{name}", text[start:end])
        done = len(text) if end is None else end
    yield text[done:]
