"""What a specialization's condition tells the code under it."""

from __future__ import annotations

from halogen_build.algebra.graph import Graph, conjuncts
from halogen_build.algebra.linear import terms_of
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import INDEX


def facts_from(graph: Graph, condition: Node) -> dict[Node, Node]:
    """Values that are constants wherever the condition holds."""
    facts = {}
    for clause in conjuncts(condition):
        if clause.constant is not None:
            continue
        facts[clause], facts[graph.negation(clause)] = graph.true, graph.false
        if clause.op is Op.EQ and clause.args[0].type is INDEX:
            terms, constant = terms_of(clause.args[0])
            if list(terms.values()) == [1]:
                facts[next(iter(terms))] = graph.index(-constant)
        elif clause.op is Op.EQ:
            value, known = clause.args
            # Either of the two float zeros equals the other.
            if known.constant or (known.constant == 0 and value.type.is_integer):
                facts[value] = known
    return facts
