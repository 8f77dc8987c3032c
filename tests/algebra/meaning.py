"""What each operation of ir/ops.py means, in z3's bit vectors."""

from itertools import product

import z3

from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, I8, I16, I32, I64, INDEX, U8, U16, U32, U64, Kind, type_of

INTEGERS = (BOOL, I8, U8, I16, U16, I32, U32, I64, U64, INDEX)
# IEEE arithmetic has the same laws at every precision, and z3 is quick only at a low one.
SMALL_FLOAT = type_of(Kind.FLOAT, 8, 1)
_FLOAT_SORT = z3.FPSort(4, 4)

COMPARISONS = (Op.EQ, Op.NE, Op.LT, Op.LE)
DIVISIONS = (Op.DIV, Op.MOD, Op.DIV_TO_ZERO, Op.MOD_TO_ZERO)
BIT_COUNTS = (Op.POPCOUNT, Op.LEADING_ZEROS, Op.TRAILING_ZEROS)
_BINARY = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD, Op.MIN, Op.MAX)
_INTEGER_BINARY = (
    *(Op.DIV_TO_ZERO, Op.MOD_TO_ZERO, Op.SATURATING_ADD, Op.SATURATING_SUB),
    *(Op.AND, Op.OR, Op.XOR, Op.SHL, Op.SHR),
)


def signatures(types):
    """Every (operation, result type, operand types) among some types."""
    for type in types:
        yield from ((op, type, (type, type)) for op in _BINARY)
        yield from ((op, BOOL, (type, type)) for op in COMPARISONS)
        yield Op.SELECT, type, (BOOL, type, type)
        yield Op.LIKELY, type, (type,)
        if type.is_integer:
            unsigned = type.with_kind(Kind.UINT)
            yield from ((op, type, (type, type)) for op in _INTEGER_BINARY)
            yield from ((op, type, (type,)) for op in (Op.NOT, *BIT_COUNTS))
            yield Op.ABSD, unsigned, (type, type)
            if type.is_signed:
                yield Op.ABS, unsigned, (type,)
    for type, source in product(types, types):
        yield Op.CAST, type, (source,)
        if type.bits == source.bits:
            yield Op.REINTERPRET, type, (source,)


def resized(value, bits, is_signed=True):
    if bits <= value.size():
        return value if bits == value.size() else z3.Extract(bits - 1, 0, value)
    return (z3.SignExt if is_signed else z3.ZeroExt)(bits - value.size(), value)


def float_bits(number):
    return z3.fpToIEEEBV(z3.FPVal(number, _FLOAT_SORT))


def are_equal(type, a, b):
    """All NaNs count as one, but the two zeros differ."""
    if type.is_float:
        return z3.fpBVToFP(a, _FLOAT_SORT) == z3.fpBVToFP(b, _FLOAT_SORT)
    return a == b


def meaning(op, type, operand_type, *values):
    """The bits of the result. `operand_type` is that of the last operand."""
    if op in (Op.LIKELY, Op.REINTERPRET) or (op is Op.CAST and type is operand_type):
        return values[0]
    if op is Op.SELECT:
        return z3.If(values[0] == 1, *values[1:])
    if op is Op.CAST and type.is_float and operand_type.is_integer:
        # Any function that never gives -0, since the true one is slow to reason about.
        result = _on_floats(op, type, *values)
        result = z3.If(result == float_bits(-0.0), float_bits(0.0), result)
    elif type.is_float or operand_type.is_float:
        result = _on_floats(op, type, *values)
    else:
        result = _on_integers(op, operand_type, *values)
    if z3.is_bool(result):
        return z3.If(result, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))
    return resized(result, type.bits)


def _on_floats(op, type, *values):
    if op in (Op.CAST, Op.MOD):
        # Of these, only what holds for any function can be proved.
        sorts = [value.sort() for value in values]
        return z3.Function(op.name, *sorts, z3.BitVecSort(type.bits))(*values)
    a, b = (z3.fpBVToFP(value, _FLOAT_SORT) for value in values)
    result = {
        Op.ADD: lambda: a + b,
        Op.SUB: lambda: a - b,
        Op.MUL: lambda: a * b,
        Op.DIV: lambda: a / b,
        Op.MIN: lambda: z3.If(a < b, a, b),
        Op.MAX: lambda: z3.If(a > b, a, b),
        Op.EQ: lambda: z3.fpEQ(a, b),
        Op.NE: lambda: z3.fpNEQ(a, b),
        Op.LT: lambda: a < b,
        Op.LE: lambda: a <= b,
    }[op]()
    if z3.is_bool(result):
        return result
    return z3.If(z3.fpIsNaN(result), z3.BitVecVal(-1, type.bits), z3.fpToIEEEBV(result))


def _on_integers(op, type, *values):
    """Two spare bits make every operand a signed number, and no sum of two overflows."""
    bits = type.bits + 2
    a, b = (resized(value, bits, type.is_signed) for value in (values[0], values[-1]))

    def magnitude(x):
        return z3.If(x < 0, -x, x)

    def saturated(x):
        return z3.If(x < type.min, type.min, z3.If(x > type.max, type.max, x))

    def count_until_one(positions):
        count = z3.BitVecVal(type.bits, bits)
        for steps, position in reversed(list(enumerate(positions))):
            count = z3.If(z3.Extract(position, position, a) == 1, z3.BitVecVal(steps, bits), count)
        return count

    result = {
        Op.CAST: lambda: a,
        Op.ADD: lambda: a + b,
        Op.SUB: lambda: a - b,
        Op.MUL: lambda: values[0] * values[1],
        Op.DIV: lambda: z3.If(z3.SRem(a, b) < 0, z3.If(b > 0, a / b - 1, a / b + 1), a / b),
        Op.MOD: lambda: a % magnitude(b),
        Op.DIV_TO_ZERO: lambda: a / b,
        Op.MOD_TO_ZERO: lambda: z3.SRem(a, b),
        Op.MIN: lambda: z3.If(a < b, a, b),
        Op.MAX: lambda: z3.If(a > b, a, b),
        Op.ABS: lambda: magnitude(a),
        Op.ABSD: lambda: magnitude(a - b),
        Op.SATURATING_ADD: lambda: saturated(a + b),
        Op.SATURATING_SUB: lambda: saturated(a - b),
        Op.EQ: lambda: a == b,
        Op.NE: lambda: a != b,
        Op.LT: lambda: a < b,
        Op.LE: lambda: a <= b,
        Op.AND: lambda: a & b,
        Op.OR: lambda: a | b,
        Op.XOR: lambda: a ^ b,
        Op.NOT: lambda: ~a,
        Op.SHL: lambda: values[0] << values[1],
        Op.SHR: lambda: a >> resized(values[1], bits, is_signed=False),
        Op.POPCOUNT: lambda: sum((a >> position) & 1 for position in range(type.bits)),
        Op.LEADING_ZEROS: lambda: count_until_one(reversed(range(type.bits))),
        Op.TRAILING_ZEROS: lambda: count_until_one(range(type.bits)),
    }[op]()
    return z3.If(b == 0, 0, result) if op in DIVISIONS else result
