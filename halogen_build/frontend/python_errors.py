"""User errors that are also the built-in error that Python code expects for such a mistake."""

from __future__ import annotations

from halogen_build.support.errors import HalideError, user_location


class WrongTypeError(HalideError, TypeError):
    """An argument is the wrong kind of Python object."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, user_location(), hint)


class WrongValueError(HalideError, ValueError):
    """An argument is the right kind of object, but cannot be used here."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, user_location(), hint)


class WrongIndexError(HalideError, IndexError, KeyError):
    """There is no such element."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, user_location(), hint)
