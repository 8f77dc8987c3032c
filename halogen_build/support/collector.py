"""Keeps Python's cycle collector from searching the compiler's many long-lived objects."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def tune_collector_for_a_command() -> None:
    """For a process that is ours and is about to end: collect seldom, and not at its exit."""
    import atexit

    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
