"""Result types and values agree with Halide 21's, over every operation and combination of types.

Each difference is named here, and is listed in docs/from-halide.md. Set HALOGEN_DIFFERENTIAL_DEPTH
to compare the values of that many times more expressions.
"""

import os
import random
from functools import cache

import numpy as np
import pytest

from tests.language.differential import (
    OURS,
    THEIRS,
    Call,
    Column,
    calls_of,
    compiler_for,
    differences,
    is_float,
)
from tests.language.operations import (
    FLOATS,
    INTEGERS,
    LITERALS_WITHIN,
    OPERATIONS,
    SAMPLES,
    TYPES,
)

DEPTH = int(os.environ.get("HALOGEN_DIFFERENTIAL_DEPTH", "1"))
BATCHES = 10 * DEPTH
SHIFTS = ("lshift", "rshift")
NOT_FOR_BOOLS = (*SHIFTS, "halving", "rounding", "mul_shift", "extract_bits", "lerp")

# Halide warns of each float literal that it rounds.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def types_of(call):
    return [each.type for each in call.operands if isinstance(each, Column)]


def type_difference(call, ours, theirs):
    """Why Halogen gives this call another type, or refuses it, or None if it should not."""
    name, operands = call.operation.name, call.operands
    floats = [is_float(each) for each in operands]
    if theirs is not None and theirs not in TYPES:
        return "Halide names a type that it cannot store, such as int128"
    if theirs is None and "float64" in types_of(call) and 0.5 in operands:
        return "a float literal beside a float64 is a float64"
    if ours is None and name in ("select", "lerp") and len(types_of(call)) < 3:
        fitting = [1 if type(each) is int else each for each in operands]
        if OURS.type(Call(call.operation, tuple(fitting))):
            return "a constant that does not fit is an error"
    if name in SHIFTS and floats[0] and operands[1] == 2**31:
        return "a float keeps its type when shifted"
    takes_integers = name.startswith(("and_", "or_", "xor", "saturating_", "halving", "rounding"))
    takes_integers |= "shift" in name or name.startswith("extract_bits")
    if ours is None and takes_integers and any(floats):
        return "Halide accepts a float here, but has no meaning for it"
    if name == "widening_mul" and sum(floats) == 1:
        return "the product of an integer and a float is a float"
    if "mul_shift" in name and theirs is None and type(operands[2]) is int:
        return "a literal shift need only fit the promoted type"
    return None


@pytest.mark.parametrize("operation", OPERATIONS, ids=lambda operation: operation.name)
def test_result_types(operation):
    outcomes = [(call, OURS.type(call), THEIRS.type(call)) for call in calls_of(operation)]
    assert any(ours for _, ours, _ in outcomes)
    assert not [each for each in outcomes if each[1] != each[2] and not type_difference(*each)]


def halide_defines(call):
    """False where Halide's own code generator fails, or gives values that are plainly wrong."""
    name, types, result = call.operation.name, types_of(call), OURS.type(call)
    narrow_floats = {"float16", "bfloat16"} & {*types, result}
    return not (
        any(
            not isinstance(operand, Column) and operand not in LITERALS_WITHIN[domain]
            for operand, domain in zip(call.operands, call.operation.domains, strict=True)
        )
        or ("mul_shift" in name and result.endswith("64"))
        or (result == "bool" and name.startswith(NOT_FOR_BOOLS))
        or (name.startswith("extract_bits") and "bool" in types)
        or (name.endswith("div") and result in FLOATS and call.operands[1] == 0)
        or (name == "concat_bits" and result in FLOATS)
        or (name == "lerp" and ("uint64" in types or 2**31 in call.operands))
        or (narrow_floats and name in (*SHIFTS, "round", "fast_inverse", "fast_inverse_sqrt"))
        or (result == "float16" and "float64" in types)
    )


@cache
def accepted_calls(operation):
    """The calls that have the same type in both."""
    return [call for call in calls_of(operation) if OURS.type(call) == (THEIRS.type(call) or "")]


def sampled_calls(batch):
    """Each operation is in one batch out of every ten."""
    rng, calls = random.Random(batch), []
    for operation in OPERATIONS[batch % 10 :: 10]:
        accepted = accepted_calls(operation)
        calls += rng.sample(accepted, min(len(accepted), 2 if "[" in operation.name else 6))
    return calls


def tolerance(call):
    name, result = call.operation.name, OURS.type(call)
    if call.operation.is_exact and name != "lerp":
        return 0
    if "float16" in result:
        return 2e-2
    return 2e-3 if name.startswith("fast_") else 1e-12 if result == "float64" else 2e-5


def defined_in_halide(call, values):
    """The samples free of NaN and infinity, and of floats that are out of an integer's range."""
    columns = [each for each in call.operands if isinstance(each, Column)]
    operands = OURS.evaluate(columns)
    defined = np.all([np.isfinite(each) for each in (values, *operands)], axis=0)
    if call.operation.name == "lerp" and values.dtype.kind == "f":
        defined &= np.all([abs(each) < 1e3 for each in operands if each.dtype.kind == "f"], axis=0)
    if call.operation.name.startswith("cast") and columns[0].type in FLOATS:
        result = OURS.type(call)
        if result in INTEGERS:
            limits = (0, 1) if result == "bool" else (np.iinfo(result).min, np.iinfo(result).max)
            exact = operands[0].astype(np.float64)
            defined &= (limits[0] <= exact) & (exact < limits[1])
    return defined


def describe(call, wrong, got, want):
    first = np.flatnonzero(wrong)[0]
    return f"{call}: {wrong.sum()} differ, such as {got[first]} for {want[first]} at x={first}"


@pytest.mark.parametrize("lanes", [1, 16])
@pytest.mark.parametrize("batch", range(BATCHES))
def test_values(batch, lanes):
    """Compiled code agrees with Halide's. Where that is undefined, it agrees with the evaluator."""
    calls = [c for c in sampled_calls(batch) if c.operation.is_exact or halide_defines(c)]
    shared = [call for call in calls if halide_defines(call)]
    theirs = dict(zip(map(id, shared), THEIRS.realize(shared, lanes), strict=True))
    failures = []
    for call, got, want in zip(
        calls, compiler_for(batch).realize(calls, lanes), OURS.evaluate(calls), strict=True
    ):
        wrong = differences(got, want, 0 if call.operation.is_exact else tolerance(call))
        if call.operation.name.startswith("fast_"):
            wrong &= np.isfinite(want)
        if wrong.any():
            failures.append(f"The evaluator, {describe(call, wrong, got, want)}")
        if (halides := theirs.get(id(call))) is not None:
            wrong = differences(got, halides, tolerance(call)) & defined_in_halide(call, want)
            if wrong.any():
                failures.append(f"Halide, {describe(call, wrong, got, halides)}")
    assert not failures, "\n".join(failures)


NESTABLE = [
    operation
    for operation in OPERATIONS
    if set(operation.domains) <= set("ac")
    and operation.is_exact
    and not any(word in operation.name for word in ("float", "likely", "mul_shift", "is_", "neg"))
]


def may_overflow(call):
    """Halide assumes that these never do."""
    is_arithmetic = call.operation.name.endswith(("add", "sub", "mul", "lshift", "shift_left"))
    is_exact = call.operation.name.startswith(("saturating", "widening_add", "widening_sub"))
    return is_arithmetic and not is_exact and OURS.type(call) in ("int32", "int64")


def random_integer_expression(rng, depth, is_allowed, domain="a"):
    if depth == 0 or domain != "a":
        return Column(rng.choice(INTEGERS[1:]), domain, rng.randrange(3))
    while True:
        operation = rng.choice(NESTABLE)
        operands = [
            rng.choice(LITERALS_WITHIN[each][:-1])
            if position and rng.random() < 0.25
            else random_integer_expression(rng, rng.randrange(depth), is_allowed, each)
            for position, each in enumerate(operation.domains)
        ]
        call = Call(operation, tuple(operands))
        result = OURS.type(call)
        if result in INTEGERS[1:] and result == THEIRS.type(call) and is_allowed(call):
            return call


def check_nested_expressions(batch, is_allowed, oracle):
    rng = random.Random(batch)
    trees = [random_integer_expression(rng, 4, is_allowed) for _ in range(40)]
    for lanes in (1, 16):
        want = oracle(trees, lanes)
        assert sum(len(np.unique(each)) > SAMPLES // 32 for each in want) > len(trees) // 2
        results = zip(trees, compiler_for(batch).realize(trees, lanes), want, strict=True)
        failures = [describe(tree, a != b, a, b) for tree, a, b in results if (a != b).any()]
        assert not failures, "\n".join(failures)


@pytest.mark.parametrize("batch", range(2 * DEPTH))
def test_nested_integer_expressions_have_halides_values(batch):
    check_nested_expressions(batch, lambda call: not may_overflow(call), THEIRS.realize)


@pytest.mark.parametrize("batch", range(2 * DEPTH))
def test_nested_integer_expressions_wrap(batch):
    check_nested_expressions(batch, lambda call: True, lambda trees, lanes: OURS.evaluate(trees))
