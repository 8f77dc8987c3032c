"""Recognises offsets that are the same place in neighbouring rows."""

from __future__ import annotations

from typing import NamedTuple

from halogen_build.algebra.linear import terms_of
from halogen_build.ir.node import READS_MEMORY, Node, Storage
from halogen_build.ir.ops import Op


class Row(NamedTuple):
    """An offset of the form stride * (first + number) + others, without its constant."""

    storage: Storage
    stride: Node
    first: frozenset[tuple[Node, int]]
    number: int
    others: frozenset[tuple[Node, int]]
    depends: int

    def moved(self, steps: int) -> Row:
        return self._replace(number=self.number + steps)


def rows_of(storage: Storage, offset: Node) -> list[Row]:
    """One for each dimension along which the offset could be a row."""
    terms, rows = terms_of(offset)[0], []
    for atom, scale in terms.items() if not offset.depends & READS_MEMORY else ():
        if atom.op is Op.MUL and scale == 1:
            stride, row = sorted(atom.args, key=lambda arg: arg.op is Op.SUM)
            (first, number), others = terms_of(row), frozenset(terms.items()) - {(atom, 1)}
            depends = offset.depends | storage.bit
            rows.append(Row(storage, stride, frozenset(first.items()), number, others, depends))
    return rows
