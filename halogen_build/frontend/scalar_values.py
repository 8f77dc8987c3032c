"""Checks the numbers that users store in Params and Buffers."""

from __future__ import annotations

from halogen_build.frontend import terms
from halogen_build.frontend.expr import as_number
from halogen_build.frontend.python_errors import WrongTypeError, WrongValueError
from halogen_build.ir.types import Type


def value_of_type(type: Type, value: object, holder: str) -> bool | int | float:
    """A float type takes any number. The others take only what they hold exactly."""
    number = as_number(value)
    if number is None:
        raise WrongTypeError(f"{holder} holds numbers of type {type}, not {value!r}.")
    if type.is_float:
        # The machine rounds to the wider types when the value is used.
        return float(number if type.bits > 16 else terms.constant(type, number).payload)
    if not type.min <= number <= type.max or number != int(number):
        raise WrongValueError(f"{holder} has type {type}, which cannot hold {number}.")
    return bool(number) if type.is_bool else int(number)
