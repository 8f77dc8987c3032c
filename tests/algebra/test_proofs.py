"""z3 proves each rewrite rule, integer fold and constant range, for all operands.

The cases come from the compiler's own tables, so a new rule is proved with no change here.
"""

import pytest
import z3

from halogen_build.algebra.constants import fold
from halogen_build.algebra.ranges import range_of
from halogen_build.algebra.rules import RULES
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, Kind, type_of
from tests.algebra.meaning import (
    DIVISIONS,
    INTEGERS,
    SMALL_FLOAT,
    are_equal,
    float_bits,
    meaning,
    resized,
    signatures,
)
from tests.algebra.symbolic import (
    TYPES,
    LiteralGraph,
    Number,
    assume_coordinates_fit,
    bits_of_number,
    every_path,
    is_between,
    unknown_operands,
    value_of,
)

INTEGER_OPS = list(dict.fromkeys(op for op, _, _ in signatures(INTEGERS)))
# For claims that z3 cannot settle at full width. The code is the same at every width, and
# test_graph.py tries the real ones on samples.
NARROW = (BOOL, type_of(Kind.INT, 4, 1), type_of(Kind.UINT, 4, 1))
NARROWEST = (BOOL, type_of(Kind.INT, 3, 1), type_of(Kind.UINT, 3, 1))
COSTLY = (Op.MUL, *DIVISIONS, Op.SHL, Op.SHR, Op.POPCOUNT)


def cases(op, types):
    for each, type, operand_types in signatures(types):
        for path in every_path() if each is op else ():
            args = unknown_operands(path, operand_types)
            assume_coordinates_fit(path, op, type, args)
            yield path, type, args


def prove_rule(rule, op):
    proved = 0
    for path, type, args in cases(op, TYPES):
        result = rule(LiteralGraph(path), op, type, *args)
        if result is not None:
            assert result.type is type
            claim = are_equal(type, result.value, value_of(op, type, args))
            path.prove(claim, type, [arg.type for arg in args])
            proved += 1
    assert proved, "The rule never applied. Does meaning.py list this operation?"


@pytest.mark.parametrize(
    ("rule", "op"),
    [
        pytest.param(rule, op, id=f"{rule.__name__}-{op.name}")
        for op, rules in RULES.items()
        for rule in rules
    ],
)
def test_rule_keeps_the_value(rule, op, monkeypatch):
    # Each level of a sum would square the cases, so the next test proves those by induction.
    monkeypatch.setattr("halogen_build.algebra.rules._DEEPEST_SUM", 0)
    prove_rule(rule, op)


def test_a_float_sum_is_minus_zero_only_if_both_terms_are():
    path, minus_zero = next(every_path()), float_bits(-0.0)
    a, b = (path.unknown(SMALL_FLOAT.bits) for _ in range(2))
    total = meaning(Op.ADD, SMALL_FLOAT, SMALL_FLOAT, a, b)
    path.prove(z3.Implies(total == minus_zero, z3.And(a == minus_zero, b == minus_zero)))


def halve_by_shifting(graph, op, type, a, b):
    is_half = type.is_integer and b.constant == 2
    return graph.binary(Op.SHR, a, 1) if is_half else None


def drop_float_zero(graph, op, type, a, b):
    return a if b.constant == 0 else None


def cancel_addend(graph, op, type, a, b):
    if a.type.is_integer and a.op is Op.ADD:
        return graph.lt(a.args[0], graph.sub(b, a.args[1]))
    return None


@pytest.mark.parametrize(
    ("rule", "op"),
    [(halve_by_shifting, Op.DIV_TO_ZERO), (drop_float_zero, Op.ADD), (cancel_addend, Op.LT)],
)
def test_a_wrong_rule_gets_a_counterexample(rule, op):
    with pytest.raises(AssertionError, match=r"v\d+ = \d+"):
        prove_rule(rule, op)


@pytest.mark.parametrize("op", INTEGER_OPS, ids=lambda op: op.name)
def test_fold_gives_the_value(op):
    proved = 0
    for path, type, args in cases(op, NARROW if op in COSTLY else INTEGERS):
        result = fold(op, type, args[0].type, [arg.number for arg in args])
        if result is not None:
            bits = resized(bits_of_number(result), type.bits)
            path.prove(bits == value_of(op, type, args), type, args[0].type)
            proved += 1
    assert proved or op in (Op.SELECT, Op.LIKELY), "Only these two are left to rules."


@pytest.mark.parametrize("op", INTEGER_OPS, ids=lambda op: op.name)
def test_range_holds_the_value(op):
    types = INTEGERS if op in (Op.CAST, Op.REINTERPRET) else NARROWEST if op in COSTLY else NARROW
    for path, type, args in cases(op, types):
        low, high = range_of(op, type, args, None)
        number = Number.of(path, type, value_of(op, type, args))
        path.prove(is_between(low, number, high), type, args[0].type)
