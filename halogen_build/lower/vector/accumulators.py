"""Keeps in registers what a reduction loop updates in place.

    for r: f[x] += g[x + r]   ->   a = f[x]; for r: a += g[x + r]; f[x] = a

It expects vectorized code.
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.rewrite import Rewriter, guarded
from halogen_build.ir.node import READS_MEMORY, Node, depends_of, storage_of
from halogen_build.ir.statements import (
    Block,
    For,
    If,
    LoopStyle,
    Statement,
    Store,
    all_values,
    bound_in,
    walk,
    with_blocks,
)
from halogen_build.lower.context import Context
from halogen_build.lower.loops import shifted
from halogen_build.lower.vector.variables import stand_in_for, with_variables


def keep_accumulators_in_registers(context: Context, block: Block) -> Block:
    result: list[Statement] = []
    for statement in _with_branches_joined(list(map(_with_branch_outside, block))):
        if isinstance(statement, For) and _has_masked_tail(statement):
            result += keep_accumulators_in_registers(context, _with_tail_apart(context, statement))
        elif isinstance(statement, For) and statement.carries_dependence:
            result += _around(context, statement, result) or _inside(context, statement)
        else:
            result += _inside(context, statement)
    return tuple(result)


def _has_masked_tail(loop: For) -> bool:
    """Then the same sums are written in two forms, which cannot share an accumulator."""
    if not (loop.carries_dependence and loop.interior) or loop.interior_range[0].constant != 0:
        return False
    targets = _targets(loop.interior)
    moves = depends_of(targets) & loop.symbol.bit
    return not moves and set(targets) != set(_targets(loop.body))


def _with_tail_apart(context: Context, loop: For) -> Block:
    graph, end = context.graph, loop.interior_range[1]
    tail = replace(loop, interior_range=(), interior=())
    whole = replace(tail, extent=end, body=loop.interior)
    return (*guarded(graph, graph.lt(0, end), (whole,)), shifted(context, tail, graph.max(end, 0)))


def _with_branch_outside(loop: Statement) -> Statement:
    found = _unswitched(loop) if isinstance(loop, For) and loop.carries_dependence else None
    return If(found[0], found[1:]) if found else loop


def _with_branches_joined(block: list[Statement]) -> list[Statement]:
    """At an edge, the starting values and the loop are each under the same guard."""
    result: list[Statement] = []
    for statement in block:
        last = result[-1] if result else None
        if (
            isinstance(last, If)
            and isinstance(statement, If)
            and last.condition is statement.condition
            and not (last.otherwise or statement.otherwise or last.condition.depends & READS_MEMORY)
            and all(isinstance(each, Store) for each in last.then)
        ):
            result[-1] = replace(last, then=last.then + statement.then)
        else:
            result.append(statement)
    return result


def _inside(context: Context, statement: Statement) -> Block:
    return (with_blocks(statement, lambda block: keep_accumulators_in_registers(context, block)),)


def _unswitched(loop: For) -> tuple[Node, For] | None:
    """The condition of a branch that is all that a nest of loops does, and the nest without it."""
    if len(loop.body) != 1 or loop.interior:
        return None
    only, found = loop.body[0], None
    if isinstance(only, If) and not only.otherwise:
        found = only.condition, only.then
    elif isinstance(only, For) and (inner := _unswitched(only)):
        found = inner[0], (inner[1],)
    if found is None or found[0].depends & (loop.symbol.bit | READS_MEMORY):
        return None
    return found[0], replace(loop, body=found[1])


def _targets(block: Block) -> list[Node]:
    stores = (each for each in walk(block) if isinstance(each, Store))
    return list(dict.fromkeys(target for store in stores for target in store.targets))


def _take_starts(before: list[Statement], targets: list[Node], written: int) -> Block:
    """Removes from the end of a block the stores that give targets their starting values."""
    count = 0
    for each in reversed(before):
        if not isinstance(each, Store) or each.is_contended:
            break
        if depends_of(each.sources) & written or not set(each.targets) <= set(targets):
            break
        count += 1
    return tuple(reversed([before.pop() for _ in range(count)]))


def _around(context: Context, loop: For, before: list[Statement]) -> Block:
    """It may take over some of the statements that come `before` the loop."""
    graph = context.graph
    statements = list(walk((loop,)))
    stores = [each for each in statements if isinstance(each, Store)]
    is_plain = all(
        isinstance(e, Store) or (isinstance(e, For) and e.style is LoopStyle.SERIAL)
        for e in statements
    )
    if not (is_plain and stores) or not all(
        store.is_pointwise and not store.is_contended for store in stores
    ):
        return ()
    targets = _targets((loop,))
    # An interior may write without a mask the place that its border writes with one.
    if any(
        isinstance(e, For) and e.interior and set(_targets(e.interior)) != set(_targets(e.body))
        for e in statements
    ):
        return ()
    varying = bound_in((loop,)) | READS_MEMORY
    if any(arg.depends & varying for target in targets for arg in target.args):
        return ()
    places = tuple(stand_in_for(graph, target, "accumulator") for target in targets)
    relocate = Rewriter(graph, mask=READS_MEMORY, known=dict(zip(targets, places, strict=True)))
    relocated = relocate.block((loop,))
    written = sum({storage_of(target).bit for target in targets})
    if depends_of(all_values(relocated)) & written:
        return ()  # A target is also read in another form, such as a permutation.
    starts = _take_starts(before, targets, written)
    unknown = tuple(each for each in targets if each not in _targets(starts))
    body = (
        *([Store(tuple(map(relocate, unknown)), unknown)] if unknown else []),
        *relocate.block(starts),
        *relocated,
        Store(tuple(targets), places, stores[0].name),
    )
    return with_variables(graph, places, body)
