"""Puts the steps of one loop body in sequence, with their memory and their asynchronous jobs.

Memory is allocated just before the first step that touches it and freed just after the last.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.rewrite import guarded, substitution
from halogen_build.ir.node import Node
from halogen_build.ir.statements import Allocate, Block, For, Join, Spawn, Statement, written_in
from halogen_build.ir.types import I64
from halogen_build.lower.context import Context
from halogen_build.lower.loops import new_counter
from halogen_build.lower.plan import Func

_JOB_WORDS = 16  # HALOGEN_JOB_WORDS


@dataclass(eq=False)
class Step:
    block: Block
    touches: set[Func]
    produces: Sequence[Func] = ()
    is_async: bool = False
    before: list[Statement] = field(default_factory=list)
    after: list[Statement] = field(default_factory=list)


def _start(graph: Graph, step: Step) -> tuple[Allocate, Spawn, Join]:
    job = graph.new_storage(f"{step.produces[0].name}.job", I64)
    job.size = _JOB_WORDS
    memory = Allocate(job, graph.index(_JOB_WORDS), on_stack=True)
    spawn = Spawn(job, step.block, step.produces[0].function.schedule.async_location)
    return memory, spawn, Join(job, tuple(written_in(step.block)))


def in_sequence(
    graph: Graph, steps: list[Step], memory: Mapping[Func, tuple[Block, Block]]
) -> Block:
    """`memory` has the statements that allocate and free each Func that is kept here."""
    for position, step in enumerate(steps):
        if step.is_async:
            job, spawn, join = _start(graph, step)
            step.block = job, spawn
            readers = [s for s in steps[position + 1 :] if not s.touches.isdisjoint(step.produces)]
            waiter = readers[0] if readers else steps[-1]
            (waiter.before if readers else waiter.after).append(join)
            waiter.touches |= step.touches
    first: dict[Func, Step] = {}
    last: dict[Func, Step] = {}
    for step in steps:
        for func in step.touches:
            first.setdefault(func, step)
            last[func] = step
    for func, (allocate, free) in memory.items():
        if func in first:
            first[func].before += allocate
            last[func].after += free
    return tuple(each for step in steps for each in (*step.before, *step.block, *step.after))


def run_ahead(context: Context, loop: For, guard: Node, ahead: Sequence[Step]) -> Block:
    """Runs some steps one iteration ahead of the loop's body, on other threads.

    for v in range(extent + 1):
        if v > 0: join
        if v < extent: spawn steps(v)
        if v > 0: body(v - 1)
    """
    graph = context.graph
    extent = graph.add(loop.extent, 1)
    counter = graph.symbol(new_counter(context, loop.symbol.name, extent))
    current = substitution(graph, {graph.symbol(loop.symbol): counter})
    previous = substitution(graph, {graph.symbol(loop.symbol): graph.sub(counter, 1)})
    jobs, spawns, joins = zip(*(_start(graph, step) for step in ahead), strict=True)
    has_next = graph.all((graph.lt(counter, loop.extent), current(guard)))
    has_previous = graph.all((graph.lt(0, counter), previous(guard)))
    body = guarded(graph, has_previous, joins) + guarded(graph, has_next, current.block(spawns))
    body += guarded(graph, has_previous, previous.block(loop.body))
    return (*jobs, replace(loop, symbol=counter.payload, extent=extent, body=body))
