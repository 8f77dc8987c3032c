"""Makes one pass of a Func that is given a starting value and then summed into.

    f[x] = 0; f[x] += g[x + r]  ->  f[x] = 0 + g[x] + g[x + 1] + g[x + 2], in the update's loops

If the sum is too long for that, the starting value is stored just before the reduction's loops.
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.statements import LoopStyle
from halogen_build.lower.axes import Axes
from halogen_build.lower.footprints import find_footprints
from halogen_build.lower.plan import Func, Write
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.closed_form import closed_form, is_pointwise, variables_of


def merge_stages(scope: Scope, funcs: list[Func]) -> None:
    """Edits the Funcs. The scope is what was left by building the nest just as it was scheduled."""
    for func in funcs:
        if len(func.stages) == 2 and len(func.group) == 1 and _has_plain_loops(scope, func):
            _merge(scope, func)


def _merge(scope: Scope, func: Func) -> None:
    context, graph = scope.plan.context, scope.plan.context.graph
    form = closed_form(graph, func)
    first, update = func.stages
    renamed = substitution(
        graph, dict(zip(variables_of(first), variables_of(update), strict=False))
    )
    if form is None:
        if (
            is_pointwise(first)
            and is_pointwise(update)
            and first.predicate is graph.true
            and _sums_in_parts(scope.axes[update])
        ):
            writes = [
                Write(tuple(map(renamed, w.site)), w.index, renamed(w.value)) for w in first.writes
            ]
            update.opening = replace(update, predicate=graph.true, writes=writes, reads=first.reads)
            first.writes = []
        return
    update.set_values(list(map(renamed, form)))
    update.predicate = graph.true
    update.reductions = [each._replace(extent=graph.index(1)) for each in update.reductions]
    first.writes = []
    for stage in func.stages:
        find_footprints(context, stage)


def _sums_in_parts(axes: Axes) -> bool:
    """Whether each point's sum is finished inside a loop over the Func."""
    depth = axes.first_reduction()
    return depth < len(axes.loops) and any(axes.extent(d).high > 1 for d in range(depth))


def _has_plain_loops(scope: Scope, func: Func) -> bool:
    """Whether the first stage's loops and the reduction's hold nothing but their own work."""
    first, update = func.stages
    if first.private_funcs or update.private_funcs or update not in scope.axes:
        return False
    if first.schedule.specializations or update.schedule.specializations:
        return False
    if scope.fixed_loops(first, scope.axes[first]) or update.schedule.is_atomic:
        return False
    axes = scope.axes[update]
    fixed = scope.fixed_loops(update, axes)
    reducing = [d for d, loop in enumerate(axes.loops) if loop.is_reduction]
    inside = axes.loops[axes.first_reduction() :]
    is_blocked = any(loop.is_register_block for loop in inside)
    in_order = all(
        axes.loops[d].style in (LoopStyle.SERIAL, LoopStyle.UNROLLED) and not axes.is_fused(d)
        for d in reducing
    )
    return in_order and not is_blocked and not any(loop.name in fixed for loop in inside)
