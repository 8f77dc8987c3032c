"""Puts a barrier wherever threads of a block could otherwise race.

A task is a run of statements with no thread loop in it. Two tasks conflict if one writes an array
that the other touches. A task never conflicts with itself, since a thread loop's iterations are
independent whatever the other loops of its stage do.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

from halogen_build.ir.node import Storage, depends_of
from halogen_build.ir.statements import Block, Call, For, Statement, all_values, written_in
from halogen_build.lower.gpu.nesting import has_thread_loops, is_thread_loop

BARRIER = "barrier"


def barrier_for(arrays: Iterable[Storage]) -> Call:
    """Other threads may have written the arrays by the time that it is passed."""
    return Call(BARRIER, (), takes_frame=False, writes=tuple(dict.fromkeys(arrays)))


def is_barrier(statement: Statement) -> bool:
    return isinstance(statement, Call) and statement.function == BARRIER


@dataclass(eq=False)
class _Task:
    touches: int
    writes: int


class _Summary(NamedTuple):
    first: list[_Task]  # Those that can run before the first barrier.
    last: list[_Task]  # Those that can run after the last.
    always_waits: bool


def with_barriers(body: Block, overlaps: Mapping[Storage, int]) -> Block:
    """`overlaps` has each array that threads share, with the bits of all that are in its memory."""
    barrier = barrier_for(overlaps)

    def sequence(block: Block) -> tuple[Block, _Summary]:
        result: Block = ()
        first: list[_Task] = []
        last: list[_Task] = []
        has_waited = False
        for is_nest, run in groupby(block, lambda each: has_thread_loops((each,))):
            for statements, inner in map(nest, run) if is_nest else [task(tuple(run))]:
                if _conflict(last, inner.first):
                    result, last, has_waited = (*result, barrier), [], True
                result += statements
                first = first if has_waited else first + inner.first
                last = inner.last if inner.always_waits else last + inner.last
                has_waited |= inner.always_waits
        return result, _Summary(first, last, has_waited)

    def task(block: Block) -> tuple[Block, _Summary]:
        writes = 0
        for storage in written_in(block):
            writes |= overlaps.get(storage, 0)
        tasks = [_Task(depends_of(all_values(block)), writes)]
        return block, _Summary(tasks, tasks, False)

    def nest(statement: Statement) -> tuple[Block, _Summary]:
        if isinstance(statement, For):
            body, summary = sequence(statement.body)
            if not is_thread_loop(statement):
                if statement.extent.high > 1 and _conflict(summary.last, summary.first):
                    body, summary = (barrier, *body), _Summary([], summary.last, True)
                always_waits = summary.always_waits and statement.extent.low > 0
                summary = summary._replace(always_waits=always_waits)
            return (replace(statement, body=body),), summary
        blocks, summaries = zip(*map(sequence, statement.blocks()), strict=True)
        first = [each for summary in summaries for each in summary.first]
        last = [each for summary in summaries for each in summary.last]
        rebuilt = replace(statement, **dict(zip(statement.BLOCKS, blocks, strict=True)))  # type: ignore[type-var]
        return (rebuilt,), _Summary(first, last, all(each.always_waits for each in summaries))

    return sequence(body)[0]


def _conflict(earlier: list[_Task], later: list[_Task]) -> bool:
    return any(
        a is not b and (a.writes & b.touches or b.writes & a.touches)
        for a in earlier
        for b in later
    )
