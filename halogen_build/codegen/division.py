"""Integer division and remainder, Euclidean or towards zero, defined for every divisor."""

from __future__ import annotations

from halogen_build.codegen.builder import Builder
from halogen_build.codegen.text import Value, constant
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, F32, F64, I32, U32
from halogen_build.support.target import Target, TargetArch

_LARGEST_IN_FLOAT32 = 1 << 23


def divide(b: Builder, target: Target, node: Node, a: Value, divisor: Value) -> Value:
    dividend, by = node.args
    is_remainder = node.op in (Op.MOD, Op.MOD_TO_ZERO)
    is_euclidean = node.op in (Op.DIV, Op.MOD)
    known = by.constant
    if known and known > 0 and known & (known - 1) == 0 and (is_euclidean or dividend.low >= 0):
        if is_remainder:
            return b.binary("and", a, known - 1)
        return b.binary("ashr" if a.type.is_signed else "lshr", a, known.bit_length() - 1)
    # Lanes that are switched off may hold anything, even where the ranges say otherwise.
    safe = divisor if known else b.pure(a.type, f"freeze {divisor}", divisor)
    size = b.overloaded("abs", safe, constant(BOOL, 0)) if by.low < 0 else safe
    size = size if known else b.overloaded("umax", size, constant(a.type, 1))
    largest = max(dividend.high, -dividend.low, by.high, -by.low)
    if dividend.low >= 0 and target.arch is TargetArch.ARM and _is_by_shifts(dividend, known):
        bits = by.low.bit_length()
        above = b.binary("add", a, 1)
        quotient = b.binary("lshr", b.binary("add", above, b.binary("lshr", above, bits)), bits)
    elif dividend.low >= 0:
        quotient = _unsigned(b, a, size, largest, known)
    else:
        # Flipping the bits of a negative dividend floors it. Negating it truncates.
        sign = b.binary("ashr", a, a.type.bits - 1)
        flipped = b.binary("xor", a, sign)
        quotient = _unsigned(
            b, flipped if is_euclidean else b.binary("sub", flipped, sign), size, largest, known
        )
        quotient = b.binary("xor", quotient, sign)
        quotient = quotient if is_euclidean else b.binary("sub", quotient, sign)
    if is_remainder:
        result = b.binary("sub", a, b.binary("mul", quotient, size))
    elif by.low < 0:
        negated = b.binary("sub", constant(a.type, 0), quotient)
        result = b.select(b.binary("icmp slt", safe, 0), negated, quotient)
    else:
        result = quotient
    return b.select(b.binary("icmp ne", safe, 0), result, 0) if by.low <= 0 <= by.high else result


def _is_by_shifts(dividend: Node, divisor: int | None) -> bool:
    """Dividing by 255 is adding a 256th and shifting, where NEON would need a wider product."""
    if not divisor or divisor < 3 or divisor & (divisor + 1) or dividend.type.lanes == 1:
        return False
    total = (dividend.high + 1) * (divisor + 2) // (divisor + 1)
    return dividend.high < divisor * (divisor + 2) and total >> dividend.type.bits == 0


def _unsigned(b: Builder, a: Value, divisor: Value, largest: int, known: int | None) -> Value:
    """Processors divide vectors only as floats, which is exact with enough bits to spare."""
    if known and a.type.lanes > 1 and (quotient := _by_reciprocal(b, a, abs(known), largest)):
        return quotient
    if known or a.type.lanes == 1 or largest > U32.max:
        return b.binary("udiv", a, divisor)
    real = (F32 if largest < _LARGEST_IN_FLOAT32 else F64).with_lanes(a.type.lanes)
    whole = (I32 if largest <= I32.max else U32).with_lanes(a.type.lanes)
    sign = "s" if whole.is_signed else "u"
    widen = "zext" if a.type.bits < 32 else "trunc"
    floats = [
        b.convert(f"{sign}itofp", b.convert(widen, each, whole), real) for each in (a, divisor)
    ]
    quotient = b.convert(f"fpto{sign}i", b.binary("fdiv", *floats), whole)
    quotient = b.pure(whole, f"freeze {quotient}", quotient)
    return b.convert("trunc" if a.type.bits < 32 else "zext", quotient, a.type)


def _by_reciprocal(b: Builder, a: Value, divisor: int, largest: int) -> Value | None:
    """LLVM's reciprocals must serve the whole type, and often take four more steps to."""
    bits = a.type.bits
    for shift in range(divisor.bit_length(), bits + divisor.bit_length()):
        factor = -(-(1 << shift) // divisor)
        if (factor * divisor - (1 << shift)) * largest >= 1 << shift:
            continue
        if bits > 8 and (factor * largest) >> bits == 0:
            return b.binary("lshr", b.binary("mul", a, factor), shift) if shift < bits else None
        if bits == 16 <= shift and factor >> bits == 0:
            product = b.binary("mul", b.convert("zext", a, a.type.with_bits(32)), factor)
            high_half = b.convert("trunc", b.binary("lshr", product, bits), a.type)
            return b.binary("lshr", high_half, shift - bits)
    return None
