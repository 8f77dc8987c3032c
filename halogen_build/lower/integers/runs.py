"""Runs of plain stores. All that one reads may be read anywhere in it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node, reads_in
from halogen_build.ir.statements import Block, Prefetch, Statement, Store, with_blocks

# This bounds the recursion, and the time that one enormous run can take.
MOST_VALUES = 3000


def is_in_a_run(statement: Statement) -> bool:
    is_plain = isinstance(statement, Store) and not statement.is_contended
    return is_plain or isinstance(statement, Prefetch)


def with_runs(
    block: Block, change: Callable[[Block], Block], inside: Callable[[Block], Block] | None = None
) -> Block:
    """`inside` takes over for the blocks of other statements, if it is given."""
    inside = inside or (lambda inner: with_runs(inner, change))
    result: list[Statement] = []
    for is_run, group in groupby(block, is_in_a_run):
        statements = tuple(group)
        result += change(statements) if is_run else [with_blocks(e, inside) for e in statements]
    return tuple(result)


def computed_in(run: Block) -> list[Node]:
    """The values that depend on memory. The places that are written are not among them."""
    stores = [each for each in run if isinstance(each, Store)]
    places = [arg for store in stores for target in store.targets for arg in target.args]
    return reads_in([*places, *(source for store in stores for source in store.sources)])


def with_computed(
    graph: Graph,
    run: Block,
    change: Callable[[Node], Node],
    change_for: Callable[[Node, Node], Node] | None = None,
) -> Block:
    """`change_for` takes each target and its source, if sources depend on where they go."""

    def changed(store: Store) -> Store:
        targets = tuple(graph.remake(each, tuple(map(change, each.args))) for each in store.targets)
        sources = (
            map(change_for, targets, store.sources) if change_for else map(change, store.sources)
        )
        return replace(store, targets=targets, sources=tuple(sources))

    return tuple(changed(each) if isinstance(each, Store) else each for each in run)
