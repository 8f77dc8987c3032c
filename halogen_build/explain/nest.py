"""A loop nest as lines that each know their Func, their Python line and their size."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from halogen_build.analysis.calls import branches_of
from halogen_build.explain.funcs import Described
from halogen_build.explain.lowered import Lowered, key_of, shown_name, stage_of, stores_in
from halogen_build.explain.report import NestLine
from halogen_build.ir.printer import value_text
from halogen_build.ir.statements import (
    Allocate,
    Block,
    For,
    If,
    LoopStyle,
    Produce,
    Spawn,
    Statement,
)
from halogen_build.lower.plan import Stage
from halogen_build.pipeline.schedule import Split
from halogen_build.support.errors import Location
from halogen_build.support.wording import bytes_text, counted

_UNITS = {
    LoopStyle.PARALLEL: "task",
    LoopStyle.VECTORIZED: "lane",
    LoopStyle.GPU_BLOCK: "block",
    LoopStyle.GPU_THREAD: "thread",
    LoopStyle.GPU_LANE: "lane",
}


class Nest:
    def __init__(self, lowered: Lowered, described: Described, is_compiled: bool) -> None:
        """Once compiled, a loop of one iteration is none."""
        self._lowered = lowered
        self._tally = lowered.tally
        self._described = described
        self._is_compiled = is_compiled
        self._named = {func.name: func.function for func in lowered.record.plan.funcs}

    def lines(self) -> list[NestLine]:
        return list(self._block(self._lowered.record.nest, 0))

    def _block(self, block: Block, depth: int) -> Iterator[NestLine]:
        for stage, run in groupby(block, stage_of):
            statements = list(run)
            if stage:
                yield self._store(stage, statements, depth)
                continue
            for statement in statements:
                yield from self._statement(statement, depth)

    def _statement(self, statement: Statement, depth: int) -> Iterator[NestLine]:
        if isinstance(statement, For):
            heading = self._loop(statement, depth)
        elif isinstance(statement, Produce):
            heading = self._production(statement, depth)
        elif isinstance(statement, Spawn):
            heading = NestLine(depth, "async", "", where=statement.location)
        elif isinstance(statement, If) and statement.otherwise:
            yield from self._branches(statement, depth)
            return
        else:
            heading = (
                self._allocation(statement, depth) if isinstance(statement, Allocate) else None
            )
        inside = [
            line for b in statement.blocks() for line in self._block(b, depth + bool(heading))
        ]
        if heading and (inside or not isinstance(statement, For)):
            heading.runs = self._tally.runs[statement] != 0
            yield heading
        yield from inside

    def _branches(self, branch: If, depth: int) -> Iterator[NestLine]:
        headings = ("if", value_text(branch.condition)), ("else", "")
        for (keyword, text), block in zip(headings, branch.blocks(), strict=True):
            if inside := list(self._block(block, depth + 1)):
                runs = any(line.runs for line in inside)
                yield NestLine(
                    depth, keyword, text, "" if runs else "not at these sizes", runs=runs
                )
                yield from inside

    def _store(self, stage: Stage, stores: list[Statement], depth: int) -> NestLine:
        function, index = key_of(stage)
        site = [name if d in stage.pure else "\u2026" for d, name in enumerate(function.args)]
        details = [f"update({index - 1})"] * bool(index)
        if (sweep := self._lowered.record.sweeps.get(stage)) and len(sweep.kernel.rows) > 1:
            details.append(f"{len(sweep.kernel.rows)} values of {sweep.area.down} at once")
        text = f"{function.name}[{', '.join(site) or '()'}] = \u2026"
        where = function.definitions[index].location
        func, runs = self._described[function].id, self._tally.runs[stores[0]] != 0
        return NestLine(depth, "", text, ", ".join(details), func, where, runs)

    def _production(self, produce: Produce, depth: int) -> NestLine:
        own = (s.func.function for _, s in stores_in(produce.body) if s.func.name == produce.name)
        entry = self._described[next(own, self._named[produce.name])]
        where = entry.placed_by or entry.where
        return NestLine(depth, "produce", produce.name, "", entry.id, where)

    def _allocation(self, allocation: Allocate, depth: int) -> NestLine | None:
        storage, size = allocation.storage, self._tally.largest[allocation.size]
        if storage not in self._lowered.owners:
            return None
        entry = self._described[self._lowered.owners[storage].function]
        details = [bytes_text(size * storage.type.bytes)] if size else []
        details += [entry.memory] * self._is_compiled
        where = allocation.location or entry.where
        return NestLine(depth, "allocate", storage.name, ", ".join(details), entry.id, where)

    def _loop(self, loop: For, depth: int) -> NestLine | None:
        if self._is_compiled and loop.extent.constant == 1 and loop.style is LoopStyle.SERIAL:
            return None
        name, where = loop.symbol.name, loop.location
        stages = [s for _, s in stores_in(loop.body) if name.startswith(f"{s.func.name}.")]
        if stages:
            name = name.removeprefix(f"{stages[-1].func.name}.")
            where = where or _made_at(stages[-1], name)
        most, entries = self._tally.largest[loop.extent], self._tally.runs[loop]
        detail = "length not known"
        if most is not None:
            varies = entries and self._tally.iterations[loop, False] not in (None, most * entries)
            detail = (
                f"{'up to ' * bool(varies)}{counted(most, _UNITS.get(loop.style, 'iteration'))}"
            )
        name = shown_name(name)
        return NestLine(depth, loop.style.value, name, detail if entries != 0 else "", None, where)


def _made_at(stage: Stage, loop: str) -> Location | None:
    """The directive that made a loop, or else the definition."""
    steps = [step for branch in branches_of(stage.schedule) for step in branch.transforms]
    splits = [s for s in steps if isinstance(s, Split) and loop in (s.outer, s.inner)]
    return (splits[-1].location if splits else None) or stage.location
