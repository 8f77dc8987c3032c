"""Which RVars of an update order its iterations.

An RVar carries no dependence if two iterations that differ in it never write the same site, and
neither reads a site that the other writes. In f[r.x, r.y] += f[r.x, r.y - 1], only r.y carries one.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from halogen_build.analysis.polynomial import Polynomial, expand
from halogen_build.analysis.term_facts import TermFacts, reads_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.pipeline.function import Assignment, Function, ReductionVariable
from halogen_build.pipeline.term import Term

_ONE = Polynomial.constant(1)


class _Coordinate(NamedTuple):
    """base + the sum of stride * RVar + varying, where base is the same in every iteration."""

    base: Polynomial
    strides: dict[ReductionVariable, Polynomial]
    varying: Polynomial


def carrying_variables(
    function: Function,
    assignments: Sequence[Assignment],
    variables: Sequence[ReductionVariable],
    predicates: Sequence[Term],
) -> list[ReductionVariable]:
    """The RVars that may carry a dependence. The others are proved not to."""
    if not variables:
        return []
    terms = [*predicates, *(t for each in assignments for t in (*each.site, *each.values))]
    writes = [each.site for each in assignments]
    sites = [*writes, *(read.args for read in reads_of(function, terms))]
    collisions = _Collisions(function, sites, variables)
    independent = set(variables)
    for written in writes:
        for touched in sites:
            if independent:
                independent &= collisions.equal_variables(written, touched)
    return [variable for variable in variables if variable not in independent]


class _Collisions:
    """Reasons about two iterations that reach the same site."""

    def __init__(
        self,
        function: Function,
        sites: Sequence[tuple[Term, ...]],
        variables: Sequence[ReductionVariable],
    ) -> None:
        self.variables = {each: Term(Op.RVAR, I32, (), each) for each in variables}
        terms = [term for site in sites for term in site]
        terms += [t for each, term in self.variables.items() for t in (term, each.min, each.extent)]
        self.facts = TermFacts(function, terms)
        self.polynomials = expand(terms, self.facts)
        self.terms = {self.facts.number(term): term for term in self.polynomials}
        # An extent is at least 1 in any iteration that runs.
        self.positive = self.facts.numbers(each.extent for each in variables)

    def equal_variables(
        self, first: tuple[Term, ...], second: tuple[Term, ...]
    ) -> set[ReductionVariable]:
        """The RVars that must agree if one iteration's first site is another's second."""
        pairs = [(self._separate(a), self._separate(b)) for a, b in zip(first, second, strict=True)]
        if any(self._never_meet(a, b) for a, b in pairs):
            return set(self.variables)
        equal = {each for each in self.variables if self.polynomials[each.extent] == _ONE}
        alike = [a for a, b in pairs if a == b]
        while found := [v for each in alike for v in self._determined_by(each, equal)]:
            equal.update(found)
        return equal

    def _is_fixed(self, polynomial: Polynomial, equal: set[ReductionVariable]) -> bool:
        """Whether it has one value in all iterations that agree on those RVars."""
        terms = [self.terms[number] for monomial in polynomial.parts for number in monomial]
        return all(
            self.facts.variables(term) <= equal and not self.facts.elements_read(term)
            for term in terms
        )

    def _separate(self, coordinate: Term) -> _Coordinate:
        rest = self.polynomials[coordinate]
        strides = {}
        for variable, term in self.variables.items():
            stride, remainder = rest.factor_out(self.facts.number(term))
            if stride and self._is_fixed(stride, set()):
                strides[variable], rest = stride, remainder
        base = Polynomial(p for p in rest.parts.items() if self._is_fixed(Polynomial([p]), set()))
        return _Coordinate(base, strides, rest - base)

    def _magnitude(self, stride: Polynomial) -> Polynomial | None:
        """The absolute value, if it is known to be at least 1."""
        if len(stride.parts) != 1:
            return None
        ((monomial, coefficient),) = stride.parts.items()
        if any(number not in self.positive for number in monomial):
            return None
        return stride if coefficient > 0 else -stride

    def _range(self, coordinate: _Coordinate) -> tuple[Polynomial, Polynomial] | None:
        if coordinate.varying:
            return None
        low = high = coordinate.base
        for variable, stride in coordinate.strides.items():
            magnitude = self._magnitude(stride)
            if magnitude is None:
                return None
            first = self.polynomials[variable.min]
            ends = [first, first + self.polynomials[variable.extent] - _ONE]
            if magnitude != stride:
                ends.reverse()
            low, high = low + stride * ends[0], high + stride * ends[1]
        return low, high

    def _never_meet(self, a: _Coordinate, b: _Coordinate) -> bool:
        # Whatever varies is free to take any value in either iteration, so none of it cancels.
        steps = [*a.strides.values(), *b.strides.values(), a.varying, b.varying]
        free = [((-1 - i, *m), n) for i, step in enumerate(steps) for m, n in step.parts.items()]
        if (a.base - b.base + Polynomial(free)).cannot_be_zero():
            return True
        first, second = self._range(a), self._range(b)
        if first is None or second is None:
            return False
        return _is_positive(first[0] - second[1]) or _is_positive(second[0] - first[1])

    def _determined_by(
        self, coordinate: _Coordinate, equal: set[ReductionVariable]
    ) -> list[ReductionVariable]:
        """The further RVars whose one step outweighs all that the others can add."""
        steps = {v: self._magnitude(s) for v, s in coordinate.strides.items() if v not in equal}
        known = {variable: step for variable, step in steps.items() if step is not None}
        if len(known) < len(steps) or not self._is_fixed(coordinate.varying, equal):
            return []
        spans = {v: step * (self.polynomials[v.extent] - _ONE) for v, step in known.items()}
        total = sum(spans.values(), Polynomial())
        return [
            variable
            for variable, step in known.items()
            if len(known) == 1 or _is_positive(step + spans[variable] - total)
        ]


def _is_positive(polynomial: Polynomial) -> bool:
    return (polynomial.as_int() or 0) > 0
