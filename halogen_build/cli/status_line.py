"""One line on a terminal that says what a command is doing now."""

from __future__ import annotations

import os
import shutil
import sys

_ERASE = "\r\x1b[K"


class StatusLine:
    """It writes to standard error, and nothing unless that is a terminal. Use it in a `with`."""

    def __init__(self, is_quiet: bool = False) -> None:
        self._is_shown = not is_quiet and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def show(self, text: str) -> None:
        if self._is_shown:
            # With the cursor back at the start, a warning overwrites the line.
            sys.stderr.write(f"{_ERASE}{text[: shutil.get_terminal_size().columns - 1]}\r")
            sys.stderr.flush()

    def clear(self) -> None:
        self.show("")

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()
