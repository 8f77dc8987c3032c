"""Runs work in a process of its own, where a crash or a hang is only an error."""

from __future__ import annotations

import select
import time
from collections.abc import Callable
from typing import TypeVar

from halogen_build.support.errors import HalideError
from halogen_build.toolchain.workers import Worker

Result = TypeVar("Result")


class TimeLimitError(HalideError):
    """The work was stopped before it had finished."""


def within(seconds: float | None, work: Callable[[], Result]) -> Result:
    worker, start = Worker(work), time.monotonic()
    try:
        while True:
            left = None if seconds is None else max(start + seconds - time.monotonic(), 0)
            if not select.select([worker], [], [], left)[0] or left == 0:
                raise TimeLimitError(f"It was stopped after {seconds:.1f} s.")
            if not worker.receive():
                return worker.result()
    finally:
        worker.cancel()
