"""The params, inputs and outputs that a Generator declares."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Generic, TypeAlias, TypeVar, overload

from halogen_build.frontend.coordinates import require_dimensions
from halogen_build.frontend.func import Func
from halogen_build.frontend.generator_values import (
    TypeLike,
    parse_value,
    to_types,
    value_text,
)
from halogen_build.frontend.image_param import ImageParam
from halogen_build.frontend.param import Param
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.range import Range, RangeLike, to_region
from halogen_build.frontend.type import Type
from halogen_build.support.errors import HalideError, user_error, user_location
from halogen_build.support.limits import DIMENSIONS
from halogen_build.support.numbered_enum import NumberedEnum
from halogen_build.support.wording import counted

Value = TypeVar("Value")
Self = TypeVar("Self", bound="Field[Any]")

# An extent, or (min, extent), for each dimension.
BufferEstimate: TypeAlias = "Sequence[int | RangeLike]"
OutputTypes: TypeAlias = "TypeLike | Sequence[TypeLike] | None"

_SCALAR: Any = object()


class Field(Generic[Value]):
    """In a class this is the declaration. In a running generator it is the value."""

    kind: str

    def __init__(self) -> None:
        self.location = user_location()

    @overload
    def __get__(self: Self, generator: None, owner: type) -> Self: ...
    @overload
    def __get__(self, generator: object, owner: type) -> Value: ...

    def __get__(self, generator: Any, owner: type) -> Any:
        # A generator's own attributes hide this method once it has values.
        if generator is None:
            return self
        raise AttributeError("Inputs and outputs exist only in configure, generate and schedule.")

    def __repr__(self) -> str:
        return f"<hl.{type(self).__name__} declared at {self.location}>"

    def describe(self) -> str:
        raise NotImplementedError


class GeneratorParam(Field[Value]):
    """A choice made at build time: a bool, int, float, str, Type or Enum, as its default is."""

    kind = "param"

    def __init__(self, value: Value) -> None:
        super().__init__()
        if not isinstance(value, int | float | str | Type | Enum):
            raise WrongTypeError(
                f"A GeneratorParam is a bool, int, float, str, Type or Enum, not {value!r}.",
                "Give it its default value, as in hl.GeneratorParam(8).",
            )
        self.default: Value = value

    def parse(self, name: str, value: object) -> Value:
        parsed: Value = parse_value(name, type(self.default), value)
        return parsed

    def describe(self) -> str:
        return f"{type(self.default).__name__} = {value_text(self.default)}"


class Port(Field[Value]):
    """An input or an output. No types, or no dimensions, means that the build gives them."""

    def __init__(self, types: OutputTypes, dimensions: int | None, estimate: Any) -> None:
        super().__init__()
        self.types = to_types(types)
        self.is_scalar = dimensions is _SCALAR
        self._dimensions = 0 if self.is_scalar else dimensions
        self.estimate = estimate
        if self._dimensions is not None:
            require_dimensions(self._dimensions, f"An {self.kind}")
        if self.kind == "input" and len(self.types) > 1:
            raise user_error("An input has one type.", "Declare an input for each value.")

    def describe(self) -> str:
        types = ", ".join(map(str, self.types)) or "any type"
        if self.is_scalar:
            return f"{types} scalar"
        count = self._dimensions
        rank = "any dimensions" if count is None else counted(count, "dimension")
        return f"{types} buffer, {rank}"

    def resolve(self, name: str, settings: dict[str, object]) -> tuple[list[Type], int]:
        """The types and the number of dimensions. It takes NAME.type and NAME.dim from settings."""
        types = self._declared_or_set(f"{name}.type", self.types or None, settings, "uint8")
        dimensions = self._declared_or_set(f"{name}.dim", self._dimensions, settings, "2")
        dimensions = parse_value(f"{name}.dim", int, dimensions)
        if isinstance(types, str):
            types = [parse_value(f"{name}.type", Type, word) for word in types.split(",")]
        types = to_types(types)
        if not 0 <= dimensions <= DIMENSIONS:
            raise self._error(f"{name}.dim cannot be {dimensions}.", f"It is 0 to {DIMENSIONS}.")
        if self.kind == "input" and len(types) != 1:
            raise self._error(f"{name} is an input, so {name}.type is one type.")
        return types, dimensions

    def _declared_or_set(
        self, key: str, declared: object, settings: dict[str, object], example: str
    ) -> Any:
        if declared is None and key not in settings:
            raise self._error(
                f"The declaration leaves {key} open, and the build does not set it.",
                f"Pass it as a param, such as {key}={example}.",
            )
        if declared is not None and key in settings:
            raise self._error(
                f"{key} cannot be set, because the declaration fixes it.",
                "Declare it as None to choose it at build time.",
            )
        return settings.pop(key, declared)

    def estimated_region(self, name: str, dimensions: int) -> list[Range]:
        if not isinstance(self.estimate, list | tuple) or len(self.estimate) != dimensions:
            raise self._error(
                f"{name} has {counted(dimensions, 'dimension')}, "
                f"but its estimate is {self.estimate!r}.",
                "Give an extent, or (min, extent), for each dimension.",
            )
        pairs = [
            each if isinstance(each, list | tuple | Range) else (0, each) for each in self.estimate
        ]
        return to_region(pairs, f"the estimate of {name}")

    def _error(self, message: str, hint: str = "") -> HalideError:
        return HalideError(message, self.location, hint)


class Input(Port[Value]):
    """Input(type, dimensions) is a buffer, seen as an ImageParam. Input(type) is a Param."""

    kind = "input"

    @overload
    def __init__(self: Input[Param], type: TypeLike | None, *, estimate: float | None = None): ...
    @overload
    def __init__(
        self: Input[ImageParam],
        type: TypeLike | None,
        dimensions: int | None,
        *,
        estimate: BufferEstimate | None = None,
    ): ...

    def __init__(
        self, type: TypeLike | None, dimensions: int | None = _SCALAR, *, estimate: Any = None
    ) -> None:
        super().__init__(type, dimensions, estimate)


class Output(Port[Func]):
    """A Func for generate to define. A list of types makes a tuple, and no dimensions a scalar."""

    kind = "output"

    def __init__(
        self,
        types: OutputTypes,
        dimensions: int | None = _SCALAR,
        *,
        estimate: BufferEstimate | None = None,
    ) -> None:
        super().__init__(types, dimensions, estimate)


# Halide's spellings.


class InputBuffer(Input[ImageParam]):
    def __init__(self, type: TypeLike | None, dimensions: int | None) -> None:
        Port.__init__(self, type, dimensions, None)


class InputScalar(Input[Param]):
    def __init__(self, type: TypeLike | None) -> None:
        Port.__init__(self, type, _SCALAR, None)


class OutputBuffer(Output):
    def __init__(self, types: OutputTypes, dimensions: int | None) -> None:
        super().__init__(types, dimensions)


class OutputScalar(Output):
    def __init__(self, types: OutputTypes) -> None:
        super().__init__(types)


class ArgInfoKind(NumberedEnum):
    Scalar = 0
    Function = 1
    Buffer = 2


class ArgInfoDirection(NumberedEnum):
    Input = 0
    Output = 1


@dataclass
class ArgInfo:
    """An input or an output, once its types and dimensions are known."""

    name: str = ""
    dir: ArgInfoDirection = ArgInfoDirection.Input
    kind: ArgInfoKind = ArgInfoKind.Scalar
    types: list[Type] = field(default_factory=list)
    dimensions: int = 0


def declared_fields(generator: type) -> dict[str, Field[Any]]:
    """In order of declaration, a base class's first. A subclass can replace or hide one."""
    members: dict[str, object] = {}
    for base in reversed(generator.__mro__):
        members |= vars(base)
    for name, member in members.items():
        if isinstance(member, tuple) and len(member) == 1 and isinstance(member[0], Field):
            message = f"The comma after the declaration of {name} makes it a tuple."
            raise HalideError(message, member[0].location, "Remove the comma.")
    return {name: member for name, member in members.items() if isinstance(member, Field)}
