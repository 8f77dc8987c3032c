"""Runs cases in a child process, so that a crash or a hang ends only that."""

import faulthandler
import gc
import multiprocessing
import os
import re
import signal
import traceback
from collections import Counter
from typing import NamedTuple

from tests.fuzz.check import Fault, Refused
from tests.fuzz.compiling import reached

_CASES_IN_A_PROCESS = 40
_LONGEST_WAIT = 600


class Outcome(NamedTuple):
    verdict: str  # "passed", "refused" or "failed"
    kind: str = ""  # Alike for cases that probably have the same cause.
    detail: str = ""
    runs: Counter = Counter()  # noqa: RUF012
    reached: tuple = ()  # The kinds of code that it compiled to.


def run_script(script):
    names = {}
    try:
        exec(compile(script, "case.py", "exec"), names)
    except Refused as refusal:
        return Outcome("refused", _without_names(str(refusal)), str(refusal.__cause__))
    except Fault as fault:
        return Outcome("failed", fault.kind, str(fault))
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{os.path.basename(frame.filename)}:{frame.name}"
        kind = f"{type(error).__name__} in {place}: {_without_names(str(error))[:60]}"
        return Outcome("failed", kind, traceback.format_exc(limit=-8))
    return Outcome("passed", runs=names["tally"], reached=tuple(reached))


class Runner:
    """A child process that runs case after case. One that fails is the last that it runs."""

    def __init__(self):
        self._child = None

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop()

    def run(self, case, seconds=30):
        """The limit is on processor time, so that a busy machine does not cause failures."""
        if self._child is None:
            self._start()
        self._pipe.send((case.script(), seconds))
        outcome = self._outcome()
        self._cases_left -= 1
        if outcome.verdict == "failed" or not self._cases_left:
            self.stop()
        return outcome

    def _start(self):
        context = multiprocessing.get_context("fork")
        self._pipe, other_end = context.Pipe()
        self._child = context.Process(target=_serve, args=(other_end, self._pipe))
        self._child.start()
        self._cases_left = _CASES_IN_A_PROCESS
        other_end.close()

    def _outcome(self):
        try:
            if self._pipe.poll(_LONGEST_WAIT):
                return self._pipe.recv()
            return Outcome("failed", "timeout", f"still waiting after {_LONGEST_WAIT} s")
        except EOFError:
            self._child.join()
        code = self._child.exitcode
        if code == -signal.SIGPROF:
            return Outcome("failed", "timeout", "The process used up its processor time.")
        ending = signal.Signals(-code).name if code < 0 else code
        return Outcome("failed", f"crash: {ending}", f"The process ended with {ending}.")

    def stop(self):
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._pipe.close()
            self._child = None


def run_isolated(case, seconds=30):
    with Runner() as runner:
        return runner.run(case, seconds)


def _serve(pipe, parents_end):
    parents_end.close()
    faulthandler.disable()
    gc.disable()  # The process ends before its garbage matters.
    with open(os.devnull, "w") as nowhere:  # Traces go there.
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    while True:
        script, seconds = pipe.recv()
        signal.setitimer(signal.ITIMER_PROF, seconds)
        pipe.send(run_script(script))


def _without_names(message):
    first_line = message.partition("\n")[0]
    return re.sub(r"\S*\d\S*|\b[xycu][oifn]*\b(\.\w+)*", "_", first_line)
