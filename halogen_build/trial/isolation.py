"""Runs work in a process of its own, where a crash or a hang is only an error."""

from __future__ import annotations

import os
import select
import signal
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, TypeVar

from halogen_build.support.errors import HalideError
from halogen_build.toolchain.workers import Worker

Request = TypeVar("Request")
Result = TypeVar("Result")


class TimeLimitError(HalideError):
    """The work was stopped before it had finished."""

    @classmethod
    def after(cls, seconds: float | None) -> TimeLimitError:
        return cls(f"It was stopped after {seconds:.1f} s.")


def several_within(
    seconds: float | None, works: Iterable[Callable[[], Result]], jobs: int
) -> Iterator[tuple[int, Result | HalideError]]:
    """Each work's position and outcome as it ends. A work is only drawn when a job is free."""
    waiting = enumerate(works)
    running: dict[Worker[Result], tuple[int, float]] = {}
    try:
        while True:
            for position, work in islice(waiting, jobs - len(running)):
                running[Worker(work)] = position, time.monotonic()
            if not running:
                return
            worker, (_, start) = next(iter(running.items()))
            left = None if seconds is None else max(start + seconds - time.monotonic(), 0)
            ready = select.select(running, [], [], left)[0]
            if not ready or (left == 0 and worker not in ready):
                worker.cancel()
                yield running.pop(worker)[0], TimeLimitError.after(seconds)
            for worker in ready:
                if not worker.receive():
                    yield running.pop(worker)[0], _outcome(worker)
    finally:
        for worker in running:
            worker.cancel()


def _outcome(worker: Worker[Result]) -> Result | HalideError:
    try:
        return worker.result()
    except HalideError as error:
        return error


def _wait(worker: Worker[Any], pipe: Connection, seconds: float | None) -> None:
    """Until the worker has finished, or the pipe can be read."""
    start, sources = time.monotonic(), list[Any]((worker, pipe))
    while True:
        left = None if seconds is None else max(start + seconds - time.monotonic(), 0)
        ready = select.select(sources, [], [], left)[0]
        if not ready or left == 0:
            raise TimeLimitError.after(seconds)
        if worker not in ready or not worker.receive():
            return


class Sandbox(Generic[Request, Result]):
    """One process for many requests, which is forked again after it has died or been stopped.

    What is printed there is lost. Use it in a `with`.
    """

    def __init__(self, answer: Callable[[Request], Result]) -> None:
        self._answer = answer
        self._worker: Worker[None] | None = None

    def ask(self, request: Request, seconds: float | None) -> Result:
        """Raises the answer's HalideError, a TimeLimitError or a WorkerDiedError."""
        worker = self._worker = self._worker or self._start()
        try:
            self._pipe.send(request)
            _wait(worker, self._pipe, seconds)
            try:
                reply: Result | HalideError = self._pipe.recv()
            except (EOFError, ConnectionError):
                worker.result()  # It raises the cause.
                raise
        except BaseException:
            self.stop()
            raise
        if isinstance(reply, HalideError):
            raise reply
        return reply

    def _start(self) -> Worker[None]:
        self._pipe, other_end = Pipe()
        with other_end:
            return Worker(lambda: self._serve(other_end))

    def _serve(self, pipe: Connection) -> None:
        self._pipe.close()
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler waits for a call to return.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        while True:
            request = pipe.recv()
            try:
                pipe.send(self._answer(request))
            except HalideError as error:
                pipe.send(error)

    def stop(self) -> None:
        if self._worker:
            self._worker.cancel()
            self._pipe.close()
            self._worker = None

    def __enter__(self) -> Sandbox[Request, Result]:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
