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
        # A descriptor of its own serves a Worker too, whose standard error is a pipe.
        self._terminal = os.dup(sys.stderr.fileno()) if self._is_shown else -1

    def show(self, text: str) -> None:
        if self._is_shown:
            # With the cursor back at the start, a warning overwrites the line.
            line = f"{_ERASE}{text[: shutil.get_terminal_size().columns - 1]}\r"
            os.write(self._terminal, line.encode(errors="replace"))

    def clear(self) -> None:
        self.show("")

    def __enter__(self) -> StatusLine:
        return self

    def __exit__(self, *exception: object) -> None:
        self.clear()
        if self._is_shown:
            os.close(self._terminal)
            self._is_shown = False
