"""Runs cases in a child process, so that a crash or a hang ends only that."""

import gc
import os
import re
import signal
import traceback
from collections import Counter
from typing import NamedTuple

from halogen_build.toolchain.workers import WorkerDiedError
from halogen_build.trial.isolation import Sandbox, TimeLimitError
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


class Runner(Sandbox):
    """A child process that runs case after case. One that fails is the last that it runs."""

    def __init__(self):
        super().__init__(_run_with_limit)
        self._count = 0

    def run(self, case, seconds=30):
        """The limit is on processor time, so that a busy machine does not cause failures."""
        try:
            outcome = self.ask((case.script(), seconds), _LONGEST_WAIT)
        except TimeLimitError:
            outcome = Outcome("failed", "timeout", f"still waiting after {_LONGEST_WAIT} s")
        except WorkerDiedError as death:
            outcome = _outcome_of(death.status)
        self._count += 1
        if outcome.verdict == "failed" or self._count % _CASES_IN_A_PROCESS == 0:
            self.stop()
        return outcome


def _outcome_of(status):
    if status == -signal.SIGPROF:
        return Outcome("failed", "timeout", "The process used up its processor time.")
    ending = signal.Signals(-status).name if status < 0 else status
    return Outcome("failed", f"crash: {ending}", f"The process ended with {ending}.")


def run_isolated(case, seconds=30):
    with Runner() as runner:
        return runner.run(case, seconds)


def _run_with_limit(request):
    script, seconds = request
    gc.disable()  # The process ends before its garbage matters.
    signal.setitimer(signal.ITIMER_PROF, seconds)
    return run_script(script)


def _without_names(message):
    first_line = message.partition("\n")[0]
    return re.sub(r"\S*\d\S*|\b[xycu][oifn]*\b(\.\w+)*", "_", first_line)
