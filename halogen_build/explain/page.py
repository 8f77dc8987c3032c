"""A report as one HTML page, which has no script and fetches nothing."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import takewhile

from halogen_build.explain import wording
from halogen_build.explain.graph import MOST_FUNCS_WITH_INLINED, stage_graph
from halogen_build.explain.markup import Content, Markup, joined, start_tag, tag
from halogen_build.explain.report import Finding, Func, InnerLoop, Kernel, NestLine, Report
from halogen_build.explain.sources import Sources
from halogen_build.explain.wording import share_text
from halogen_build.support.wording import bytes_text, counted, listed

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_WARNINGS_SHOWN = 5
_LONGEST_OPEN_NEST = 150
_BOUNDS = (
    "\u201cUp to\u201d counts each place where an inlined or fused Func is evaluated. "
    "Where its consumer is carrying, neighbours share much of that."
)
_ROLES = ("input", "inlined", "fused", "stored", "output")
_WITHOUT_CODE = ("input", "inlined", "fused")
_COLUMNS = {
    "Func": "",
    "Computed": "",
    "Storage": "The size of one allocation, and where it is",
    "Footprint": "The box that one call needs of it",
    "Recomputation": "Points computed for each point that is needed",
    "Instructions": "Its share of the instructions that inner loops run: a count, not a time",
}


def page(report: Report, schedule_source: str) -> bytes:
    return _Page(report, Sources(schedule_source)).text().encode(errors="backslashreplace")


class _Page:
    def __init__(self, report: Report, sources: Sources) -> None:
        self._report = report
        self._sources = sources
        self._link = sources.link

    def text(self) -> str:
        report = self._report
        sections = {
            "warnings": ("Warnings", self._warnings),
            "graph": ("Graph", self._graph),
            "stages": ("Stages", self._table),
            "nest": ("Loop nest", self._nests),
            "tiles": ("Inside the tiles", self._cards),
            "statements": ("Lowered code", self._statements),
        }
        main = tag(
            "main",
            self._summary(),
            (tag("section", tag("h2", h), make(), id=key) for key, (h, make) in sections.items()),
        )
        back_links = {func.where: f"#func-{func.id}" for func in report.funcs[::-1] if func.where}
        listings = list(self._sources.listings(back_links))
        head = tag(
            "head",
            start_tag("meta", charset="utf-8"),
            start_tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
            start_tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
            start_tag("link", rel="icon", href="data:,"),
            tag("title", f"{report.name} for {report.target}"),
            tag("style", Markup(files(__package__).joinpath("page.css").read_text("utf-8"))),
        )
        links = (tag("a", title, href=f"#{key}") for key, (title, _) in sections.items())
        header = tag("header", tag("h1", report.name), tag("nav", links))
        body = tag("body", header, main, tag("aside", listings) if listings else None)
        return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"

    def _summary(self) -> Iterator[Markup]:
        report = self._report
        facts = [tag("span.fact", tag("b", "target"), report.target)]
        facts += [tag("span.fact", "autoscheduled")] * report.is_autoscheduled
        for each in report.arguments:
            mark = tag("i", "assumed") if each.is_assumed else None
            value = wording.argument_text(each)
            facts.append(tag("span.fact", tag("b", each.name), value, mark, title=each.type))
        yield tag("div.facts", facts)
        for note in report.notes:
            yield tag("p.note", note)

    def _chip(self, func: Func) -> Markup:
        return tag(f"a.chip.{func.role}", func.name, href=f"#func-{func.id}")

    def _warning(self, finding: Finding) -> Markup:
        func = self._report.funcs[finding.func]
        title = tag("a.kind", finding.kind.replace("_", " "), href=f"#func-{func.id}")
        heading = tag("div", self._link(finding.where), title, finding.message)
        return tag("div.warning", heading, tag("p", finding.hint))

    def _warnings(self) -> Content:
        warnings = list(map(self._warning, self._report.warnings))
        if not warnings:
            return tag("p.clear", "None. No gather, scalar loop or shortage of tasks stands out.")
        rest = warnings[_WARNINGS_SHOWN:]
        more = tag("details", tag("summary", f"{len(rest)} more"), rest) if rest else None
        return warnings[:_WARNINGS_SHOWN], more

    def _graph(self) -> Content:
        funcs = self._report.funcs
        graph = stage_graph(funcs, {each.func for each in self._report.warnings})
        roles = {func.role for func in funcs}
        hidden = sum(f.role == "inlined" for f in funcs) * (len(funcs) > MOST_FUNCS_WITH_INLINED)
        roles -= {"inlined"} if hidden else set()
        legend = [tag(f"span.chip.{role}", role) for role in _ROLES if role in roles]
        note = f"Edges pass through {counted(hidden, 'inlined Func')}." if hidden else None
        return tag("div.panel.graph", graph), tag("p.note.legend", legend, note)

    def _table(self) -> Content:
        has_shares = any(func.share for func in self._report.funcs)
        columns = list(_COLUMNS.items())[: None if has_shares else -1]
        head = tag("tr", (tag("th", name, title=title or None) for name, title in columns))
        rows = []
        for func in self._report.funcs:
            cells = [
                tag("td", self._chip(func)),
                tag("td", func.computed),
                tag("td.storage", wording.storage_text(func)),
                tag("td.figure", wording.footprint_text(func)),
                tag("td.figure", wording.recomputation_text(func)),
                tag("td.figure", _bar(func.share)),
            ]
            rows.append(tag("tr", cells[: len(columns)]))
        table = tag("div.panel.table", tag("table", tag("thead", head), tag("tbody", rows)))
        has_bounds = any(func.role in ("inlined", "fused") for func in self._report.funcs)
        return table, tag("p.note", _BOUNDS) if has_bounds else None

    def _nests(self) -> Content:
        views = {"compiled": self._report.compiled_nest, "scheduled": self._report.scheduled_nest}
        switches = [
            (
                start_tag("input", type="radio", name="nest", id=key, checked=checked),
                tag("label", f"As {key}", **{"for": key}),
            )
            for key, checked in zip(views, ("", None), strict=True)
        ]
        return switches, (
            tag(f"div.panel.nest.{key}", self._lines(lines, len(lines) <= _LONGEST_OPEN_NEST))
            for key, lines in views.items()
        )

    def _lines(self, lines: Sequence[NestLine], is_open: bool) -> Iterator[Markup]:
        """The lines under each heading can be folded away."""
        depths: list[int] = []
        for line, following in zip(lines, [*lines[1:], None], strict=False):
            if following and following.depth > line.depth:
                starts_open = line.runs and (is_open or line.depth > 0)
                yield start_tag("details", open="" if starts_open else None)
                yield self._line("summary", line)
                depths.append(line.depth)
            else:
                yield self._line("div", line)
            while depths and (following is None or depths[-1] >= following.depth):
                depths.pop()
                yield Markup("</details>")

    def _line(self, element: str, line: NestLine) -> Markup:
        text = line.text if line.func is None else tag("a", line.text, href=f"#func-{line.func}")
        return tag(
            f"{element}.line.{'' if line.runs else 'idle'}",
            tag(f"span.word.{line.keyword}", line.keyword) if line.keyword else None,
            tag("span", text),
            tag("span.detail", line.detail),
            self._link(line.where),
        )

    def _cards(self) -> Iterator[Markup]:
        readers: dict[int, list[Func]] = {func.id: [] for func in self._report.funcs}
        for func in self._report.funcs:
            for source in func.reads:
                readers[source].append(func)
        cards = [(self._card(func, readers[func.id]), func.role) for func in self._report.funcs]
        yield from (card for card, role in cards if role not in _WITHOUT_CODE)
        yield tag("div.small", (card for card, role in cards if role in _WITHOUT_CODE))

    def _card(self, func: Func, readers: list[Func]) -> Markup:
        about = ", ".join(filter(None, [" + ".join(func.types), func.computed or func.role]))
        heading = tag("h3", self._chip(func), tag("span.detail", about), self._link(func.where))
        sources = [self._report.funcs[each] for each in func.reads]
        neighbours = [
            (tag("span", verb), map(self._chip, funcs))
            for verb, funcs in (("reads", sources), ("read by", readers))
            if funcs
        ]
        changes = [
            (tag("dt", c.mechanism), tag("dd", _update(c.stage, func), c.text))
            for c in func.changes
        ]
        loops = sorted(func.loops, key=lambda loop: (loop.iterations == 0, -(loop.share or 0)))
        busy = list(takewhile(lambda loop: loop.iterations != 0, loops))
        idle = [_loop(loop, func) for loop in loops[len(busy) :]]
        unused = tag("summary", tag("span.detail", f"{counted(len(idle), 'loop')} for other sizes"))
        return tag(
            "article",
            heading,
            tag("p.note.neighbours", neighbours) if neighbours else None,
            tag("dl", changes) if changes and func.role != "fused" else None,
            [_loop(loop, func) for loop in busy],
            map(_kernel, func.kernels),
            tag("details.code", unused, idle) if idle else None,
            id=f"func-{func.id}",
        )

    def _statements(self) -> Markup:
        text = self._report.statements
        summary = tag("summary", counted(text.count("\n"), "line"), ", as -e stmt writes them")
        return tag("details.code", summary, tag("pre", text))


def _update(stage: str, func: Func) -> Content:
    return tag("code", stage.removeprefix(f"{func.name}."), " ") if stage != func.name else None


def _bar(share: float | None) -> Content:
    if not share:
        return None
    return share_text(share), tag("span.bar", tag("span", style=f"width:{share:.1%}"))


def _listing(title: Content, facts: Sequence[str], share: float | None, assembly: str) -> Markup:
    detail = tag("span.detail", ", ".join(filter(None, facts)))
    summary = tag("summary", tag("code", title), detail, tag("span.figure", _bar(share)))
    body = tag("pre", assembly) if assembly else tag("p.note", "LLVM left no loop of it.")
    return tag("details.code", summary, body)


def _loop(loop: InnerLoop, func: Func) -> Markup:
    facts = [
        listed(each.removeprefix(f"{func.name}.") for each in loop.stages)
        * (loop.stages != [func.name]),
        counted(loop.lanes, "lane") if loop.lanes > 1 else "scalar",
        counted(loop.instructions, "instruction") if loop.instructions else "",
        f"{loop.spills} to spill or reload" if loop.spills else "",
        f"run {counted(loop.iterations, 'time')}" if loop.iterations else "",
    ]
    return _listing(joined([loop.name, " ", tag("i", loop.part)]), facts, loop.share, loop.assembly)


def _kernel(kernel: Kernel) -> Markup:
    blocks = "blocks" if kernel.blocks is None else counted(kernel.blocks, "block")
    facts = [
        f"{blocks} of {counted(kernel.threads, 'thread')}",
        f"{bytes_text(kernel.shared_bytes)} shared" if kernel.shared_bytes else "",
        counted(kernel.instructions, "PTX instruction"),
        f"{kernel.launches:,} launches" if (kernel.launches or 0) > 1 else "",
    ]
    facts = facts if kernel.launches != 0 else ["not launched at these sizes"]
    return _listing(kernel.name, facts, None, kernel.assembly)
