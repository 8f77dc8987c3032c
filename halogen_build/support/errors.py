"""The errors that users see, and the source lines that they point at."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_COMMANDS_FOLDER = os.path.join(PACKAGE_FOLDER, "cli", "")


class Location(NamedTuple):
    """A line of the user's Python."""

    file: str
    line: int

    def __str__(self) -> str:
        # The folder is left out so that outputs are the same wherever they are built.
        return f"{os.path.basename(self.file)}:{self.line}"


def user_location() -> Location | None:
    """The innermost line on the call stack that is outside this package. Whatever started a
    command is no part of a pipeline, and must not change what is built."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        if frame.f_code.co_filename.startswith(_COMMANDS_FOLDER):
            return None
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno) if frame else None


class HalideError(RuntimeError):
    """A mistake that the user can fix: what is wrong, where, and what would work."""

    def __init__(self, message: str, where: Location | None = None, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.where = where
        self.hint = hint

    def __str__(self) -> str:
        text = f"{self.where}: {self.message}" if self.where else self.message
        return f"{text}\n{self.hint}" if self.hint else text


class InternalError(HalideError):
    """A fault in the compiler itself."""

    def __str__(self) -> str:
        return f"Internal error: {self.message}\nThis is a fault in Halogen. Please report it."


def user_error(message: str, hint: str = "") -> HalideError:
    """An error at the line of the user's code that is running now."""
    return HalideError(message, user_location(), hint)


def suggest_spelling(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the known word nearest to a typo, or nothing if none is near."""
    import difflib

    words = list(known)
    by_lower_case = {each.lower(): each for each in reversed(words) if each != word}
    nearest = difflib.get_close_matches(word.lower(), list(by_lower_case), n=1)
    return f"Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""
