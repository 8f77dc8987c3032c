"""A Func as one expression of its Vars, if it is pure or its updates are a few fixed steps."""

from __future__ import annotations

import math
from itertools import product

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.rewrite import Rewriter, substitution
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.lower.plan import Func, Stage

_MOST_STEPS = 128
_MOST_VALUES = 800


def variables_of(stage: Stage) -> list[Node]:
    return [stage.variables[stage.pure[d]] for d in sorted(stage.pure)]


def closed_form(graph: Graph, func: Func) -> list[Node] | None:
    """Its values in terms of the variables of its first stage. Steps keep their order."""
    if not func.stages or not all(map(is_pointwise, func.stages)):
        return None
    first, *updates = func.stages
    extents = [[each.extent.constant for each in stage.reductions] for stage in updates]
    if any(None in each for each in extents) or sum(map(math.prod, extents)) > _MOST_STEPS:
        return None
    sizes = (len(list(postorder(stage.values(), _is_coordinate))) for stage in updates)
    work = sum(size * math.prod(each) for size, each in zip(sizes, extents, strict=True))
    if first.predicate is not graph.true or work > _MOST_VALUES:
        return None
    values = [write.value for write in first.writes]
    for stage, counts in zip(updates, extents, strict=True):
        renamed = dict(zip(variables_of(stage), variables_of(first), strict=True))
        for steps in product(*map(range, reversed(counts))):
            point = renamed | {
                stage.variables[each.name]: graph.add(each.min, step)
                for each, step in zip(reversed(stage.reductions), steps, strict=True)
            }
            own = [
                graph.make(Op.ACCESS, v.type, stage.writes[0].site, (func, i))
                for i, v in enumerate(values)
            ]
            here = Rewriter(
                graph,
                mask=depends_of(point) | READS_MEMORY,
                known=point | dict(zip(own, values, strict=True)),
            )
            # Values that are not taken must not be read either: they may be out of bounds.
            is_taken = here(stage.predicate).constant
            if is_taken is None:
                return None
            values = [here(write.value) for write in stage.writes] if is_taken else values
    return values


def _is_coordinate(node: Node) -> bool:
    return not node.depends & READS_MEMORY


def is_pointwise(stage: Stage) -> bool:
    func = stage.func
    writes_all = [write.index for write in stage.writes] == list(range(len(func.types)))
    return writes_all and len(stage.pure) == len(func.function.args) and not stage.effects


def inlined(graph: Graph, func: Func, form: list[Node], values: list[Node]) -> list[Node]:
    """The values, with the Func's closed form in place of each read of it."""
    variables = variables_of(func.stages[0])
    at_site: dict[tuple[Node, ...], Rewriter] = {}

    def change(node: Node) -> Node:
        if node.op is not Op.ACCESS or node.payload[0] is not func:
            return node
        if node.args not in at_site:
            at_site[node.args] = substitution(graph, dict(zip(variables, node.args, strict=True)))
        return at_site[node.args](form[node.payload[1]])

    return list(map(Rewriter(graph, change, READS_MEMORY), values))
