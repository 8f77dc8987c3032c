"""Random numbers. Each is a hash of its seed, its call, its definition and the point computed."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.frontend import terms
from halogen_build.frontend.expr import Expr, ExprLike, to_optional_term
from halogen_build.frontend.naming import next_number
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, I32, U32
from halogen_build.pipeline.term import Term, rewrite_terms
from halogen_build.support.errors import user_error


def random_uint(seed: ExprLike | None = None) -> Expr:
    """A uint32 that differs at each point, and with each call and each seed."""
    term = to_optional_term(seed)
    if term is not None and term.type not in (I32, U32):
        raise user_error(f"A random seed must be an int32 or a uint32, not {term.type}.")
    seeds = () if term is None else (term,)
    return Expr(Term(Op.RANDOM, U32, seeds, next_number("random call")))


def random_int(seed: ExprLike | None = None) -> Expr:
    """Any int32, negative ones included."""
    return Expr(terms.convert(I32, random_uint(seed).term))


def random_float(seed: ExprLike | None = None) -> Expr:
    """A float32 from 0 up to but not including 1."""
    significand = terms.convert(I32, (random_uint(seed) >> 8).term)
    return Expr(terms.convert(F32, significand)) * 2.0**-24


def _word(value: int) -> Expr:
    return Expr(terms.constant(U32, value))


def _absorb(state: Expr, value: Term) -> Expr:
    """Two rounds of multiply and shift, with the multipliers of Chris Wellons's lowbias32."""
    mixed = Expr(terms.convert(U32, value)) + state
    # The state enters twice, or two rows whose states are close would be shifted copies.
    mixed = ((mixed ^ (mixed >> 16)) * _word(0x7FEB352D)) ^ state
    mixed = (mixed ^ (mixed >> 15)) * _word(0x846CA68B)
    return mixed ^ (mixed >> 16)


def expand_random_numbers(roots: Sequence[Term], point: Sequence[Term]) -> list[Term]:
    """Replaces Op.RANDOM in the terms of one definition, whose variables come innermost first."""
    definition = _word(next_number("random definition")).term

    def expand(term: Term) -> Term:
        if term.op is not Op.RANDOM:
            return term
        state = _word(0x9E3779B9)
        # The innermost variable comes last, so that the rest is hoisted out of its loop.
        for value in (_word(term.payload).term, definition, *term.args, *reversed(point)):
            state = _absorb(state, value)
        return state.term

    return rewrite_terms(roots, expand)
