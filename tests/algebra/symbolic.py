"""Runs the compiler's own Python on unknown numbers and nodes, down every path that they can take.

What z3 proves on each path therefore holds for all constants, ranges and operands.
"""

import math
import operator
from functools import cache, cached_property

import z3

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, INDEX
from tests.algebra.meaning import INTEGERS, SMALL_FLOAT, float_bits, meaning, resized, signatures

TYPES = (*INTEGERS, SMALL_FLOAT)
_FLOAT_CONSTANTS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.0, 3.0, math.inf, -math.inf)


class Path:
    """One run. It repeats the choices of an earlier run, and queues the options that it leaves."""

    def __init__(self, script, queue):
        self._script = script
        self._queue = queue
        self._taken = []
        self._names = 0
        # Functions that build z3 formulas, since most paths end before any is needed.
        self._facts = []

    @cached_property
    def _solver(self):
        return z3.SimpleSolver()

    def unknown(self, bits):
        self._names += 1
        return z3.BitVec(f"v{self._names}", bits)

    def assume(self, fact):
        self._facts.append(fact)

    def _check(self, formula):
        while self._facts:
            self._solver.add(self._facts.pop()())
        return self._solver.check(formula)

    def choose(self, options, is_possible=lambda option: True):
        if len(self._taken) < len(self._script):
            position = self._script[len(self._taken)]
        else:
            position, *others = (i for i, option in enumerate(options) if is_possible(option))
            self._queue.extend([*self._taken, other] for other in others)
        self._taken.append(position)
        return options[position]

    def decide(self, formula):
        def outcome(holds):
            return formula if holds else z3.Not(formula)

        holds = self.choose((True, False), lambda each: self._check(outcome(each)) != z3.unsat)
        self.assume(lambda: outcome(holds))
        return holds

    def prove(self, claim, *context):
        if not z3.is_true(z3.simplify(claim)):
            assert self._check(z3.Not(claim)) == z3.unsat, (*context, self._solver.model())


def every_path():
    queue = [[]]
    while queue:
        yield Path(queue.pop(), queue)


def _operator(compute, width=max, swapped=False):
    def apply(self, other):
        a, b = self.bits, bits_of_number(other)
        size = width(a.size(), b.size())
        a, b = resized(a, size), resized(b, size)
        result = compute(b, a) if swapped else compute(a, b)
        return self.path.decide(result) if z3.is_bool(result) else Number(self.path, result)

    return apply


def _with_carry(a, b):
    return max(a, b) + 1


def bits_of_number(number):
    """As a signed bit vector."""
    if isinstance(number, Number):
        return number.bits
    return z3.BitVecVal(int(number), number.bit_length() + 1)


class Number:
    """Stands for any Python int. It widens rather than overflows, and each test of it forks."""

    def __init__(self, path, bits):
        self.path = path
        self.bits = bits

    @staticmethod
    def of(path, type, value):
        return Number(path, resized(value, type.bits + 1, type.is_signed))

    __add__ = __radd__ = _operator(operator.add, _with_carry)
    __sub__ = _operator(operator.sub, _with_carry)
    __rsub__ = _operator(operator.sub, _with_carry, swapped=True)
    __mul__ = __rmul__ = _operator(operator.mul, operator.add)
    __floordiv__ = _operator(
        lambda a, b: z3.If(z3.SRem(a, b) == a % b, a / b, a / b - 1), _with_carry
    )
    _remainder = _operator(operator.mod)
    __and__, __or__, __xor__ = map(_operator, (operator.and_, operator.or_, operator.xor))
    __lt__, __le__, __eq__ = map(_operator, (operator.lt, operator.le, operator.eq))
    __gt__, __ge__, __ne__ = map(_operator, (operator.gt, operator.ge, operator.ne))

    def __mod__(self, other):
        is_power_of_two = isinstance(other, int) and other.bit_count() == 1 and other > 0
        return self & (other - 1) if is_power_of_two else self._remainder(other)

    def __neg__(self):
        return 0 - self

    def __invert__(self):
        return Number(self.path, ~self.bits)

    def __abs__(self):
        return -self if self < 0 else self

    def __bool__(self):
        return self != 0

    def __index__(self):
        """Forks for each value, so it serves for counts of bits."""
        return next(count for count in range(66) if self == count)

    def __lshift__(self, count):
        count = operator.index(count)
        return Number(self.path, resized(self.bits, self.bits.size() + count) << count)

    def __rlshift__(self, value):
        return value << operator.index(self)

    def __rshift__(self, count):
        return Number(self.path, self.bits >> min(operator.index(count), self.bits.size() - 1))

    def bit_length(self):
        size = abs(self).bits
        length = z3.BitVecVal(0, 9)
        for position in range(size.size()):
            is_set = z3.Extract(position, position, size) == 1
            length = z3.If(is_set, z3.BitVecVal(position + 1, 9), length)
        return Number(self.path, length)

    def bit_count(self):
        size = abs(self).bits
        ones = (z3.ZeroExt(8, z3.Extract(i, i, size)) for i in range(size.size()))
        return Number(self.path, sum(ones))


def is_between(low, number, high):
    low, number, high = all_bits = [bits_of_number(each) for each in (low, number, high)]
    size = max(each.size() for each in all_bits)
    low, number, high = (resized(each, size) for each in all_bits)
    return z3.And(low <= number, number <= high)


@cache
def _ways_to_make(type):
    made = [(op, operands) for op, result, operands in signatures(TYPES) if result is type]
    return [(Op.SYMBOL, ()), (Op.CONST, ()), *made]


class Unknown(Node):
    """Any node of a type. What it is made of is chosen only when the code under test looks."""

    payload = None

    def __init__(self, path, type):
        self.path = path
        self.type = type

    @cached_property
    def value(self):
        return self.path.unknown(self.type.bits)

    @property
    def number(self):
        return Number.of(self.path, self.type, self.value)

    @cached_property
    def constant(self):
        if self.path.choose((True, False)):
            return None
        if self.type.is_integer:
            return self.number
        constant = self.path.choose(_FLOAT_CONSTANTS)
        self.path.assume(lambda: self.value == float_bits(constant))
        return constant

    @cached_property
    def _range(self):
        low, high = (Unknown(self.path, self.type).number for _ in range(2))
        self.path.assume(lambda: is_between(low, self.number, high))
        return low, high

    @cached_property
    def _parts(self):
        op, operand_types = self.path.choose(_ways_to_make(self.type))
        args = unknown_operands(self.path, operand_types)
        if args:
            assume_coordinates_fit(self.path, op, self.type, args)
            self.path.assume(lambda: self.value == value_of(op, self.type, args))
        return op, args

    low = property(lambda self: self._range[0])
    high = property(lambda self: self._range[1])
    op = property(lambda self: self._parts[0])
    args = property(lambda self: self._parts[1])


def unknown_operands(path, types):
    """The last two may be one node."""
    args = [Unknown(path, type) for type in types]
    if len(types) > 1 and path.choose((False, True)):
        args[-1] = args[-2]
    return tuple(args)


def value_of(op, type, args):
    return meaning(op, type, args[-1].type, *(arg.value for arg in args))


def assume_coordinates_fit(path, op, type, args):
    """The algebra's one assumption: an index that is cast to int32 keeps its value."""
    if op is Op.CAST and type is I32 and args[0].type is INDEX:
        path.assume(lambda: is_between(I32.min, args[0].number, I32.max))


class LiteralGraph(Graph):
    """Simplifies nothing, so each rule is proved alone, and any chain of them by induction."""

    def __init__(self, path):
        self._path = path

    def _holding(self, type, value):
        node = Unknown(self._path, type)
        node.value = value
        return node

    def make(self, op, type, args, payload=None):
        return self._holding(type, value_of(op, type, args))

    def const(self, type, value):
        bits = float_bits(value) if type.is_float else resized(bits_of_number(value), type.bits)
        return self._holding(type, bits)
