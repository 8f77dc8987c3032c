"""Nodes with Python's operators, so that formulas read as formulas."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from halogen_build.algebra.float_ranges import FloatRange, float_range
from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, Kind, Type
from halogen_build.support.target import Target
from halogen_build.support.target_names import TargetArch, TargetFeature


@dataclass(frozen=True, slots=True)
class Machine:
    """The instructions that formulas may use."""

    has_fma: bool
    has_rounding: bool
    converts_float16: bool

    @staticmethod
    def of(target: Target, is_strict: bool) -> Machine:
        is_strict = is_strict or target.has_feature(TargetFeature.StrictFloat)
        is_arm_64 = target.arch is TargetArch.ARM and target.bits == 64
        return Machine(
            has_fma=target.has_fma and not is_strict,
            has_rounding=is_arm_64 or target.has_feature(TargetFeature.SSE41),
            converts_float16=is_arm_64 or target.has_feature(TargetFeature.F16C),
        )


def _operator(op: Op, swapped: bool = False) -> Callable[[Value, Value | float], Value]:
    def apply(self: Value, other: Value | float) -> Value:
        a, b = self.node, self.like(other).node
        a, b = (b, a) if swapped else (a, b)
        return self.wrap(
            self.graph.false if _never_holds(op, a, b) else self.graph.binary(op, a, b)
        )

    return apply


def _never_holds(op: Op, a: Node, b: Node) -> bool:
    """Formulas test for special cases, so one that an argument's range rules out costs nothing."""
    if op not in (Op.LT, Op.EQ) or not a.type.is_float:
        return False
    first, second = float_range(a), float_range(b)
    if op is Op.LT:
        return first.low >= second.high
    return first.low > second.high or first.high < second.low


@dataclass(frozen=True, slots=True, eq=False)
class Value:
    """A scalar. A Python number beside it takes its type."""

    graph: Graph
    machine: Machine
    node: Node

    __add__, __radd__ = _operator(Op.ADD), _operator(Op.ADD, swapped=True)
    __sub__, __rsub__ = _operator(Op.SUB), _operator(Op.SUB, swapped=True)
    __mul__, __rmul__ = _operator(Op.MUL), _operator(Op.MUL, swapped=True)
    __truediv__, __rtruediv__ = _operator(Op.DIV), _operator(Op.DIV, swapped=True)
    __lt__, __gt__ = _operator(Op.LT), _operator(Op.LT, swapped=True)
    __le__, __ge__ = _operator(Op.LE), _operator(Op.LE, swapped=True)
    __and__, __or__, __xor__ = _operator(Op.AND), _operator(Op.OR), _operator(Op.XOR)
    __lshift__, __rshift__ = _operator(Op.SHL), _operator(Op.SHR)
    equals, differs = _operator(Op.EQ), _operator(Op.NE)
    # The limit is the first operand, so that a NaN in the value comes through.
    at_most, at_least = _operator(Op.MIN, swapped=True), _operator(Op.MAX, swapped=True)

    def __neg__(self) -> Value:
        return -0.0 - self

    def __abs__(self) -> Value:
        return self.apply(Op.ABS)

    @property
    def type(self) -> Type:
        return self.node.type

    @property
    def range(self) -> FloatRange:
        return float_range(self.node)

    @property
    def fraction_bits(self) -> int:
        return 23 if self.type is F32 else 52

    @property
    def exponent_bias(self) -> int:
        return 127 if self.type is F32 else 1023

    def wrap(self, node: Node) -> Value:
        return Value(self.graph, self.machine, node)

    def like(self, other: Value | float) -> Value:
        return other if isinstance(other, Value) else self.wrap(self.graph.const(self.type, other))

    def apply(self, op: Op, *others: Value | float) -> Value:
        operands = (self.node, *(self.like(other).node for other in others))
        return self.wrap(self.graph.make(op, self.type, operands))

    def cast(self, type: Type) -> Value:
        return self.wrap(self.graph.cast(type, self.node))

    def reinterpret(self, type: Type) -> Value:
        return self.wrap(self.graph.make(Op.REINTERPRET, type, (self.node,)))

    @property
    def bits(self) -> Value:
        """As a signed integer."""
        return self.reinterpret(self.type.with_kind(Kind.INT))

    @property
    def as_float(self) -> Value:
        return self.reinterpret(self.type.with_kind(Kind.FLOAT))

    @property
    def sign_bit(self) -> Value:
        return self.bits & self.bits.type.min

    def flip_sign(self, sign_bit: Value) -> Value:
        return (self.bits ^ sign_bit).as_float

    def sqrt(self) -> Value:
        return self.apply(Op.SQRT)


def select(condition: Value, then: Value | float, otherwise: Value | float) -> Value:
    """At least one of the choices is a Value."""
    typed = next(choice for choice in (then, otherwise) if isinstance(choice, Value))
    choices = typed.like(then).node, typed.like(otherwise).node
    return typed.wrap(typed.graph.select(condition.node, *choices))


def select_rarely(condition: Value, then: Value, otherwise: Value) -> Value:
    """A select whose first choice is computed only when some lane takes it."""
    is_usual = condition.apply(Op.NOT).apply(Op.LIKELY)
    return select(is_usual, otherwise, then)


def nan_if(condition: Value, x: Value) -> Value:
    """A NaN of all ones takes a bitwise or, which is cheaper than a blend."""
    return select(condition, -1, x.bits).as_float


def multiply_add(a: Value, b: Value | float, c: Value | float) -> Value:
    """a * b + c, fused where the machine can."""
    return a.apply(Op.FMA, b, c) if a.machine.has_fma else a * b + c


def horner(x: Value, coefficients: Sequence[float]) -> Value:
    """The constant term comes first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = multiply_add(total, x, coefficient)
    return total


def odd_series(x: Value, square: Value, coefficients: Mapping[Type, Sequence[float]]) -> Value:
    """x + x**3 * P(x**2)"""
    return multiply_add(x * square, horner(square, coefficients[x.type]), x)
