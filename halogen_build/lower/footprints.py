"""Finds the coordinates at which a stage reads and writes, for bounds inference to bound.

A `where` clause is folded into them: under `x + r < w`, the subscript `x + r` is also
`min(x + r, w - 1)`, whose bounds are as tight as the clause makes the access.
"""

from __future__ import annotations

from collections.abc import Iterable

from halogen_build.algebra.graph import Graph, conjuncts
from halogen_build.algebra.linear import split_by, split_constant, terms_of
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import all_values
from halogen_build.ir.types import I32, INDEX
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.plan import Footprint, Source, Stage


def find_footprints(context: Context, stage: Stage) -> None:
    graph = context.graph
    limit = _Limiter(context, stage)
    sites = [coordinate for write in stage.writes for coordinate in write.site]
    always = [*sites, *all_values(stage.effects)]
    conditions = _conditions_of_use(graph, [write.value for write in stage.writes], always)
    # A clause is tested before it is known to hold, and the private Funcs come before the test.
    tested = [node for node in postorder([stage.predicate]) if node.op is Op.ACCESS]
    accesses: dict[Source, list[tuple[Iterable[Node], tuple[Node, ...]]]] = {}
    for node in tested:
        accesses.setdefault(node.payload[0], []).append((node.args, ()))
    for node, needed in conditions.items():
        if node.op is Op.ACCESS:
            accesses.setdefault(node.payload[0], []).append((map(limit, node.args), needed))
    stage.reads = {
        source: Footprint(
            _by_dimension(graph, [site for site, _ in found]),
            list(dict.fromkeys(needed for _, needed in found)),
        )
        for source, found in accesses.items()
    }
    stage.written = _by_dimension(graph, [map(limit, write.site) for write in stage.writes])


def _by_dimension(graph: Graph, sites: list[Iterable[Node]]) -> list[list[Node]]:
    """Of the taps that differ by a constant, keeps only the outermost two."""
    result = []
    for coordinates in zip(*sites, strict=True):
        offsets: dict[Node, list[int]] = {}
        for coordinate in coordinates:
            base, offset = split_constant(graph, coordinate)
            offsets.setdefault(base, []).append(offset)
        ends = [
            graph.add(base, end(found)) for base, found in offsets.items() for end in (min, max)
        ]
        result.append(list(dict.fromkeys(ends)))
    return result


def _conditions_of_use(
    graph: Graph, values: list[Node], always: list[Node]
) -> dict[Node, tuple[Node, ...]]:
    """For every node, conditions of selects that all hold whenever its value matters."""
    needed: dict[Node, tuple[Node, ...]] = dict.fromkeys([*values, *always], ())
    for node in reversed(list(postorder([*values, *always]))):
        # A subscript matters even where the value read does not.
        inherited = () if node.op is Op.ACCESS else needed[node]
        for position, arg in enumerate(node.args):
            conditions = inherited
            if node.op is Op.SELECT and position and not node.args[0].depends & READS_MEMORY:
                test = node.args[0]
                conditions += (test if position == 1 else graph.negation(test),)
            if arg in needed:
                conditions = tuple(each for each in needed[arg] if each in conditions)
            needed[arg] = conditions
    return needed


class _Limiter:
    def __init__(self, context: Context, stage: Stage) -> None:
        self._graph = graph = context.graph
        self._varying = depends_of(stage.variables.values()) | READS_MEMORY
        self._limited: dict[Node, Node] = {}
        self._facts: list[Node] = []  # Each is at most zero.
        for clause in conjuncts(stage.predicate):
            if clause.op in (Op.LT, Op.LE, Op.EQ) and clause.args[0].type in (I32, INDEX):
                a, b = (
                    context.coordinates.index_of(x) if x.type is I32 else x for x in clause.args
                )
                self._facts.append(graph.add(graph.sub(a, b), int(clause.op is Op.LT)))
                if clause.op is Op.EQ:
                    self._facts.append(graph.sub(b, a))

    def __call__(self, coordinate: Node) -> Node:
        if not self._facts:
            return coordinate
        done = self._limited
        for node in postorder((coordinate,), lambda n: n in done or n.type is not INDEX):
            rebuilt = self._graph.remake(node, tuple(done.get(arg, arg) for arg in node.args))
            done[node] = self._apply_facts(node, rebuilt)
        return done[coordinate]

    def _apply_facts(self, index: Node, limited: Node) -> Node:
        graph = self._graph
        terms = split_by(graph, index, self._varying)[0]
        for fact in self._facts:
            shared = [(terms[atom], c) for atom, c in terms_of(fact)[0].items() if atom in terms]
            if shared and shared[0][0] % shared[0][1] == 0:
                times = shared[0][0] // shared[0][1]
                bound = graph.sub(index, graph.mul(fact, times))
                if len(split_by(graph, bound, self._varying)[0]) <= len(terms):
                    limited = graph.binary(Op.MIN if times > 0 else Op.MAX, limited, bound)
        return limited
