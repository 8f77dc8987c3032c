"""Functions of integers and their bits, and the two that take floats too: abs and absd."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.frontend import terms
from halogen_build.frontend.casts import cast, reinterpret
from halogen_build.frontend.expr import Expr, ExprLike, to_term, to_terms
from halogen_build.frontend.type import Type, UInt, value_type
from halogen_build.ir.ops import Op
from halogen_build.ir.types import Kind
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error


def integer_operands(name: str, *values: ExprLike) -> list[Term]:
    """The operands of a function that takes only integers."""
    operands = [to_term(value) for value in values]
    for term in operands:
        if not term.type.is_integer:
            raise user_error(f"{name} takes integers, not {term.type}.")
    return operands


def abs(value: ExprLike) -> Expr:
    """Of a signed integer it is unsigned, so that the least value has one too."""
    term = to_term(value)
    if term.type.is_float:
        return Expr(Term(Op.ABS, term.type, (term,)))
    (term,) = integer_operands("abs", value)
    if term.type.is_signed:
        return Expr(Term(Op.ABS, term.type.with_kind(Kind.UINT), (term,)))
    return Expr(term)


def absd(a: ExprLike, b: ExprLike) -> Expr:
    """The distance between two values. Of integers it is unsigned, and never overflows."""
    difference = terms.binary(Op.SUB, *to_terms(a, b))
    if difference.type.is_float:
        return abs(Expr(difference))
    return Expr(Term(Op.ABSD, difference.type.with_kind(Kind.UINT), difference.args))


def _to_zero(name: str, signed: Op, unsigned: Op, a: ExprLike, b: ExprLike) -> Expr:
    first, second = integer_operands(name, a, b)
    is_signed = first.type.is_signed or second.type.is_signed
    return Expr(terms.binary(signed if is_signed else unsigned, first, second))


def div_round_to_zero(a: ExprLike, b: ExprLike) -> Expr:
    """Division as in C."""
    return _to_zero("div_round_to_zero", Op.DIV_TO_ZERO, Op.DIV, a, b)


def mod_round_to_zero(a: ExprLike, b: ExprLike) -> Expr:
    """The remainder as in C, which has the sign of the dividend."""
    return _to_zero("mod_round_to_zero", Op.MOD_TO_ZERO, Op.MOD, a, b)


def logical_not(value: ExprLike) -> Expr:
    return Expr(to_term(value)).logical_not()


def _count(name: str, op: Op, value: ExprLike) -> Expr:
    (term,) = integer_operands(name, value)
    return Expr(Term(op, term.type, (term,)))


def popcount(value: ExprLike) -> Expr:
    return _count("popcount", Op.POPCOUNT, value)


def count_leading_zeros(value: ExprLike) -> Expr:
    return _count("count_leading_zeros", Op.LEADING_ZEROS, value)


def count_trailing_zeros(value: ExprLike) -> Expr:
    return _count("count_trailing_zeros", Op.TRAILING_ZEROS, value)


def _bits_of(value: ExprLike, width: int) -> Expr:
    """The value's bits as an unsigned integer of at least the given width."""
    own_width = to_term(value).type.bits
    return cast(UInt(max(width, own_width)), reinterpret(UInt(own_width), value))


def extract_bits(type: Type, value: ExprLike, lowest_bit: ExprLike) -> Expr:
    """The bits of the value from the lowest one up, as the type. Bits outside it are zero."""
    width = value_type(type).bits
    (start,) = integer_operands("The position in extract_bits", lowest_bit)
    bits = _bits_of(value, 8)
    # As a literal, the position does not widen the shift to its own type.
    count = start.payload if start.op is Op.CONST and start.payload in range(64) else Expr(start)
    return reinterpret(type, cast(UInt(width), bits >> count))


def concat_bits(values: Sequence[ExprLike]) -> Expr:
    """Values of one type as a single wider one. The first gives the lowest bits."""
    types = list(dict.fromkeys(to_term(value).type for value in values))
    if len(types) != 1:
        raise user_error(f"concat_bits takes one or more values of one type, not of {types}.")
    part = types[0].bits
    result_type = Type.wrap(value_type(Type.wrap(types[0]).with_bits(part * len(values))))
    result = _bits_of(values[0], result_type.bits())
    for position, value in enumerate(values[1:], 1):
        result |= _bits_of(value, result_type.bits()) << (position * part)
    return reinterpret(result_type, result)
