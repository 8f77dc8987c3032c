"""Makes one pass of a Func that is cleared and then summed over a small window.

f[x] = 0; f[x] += g[x + r]  ->  f[x] = 0 + g[x] + g[x + 1] + g[x + 2], in the update's loops
"""

from __future__ import annotations

from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.statements import LoopStyle
from halogen_build.lower.footprints import find_footprints
from halogen_build.lower.plan import Func
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.closed_form import closed_form, variables_of


def merge_stages(scope: Scope, funcs: list[Func]) -> None:
    """Edits the Funcs. The scope is what was left by building the nest just as it was scheduled."""
    for func in funcs:
        if len(func.stages) == 2 and len(func.group) == 1 and _has_plain_loops(scope, func):
            _merge(scope, func)


def _merge(scope: Scope, func: Func) -> None:
    context, graph = scope.plan.context, scope.plan.context.graph
    form = closed_form(graph, func)
    first, update = func.stages
    if form is None:
        return
    renamed = substitution(graph, dict(zip(variables_of(first), variables_of(update), strict=True)))
    update.set_values(list(map(renamed, form)))
    update.predicate = graph.true
    update.reductions = [each._replace(extent=graph.index(1)) for each in update.reductions]
    first.writes = []
    for stage in func.stages:
        find_footprints(context, stage)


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
    inside = axes.loops[min(reducing, default=len(axes.loops)) :]
    is_blocked = any(loop.style is LoopStyle.UNROLLED and not loop.is_reduction for loop in inside)
    in_order = all(
        axes.loops[d].style in (LoopStyle.SERIAL, LoopStyle.UNROLLED) and not axes.is_fused(d)
        for d in reducing
    )
    return in_order and not is_blocked and not any(loop.name in fixed for loop in inside)
