"""What can be told about terms from their structure alone."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function, ReductionVariable
from halogen_build.pipeline.term import Term


def is_read_of(function: Function, term: Term) -> bool:
    return term.op is Op.CALL and term.payload[0] is function


def reads_of(function: Function, terms: Iterable[Term]) -> list[Term]:
    return [term for term in postorder(terms) if is_read_of(function, term)]


class TermFacts:
    """Answers questions about the terms of one definition of a Func, each in constant time."""

    def __init__(self, function: Function, terms: Iterable[Term]) -> None:
        self._numbers: dict[Term, int] = {}
        self._variables: dict[Term, frozenset[ReductionVariable]] = {}
        self._elements: dict[Term, frozenset[int]] = {}
        shapes: dict[Hashable, int] = {}
        for term in postorder(terms):
            # repr tells 0.0 from -0.0, and makes a NaN equal itself.
            payload = repr(term.payload) if term.op is Op.CONST else term.payload
            shape = (term.op, term.type, payload, *(self._numbers[arg] for arg in term.args))
            self._numbers[term] = shapes.setdefault(shape, len(shapes))
            variables = frozenset([term.payload] if term.op is Op.RVAR else [])
            elements = frozenset([term.payload[1]] if is_read_of(function, term) else [])
            self._variables[term] = variables.union(*(self._variables[arg] for arg in term.args))
            self._elements[term] = elements.union(*(self._elements[arg] for arg in term.args))

    def number(self, term: Term) -> int:
        """A number that two terms share exactly when they are written alike."""
        return self._numbers[term]

    def numbers(self, terms: Iterable[Term]) -> tuple[int, ...]:
        return tuple(self._numbers[term] for term in terms)

    def variables(self, term: Term) -> frozenset[ReductionVariable]:
        return self._variables[term]

    def elements_read(self, term: Term) -> frozenset[int]:
        """The elements of the Func's own tuple that the term depends on."""
        return self._elements[term]
