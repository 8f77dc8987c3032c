"""Rewrites a plan's stages before any loop is built, to compute the same values with less work."""

from __future__ import annotations

from halogen_build.analysis.calls import branches_of
from halogen_build.ir.node import Node
from halogen_build.lower.entry import Entry
from halogen_build.lower.nest import build_nest
from halogen_build.lower.placement import may_be_fused
from halogen_build.lower.plan import Stage
from halogen_build.lower.planning import Plan
from halogen_build.lower.scope import HOST_STYLES, Scope
from halogen_build.lower.stencil.fusion import fuse_producers
from halogen_build.lower.stencil.merge import merge_stages
from halogen_build.lower.tracing import Tracer
from halogen_build.lower.vector.narrowing import narrowed
from halogen_build.lower.vector.planes import with_planes_selected


def simplify_plan(plan: Plan) -> None:
    graph = plan.context.graph
    stages = [stage for func in plan.funcs for stage in func.stages]
    loops = [
        loop for stage in stages for each in branches_of(stage.schedule) for loop in each.loops
    ]
    if any(loop.style not in HOST_STYLES for loop in loops) or Tracer(plan).is_tracing:
        return
    for stage in stages:
        _rewrite(plan, stage, with_planes_selected, with_planes_selected(plan.context, stage))
    if any(may_be_fused(func) or len(func.stages) == 2 for func in plan.funcs):
        # This finds the schedule's faults, and the size of each stage's loops.
        scope = Scope(plan, is_literal=True)
        build_nest(scope, Entry(plan).regions)
        fusible = [func for func in plan.shared.values() if may_be_fused(func)]
        merge_stages(scope, [func for func in plan.shared.values() if not may_be_fused(func)])
        fuse_producers(scope)
        merge_stages(scope, [func for func in fusible if func.function in plan.shared])
    for stage in (stage for func in plan.funcs for stage in func.stages):
        _rewrite(plan, stage, narrowed, narrowed(graph, stage.values()))


def _rewrite(plan: Plan, stage: Stage, made_by: object, values: list[Node]) -> None:
    if record := plan.context.record:
        record.rewrites[made_by, stage] = stage.values(), values
    stage.set_values(values)
