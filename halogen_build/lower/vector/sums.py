"""How a stage that reduces should be vectorized: along which loop, and how many sums at once."""

from __future__ import annotations

from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.ir.types import F32
from halogen_build.lower.context import Context
from halogen_build.lower.machine import register_count
from halogen_build.lower.placement import may_be_fused
from halogen_build.lower.plan import Func, Stage, innermost_dimension
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.closed_form import is_pointwise
from halogen_build.lower.vector.reductions import exact_updates
from halogen_build.pipeline.schedule import StageSchedule
from halogen_build.support.target import Target

_SUMS_AT_ONCE = 4
_LONG_ROW = 64


def is_exact_along_rows(context: Context, stage: Stage) -> bool:
    """Then its innermost reduction is the one to vectorize, since lanes across it would gather."""
    if not stage.reductions or not stage.schedule.loops[0].carries_dependence:
        return False
    graph, (name, _, extent) = context.graph, stage.reductions[0]
    rows = [
        depends_of(footprint.coordinates[innermost_dimension(source)])
        for source, footprint in stage.reads.items()
        if footprint.coordinates and (source is not stage.func or not is_pointwise(stage))
    ]
    pure = depends_of(stage.variables[each] for each in stage.pure.values())
    if context.prover.upper(extent) < _LONG_ROW or any(row & pure for row in rows):
        return False
    # A scan combines with its last step, and any other reduction with its own point.
    step = stage.variables[name]
    earlier = substitution(graph, {step: graph.sub(step, 1)})
    own = [
        earlier(graph.make(Op.ACCESS, w.value.type, w.site, (stage.func, w.index)))
        for w in stage.writes
    ]
    is_along = any(row & step.depends for row in rows)
    return is_along and bool(exact_updates(graph, own, stage.values()))


def waits_on_sums(stage: Stage, schedule: StageSchedule) -> bool:
    """Each step of a sum waits for the one before, so several should be made at once."""
    loops = schedule.loops
    is_blocked = any(loop.is_register_block for loop in loops)
    innermost = next(loop for loop in loops if loop.style is not LoopStyle.VECTORIZED)
    return not is_blocked and (innermost.carries_dependence or bool(stage.private_funcs))


def sums_for_each_vector(scope: Scope, stage: Stage, schedule: StageSchedule) -> list[Func]:
    """The Funcs that are computed for each vector of a stage, if all are plain sums."""
    styles = [loop.style for loop in schedule.loops]
    if styles[:2] != [LoopStyle.VECTORIZED, LoopStyle.SERIAL]:
        return []
    funcs = scope.placement.computed_inside([(stage, [schedule.loops[1].name])])

    def is_plain_sum(func: Func) -> bool:
        return (
            may_be_fused(func)
            and func.store == func.compute
            and is_pointwise(update := func.stages[-1])
            and waits_on_sums(update, update.schedule)
        )

    return funcs if all(map(is_plain_sum, funcs)) else []


def lanes_of_sums(target: Target, sums: list[Func]) -> int:
    """They get at most half of the registers."""
    room = register_count(target) // (2 * max(len(func.types) for func in sums))
    return min(1 << max(room.bit_length() - 1, 0), _SUMS_AT_ONCE) * target.vector_bytes // F32.bytes
