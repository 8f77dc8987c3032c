"""Fixed-point arithmetic: operations that widen, round or saturate instead of overflowing.

Most are written as widen, operate, narrow, which keeps their ranges known and which LLVM turns
into single instructions. There is nothing wider than 64 bits, so that width has its own forms.
"""

from __future__ import annotations

from halogen_build.frontend import terms
from halogen_build.frontend.casts import converted, saturated, u64
from halogen_build.frontend.expr import Expr, ExprLike, to_shift_count, to_terms
from halogen_build.frontend.integer_math import abs, integer_operands
from halogen_build.frontend.selection import select
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BF16, F32, Kind, Type
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error


def _wider(name: str, type: Type) -> Type:
    if type.bits == 64:
        raise user_error(
            f"{name} cannot widen a {type}: no type has more than 64 bits.",
            "For the high half of a 64-bit product, use mul_shift_right.",
        )
    return F32 if type is BF16 else type.with_bits(max(2 * type.bits, 8))


def _promoted(a: Term, b: Term) -> tuple[Type, Expr, Expr]:
    type = terms.common_type(a.type, b.type)
    return type, converted(type, Expr(a)), converted(type, Expr(b))


def _with_width(term: Term, bits: int) -> Expr:
    """The term, extended to at least the given width."""
    return converted(term.type.with_bits(max(bits, term.type.bits)), Expr(term))


def widening_add(a: ExprLike, b: ExprLike) -> Expr:
    type, first, second = _promoted(*to_terms(a, b))
    wide = _wider("widening_add", type)
    return converted(wide, first) + converted(wide, second)


def widening_sub(a: ExprLike, b: ExprLike) -> Expr:
    """The result is signed."""
    type, first, second = _promoted(*to_terms(a, b))
    wide = _wider("widening_sub", type)
    wide = wide.with_kind(Kind.INT) if wide.is_integer else wide
    return converted(wide, first) - converted(wide, second)


def widening_mul(a: ExprLike, b: ExprLike) -> Expr:
    """The exact product, even of a signed and an unsigned integer."""
    left, right = to_terms(a, b)
    wide = _wider("widening_mul", terms.common_type(left.type, right.type))
    return converted(wide, Expr(left)) * converted(wide, Expr(right))


def _widen_right(name: str, op: Op, a: ExprLike, b: ExprLike) -> Expr:
    left, right = integer_operands(name, a, b)
    if right.type.bits == 64 or left.type is not _wider(name, right.type):
        raise user_error(
            f"The first operand of {name} must be the second's type at twice the width, "
            f"but they are {left.type} and {right.type}."
        )
    return Expr(terms.binary(op, left, right))


def widen_right_add(a: ExprLike, b: ExprLike) -> Expr:
    return _widen_right("widen_right_add", Op.ADD, a, b)


def widen_right_sub(a: ExprLike, b: ExprLike) -> Expr:
    return _widen_right("widen_right_sub", Op.SUB, a, b)


def widen_right_mul(a: ExprLike, b: ExprLike) -> Expr:
    return _widen_right("widen_right_mul", Op.MUL, a, b)


def _shift_operands(name: str, a: ExprLike, b: ExprLike) -> tuple[Expr, Expr]:
    """The value and the count at one width, each keeping its signedness."""
    value, _ = integer_operands(name, a, b)
    count = to_shift_count(b, value)
    return _with_width(value, count.type.bits), _with_width(count, value.type.bits)


def widening_shift_left(a: ExprLike, b: ExprLike) -> Expr:
    value, count = _shift_operands("widening_shift_left", a, b)
    return converted(_wider("widening_shift_left", value.term.type), value) << count


def widening_shift_right(a: ExprLike, b: ExprLike) -> Expr:
    value, count = _shift_operands("widening_shift_right", a, b)
    return converted(_wider("widening_shift_right", value.term.type), value) >> count


def _shift_right_and_round(value: Expr, distance: Expr) -> Expr:
    """For an unsigned distance. It adds the last bit shifted out, so it needs no wider type."""
    known = terms.as_int(distance.term)
    if known == 0:
        return value
    doubled = value >> (distance - 1)
    rounded = (doubled >> 1) + (doubled & 1)
    return rounded if known else select(distance == 0, value, rounded)


def _rounding_shift(name: str, a: ExprLike, b: ExprLike, *, is_right: bool) -> Expr:
    value, count = _shift_operands(name, a, b)
    known = terms.as_int(count.term)
    distance = abs(count)
    if known is not None:
        distance = converted(distance.term.type, max(known, -known))
    left, right = value << distance, _shift_right_and_round(value, distance)
    forwards, backwards = (right, left) if is_right else (left, right)
    if known is not None or not count.term.type.is_signed:
        return forwards if known is None or known >= 0 else backwards
    return select(count < 0, backwards, forwards)


def rounding_shift_right(a: ExprLike, b: ExprLike) -> Expr:
    """a >> b, with halves rounded up."""
    return _rounding_shift("rounding_shift_right", a, b, is_right=True)


def rounding_shift_left(a: ExprLike, b: ExprLike) -> Expr:
    """a << b. A negative count shifts right and rounds."""
    return _rounding_shift("rounding_shift_left", a, b, is_right=False)


def saturating_add(a: ExprLike, b: ExprLike) -> Expr:
    return Expr(terms.binary(Op.SATURATING_ADD, *integer_operands("saturating_add", a, b)))


def saturating_sub(a: ExprLike, b: ExprLike) -> Expr:
    return Expr(terms.binary(Op.SATURATING_SUB, *integer_operands("saturating_sub", a, b)))


def halving_add(a: ExprLike, b: ExprLike) -> Expr:
    """The mean, rounded down."""
    type, first, second = _promoted(*integer_operands("halving_add", a, b))
    if type.bits == 64:
        return (first & second) + ((first ^ second) >> 1)
    return converted(type, widening_add(first, second) >> 1)


def rounding_halving_add(a: ExprLike, b: ExprLike) -> Expr:
    """The mean, rounded up."""
    type, first, second = _promoted(*integer_operands("rounding_halving_add", a, b))
    if type.bits == 64:
        return (first | second) - ((first ^ second) >> 1)
    return converted(type, (widening_add(first, second) + 1) >> 1)


def halving_sub(a: ExprLike, b: ExprLike) -> Expr:
    """Half the difference, rounded down."""
    type, first, second = _promoted(*integer_operands("halving_sub", a, b))
    if type.bits == 64:
        return ((first ^ second) >> 1) - (~first & second)
    return converted(type, widening_sub(first, second) >> 1)


def _full_product(a: Expr, b: Expr) -> tuple[Expr, Expr]:
    """Of two 64-bit integers: the high half in their type, and the low half as a uint64."""
    mask = u64(0xFFFFFFFF)
    a_low, a_high, b_low, b_high = u64(a) & mask, u64(a) >> 32, u64(b) & mask, u64(b) >> 32
    middle = a_high * b_low + ((a_low * b_low) >> 32)
    carry = ((middle & mask) + a_low * b_high) >> 32
    high = converted(a.term.type, a_high * b_high + (middle >> 32) + carry)
    if a.term.type.is_signed:
        high -= ((a >> 63) & b) + ((b >> 63) & a)
    return high, u64(a) * u64(b)


def _mul_shift_right_64(a: Expr, b: Expr, count: Expr, *, rounds: bool) -> Expr:
    type = a.term.type
    high, low = _full_product(a, b)

    def low_half_after(distance: Expr) -> Expr:
        straddling = (low >> distance) | (u64(high) << (64 - distance))
        return select(distance < 64, straddling, u64(high >> (distance - 64)))

    result, excess = low_half_after(count), high >> count
    if rounds:
        round_up = select(count == 0, 0, low_half_after(count - 1) & 1)
        result += round_up
        excess += converted(type, result < round_up)
    value = converted(type, result)
    fits = excess == (value >> 63 if type.is_signed else 0)
    return select(fits, value, excess < 0, converted(type, type.min), converted(type, type.max))


def _mul_shift_right(name: str, a: ExprLike, b: ExprLike, q: ExprLike, *, rounds: bool) -> Expr:
    left, right, _ = integer_operands(name, a, b, q)
    type, first, second = _promoted(left, right)
    count = to_shift_count(q, first.term)
    if count.type.is_signed:
        raise user_error(f"The shift of {name} must be unsigned, not {count.type}.")
    first, second = (_with_width(each.term, count.type.bits) for each in (first, second))
    type, distance = first.term.type, _with_width(count, type.bits)
    if type.bits == 64:
        return _mul_shift_right_64(first, second, distance, rounds=rounds)
    product = widening_mul(first, second)
    known = terms.as_int(count)
    if not rounds:
        return saturated(type, product >> distance)
    if known is not None and 0 < known <= type.bits:  # Adding a half cannot overflow.
        return saturated(type, (product + converted(product.term.type, 1 << known - 1)) >> known)
    return saturated(type, _shift_right_and_round(product, distance))


def mul_shift_right(a: ExprLike, b: ExprLike, q: ExprLike) -> Expr:
    """The exact product shifted right by q, saturated to the operands' type."""
    return _mul_shift_right("mul_shift_right", a, b, q, rounds=False)


def rounding_mul_shift_right(a: ExprLike, b: ExprLike, q: ExprLike) -> Expr:
    """As mul_shift_right, with halves rounded up."""
    return _mul_shift_right("rounding_mul_shift_right", a, b, q, rounds=True)
