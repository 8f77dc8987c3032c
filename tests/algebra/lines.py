"""Finds the lines of a module that no proved case reaches, so new code cannot go unproved."""

import inspect
import sys
from contextlib import contextmanager
from pathlib import Path


class Lines:
    def __init__(self, module):
        self._file = module.__file__
        self._reached = set()

    @contextmanager
    def watched(self):
        def on_line(frame, event, _):
            self._reached.add(frame.f_lineno)
            return on_line

        def on_call(frame, event, _):
            return on_line(frame, event, _) if frame.f_code.co_filename == self._file else None

        previous = sys.gettrace()
        sys.settrace(on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def missed(self):
        """The text of each line inside a function that has not run."""
        source = Path(self._file).read_text()
        pending, numbers = [compile(source, self._file, "exec")], set()
        while pending:
            code = pending.pop()
            pending += filter(inspect.iscode, code.co_consts)
            if code.co_flags & inspect.CO_NEWLOCALS:
                numbers |= {line for _, _, line in code.co_lines() if line} - {code.co_firstlineno}
        return [source.splitlines()[line - 1].strip() for line in sorted(numbers - self._reached)]
