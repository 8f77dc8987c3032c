"""Runs the same expressions on Halide and on Halogen, many to a pipeline."""

import itertools
import random
from typing import NamedTuple

import halide
import numpy as np

import halogen_build
from tests.language.operations import (
    FLOATS,
    LITERALS,
    SAMPLES,
    TYPES,
    Operation,
    make_type,
    sample_bits,
)
from tests.language.running import evaluated

DOMAINS = "acdmpw"
_ROWS = list(itertools.product(TYPES, DOMAINS, range(3)))
_random = random.Random(1)
TABLE = np.array([sample_bits(type, domain, _random) for type, domain, _ in _ROWS])


class Column(NamedTuple):
    """One of the inputs."""

    type: str
    domain: str
    position: int


class Call(NamedTuple):
    operation: Operation
    operands: tuple  # Calls, Columns and literals.

    def __repr__(self):
        shown = (each.type if isinstance(each, Column) else repr(each) for each in self.operands)
        return f"{self.operation.name}({', '.join(shown)})"


class Builder:
    """Turns Calls into the Exprs of one module."""

    def __init__(self, hl, target):
        self.hl = hl
        self.target = target.with_feature(hl.TargetFeature.StrictFloat)
        self.x = hl.Var("x")
        self.table = hl.ImageParam(hl.Int(64), 2, "table")
        self.table.set(hl.Buffer(TABLE.view(np.int64)))
        self.columns = {}
        for row, key in enumerate(_ROWS):
            type = make_type(hl, key[0])
            bits = hl.cast(hl.UInt(type.bits()), self.table[self.x, row])
            self.columns[Column(*key)] = hl.reinterpret(type, bits)

    def expr(self, tree):
        if isinstance(tree, Call):
            return tree.operation.apply(self.hl, *map(self.expr, tree.operands))
        return self.columns[tree] if isinstance(tree, Column) else tree

    def type(self, tree):
        """The name of the result's type, or None if the module refuses the expression."""
        try:
            return str(self.expr(tree).type())
        except (self.hl.HalideError, TypeError, ValueError):
            return None

    def func(self, trees):
        """A tuple of their values, in types that both modules can hand to NumPy."""
        hl = self.hl
        carriers = {"float16": hl.f32, "bfloat16": hl.f32, "uint64": hl.i64}
        values = [self.expr(tree) for tree in trees]
        func = hl.Func("results")
        func[self.x] = tuple(carriers.get(str(each.type()), lambda e: e)(each) for each in values)
        return func

    def realize(self, trees, lanes=1):
        func = self.func(trees)
        if lanes > 1:
            func.vectorize(self.x, lanes)
        result = func.realize([SAMPLES], self.target)
        return [np.array(each) for each in (result if len(trees) > 1 else [result])]

    def evaluate(self, trees):
        return evaluated(self.func(trees), [SAMPLES])


def _runnable_targets():
    """The host's, and the older instruction sets that it can also run."""
    host, feature = halogen_build.get_host_target(), halogen_build.TargetFeature
    older = [[], [feature.SSE41], [feature.AVX2]]
    return [host] + [
        halogen_build.Target(host.os, host.arch, host.bits, features)
        for features in older
        if host.features_all_of(features)
    ]


_COMPILERS = [Builder(halogen_build, target) for target in _runnable_targets()]
OURS = _COMPILERS[0]


def compiler_for(batch):
    return _COMPILERS[batch % len(_COMPILERS)]


# With no optional instructions, Halide's faults are the same on every machine. Its checks of sixty
# outputs would take it longer to compile than their values do.
_host = halide.get_host_target()
_UNCHECKED = [halide.TargetFeature.NoAsserts, halide.TargetFeature.NoBoundsQuery]
THEIRS = Builder(halide, halide.Target(_host.os, _host.arch, _host.bits, _UNCHECKED))


def calls_of(operation):
    """The operation on every combination of types and literals, but for literals alone."""
    choices = [
        [*(Column(type, domain, position) for type in TYPES), *LITERALS]
        for position, domain in enumerate(operation.domains)
    ]
    return [
        Call(operation, operands)
        for operands in itertools.product(*choices)
        if any(isinstance(each, Column) for each in operands)
    ]


def is_float(operand):
    return operand.type in FLOATS if isinstance(operand, Column) else isinstance(operand, float)


def differences(got, want, tolerance=0.0):
    """Where two arrays differ. NaNs are equal, and so are the two zeros."""
    assert got.dtype == want.dtype
    if got.dtype.kind != "f":
        return got != want
    return ~np.isclose(got, want, rtol=tolerance, atol=tolerance, equal_nan=True)
