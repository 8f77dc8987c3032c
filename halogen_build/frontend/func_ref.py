"""References to a Func at some coordinates, and tuples of values."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from halogen_build.frontend.coordinates import expand_placeholder
from halogen_build.frontend.expr import Expr, ExprLike, Operand, as_list, to_term
from halogen_build.frontend.python_errors import WrongIndexError, WrongTypeError
from halogen_build.frontend.type import Type
from halogen_build.ir.ops import Op
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError, user_error
from halogen_build.support.wording import counted

TupleLike: TypeAlias = "Tuple | FuncRef | Sequence[ExprLike]"
_Operator: TypeAlias = "Callable[[Operand, ExprLike], Expr]"


def is_defined(function: Function) -> bool:
    return bool(function.definitions) or function.extern is not None


def not_yet_defined(function: Function) -> HalideError:
    return user_error(
        f"The Func {function.name} is used before it has been defined.",
        f"Define it first, as in {function.name}[x, y] = value.",
    )


def _or_first_update(operator: _Operator, identity: int) -> _Operator:
    """Lets `f[x] += value` and its like be the first thing said about f."""

    def apply(reference: Operand, operand: ExprLike) -> Expr:
        if isinstance(reference, FuncRef) and not is_defined(reference.function):
            return FirstUpdate(reference, operator, operand, identity)
        return operator(reference, operand)

    return apply


class FuncRef(Operand):
    """f[x, y]. For a Func of tuples, index it again or unpack it."""

    __slots__ = ("coordinates", "function")

    def __init__(self, function: Function, coordinates: Sequence[Term]) -> None:
        self.function = function
        self.coordinates = coordinates

    def element_terms(self) -> list[Term]:
        function = self.function
        if not is_defined(function):
            raise not_yet_defined(function)
        site = expand_placeholder(self.coordinates, function.name, len(function.args))
        return [Term(Op.CALL, type, site, (function, i)) for i, type in enumerate(function.types)]

    @property
    def term(self) -> Term:
        elements = self.element_terms()
        if len(elements) > 1:
            name = self.function.name
            raise user_error(
                f"{name} holds a tuple of {len(elements)} values, but one value is needed here.",
                f"Pick an element, as in {name}[x][0].",
            )
        return elements[0]

    __add__ = _or_first_update(Operand.__add__, 0)
    __sub__ = _or_first_update(Operand.__sub__, 0)
    __mul__ = _or_first_update(Operand.__mul__, 1)
    __truediv__ = _or_first_update(Operand.__truediv__, 1)

    def type(self) -> Type:
        return Expr(self).type()

    def size(self) -> int:
        return len(self.element_terms())

    def __len__(self) -> int:
        return self.size()

    def __iter__(self) -> Iterator[FuncTupleElementRef]:
        return map(FuncTupleElementRef, self.element_terms())

    def __getitem__(self, index: int) -> FuncTupleElementRef:
        elements = self.element_terms()
        if not -len(elements) <= index < len(elements):
            raise WrongIndexError(
                f"{self.function.name} holds {counted(len(elements), 'value')}, "
                f"so none is number {index}."
            )
        return FuncTupleElementRef(elements[index])

    def __setitem__(self, index: object, value: object) -> None:
        name = self.function.name
        raise WrongTypeError(
            f"{name} cannot be assigned to through two pairs of brackets.",
            f"Write {name}[x, y] = value, and for a tuple give all of its values at once.",
        )

    def __bool__(self) -> bool:
        return bool(Expr(self))

    def __repr__(self) -> str:
        return f"<halide.FuncRef to '{self.function.name}'>"


class FuncTupleElementRef(Expr):
    """f[x, y][i]."""

    __slots__ = ()

    def index(self) -> int:
        return int(self.term.payload[1])


class FirstUpdate(Expr):
    """An operator applied to a Func with no definition. It can only be assigned back to it."""

    __slots__ = ("identity", "operand", "operator", "reference")

    def __init__(
        self, reference: FuncRef, operator: _Operator, operand: ExprLike, identity: int
    ) -> None:
        super().__init__()
        self.reference = reference
        self.operator = operator
        self.operand = operand
        self.identity = identity

    @property
    def term(self) -> Term:
        raise not_yet_defined(self.reference.function)

    def defined(self) -> bool:
        return True


class Tuple:
    """Several values. A Python tuple does as well wherever one is needed."""

    def __init__(self, values: TupleLike) -> None:
        self._values = tuple(
            Expr(to_term(value)) for value in elements_of(as_list(values) or values)
        )
        if not self._values:
            raise user_error("A Tuple needs at least one value.")

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Expr]:
        return iter(self._values)

    def __getitem__(self, index: int) -> Expr:
        return self._values[index]

    def __repr__(self) -> str:
        return f"<halide.Tuple of size {len(self)}>"


def _is_sequence(value: object) -> bool:
    """A user's class, for complex numbers say, needs only __len__ and __getitem__."""
    is_other = isinstance(value, Operand | str | bytes | Mapping) or hasattr(value, "ndim")
    return not is_other and hasattr(value, "__len__") and hasattr(value, "__getitem__")


def is_tuple(value: object) -> bool:
    return value.size() > 1 if isinstance(value, FuncRef) else _is_sequence(value)


def elements_of(value: Any) -> list[object]:
    """The elements of any kind of tuple, or else the value alone."""
    if isinstance(value, FuncRef):
        return list(value)
    return [value[i] for i in range(len(value))] if _is_sequence(value) else [value]
