"""Builds Terms by the language's rules for constants, conversion and promotion."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable

from halogen_build.ir.ops import COMPARISONS, Op
from halogen_build.ir.types import BF16, BOOL, F16, F32, F64, Kind, Type, type_of
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.term import Term, rewrite_terms
from halogen_build.support.errors import user_error

# For each float type: the bits of its significand, and the exponent that it overflows at.
_FLOAT_FORMATS = {F16: (11, 16), BF16: (8, 128), F32: (24, 128), F64: (53, 1024)}
_VARYING_OPS = (Op.VAR, Op.RVAR, Op.CALL, Op.RANDOM, Op.BUNDLE, Op.UNDEF)


def _nearest_float(type: Type, value: int | float) -> float:
    if value == 0 or (isinstance(value, float) and not math.isfinite(value)):
        return float(value)
    precision, limit = _FLOAT_FORMATS[type]
    numerator, denominator = abs(value).as_integer_ratio()
    exponent = numerator.bit_length() - denominator.bit_length() + 1
    unit = max(exponent, 3 - limit) - precision
    numerator, denominator = numerator << max(-unit, 0), denominator << max(unit, 0)
    units, rest = divmod(numerator, denominator)
    units += 2 * rest + units % 2 > denominator
    magnitude = math.inf if units.bit_length() + unit > limit else math.ldexp(units, unit)
    return -magnitude if value < 0 else magnitude


def constant(type: Type, value: int | float) -> Term:
    """A number, converted to the type as Op.CAST converts."""
    if type.is_float:
        value = _nearest_float(type, value)
    elif isinstance(value, float):
        value = 0 if math.isnan(value) else int(max(type.min, min(value, type.max)))
    else:
        value = type.wrap(value)
    return Term(Op.CONST, type, (), value)


def exact_constant(type: Type, value: int | float, hint: str = "") -> Term:
    """A number as a constant of the type. It is an error if that would change it."""
    if type.kind is Kind.HANDLE:
        raise user_error(f"The constant {value} cannot be used as a handle.")
    term = constant(type, value)
    if term.payload != value:
        raise user_error(
            f"The constant {value} does not fit in {type}, where it would become {term.payload}.",
            hint or "Cast the other operand to a type that holds it, such as with hl.i32().",
        )
    return term


def convert(type: Type, term: Term) -> Term:
    """Op.CAST, unless there is nothing to do or it can be done now."""
    if term.type is type:
        return term
    if Kind.HANDLE in (type.kind, term.type.kind):
        raise user_error(
            f"A {term.type} cannot be converted to {type}.",
            "Use hl.reinterpret to go between a handle and a uint64.",
        )
    if term.op is Op.CONST:
        return constant(type, term.payload)
    return Term(Op.CAST, type, (term,))


def as_float(term: Term) -> Term:
    """The argument of a mathematical function: float16 and float64 stay, the rest is float32."""
    return term if term.type in (F16, F64) else convert(F32, term)


def signed_constant(term: Term) -> int | None:
    """The value of a constant of any signed type, which select, lerp and pow take as a literal."""
    return term.payload if term.op is Op.CONST and term.type.is_signed else None


def adapt_constant(a: Term, b: Term, hint: str) -> tuple[Term, Term]:
    """Gives the first of the two that is a signed constant the type of the other."""
    if signed_constant(a) is not None:
        return exact_constant(b.type, a.payload, hint), b
    if signed_constant(b) is not None:
        return a, exact_constant(a.type, b.payload, hint)
    return a, b


def common_type(a: Type, b: Type) -> Type:
    """The type that an operator brings its operands to."""
    if a.is_float != b.is_float:
        return a if a.is_float else b
    if a.is_float or a is b:
        return a if a.bits > b.bits else b
    return type_of(Kind.INT if a.is_signed or b.is_signed else Kind.UINT, max(a.bits, b.bits), 1)


def binary(op: Op, a: Term, b: Term) -> Term:
    """An operation on two values, after promoting both to their common type."""
    type = common_type(a.type, b.type)
    if type.kind is Kind.HANDLE and op not in (Op.EQ, Op.NE):
        raise user_error("Handles and strings can be compared for equality, but nothing else.")
    if type.is_float and op in (Op.MIN, Op.MAX) and a.op is Op.CONST and b.op is not Op.CONST:
        a, b = b, a  # A NaN gives the second operand, so a constant limit always holds.
    return Term(op, BOOL if op in COMPARISONS else type, (convert(type, a), convert(type, b)))


def choose(condition: Term, if_true: Term, if_false: Term) -> Term:
    return Term(Op.SELECT, if_true.type, (condition, if_true, if_false))


def shift(op: Op, value: Term, count: Term) -> Term:
    """Op.SHL or Op.SHR at the wider operand's width. A negative count goes the other way."""
    if value.type.kind is Kind.HANDLE or not count.type.is_integer:
        raise user_error(f"A {value.type} cannot be shifted by a {count.type}.")
    if value.type.is_float:
        return _scale(op, value, count)
    type = value.type.with_bits(max(value.type.bits, count.type.bits))
    low, high = integer_range(count, depth=4) if count.type.is_signed else (0, 0)
    value = convert(type, value)
    forwards = Term(op, type, (value, convert(type, count)))
    if low >= 0:
        return forwards
    distance = convert(type, Term(Op.ABS, count.type.with_kind(Kind.UINT), (count,)))
    if low == high:
        distance = constant(type, -low)
    backwards = Term(Op.SHR if op is Op.SHL else Op.SHL, type, (value, distance))
    if high < 0:
        return backwards
    return choose(binary(Op.LT, count, constant(count.type, 0)), backwards, forwards)


def _scale(op: Op, value: Term, count: Term) -> Term:
    """Multiplies or divides a float by a power of two."""
    wide = F64 if value.type is F64 else F32
    if count.op is not Op.CONST or abs(count.payload) >= _FLOAT_FORMATS[wide][1]:
        raise user_error(
            f"A {value.type} can be shifted only by a constant within its range of exponents.",
            "Multiply it by hl.pow(2.0, count).",
        )
    power = constant(wide, 2.0 ** (count.payload if op is Op.SHL else -count.payload))
    return convert(value.type, binary(Op.MUL, value, power))


def can_represent(type: Type, other: Type) -> bool:
    """Whether every value of the other type is one of this type."""
    if type.lanes != other.lanes or Kind.HANDLE in (type.kind, other.kind):
        return False
    if type.is_integer:
        return other.is_integer and type.min <= other.min and other.max <= type.max
    if other.is_float:
        return type is other or other.bits < type.bits
    return type.bits >= 32 and other.bits <= type.bits // 2


def convert_losslessly(type: Type, term: Term) -> Term | None:
    """The term in another type, or None if that might change its value."""
    if term.type is type or can_represent(type, term.type):
        return convert(type, term)
    if term.op is Op.CONST and type.kind is not Kind.HANDLE:
        converted = convert(type, term)
        return converted if converted.payload == term.payload else None
    if term.op is Op.CAST and can_represent(term.type, term.args[0].type):
        return convert_losslessly(type, term.args[0])
    if type.is_integer and term.type.is_integer:
        low, high = integer_range(term)
        if type.min <= low and high <= type.max:
            return convert(type, term)
    return None


def varying_part(roots: Iterable[Term]) -> Term | None:
    """Something in them that has no one value throughout a run of the pipeline."""
    return next((term for term in postorder(roots) if term.op in _VARYING_OPS), None)


def with_pure_calls_inlined(root: Term) -> Term:
    """A term that is evaluated on entry comes before any Func has been computed."""

    def inline(call: Term) -> Term:
        if call.op is not Op.CALL or len(call.payload[0].definitions) != 1:
            return call
        function, index = call.payload
        function.is_used = True
        given = dict(zip(function.args, call.args, strict=True))
        value = function.definitions[0].assignments[0].values[index]
        (body,) = rewrite_terms(
            [value], lambda t: given[t.payload] if t.op is Op.VAR else inline(t)
        )
        return body

    return rewrite_terms([root], inline)[0]


def as_int(term: Term) -> int | None:
    """The value of an integer term that is made only of constants, or None."""
    if not term.type.is_integer:
        return None
    low, high = integer_range(term)
    return low if low == high else None


def integer_range(root: Term, depth: int | None = None) -> tuple[int, int]:
    """Constant limits of an integer term, from what lies within `depth` steps of it."""
    near: set[Term] | None = None
    if depth is not None:
        near = {root}
        for _ in range(depth):
            near |= {arg for term in near for arg in term.args}

    def is_opaque(term: Term) -> bool:
        return not term.type.is_integer or (near is not None and term not in near)

    ranges: dict[Term, tuple[int, int]] = {}
    for term in postorder([root], skip=is_opaque):
        type = term.type
        operands = [ranges.get(arg, (arg.type.min, arg.type.max)) for arg in term.args]
        found = _unwrapped_range(term, operands)
        if found is not None and found[0] == found[1]:
            ranges[term] = (type.wrap(found[0]),) * 2
        elif found is not None and type.min <= found[0] and found[1] <= type.max:
            ranges[term] = found
    return ranges.get(root, (root.type.min, root.type.max))


def _unwrapped_range(term: Term, operands: list[tuple[int, int]]) -> tuple[int, int] | None:
    if term.op is Op.CONST:
        return term.payload, term.payload
    if term.op is Op.CAST:
        return operands[0] if term.args[0].type.is_integer else None
    if term.op is Op.SELECT:
        return min(*operands[1], *operands[2]), max(*operands[1], *operands[2])
    if len(operands) != 2:
        return None
    first, second = operands
    if term.op is Op.MOD and second[0] > 0:
        is_constant = first[0] == first[1] and second[0] == second[1]
        return (first[0] % second[0],) * 2 if is_constant else (0, second[1] - 1)
    if term.op is Op.DIV and second[0] <= 0:
        return None
    if term.op in (Op.SHL, Op.SHR) and not 0 <= second[0] <= second[1] < term.type.bits:
        return None
    function = _MONOTONIC.get(term.op)
    if function is None:
        return None
    corners = [function(a, b) for a in first for b in second]
    return min(corners), max(corners)


# Operations that reach their extremes where their operands do.
_MONOTONIC: dict[Op, Callable[[int, int], int]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.DIV: operator.floordiv,
    Op.SHL: operator.lshift,
    Op.SHR: operator.rshift,
    Op.MIN: min,
    Op.MAX: max,
}
