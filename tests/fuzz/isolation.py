"""Runs a case in a process of its own, so that a crash or a hang ends only that."""

import faulthandler
import multiprocessing
import os
import re
import signal
import traceback
from collections import Counter
from typing import NamedTuple

from tests.fuzz.check import Fault, Refused


class Outcome(NamedTuple):
    verdict: str  # "passed", "refused" or "failed"
    kind: str = ""  # Alike for cases that probably have the same cause.
    detail: str = ""
    runs: Counter = Counter()  # noqa: RUF012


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
    return Outcome("passed", runs=names["tally"])


def run_isolated(case, seconds=60):
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_report, args=(case.script(), sender))
    child.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            return Outcome("failed", "timeout", f"still running after {seconds} s")
        return receiver.recv()
    except EOFError:
        child.join()
        ending = signal.Signals(-child.exitcode).name if child.exitcode < 0 else child.exitcode
        return Outcome("failed", f"crash: {ending}", f"The process ended with {ending}.")
    finally:
        child.kill()
        child.join()
        receiver.close()


def _report(script, sender):
    faulthandler.disable()
    with open(os.devnull, "w") as nowhere:  # Traces go there.
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
    sender.send(run_script(script))


def _without_names(message):
    first_line = message.partition("\n")[0]
    return re.sub(r"\S*\d\S*|\b[xycu][oifn]*\b(\.\w+)*", "_", first_line)
