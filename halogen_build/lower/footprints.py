"""Finds the coordinates at which a stage reads and writes, for bounds inference to bound.

A `where` clause limits them: under `x + r < w`, the subscript `x + r` is at most `w - 1`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from halogen_build.algebra.graph import Graph, conjuncts
from halogen_build.algebra.linear import split_by, split_constant, terms_of
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import all_values
from halogen_build.ir.types import I32, INDEX
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.plan import Footprint, Limit, Source, Stage

# Leaving some out only makes a value seem to be used more often. A long chain of selects would
# otherwise take memory by the square of its length.
_MOST_CONDITIONS = 64


def find_footprints(context: Context, stage: Stage) -> None:
    graph = context.graph
    sites = [coordinate for write in stage.writes for coordinate in write.site]
    always = [*sites, *all_values(stage.effects)]
    conditions = _conditions_of_use(graph, [write.value for write in stage.writes], always)
    tested = [node for node in postorder([stage.predicate]) if node.op is Op.ACCESS]
    accesses: dict[Source, list[tuple[Iterable[Node], tuple[Node, ...]]]] = {}
    for node in tested:
        accesses.setdefault(node.payload[0], []).append((node.args, ()))
    for node, needed in conditions.items():
        if node.op is Op.ACCESS:
            accesses.setdefault(node.payload[0], []).append((node.args, needed))
    stage.reads = {
        source: Footprint(
            _by_dimension(graph, [site for site, _ in found]),
            list(dict.fromkeys(needed for _, needed in found)),
            any(node.payload[0] is source for node in tested),
        )
        for source, found in accesses.items()
    }
    stage.written = _by_dimension(graph, [write.site for write in stage.writes])
    stage.limits = list(_limits(context, stage))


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
                conditions = conditions[:_MOST_CONDITIONS]
            if arg in needed:
                conditions = tuple(each for each in needed[arg] if each in conditions)
            needed[arg] = conditions
    return needed


def _facts_of(context: Context, predicate: Node) -> Iterator[Node]:
    """Indices that are at most zero wherever the predicate holds."""
    graph = context.graph
    for clause in conjuncts(predicate):
        if clause.op in (Op.LT, Op.LE, Op.EQ) and clause.args[0].type in (I32, INDEX):
            a, b = (context.coordinates.index_of(x) if x.type is I32 else x for x in clause.args)
            yield graph.add(graph.sub(a, b), int(clause.op is Op.LT))
            if clause.op is Op.EQ:
                yield graph.sub(b, a)


def _limits(context: Context, stage: Stage) -> Iterator[Limit]:
    graph, varying = context.graph, depends_of(stage.variables.values()) | READS_MEMORY
    facts = list(_facts_of(context, stage.predicate))
    sites = [stage.written, *(footprint.coordinates for footprint in stage.reads.values())]
    coordinates = [each for site in sites for taps in site for each in taps] if facts else []
    for index in postorder(coordinates, lambda node: node.type is not INDEX):
        terms = split_by(graph, index, varying)[0]
        for fact in facts:
            shared = [(terms[atom], c) for atom, c in terms_of(fact)[0].items() if atom in terms]
            if shared and shared[0][0] % shared[0][1] == 0:
                times = shared[0][0] // shared[0][1]
                bound = graph.sub(index, graph.mul(fact, times))
                if len(split_by(graph, bound, varying)[0]) <= len(terms):
                    yield Limit(index, bound, times > 0, bool(fact.depends & READS_MEMORY))
