"""Reads the values of generator params, from a command line's text or from Python."""

from __future__ import annotations

import operator
from collections.abc import Mapping
from enum import Enum
from typing import Any, TypeAlias

from halogen_build.frontend.expr import as_number
from halogen_build.frontend.type import BFloat, Bool, Float, Int, Type, UInt, value_type
from halogen_build.support.errors import suggest_spelling, user_error

TypeLike: TypeAlias = "Type | type[bool] | type[int] | type[float]"

_PYTHON_TYPES: dict[object, Type] = {bool: Bool(), int: Int(32), float: Float(32)}
_TYPES = {
    str(type): type
    for type in (
        Bool(),
        *(make(bits) for make in (UInt, Int) for bits in (8, 16, 32, 64)),
        *map(Float, (16, 32, 64)),
        BFloat(16),
    )
}
_MOST_DIGITS = 1000  # Python refuses to print an integer of a few thousand.
_BOOLS = {
    **dict.fromkeys(("true", "on", "yes", "1"), True),
    **dict.fromkeys(("false", "off", "no", "0"), False),
}


def to_types(types: object) -> list[Type]:
    """One type, several or None. Python's bool, int and float stand for Halide's usual ones."""
    if types is None or types is type(None):
        return []
    listed = types if isinstance(types, list | tuple) else [types]
    return [Type.wrap(value_type(_PYTHON_TYPES.get(each, each))) for each in listed]


def value_text(value: object) -> str:
    """As a command line would spell it."""
    if isinstance(value, Enum):
        return value.name
    return str(value).lower() if isinstance(value, bool) else str(value)


def parse_value(name: str, kind: type, value: object) -> Any:
    """A value of that kind. Anything unclear is an error."""
    if issubclass(kind, Enum):
        return _choose(name, value, kind.__members__)
    if kind is bool:
        return _choose(name, value, _BOOLS)
    if kind is Type:
        return _choose(name, _PYTHON_TYPES.get(value, value) if callable(value) else value, _TYPES)
    if issubclass(kind, str):
        return value_text(value)
    try:
        return float(value) if issubclass(kind, float) else _integer(value)  # type: ignore[arg-type]
    except (TypeError, ValueError, OverflowError):
        expected = "a number" if issubclass(kind, float) else "an integer"
        raise user_error(f"The param {name} is {expected}, so it cannot be {value!r}.") from None


def _integer(value: Any) -> int:
    if isinstance(value, str):
        if len(value) > _MOST_DIGITS:
            raise OverflowError
        return int(value, 16 if "x" in value.lower() else 10)
    number = as_number(value)
    if isinstance(number, float) and number.is_integer():
        return int(number)
    return operator.index(value)


def _choose(name: str, value: object, choices: Mapping[str, object]) -> object:
    text = value_text(value).strip()
    if text in choices:
        return choices[text]
    alike = [choice for word, choice in choices.items() if word.lower() == text.lower()]
    if len(alike) == 1:
        return alike[0]
    raise user_error(
        f"The param {name} cannot be {text!r}.",
        f"{suggest_spelling(text, choices)} It is one of {', '.join(choices)}.".strip(),
    )
