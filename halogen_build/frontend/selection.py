"""Functions that pick among values."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any, overload

from halogen_build.frontend import terms
from halogen_build.frontend.expr import (
    Expr,
    ExprLike,
    as_list,
    to_condition,
    to_term,
    to_terms,
    to_type,
)
from halogen_build.frontend.func_ref import Tuple, TupleLike, elements_of, is_tuple
from halogen_build.frontend.python_errors import WrongValueError
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL
from halogen_build.pipeline.term import Term
from halogen_build.pipeline.term_text import term_text
from halogen_build.support.errors import user_error


def _extreme(op: Op, values: Sequence[ExprLike]) -> Expr:
    if len(values) < 2:
        name = op.name.lower()
        raise WrongValueError(
            f"{name} needs at least 2 arguments.", f"To reduce over an RDom, use hl.{name}imum."
        )
    return Expr(reduce(lambda rest, a: terms.binary(op, a, rest), reversed(to_terms(*values))))


def min(*values: ExprLike) -> Expr:
    return _extreme(Op.MIN, values)


def max(*values: ExprLike) -> Expr:
    return _extreme(Op.MAX, values)


def clamp(value: ExprLike, low: ExprLike, high: ExprLike) -> Expr:
    """max(min(value, high), low), in the type of the value, which must hold both limits."""
    term = to_term(value)
    lowest = to_type(term.type, low, "the lower limit of this clamp")
    highest = to_type(term.type, high, "the upper limit of this clamp")
    return Expr(terms.binary(Op.MAX, terms.binary(Op.MIN, term, highest), lowest))


def _select_one(condition: object, if_true: object, if_false: object) -> Expr:
    test = to_term(condition)
    if terms.signed_constant(test) is not None:
        test = terms.exact_constant(BOOL, test.payload, "The condition of a select is a bool.")
    hint = "Cast the other value of the select to a type that holds it."
    a, b = to_terms(if_true, if_false)
    a, b = terms.adapt_constant(a, b, hint)
    if a.type is not b.type:
        raise user_error(
            f"The values of a select must have one type, but {term_text(a)} is {a.type} "
            f"and {term_text(b)} is {b.type}.",
            "Cast one of them.",
        )
    return Expr(terms.choose(to_condition(test, "the condition of a select"), a, b))


def _columns(name: str, values: Sequence[object]) -> list[tuple[object, ...]]:
    """For each element of some equally long tuples, that element of each."""
    rows = [elements_of(value) for value in values]
    lengths = sorted({len(row) for row in rows})
    if len(lengths) > 1:
        raise user_error(
            f"The tuples given to {name} must be equally long, "
            f"but they have {lengths[0]} and {lengths[1]} elements."
        )
    return list(zip(*rows, strict=True))


def _select(condition: object, if_true: object, if_false: object) -> Expr | tuple[Expr, ...]:
    if is_tuple(condition):
        return tuple(
            _select_one(*row) for row in _columns("select", [condition, if_true, if_false])
        )
    if is_tuple(if_true) or is_tuple(if_false):
        return tuple(
            _select_one(condition, *row) for row in _columns("select", [if_true, if_false])
        )
    return _select_one(condition, if_true, if_false)


@overload
def select(condition: ExprLike, if_true: ExprLike, /, *others: ExprLike) -> Expr: ...  # type: ignore[overload-overlap]
@overload
def select(*args: ExprLike | TupleLike) -> tuple[Expr, ...]: ...
def select(*args: Any) -> Expr | tuple[Expr, ...]:
    """select(condition, value, ..., default): the value after the first condition that holds."""
    if len(args) < 3 or len(args) % 2 == 0:
        raise WrongValueError(
            f"select needs pairs of a condition and a value, and then a default, "
            f"but it has {len(args)} arguments."
        )
    result = _select(*args[-3:])
    for start in range(len(args) - 5, -1, -2):
        result = _select(args[start], args[start + 1], result)
    return result


def _mux_one(index: Term, values: Sequence[object]) -> Expr:
    *earlier, result = to_terms(*values)
    for position, value in reversed(list(enumerate(earlier))):
        if value.type is not result.type:
            raise user_error(
                f"The values of a mux must have one type, not {value.type} and {result.type}.",
                "Cast them, constants included.",
            )
        label = terms.constant(index.type, position)
        if label.payload == position:
            result = terms.choose(terms.binary(Op.EQ, index, label), value, result)
    return Expr(result)


@overload
def mux(index: ExprLike, values: TupleLike) -> Expr: ...  # type: ignore[overload-overlap]
@overload
def mux(index: ExprLike, values: Sequence[TupleLike]) -> Tuple: ...
def mux(index: ExprLike, values: Any) -> Expr | Tuple:
    """values[index], or the last value if there is no such index."""
    choices = elements_of(as_list(values) or values)
    if not choices:
        raise user_error("mux needs at least one value.")
    term = to_term(index)
    if any(map(is_tuple, choices)):
        return Tuple([_mux_one(term, column) for column in _columns("mux", choices)])
    return _mux_one(term, choices)


def gather(values: Sequence[ExprLike]) -> Expr:
    """In an update, stands for each value in turn. All are computed before any is stored."""
    elements = to_terms(*values)
    if not elements:
        raise user_error("gather and scatter need at least one value.")
    type = reduce(terms.common_type, (element.type for element in elements))
    return Expr(Term(Op.BUNDLE, type, tuple(terms.convert(type, each) for each in elements)))


def scatter(coordinates: Sequence[ExprLike]) -> Expr:
    """On the left of an update, the places where the values of its gathers go."""
    return gather(coordinates)
