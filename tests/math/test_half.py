"""float16 and bfloat16, against NumPy's conversions and against exact rounding."""

import numpy as np
import pytest

from halogen_build.algebra.constants import round_to
from halogen_build.interpret.arithmetic import from_stored, operation
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BF16, BOOL, F16, F32, F64, I8, I32, I64, U16, U32, U64
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.term import Term
from tests.helpers.nodes import are_identical, evaluate
from tests.math.accuracy import any_bits
from tests.math.formulas import FUSED, UNFUSED, expanded

pytestmark = [
    pytest.mark.parametrize("half", [F16, BF16], ids=str),
    pytest.mark.parametrize("target", [FUSED, UNFUSED]),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def every_value(half):
    return from_stored(half, np.arange(1 << 16, dtype=np.uint16))


def compute(target, op, type, operand_type, *operands, payload=None):
    """Also checks that what is left is what the code generator has for 16-bit floats."""
    symbols, result = expanded(target, op, type, (operand_type,) * len(operands), payload)
    assert result.type is type
    for node in postorder((result,)):
        types = {node.type, *(arg.type for arg in node.args)}
        is_native_cast = target == FUSED and node.op is Op.CAST and types == {F16, F32}
        assert not types & {F16, BF16} or node.op in (Op.SYMBOL, Op.REINTERPRET) or is_native_cast
    return evaluate(result, dict(zip(symbols, operands, strict=True)))


def reference(op, type, operand_type, *operands, payload=None):
    args = (Term(Op.UNDEF, operand_type, ()),) * len(operands)
    return operation(Term(op, type, args, payload))(*operands)


@pytest.mark.parametrize("type", [F16, BF16, F32, F64, I8, U16, I32, U64], ids=str)
def test_every_value_converts(target, half, type):
    x = every_value(half)
    found = compute(target, Op.CAST, type, half, x)
    assert are_identical(found, reference(Op.CAST, type, half, x)).all()


@pytest.mark.parametrize("source", [F32, F64], ids=str)
def test_floats_round_once_on_both_sides_of_every_tie(target, half, source):
    values = every_value(half).astype(np.float64)
    values = np.unique(values[np.isfinite(values)])
    beyond = 2 * values[-1] - values[-2]
    values = np.concatenate([[-beyond], values, [beyond]])
    ties = ((values[1:] + values[:-1]) / 2).astype(f"f{source.bytes}")
    noise = any_bits(np.random.default_rng(1), source, 20_000)
    x = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), noise])
    found = compute(target, Op.CAST, half, source, x)
    assert are_identical(found, reference(Op.CAST, half, source, x)).all()


@pytest.mark.parametrize("source", [I8, U16, I32, U32, I64, U64], ids=str)
def test_integers_round_once(target, half, source):
    ties = [tie << shift for tie in (257, 259, 2049, 2051, 4095) for shift in range(56)]
    near = [sign * (tie + step) for tie in ties for step in (-1, 0, 1) for sign in (1, -1)]
    values = [x for x in (*near, 0, source.min, source.max) if source.min <= x <= source.max]
    found = compute(target, Op.CAST, half, source, np.array(values, str(source)))
    assert found.tolist() == [round_to(half, value) for value in values]


def test_a_nan_with_only_low_bits_stays_a_nan(target, half):
    x = np.array([0x7F800001, 0xFF800001, 0x7FFFFFFF, 0xFFFFFFFF], np.uint32).view(np.float32)
    assert np.isnan(compute(target, Op.CAST, half, F32, x)).all()


@pytest.mark.parametrize(
    "op", [Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD, Op.MIN, Op.MAX, Op.EQ, Op.NE, Op.LT, Op.LE]
)
def test_arithmetic_rounds_after_each_operation(target, half, op):
    a = every_value(half)
    b = np.random.default_rng(2).permutation(a)
    b[::5] = a[::5]
    type = BOOL if op in (Op.EQ, Op.NE, Op.LT, Op.LE) else half
    assert are_identical(
        compute(target, op, type, half, a, b), reference(op, type, half, a, b)
    ).all()


@pytest.mark.parametrize("op", [Op.ABS, Op.SQRT, Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC])
def test_unary_operations_of_every_value(target, half, op):
    x = every_value(half)
    assert are_identical(compute(target, op, half, half, x), reference(op, half, half, x)).all()


@pytest.mark.parametrize("name", ["exp", "log", "sin", "tanh"])
def test_math_is_almost_always_the_nearest_value(target, half, name):
    x = every_value(half)
    found = compute(target, Op.MATH, half, half, x, payload=name)
    nearest = reference(Op.MATH, half, half, x, payload=name)
    assert (~are_identical(found, nearest)).sum() <= 8
    np.testing.assert_allclose(found, nearest, rtol=2.0**-10 if half is F16 else 2.0**-7)
