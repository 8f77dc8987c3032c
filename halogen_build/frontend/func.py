"""Func: a stage of a pipeline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from halogen_build.frontend import definitions
from halogen_build.frontend.coordinates import Index, index_terms, require_dimensions
from halogen_build.frontend.expr import Expr, ExprLike, to_term
from halogen_build.frontend.extern import ExternDefinition
from halogen_build.frontend.func_ref import (
    FirstUpdate,
    FuncRef,
    TupleLike,
    elements_of,
    is_defined,
    not_yet_defined,
)
from halogen_build.frontend.func_schedule import FuncScheduling
from halogen_build.frontend.naming import assigned_name, checked_name, next_number, words_of
from halogen_build.frontend.python_errors import WrongIndexError
from halogen_build.frontend.python_habits import ReadByCoordinates
from halogen_build.frontend.rdom import RVar
from halogen_build.frontend.runnable import Runnable
from halogen_build.frontend.type import Type, value_type
from halogen_build.frontend.var import Var, _
from halogen_build.pipeline.function import Assignment, Definition, Function
from halogen_build.support.errors import user_error, user_location
from halogen_build.support.wording import counted


class Func(FuncScheduling, Runnable, ExternDefinition, ReadByCoordinates):
    """A function from integer coordinates to values, defined by assigning to f[x, y].

    Func() or Func(name) is undefined. Func(types, dimensions, name) is too, but accepts only such
    a definition, and None leaves either open. Func(image) or Func(expr) is defined as that.
    """

    def __init__(
        self,
        required_type: object = None,
        required_dimensions: int | None = None,
        name: str = "",
        *,
        required_types: Sequence[Type] | None = None,
    ) -> None:
        first: Any = required_types or required_type
        if isinstance(first, str):
            name, first = first, None
        name = checked_name(name, "a Func") or assigned_name() or f"f{next_number('Func')}"
        self.function = function = Function(name, user_location())
        if required_dimensions is not None:
            require_dimensions(required_dimensions, name)
        function.required_dimensions = required_dimensions
        if isinstance(first, Type | list | tuple):
            function.types = [value_type(type) for type in elements_of(first)]
            if required_dimensions is not None:
                definitions.create_output_buffers(function, required_dimensions)
        elif first is not None:
            self[_] = first[_] if hasattr(first, "dim") or isinstance(first, Func) else first

    @staticmethod
    def wrap(function: Function) -> Func:
        """The user's handle on an existing Function."""
        func = Func.__new__(Func)
        func.function = function
        return func

    def __getitem__(self, index: Index) -> FuncRef:
        return FuncRef(self.function, index_terms(index, self.function.name))

    def __setitem__(self, index: Index, value: ExprLike | TupleLike) -> None:
        function = self.function
        coordinates = index_terms(index, function.name)
        if isinstance(value, FirstUpdate):
            definitions.assign_first_update(function, coordinates, value)
            return
        known_types = dict(enumerate(function.types))
        values = [to_term(each, known_types.get(i)) for i, each in enumerate(elements_of(value))]
        definitions.assign(function, coordinates, values)

    def __repr__(self) -> str:
        return f"<halide.Func '{self.function.name}'>"

    def name(self) -> str:
        return self.function.name

    def defined(self) -> bool:
        return is_defined(self.function)

    def args(self) -> list[Var]:
        return [Var(name) for name in self.function.args]

    def dimensions(self) -> int:
        if self.defined():
            return len(self.function.args)
        if self.function.required_dimensions is None:
            raise not_yet_defined(self.function)
        return self.function.required_dimensions

    def types(self) -> list[Type]:
        if not self.function.types:
            raise not_yet_defined(self.function)
        return [Type.wrap(type) for type in self.function.types]

    def type(self) -> Type:
        self._check_one_value("type")
        return self.types()[0]

    def outputs(self) -> int:
        """The number of values at each point."""
        return len(self.types())

    def values(self) -> tuple[Expr, ...]:
        if self.is_extern():
            raise user_error(f"{self.name()} is computed by an extern function, not by values.")
        if not self.defined():
            raise not_yet_defined(self.function)
        return tuple(map(Expr, self.function.definitions[0].assignments[0].values))

    def value(self) -> Expr:
        self._check_one_value("value")
        return self.values()[0]

    def num_update_definitions(self) -> int:
        return len(self.function.definitions[1:])

    def has_update_definition(self) -> bool:
        return self.num_update_definitions() > 0

    def update_args(self, idx: int = 0) -> list[Expr]:
        return [Expr(term) for term in self._update_assignment(idx).site]

    def update_values(self, idx: int = 0) -> tuple[Expr, ...]:
        return tuple(map(Expr, self._update_assignment(idx).values))

    def update_value(self, idx: int = 0) -> Expr:
        self._check_one_value("update_value")
        return self.update_values(idx)[0]

    def rvars(self, idx: int = 0) -> list[RVar]:
        return [RVar(variable) for variable in self._update_definition(idx).variables]

    def _check_one_value(self, method: str) -> None:
        if self.outputs() > 1:
            raise user_error(
                f"{self.name()} holds a tuple, so it has no single {method}().",
                f"Call {method}s() instead.",
            )

    def _update_definition(self, index: int) -> Definition:
        count = self.num_update_definitions()
        if not 0 <= index < count:
            raise WrongIndexError(
                f"{self.name()} has {counted(count, 'update')}, so none is number {index}."
            )
        return self.function.definitions[index + 1]

    def _update_assignment(self, index: int) -> Assignment:
        return definitions.bundled(self._update_definition(index).assignments)


def funcs(names: str) -> tuple[Func, ...]:
    """A Func for each word: f, g = hl.funcs("f g")."""
    return tuple(Func(name) for name in words_of(names, "funcs"))


def lambda_func(*args: ExprLike) -> Func:
    """A Func of the Vars given first, whose value is the last argument."""
    if not args:
        raise user_error("lambda_func needs a value, after any Vars.")
    func = Func(assigned_name() or "lambda")
    func[args[:-1] or _] = args[-1]
    return func
