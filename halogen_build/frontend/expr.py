"""Expr, the operators that everything like it shares, and the conversion of values to Terms."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import MethodType
from typing import Any, SupportsFloat, TypeAlias

from halogen_build.frontend import terms
from halogen_build.frontend.python_errors import WrongTypeError, WrongValueError
from halogen_build.frontend.python_habits import NotYetANumber, example_read
from halogen_build.frontend.type import Type
from halogen_build.ir import types
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, F32, F64, HANDLE, I32, I64, U64, Kind
from halogen_build.pipeline.term import Term
from halogen_build.pipeline.term_text import term_text
from halogen_build.support.errors import user_error

ExprLike: TypeAlias = "Operand | SupportsFloat"
_Operator: TypeAlias = "Callable[[Operand, ExprLike], Expr]"


def _is_numpy(value: object) -> bool:
    return type(value).__module__ == "numpy" and hasattr(value, "ndim")


def as_number(value: Any) -> bool | int | float | None:
    """Any kind of number, NumPy's included, as a built-in one. None for anything else."""
    if isinstance(value, int | float):
        return value
    if isinstance(value, Operand):
        return None
    if _is_numpy(value):
        return as_number(value.item()) if value.ndim == 0 and value.dtype.kind in "biuf" else None
    if hasattr(value, "__index__"):
        return int(value)
    return float(value) if hasattr(value, "__float__") else None


def as_list(value: Any) -> list[Any] | None:
    """The items of a list, a tuple, a range, an array or an iterator. None for anything else."""
    is_array = _is_numpy(value) and value.ndim > 0
    return list(value) if is_array or isinstance(value, list | tuple | range | Iterator) else None


def to_term(value: object, beside: types.Type | None = None) -> Term:
    """Any value that can stand for an Expr, as a Term.

    A float literal is a float32, unless the type that it will be used beside is float64.
    """
    if isinstance(value, Operand):
        return value.term
    if isinstance(value, Term):
        return value
    number = as_number(value)
    if isinstance(number, bool):
        return terms.constant(BOOL, number)
    if isinstance(number, float):
        return terms.constant(F64 if beside is F64 else F32, number)
    if number is None:
        raise _not_a_value(value)
    for type in (I32, I64, U64):
        if type.min <= number <= type.max:
            return terms.constant(type, number)
    raise user_error(f"The constant {number} does not fit in 64 bits.")


def _not_a_value(value: Any) -> WrongTypeError:
    if isinstance(value, MethodType):
        name = value.__name__
        return WrongTypeError(f"{name} is a method, not a value.", f"Call it: {name}().")
    hint = ""
    if hasattr(value, "dimensions"):
        hint = f"Give it coordinates in square brackets, as in {example_read(value)}."
    elif isinstance(value, slice) or value is Ellipsis:
        hint = "There are no slices. Use a Var for each dimension, or an hl.RDom for a range."
    elif isinstance(value, str):
        hint = f"A Var is an object, made as hl.Var({value!r})."
    elif value is None:
        hint = "If it comes from a function of yours, that lacks a return."
    return WrongTypeError(f"Expected an Expr or a number, but got {value!r}.", hint)


def to_optional_term(value: object) -> Term | None:
    """As to_term, but None and Expr() give None."""
    if value is None or (isinstance(value, Expr) and not value.defined()):
        return None
    return to_term(value)


def to_type(type: types.Type, value: object, what: str) -> Term:
    """A value in the given type, which must hold it exactly. `what` names it in the error."""
    term = to_term(value, beside=type)
    converted = terms.convert_losslessly(type, term)
    if converted is None:
        raise user_error(
            f"{what[:1].upper()}{what[1:]} must fit in {type}, "
            f"but it is the {term.type} {term_text(term)}.",
            f"Use a value that {type} holds, or cast so that the types agree.",
        )
    return converted


def to_int32(value: object, what: str = "the value") -> Term:
    """A size, a factor or a limit as an int32 Term. `what` names it in the error."""
    return to_type(I32, value, what)


def to_condition(value: object, what: str) -> Term:
    """A bool Term. `what` names it in the error."""
    term = to_term(value)
    if term.type is not BOOL:
        raise user_error(
            f"{what[:1].upper()}{what[1:]} must be a bool, "
            f"but it is the {term.type} {term_text(term)}.",
            "Compare it with something, as in value != 0.",
        )
    return term


def to_terms(*values: object) -> list[Term]:
    """Operands that are used together, so that a float literal beside a float64 is one too."""
    typed = [to_term(value) for value in values]
    if any(term.type is F64 for term in typed):
        return [to_term(value, beside=F64) for value in values]
    return typed


def _operands(left: object, right: object) -> list[Term]:
    """The operands of an operator, where a small integer literal takes the other's type."""
    a, b = to_terms(left, right)
    if a.type in (I32, BOOL) and as_number(left) is not None:
        return [terms.exact_constant(b.type, a.payload), b]
    if b.type in (I32, BOOL) and as_number(right) is not None:
        return [a, terms.exact_constant(a.type, b.payload)]
    return [a, b]


def _arithmetic(op: Op) -> Callable[[object, object], Term]:
    return lambda left, right: terms.binary(op, *_operands(left, right))


def _floor_divide(left: object, right: object) -> Term:
    quotient = terms.binary(Op.DIV, *_operands(left, right))
    if quotient.type.is_integer:
        return quotient
    quotient = terms.as_float(quotient)
    return Term(Op.FLOOR, quotient.type, (quotient,))


def _modulo(left: object, right: object) -> Term:
    remainder = terms.binary(Op.MOD, *_operands(left, right))
    if remainder.type.is_float and remainder.type.bits == 16:
        # Rounding the quotient to so few bits would lose the whole remainder.
        wide = (terms.convert(F32, operand) for operand in remainder.args)
        return terms.convert(remainder.type, terms.binary(Op.MOD, *wide))
    return remainder


def _bitwise(op: Op, symbol: str) -> Callable[[object, object], Term]:
    def build(left: object, right: object) -> Term:
        a, b = _operands(left, right)
        if not (a.type.is_integer and a.type.kind is b.type.kind):
            raise user_error(
                f"The operands of {symbol} must be both signed or both unsigned integers, "
                f"but they are {a.type} and {b.type}.",
                f"Cast one of them, or put comparisons in brackets: (a < b) {symbol} (c < d).",
            )
        return terms.binary(op, a, b)

    return build


def to_shift_count(count: object, value: Term) -> Term:
    """An integer literal takes the width of the value that it shifts, so it never widens it."""
    term = to_term(count)
    if term.type is I32 and as_number(count) is not None and value.type.is_integer:
        kind = Kind.INT if term.payload < 0 else Kind.UINT
        return terms.exact_constant(value.type.with_kind(kind), term.payload)
    return term


def _shift(op: Op) -> Callable[[object, object], Term]:
    def build(left: object, right: object) -> Term:
        value = to_term(int(left) if isinstance(left, bool) else left)
        return terms.shift(op, value, to_shift_count(right, value))

    return build


def _power(left: object, right: object) -> Term:
    from halogen_build.frontend.float_math import pow

    base, exponent = to_term(left), to_term(right, beside=to_term(left).type)
    return pow(Expr(base), Expr(exponent)).term


def _operator_pair(build: Callable[[object, object], Term]) -> tuple[_Operator, _Operator]:
    """The method for an operator, and the one for its reflection."""

    def method(is_reflected: bool) -> _Operator:
        def apply(own: Operand, other: Any) -> Any:
            if isinstance(other, Operand) or as_number(other) is not None:
                return Expr(build(other, own) if is_reflected else build(own, other))
            if _is_numpy(other):
                import numpy as np

                return np.frompyfunc(lambda item: apply(own, item), 1, 1)(other)
            if isinstance(other, MethodType):
                raise _not_a_value(other)
            return NotImplemented

        return apply

    return method(is_reflected=False), method(is_reflected=True)


class Operand(NotYetANumber):
    """A base class for whatever can stand for an Expr. A subclass provides `term`."""

    __slots__ = ()
    # Makes a NumPy value on the left of an operator defer to the reflected method.
    __array_ufunc__ = None

    @property
    def term(self) -> Term:
        raise NotImplementedError

    __add__, __radd__ = _operator_pair(_arithmetic(Op.ADD))
    __sub__, __rsub__ = _operator_pair(_arithmetic(Op.SUB))
    __mul__, __rmul__ = _operator_pair(_arithmetic(Op.MUL))
    __truediv__, __rtruediv__ = _operator_pair(_arithmetic(Op.DIV))
    __floordiv__, __rfloordiv__ = _operator_pair(_floor_divide)
    __mod__, __rmod__ = _operator_pair(_modulo)
    __pow__, __rpow__ = _operator_pair(_power)
    __lshift__, __rlshift__ = _operator_pair(_shift(Op.SHL))
    __rshift__, __rrshift__ = _operator_pair(_shift(Op.SHR))
    __and__, __rand__ = _operator_pair(_bitwise(Op.AND, "&"))
    __or__, __ror__ = _operator_pair(_bitwise(Op.OR, "|"))
    __xor__, __rxor__ = _operator_pair(_bitwise(Op.XOR, "^"))
    __lt__, __gt__ = _operator_pair(_arithmetic(Op.LT))
    __le__, __ge__ = _operator_pair(_arithmetic(Op.LE))
    __eq__ = _operator_pair(_arithmetic(Op.EQ))[0]  # type: ignore[assignment]
    __ne__ = _operator_pair(_arithmetic(Op.NE))[0]  # type: ignore[assignment]

    def __neg__(self) -> Expr:
        # Subtracting from minus zero flips the sign of every float, zero included.
        term = self.term
        return Expr(terms.binary(Op.SUB, terms.constant(term.type, -0.0), term))

    def __pos__(self) -> Expr:
        return Expr(self.term)

    def __invert__(self) -> Expr:
        term = self.term
        if not term.type.is_integer:
            raise user_error(f"The operand of ~ must be an integer or a bool, not {term.type}.")
        return Expr(Term(Op.NOT, term.type, (term,)))

    def logical_not(self) -> Expr:
        return ~Expr(to_condition(self, "the operand of logical_not"))


class Expr(Operand):
    """A value computed at each point. Expr() is undefined: it stands for "none" in constraints."""

    __slots__ = ("_term",)

    def __init__(self, value: ExprLike | Term | str | None = None) -> None:
        self._term: Term | None
        if isinstance(value, Term):
            self._term = value
        elif isinstance(value, str):
            self._term = Term(Op.STRING, HANDLE, (), value)
        else:
            self._term = to_optional_term(value)

    @property
    def term(self) -> Term:
        if self._term is None:
            raise user_error("An undefined Expr, as made by hl.Expr(), has no value to use here.")
        return self._term

    def type(self) -> Type:
        return Type.wrap(self.term.type)

    def defined(self) -> bool:
        return self._term is not None

    def __bool__(self) -> bool:
        raise WrongValueError(
            f"{term_text(self._term) if self._term else 'Expr()'} has no value until the pipeline "
            "runs, so Python cannot branch on it.",
            "Use hl.select for if, hl.min and hl.max for min and max, and &, | and ~ for and, or "
            "and not. Put each comparison in brackets: (a < x) & (x < b).",
        )

    def __repr__(self) -> str:
        if self._term is None:
            return "<undefined halide.Expr>"
        return f"<halide.Expr of type {self.type()}: {term_text(self._term)}>"
