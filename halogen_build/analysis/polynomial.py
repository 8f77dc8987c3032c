"""Terms multiplied out, so that those that differ only in how they are grouped compare equal."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import gcd

from halogen_build.analysis.term_facts import TermFacts
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.term import Term

Monomial = tuple[int, ...]  # The numbers of the terms that are multiplied, in order.

# A term that would expand beyond these is kept whole.
_MOST_MONOMIALS = 32
_HIGHEST_DEGREE = 8


class Polynomial:
    """A sum of monomials, each with an integer coefficient other than 0."""

    def __init__(self, parts: Iterable[tuple[Monomial, int]] = ()) -> None:
        totals: dict[Monomial, int] = {}
        for monomial, coefficient in parts:
            totals[monomial] = totals.get(monomial, 0) + coefficient
        self.parts: Mapping[Monomial, int] = {key: n for key, n in totals.items() if n}

    @staticmethod
    def constant(value: int) -> Polynomial:
        return Polynomial([((), value)])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.parts == other.parts

    def __bool__(self) -> bool:
        return bool(self.parts)

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial([*self.parts.items(), *other.parts.items()])

    def __neg__(self) -> Polynomial:
        return Polynomial((monomial, -n) for monomial, n in self.parts.items())

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial(
            (tuple(sorted(left + right)), m * n)
            for left, m in self.parts.items()
            for right, n in other.parts.items()
        )

    def as_int(self) -> int | None:
        return None if any(self.parts) else self.parts.get((), 0)

    def cannot_be_zero(self) -> bool:
        """Whether the constant part is no multiple of what all the other parts are multiples of."""
        step = gcd(*(n for monomial, n in self.parts.items() if monomial))
        offset = self.parts.get((), 0)
        return bool(offset % step if step else offset)

    def factor_out(self, number: int) -> tuple[Polynomial, Polynomial]:
        """(q, r) such that this is q * t + r, where t is the term that has the number."""
        quotient, remainder = [], []
        for monomial, n in self.parts.items():
            if number in monomial:
                at = monomial.index(number)
                quotient.append((monomial[:at] + monomial[at + 1 :], n))
            else:
                remainder.append((monomial, n))
        return Polynomial(quotient), Polynomial(remainder)


def expand(terms: Iterable[Term], facts: TermFacts) -> dict[Term, Polynomial]:
    """The polynomial of each term and of all that are inside them."""
    expanded: dict[Term, Polynomial] = {}
    for term in postorder(terms):
        result = _combine(term, [expanded[arg] for arg in term.args])
        if result is None or _is_large(result):
            result = Polynomial([((facts.number(term),), 1)])
        expanded[term] = result
    return expanded


def _combine(term: Term, operands: list[Polynomial]) -> Polynomial | None:
    match term.op:
        case Op.CONST if term.type.is_integer:
            return Polynomial.constant(term.payload)
        case Op.ADD:
            return operands[0] + operands[1]
        case Op.SUB:
            return operands[0] - operands[1]
        case Op.MUL:
            return operands[0] * operands[1]
        case Op.LIKELY | Op.PROMISE_CLAMPED:
            return operands[0]
    return None


def _is_large(polynomial: Polynomial) -> bool:
    parts = polynomial.parts
    return len(parts) > _MOST_MONOMIALS or any(len(each) > _HIGHEST_DEGREE for each in parts)
