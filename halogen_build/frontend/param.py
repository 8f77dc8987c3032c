"""Param, a scalar that a pipeline takes, and Parameter, the untyped handle on any argument."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

from halogen_build.frontend import terms
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.changes import note_change
from halogen_build.frontend.coordinates import require_dimensions
from halogen_build.frontend.expr import (
    Expr,
    ExprLike,
    Operand,
    as_number,
    to_optional_term,
    to_type,
)
from halogen_build.frontend.keywords import also_spelt
from halogen_build.frontend.naming import assigned_name, checked_name, next_number
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.range import Range
from halogen_build.frontend.scalar_values import value_of_type
from halogen_build.frontend.type import Type, value_type
from halogen_build.ir import types
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.pipeline import parameter
from halogen_build.pipeline.schedule import MemoryType
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error, user_location
from halogen_build.support.wording import counted


def new_parameter(name: str, type: Type, dimensions: int | None) -> parameter.Parameter:
    """An input: a scalar, or a buffer that is dense in dimension 0."""
    name, dims = checked_name(name, "an input") or f"p{next_number('Param')}", None
    if dimensions is not None:
        require_dimensions(dimensions, name)
        dims = [parameter.BufferDimension() for _ in range(dimensions)]
        if dims:
            dims[0].stride = terms.constant(I32, 1)
    return parameter.Parameter(name, value_type(type), dims, user_location())


def _optional_value(type: types.Type, value: object, what: str) -> Term | None:
    """None or Expr() gives None. A number is rounded to a float type, as a Param's value is."""
    if to_optional_term(value) is None:
        return None
    number = as_number(value)
    if type.is_float and number is not None:
        return terms.constant(type, number)
    return terms.with_pure_calls_inlined(to_type(type, value, what))


class ArgumentKind(IntEnum):
    InputScalar = 0
    InputBuffer = 1
    OutputBuffer = 2


@dataclass(eq=False)
class ArgumentEstimates:
    scalar_def: Expr = field(default_factory=Expr)
    scalar_min: Expr = field(default_factory=Expr)
    scalar_max: Expr = field(default_factory=Expr)
    scalar_estimate: Expr = field(default_factory=Expr)
    buffer_estimates: list[Range] = field(default_factory=list)


class Parameter:
    """Parameter(type, is_buffer, dimensions, name). Param and ImageParam each hold one."""

    _ir: parameter.Parameter | None

    @also_spelt(p="type")
    def __init__(
        self,
        type: Type | Parameter | parameter.Parameter | None = None,
        is_buffer: bool = False,
        dimensions: int = 0,
        name: str = "",
    ) -> None:
        if isinstance(type, Type):
            type = new_parameter(name, type, dimensions if is_buffer else None)
        self._ir = type._ir if isinstance(type, Parameter) else type

    @property
    def ir(self) -> parameter.Parameter:
        if self._ir is None:
            raise user_error("This parameter is undefined: it was made without a type.")
        return self._ir

    def defined(self) -> bool:
        return self._ir is not None

    def same_as(self, other: Parameter) -> bool:
        return self._ir is other._ir

    def name(self) -> str:
        return self.ir.name

    def type(self) -> Type:
        return Type.wrap(self.ir.type)

    def is_buffer(self) -> bool:
        return self.ir.dims is not None

    def dimensions(self) -> int:
        return len(self.ir.dims or ())

    def __repr__(self) -> str:
        if not self.defined():
            return "<undefined halide.Parameter>"
        return f"<halide.Parameter '{self.name()}' type {self.type()}>"

    def get_argument_estimates(self) -> ArgumentEstimates:
        ir = self.ir
        scalars = (ir.default, ir.min_value, ir.max_value, ir.estimate)
        region = [Range(*map(Expr, dim.estimate or ())) for dim in ir.dims or ()]
        return ArgumentEstimates(*map(Expr, scalars), buffer_estimates=region)  # type: ignore[arg-type, misc]

    # ---- Scalars

    def _scalar(self) -> parameter.Parameter:
        if self.is_buffer():
            raise user_error(f"{self.name()} is a buffer, not a scalar.")
        return self.ir

    def scalar(self) -> bool | int | float:
        value: bool | int | float | None = self._scalar().value
        if value is None:
            raise user_error(f"The Param {self.name()} has no value.", "Give it one with set().")
        return value

    def scalar_expr(self) -> Expr:
        return Expr(terms.constant(self.ir.type, self.scalar()))

    def set_scalar(self, value: object) -> None:
        ir = self._scalar()
        ir.value = value_of_type(ir.type, value, ir.name)

    def _set_scalar_field(self, field: str, value: ExprLike | None) -> None:
        ir = self._scalar()
        what = f"the {field.replace('_', ' ')} of {ir.name}"
        setattr(ir, field, _optional_value(ir.type, value, what))
        note_change()

    def set_min_value(self, expr: ExprLike | None) -> None:
        self._set_scalar_field("min_value", expr)

    def set_max_value(self, expr: ExprLike | None) -> None:
        self._set_scalar_field("max_value", expr)

    def set_estimate(self, expr: ExprLike | None) -> None:
        self._set_scalar_field("estimate", expr)

    def set_default_value(self, expr: ExprLike | None) -> None:
        self._set_scalar_field("default", expr)

    def min_value(self) -> Expr:
        return Expr(self._scalar().min_value)

    def max_value(self) -> Expr:
        return Expr(self._scalar().max_value)

    def estimate(self) -> Expr:
        return Expr(self._scalar().estimate)

    def default_value(self) -> Expr:
        return Expr(self._scalar().default)

    # ---- Buffers

    def buffer_constraints(self) -> list[parameter.BufferDimension]:
        dims = self.ir.dims
        if dims is None:
            raise user_error(f"{self.name()} is a scalar, not a buffer.")
        return dims

    def constraints_of(self, dim: int) -> parameter.BufferDimension:
        dims = self.buffer_constraints()
        if not 0 <= dim < len(dims):
            raise user_error(
                f"{self.name()} has {counted(len(dims), 'dimension')}, so none is number {dim}."
            )
        return dims[dim]

    def buffer(self) -> Buffer:
        self.buffer_constraints()
        return self.ir.value or Buffer()

    def set_buffer(self, buffer: Buffer) -> None:
        """Binds the buffer for the JIT. An undefined one unbinds it."""
        ir, dimensions = self.ir, len(self.buffer_constraints())
        if not isinstance(buffer, Buffer):
            raise WrongTypeError(
                f"{ir.name} takes a Buffer, not a {type(buffer).__name__}.",
                "Wrap an array as hl.Buffer(array).",
            )
        if not buffer.defined():
            ir.value = None
        elif buffer.element is ir.type and buffer.dimensions() == dimensions:
            ir.value = buffer
        else:
            raise user_error(
                f"{ir.name} is a {ir.type} image of {counted(dimensions, 'dimension')}, "
                f"but the Buffer is a {buffer.element} one of {buffer.dimensions()}."
            )

    def _constrain(self, dim: int, field: str, value: ExprLike | None) -> None:
        what = f"the {field} of dimension {dim} of {self.name()}"
        setattr(self.constraints_of(dim), field, _optional_value(I32, value, what))
        note_change()

    def set_min_constraint(self, dim: int, expr: ExprLike | None) -> None:
        self._constrain(dim, "min", expr)

    def set_extent_constraint(self, dim: int, expr: ExprLike | None) -> None:
        self._constrain(dim, "extent", expr)

    def set_stride_constraint(self, dim: int, expr: ExprLike | None) -> None:
        self._constrain(dim, "stride", expr)

    def min_constraint(self, dim: int) -> Expr:
        return Expr(self.constraints_of(dim).min)

    def extent_constraint(self, dim: int) -> Expr:
        return Expr(self.constraints_of(dim).extent)

    def stride_constraint(self, dim: int) -> Expr:
        return Expr(self.constraints_of(dim).stride)

    def _set_estimate_end(self, dim: int, end: int, value: ExprLike) -> None:
        constraints = self.constraints_of(dim)
        ends = list(constraints.estimate or [terms.constant(I32, 0)] * 2)
        ends[end] = to_type(I32, value, f"the estimate for dimension {dim} of {self.name()}")
        constraints.estimate = (ends[0], ends[1])
        note_change()

    def set_min_constraint_estimate(self, dim: int, expr: ExprLike) -> None:
        self._set_estimate_end(dim, 0, expr)

    def set_extent_constraint_estimate(self, dim: int, expr: ExprLike) -> None:
        self._set_estimate_end(dim, 1, expr)

    def _estimate_ends(self, dim: int) -> Sequence[Term | None]:
        return self.constraints_of(dim).estimate or (None, None)

    def min_constraint_estimate(self, dim: int) -> Expr:
        return Expr(self._estimate_ends(dim)[0])

    def extent_constraint_estimate(self, dim: int) -> Expr:
        return Expr(self._estimate_ends(dim)[1])

    def host_alignment(self) -> int:
        self.buffer_constraints()
        return self.ir.host_alignment or self.ir.type.bytes

    def set_host_alignment(self, bytes: int) -> None:
        self.buffer_constraints()
        if not isinstance(bytes, int) or bytes < 1 or bytes.bit_count() != 1:
            raise user_error(f"The alignment of {self.name()} must be a power of two, not {bytes}.")
        self.ir.host_alignment = bytes
        note_change()

    def memory_type(self) -> MemoryType:
        return MemoryType.Auto

    def store_in(self, memory_type: MemoryType) -> None:
        if memory_type is not MemoryType.Auto:
            raise user_error(
                f"{self.name()} cannot be stored in {memory_type}: its caller provides the memory.",
                "Halogen has no texture, VTCM or locked-cache buffers.",
            )


class Param(Expr):
    """A scalar that is given when the pipeline runs: Param(type, name, value), or with fewer."""

    def __init__(self, type: Type, name: Any = "", value: object = None) -> None:
        if not isinstance(name, str):
            name, value = "", name
        self.ir = new_parameter(name or assigned_name() or "", type, None)
        super().__init__(Term(Op.PARAM, self.ir.type, (), self.ir))
        if value is not None:
            self.set(value)

    def parameter(self) -> Parameter:
        return Parameter(self.ir)

    def name(self) -> str:
        return self.ir.name

    def set(self, value: object) -> None:
        """The value for later calls of realize. Changing it compiles nothing."""
        ir = self.ir
        ir.value = value_of_type(ir.type, value, ir.name)

    def stand_for(self, value: Operand) -> None:
        """From now on, using the Param means that value. A called generator's inputs do this."""
        self._term = value.term

    def get(self) -> bool | int | float:
        return self.parameter().scalar()

    def set_range(self, min: ExprLike | None, max: ExprLike | None) -> None:
        self.set_min_value(min)
        self.set_max_value(max)

    def set_min_value(self, min: ExprLike | None) -> None:
        self.parameter().set_min_value(min)

    def set_max_value(self, max: ExprLike | None) -> None:
        self.parameter().set_max_value(max)

    def min_value(self) -> Expr:
        return self.parameter().min_value()

    def max_value(self) -> Expr:
        return self.parameter().max_value()

    def set_estimate(self, value: ExprLike) -> None:
        self.parameter().set_estimate(value)

    def __repr__(self) -> str:
        return f"<halide.Param '{self.name()}' type {self.type()}>"


class HasParameter(Protocol):
    """A Param, an ImageParam, a Buffer, a Parameter or an Argument."""

    @property
    def ir(self) -> parameter.Parameter: ...


class Argument:
    """An entry in the argument list of a compiled function. Its fields can be filled in by hand."""

    @also_spelt(im="source", param="source", buffer="source")
    def __init__(self, source: HasParameter | parameter.Parameter | None = None) -> None:
        self.name = ""
        self.kind = ArgumentKind.InputScalar
        self.dimensions = 0
        self.type = Type()
        self.argument_estimates = ArgumentEstimates()
        self._source = None if source is None else parameter_of(source)
        if ir := self._source:
            handle = Parameter(ir)
            self.name, self.type, self.dimensions = ir.name, handle.type(), handle.dimensions()
            self.kind = ArgumentKind(handle.is_buffer() + ir.is_output)
            self.argument_estimates = handle.get_argument_estimates()

    @property
    def ir(self) -> parameter.Parameter:
        if self._source is not None and self._source.name == self.name:
            return self._source
        is_scalar = self.kind is ArgumentKind.InputScalar
        return new_parameter(self.name, self.type, None if is_scalar else self.dimensions)

    def __repr__(self) -> str:
        return f"<halide.Argument '{self.name}': {self.kind.name} of type {self.type}>"


def parameter_of(argument: object) -> parameter.Parameter:
    ir = getattr(argument, "ir", argument)
    if not isinstance(ir, parameter.Parameter):
        raise WrongTypeError(f"An argument is a Param or an ImageParam, not {argument!r}.")
    return ir
