"""Removes undef from a stage: a value that depends on it is not stored."""

from __future__ import annotations

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.lower.plan import Stage


def remove_undef(graph: Graph, stage: Stage) -> bool:
    """Returns whether there was any."""
    nodes = list(postorder(node for write in stage.writes for node in (*write.site, write.value)))
    if not any(node.op is Op.UNDEF for node in nodes):
        return False
    strip = Rewriter(graph, lambda n: graph.const(n.type, 0) if n.op is Op.UNDEF else n)
    defined: dict[Node, Node] = {}
    for node in nodes:
        operands = [defined[arg] for arg in node.args]
        if node.op is Op.SELECT:
            operands[1:] = [graph.select(strip(node.args[0]), operands[1], operands[2])]
        defined[node] = graph.false if node.op is Op.UNDEF else graph.all(operands)
    conditions = [graph.all(defined[n] for n in (*w.site, w.value)) for w in stage.writes]
    kept = [
        pair for pair in zip(stage.writes, conditions, strict=True) if pair[1] is not graph.false
    ]
    share_a_condition = len({condition for _, condition in kept}) == 1
    stage.writes = []
    for write, condition in kept:
        site, value = tuple(map(strip, write.site)), strip(write.value)
        if share_a_condition:
            stage.predicate = graph.all((stage.predicate, condition))
        else:
            old = graph.make(Op.ACCESS, value.type, site, (stage.func, write.index))
            value = graph.select(condition, value, old)
        stage.writes.append(write._replace(site=site, value=value))
    return True
