"""The base of the enums that users see."""

from __future__ import annotations

from enum import Enum


class NumberedEnum(Enum):
    """int(member) is Halide's number for it: its value, or its position if the value is a word."""

    def __int__(self) -> int:
        return self.value if isinstance(self.value, int) else list(type(self)).index(self)

    @classmethod
    def _missing_(cls, value: object) -> NumberedEnum | None:
        return next((member for member in cls if int(member) == value), None)
