"""Turns whatever went wrong into a message about the user's code."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from halogen_build.support.errors import PACKAGE_FOLDER, HalideError, InternalError, Location

Arguments = ParamSpec("Arguments")

_CALLERS_SHOWN = 5


class UsageError(HalideError):
    """The command line itself is malformed."""


def exits_on_failure(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    """Makes a command print its failure and exit with status 1, or 2 for wrong usage."""

    @wraps(command)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise  # Whatever reads our output has seen enough, and click ends quietly.
        except Exception as error:
            if type(error).__module__ == "click.exceptions":
                raise
            print(f"error: {describe_failure(error)}", file=sys.stderr)
            sys.exit(2 if isinstance(error, UsageError) else 1)

    return guarded


def describe_failure(error: BaseException) -> str:
    import linecache
    import traceback

    lines = _user_lines(error)
    if isinstance(error, InternalError):
        return str(error)
    if isinstance(error, HalideError):
        where, message, hint = error.where, error.message, error.hint
        if where and lines and where not in lines and "site-packages" in where.file:
            where = lines[0]  # The user gave an Expr to a library, such as NumPy.
    elif lines:
        from halogen_build.cli.python_advice import explain

        where = lines[0]
        message, hint = explain(error, linecache.getline(*where))
    elif isinstance(error, MemoryError):
        where, message, hint = None, "The build ran out of memory.", "Unroll or inline less."
    else:
        return str(InternalError("".join(traceback.format_exception(error)).strip()))
    where = where or next(iter(lines), None)
    if where is None:
        return str(HalideError(message, hint=hint))
    source = linecache.getline(*where).strip()
    callers = [line for line in dict.fromkeys(lines) if line != where][:_CALLERS_SHOWN]
    details = [source and f"    {source}", *(f"    called from {line}" for line in callers), hint]
    return "\n".join([f"{where}: {message}", *filter(None, details)])


def _user_lines(error: BaseException) -> list[Location]:
    """The lines of the traceback that the user wrote, innermost first."""
    import sysconfig
    import traceback

    frames = traceback.walk_tb(error.__traceback__)
    lines = [Location(frame.f_code.co_filename, line) for frame, line in frames][::-1]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        lines.insert(0, Location(error.filename, error.lineno))
    paths = sysconfig.get_paths()
    installed = (paths["purelib"], paths["platlib"])
    foreign = [line for line in lines if not line.file.startswith((PACKAGE_FOLDER, "<"))]
    own = [line for line in foreign if not line.file.startswith((paths["stdlib"], *installed))]
    # A generator may itself be part of an installed package.
    return own or [line for line in foreign if line.file.startswith(installed)]
