"""Functions that return one of their arguments, and mark it, check it or print it."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.frontend import terms
from halogen_build.frontend.expr import (
    Expr,
    ExprLike,
    to_condition,
    to_optional_term,
    to_term,
    to_type,
)
from halogen_build.frontend.python_errors import WrongValueError
from halogen_build.frontend.type import Type, value_type
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, HANDLE
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.pipeline.term_text import term_text
from halogen_build.support.errors import user_location

USER_CONTEXT = Parameter("__user_context", HANDLE)


def _marked(op: Op, value: ExprLike, *others: Term) -> Expr:
    term = to_term(value)
    return Expr(Term(op, term.type, (term, *others)))


def likely(value: ExprLike) -> Expr:
    """Marks the common case of a select, min or max, which then gets a loop of its own."""
    return _marked(Op.LIKELY, value)


def likely_if_innermost(value: ExprLike) -> Expr:
    """The same as likely. Borders share one body here, so outer loops are cheap to partition."""
    return likely(value)


def strict_float(value: ExprLike) -> Expr:
    """The value, computed exactly as written: no fused multiply-add and no reciprocal."""
    return _marked(Op.STRICT, value)


def memoize_tag(result: ExprLike, *keys: ExprLike) -> Expr:
    """The result. A memoized Func is cached by the keys in place of what the result depends on."""
    return _marked(Op.MEMOIZE_TAG, result, *map(to_term, keys))


def unsafe_promise_clamped(value: ExprLike, low: ExprLike, high: ExprLike) -> Expr:
    """Promises, unchecked, that the value is in range. hl.Expr() leaves that end open."""
    type = Expr(value).type()
    limits = (
        widest.term
        if to_optional_term(limit) is None
        else to_type(type.ir, limit, "each limit of unsafe_promise_clamped")
        for limit, widest in ((low, type.min()), (high, type.max()))
    )
    return _marked(Op.PROMISE_CLAMPED, value, *limits)


def undef(type: Type) -> Expr:
    """A value that is not stored, so the memory keeps what it held."""
    return Expr(Term(Op.UNDEF, value_type(type)))


def user_context_value() -> Expr:
    """The pointer that the caller passed under the user_context feature, or else null."""
    return Expr(Term(Op.PARAM, HANDLE, (), USER_CONTEXT))


def message_parts(parts: Sequence[ExprLike | str]) -> tuple[Term, ...]:
    """Text and values, to be printed with spaces between them."""
    return tuple(Expr(part).term if isinstance(part, str) else to_term(part) for part in parts)


def require(condition: ExprLike, value: ExprLike, *message: ExprLike | str) -> Expr:
    """The value. Where the condition is false, the pipeline fails with the message."""
    test, term = to_condition(condition, "the condition of require"), to_term(value)
    parts = message_parts([f"{user_location()}: {term_text(test)}", *message])
    return Expr(Term(Op.REQUIRE, term.type, (test, term, *parts)))


def print_when(condition: ExprLike, *values: ExprLike | str) -> Expr:
    """The first value. Where the condition holds, computing it prints them all on one line."""
    if not values:
        raise WrongValueError("There is nothing to print.")
    parts = message_parts(values)
    test = to_condition(condition, "the condition of print_when")
    return Expr(Term(Op.PRINT, parts[0].type, (test, parts[0], *parts)))


def print(*values: ExprLike | str) -> Expr:
    """The first value. Computing it prints them all on one line."""
    return print_when(Expr(terms.constant(BOOL, 1)), *values)
