"""Runs work in forked processes, so that it runs in parallel and a crash ends only that work.

A fork inherits everything, so only results are pickled. Where there is no fork, work runs in turn.
"""

from __future__ import annotations

import faulthandler
import os
import pickle
import select
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic, NoReturn, TypeVar

from halogen_build.support.errors import HalideError

Result = TypeVar("Result")

_LENGTH_BYTES = 8
_POLL_MILLISECONDS = 50


class WorkerDiedError(HalideError):
    """The process ended without a result. The message has what it wrote to standard error."""

    status = 0  # A signal's is negative.

    @classmethod
    def of(cls, status: int, stderr: str = "") -> WorkerDiedError:
        error = cls(f"{stderr}{_describe_end(status)}")
        error.status = status
        return error


class Worker(Generic[Result]):
    """Work that has been started. One pipe carries its standard error, a pickle, and its size."""

    def __init__(self, work: Callable[[], Result], may_print: bool = True) -> None:
        """Only work that prints flushes sys.stdout, whose lock another thread may be holding."""
        self._work = work
        self._received = bytearray()
        self._pid: int | None = None
        self._status: int | None = None
        self.stderr = ""
        if not hasattr(os, "fork"):
            return
        _flush_output()
        self._pipe, child_end = os.pipe()
        import signal

        # Python would ignore a Ctrl-C that came during one of the handlers that a fork runs.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
        unblock = partial(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        try:
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            self._pid = os.fork()
            if self._pid == 0:
                os.close(self._pipe)
                _serve(work, child_end, may_print, unblock)
        except OSError:
            os.close(self._pipe)
            raise
        finally:
            os.close(child_end)
            unblock()

    def fileno(self) -> int:
        return self._pipe

    def receive(self) -> bool:
        """Waits for more from the process. False once it has finished."""
        # A process that another thread forked may keep the pipe open long after ours has ended.
        waiting = select.poll()
        waiting.register(self._pipe, select.POLLIN)
        while not waiting.poll(_POLL_MILLISECONDS):
            if self._status is not None:
                return False
            assert self._pid
            ended, status = os.waitpid(self._pid, os.WNOHANG)
            self._status = status if ended else None
        chunk = os.read(self._pipe, 1 << 16)
        self._received += chunk
        return bool(chunk)

    def result(self) -> Result:
        """What the work returned. A HalideError that it raised is raised here."""
        if self._pid is None:
            return self._work()
        try:
            while self.receive():
                pass
        except BaseException:
            self.cancel()
            raise
        status = self._reap(self._pid)
        received = self._received
        end = len(received) - _LENGTH_BYTES
        start = end - int.from_bytes(received[end:], "little")
        if status or start < 0:
            raise WorkerDiedError.of(status, received.decode(errors="replace"))
        self.stderr = received[:start].decode(errors="replace")
        outcome: Result | HalideError = pickle.loads(received[start:end])
        if isinstance(outcome, HalideError):
            raise outcome
        return outcome

    def cancel(self) -> None:
        import signal

        if self._pid is not None:
            if self._status is None:
                os.kill(self._pid, signal.SIGKILL)
            self._reap(self._pid)

    def _reap(self, pid: int) -> int:
        os.close(self._pipe)
        self._pid = None
        status = os.waitpid(pid, 0)[1] if self._status is None else self._status
        return os.waitstatus_to_exitcode(status)


def _flush_output() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


def _serve(
    work: Callable[[], object], pipe: int, may_print: bool, unblock: Callable[[], object]
) -> NoReturn:
    status = 1
    try:
        unblock()
        os.dup2(pipe, 2)
        faulthandler.disable()  # The parent reports a crash.
        try:
            outcome = work()
        except HalideError as error:
            outcome = error
        if may_print:
            _flush_output()
        message = pickle.dumps(outcome)
        with open(pipe, "wb") as stream:
            stream.write(message + len(message).to_bytes(_LENGTH_BYTES, "little"))
        status = 0
    except Exception:
        import traceback

        os.write(2, traceback.format_exc().encode(errors="replace"))
    finally:
        os._exit(status)  # The parent's exit handlers are not ours to run.


def _describe_end(status: int) -> str:
    import signal

    if status < 0:
        return f"The process was ended by a signal: {signal.strsignal(-status)}."
    return f"The process exited with status {status} before it had finished."


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def run_in_parallel(
    works: Sequence[Callable[[], Result]], jobs: int
) -> Iterator[tuple[int, Worker[Result]]]:
    """Each work's position and its worker as it finishes, with at most `jobs` running at once."""
    if not hasattr(os, "fork"):
        yield from enumerate(map(Worker, works))
        return
    waiting = list(enumerate(works))[::-1]
    running: dict[Worker[Result], int] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                position, work = waiting.pop()
                running[Worker(work)] = position
            for worker in select.select(running, [], [])[0]:
                if not worker.receive():
                    yield running.pop(worker), worker
    finally:
        for worker in running:
            worker.cancel()
