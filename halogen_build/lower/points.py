"""The statements for one point of a stage, with coordinates flattened into offsets."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from halogen_build.algebra.graph import Graph, conjuncts
from halogen_build.algebra.linear import terms_of
from halogen_build.algebra.rewrite import Rewriter, guarded
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Store
from halogen_build.lower.axes import Axes
from halogen_build.lower.layout import Layout
from halogen_build.lower.plan import Source, Stage
from halogen_build.lower.tracing import Tracer


def flattening(
    graph: Graph, point: Mapping[Node, Node], layout_of: Callable[[Source], Layout | None]
) -> Rewriter:
    """Gives a stage's variables their values, and turns each ACCESS into a LOAD."""

    def flatten(node: Node) -> Node:
        if node.op is Op.PROMISE_CLAMPED:
            return node.args[0]
        if node.op is Op.PLACE and node.args[0].op is Op.LOAD:
            return graph.address(node.args[0].payload, node.args[0].args[0])
        if node.op is not Op.ACCESS:
            return node
        source, index = node.payload
        layout = layout_of(source)
        if layout is None:
            return graph.const(node.type, 0)  # The builder reports it when all reads are known.
        return graph.load(layout.storages[index], layout.offset(graph, node.args, index))

    return Rewriter(graph, flatten, depends_of(point) | READS_MEMORY, point)


def point_statements(
    graph: Graph,
    stage: Stage,
    axes: Axes,
    layout_of: Callable[[Source], Layout | None],
    tracer: Tracer,
) -> Block:
    loops = axes.loops

    point = {stage.variables[name]: span.first for name, span in axes.spans(len(loops)).items()}
    place = flattening(graph, point, layout_of)
    body = stage.effects + tracer.accesses(stage)
    if stage.writes:
        targets = [
            graph.make(Op.ACCESS, w.value.type, w.site, (stage.func, w.index)) for w in stage.writes
        ]
        is_shared = any(loop.carries_dependence and loop.style.uses_threads for loop in loops)
        is_atomic = axes.is_atomic
        values = tuple(write.value for write in stage.writes)
        store = Store(tuple(targets), values, stage.func.name, is_atomic, is_atomic and is_shared)
        store.is_pointwise = len(stage.pure) == len(stage.func.function.args)
        store.is_scan = _is_scan(stage) and not store.is_contended
        store.stage = stage
        body += (store,)
    body = place.block(body)
    clauses = conjuncts(place(stage.predicate))
    on_data = graph.all(each for each in clauses if each.depends & READS_MEMORY)
    on_position = graph.all(each for each in clauses if not each.depends & READS_MEMORY)
    return guarded(graph, on_position, guarded(graph, on_data, body), is_guard=True)


def _is_scan(stage: Stage) -> bool:
    site = stage.writes[0].site
    moving = [coordinate for d, coordinate in enumerate(site) if d not in stage.pure]
    if len(moving) != 1 or len(stage.reductions) != 1 or any(w.site != site for w in stage.writes):
        return False
    variables = depends_of(stage.variables.values()) | READS_MEMORY
    terms = [atom for atom in terms_of(moving[0])[0] if atom.depends & variables]
    return terms == [stage.variables[stage.reductions[0].name]]
