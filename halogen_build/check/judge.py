"""Runs one case on a compiled pipeline and on the reference evaluator, and gives a verdict."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache, cached_property, partial
from typing import NamedTuple

from halogen_build.check.cases import Case
from halogen_build.check.comparison import Comparison, Results
from halogen_build.check.libraries import Library, NativeLibrary, load_library
from halogen_build.check.operands import Operands, Ranges
from halogen_build.check.schedules import with_plain_schedule, with_races_in_lockstep
from halogen_build.check.shapes import Shapes
from halogen_build.check.signature import Number, Signature
from halogen_build.frontend.buffer_memory import offset_range
from halogen_build.ir.statements import ErrorCode
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError, InternalError
from halogen_build.support.target import Target, TargetFeature, get_host_target
from halogen_build.toolchain.workers import WorkerDiedError
from halogen_build.trial.emulation import CannotRunError
from halogen_build.trial.guarded_scratch import OUT_OF_MEMORY, overruns
from halogen_build.trial.isolation import TimeLimitError, within

_MOST_ELEMENTS = 1 << 24
_NO_GPU = -29
_LEAST_SECONDS_FOR_A_CALL = 2


class Verdict(Enum):
    RIGHT = "right"
    DECLINED = "declined"  # By the algorithm, or by a constraint of the user's.
    SKIPPED = "skipped"  # It takes too much memory or time to check.
    WRONG_VALUE = "wrong value"
    REFUSED = "refused"
    CRASH = "crash"
    STRAY_WRITE = "stray write"
    HANG = "hang"

    @property
    def is_finding(self) -> bool:
        return self not in (Verdict.RIGHT, Verdict.DECLINED, Verdict.SKIPPED)


class Outcome(NamedTuple):
    verdict: Verdict
    message: str = ""
    arguments: Mapping[str, str] = {}  # The shape or the value of each.


class Settings(NamedTuple):
    scalars: Mapping[str, Number]
    ranges: Ranges
    seconds: float


class _DecidedError(HalideError):
    """Ends a case early, also from the process that made the call."""

    verdict = Verdict.RIGHT


def _decided(verdict: Verdict, message: str) -> _DecidedError:
    error = _DecidedError(message)
    error.verdict = verdict
    return error


class Judge:
    """No pipeline computes anything in this process, so a crash is only a verdict."""

    def __init__(self, program: Program, target: Target, settings: Settings) -> None:
        self._program, self._target, self._settings = program, target, settings
        self._libraries = {"": load_library(program, target)}
        if lockstep := with_races_in_lockstep(program):
            self._libraries[" This happens when its threads keep in step."] = load_library(
                lockstep, target
            )
        self.signature = Signature(program, target, settings.scalars)
        self._comparison = Comparison(program)
        self._plain_program = with_plain_schedule(program)
        host = get_host_target()
        self._plain = NativeLibrary(self._plain_program, host)
        self._outcomes: dict[object, Outcome] = {}

    def judge(self, case: Case) -> tuple[Outcome, bool]:
        """Also says whether it is new, since constraints can make two cases the same call."""
        try:
            shapes = Shapes(self.signature, case, self._plain)
        except InternalError:
            raise
        except HalideError as error:
            return Outcome(Verdict.DECLINED, error.message), True
        if is_new := shapes.key() not in self._outcomes:
            try:
                self._examine(shapes)
                outcome = Outcome(Verdict.RIGHT)
            except _DecidedError as error:
                outcome = Outcome(error.verdict, error.message, shapes.describe())
            self._outcomes[shapes.key()] = outcome
        return self._outcomes[shapes.key()], is_new

    def _examine(self, shapes: Shapes) -> None:
        for buffer, spans in shapes.spans.items():
            if len(offset_range(spans)) > _MOST_ELEMENTS:
                raise _decided(Verdict.SKIPPED, f"{buffer.name} would be too large.")
        wanted = self._reference_results(shapes)
        plain = cache(lambda: self._run(self._strict_and_plain, shapes)[0])
        for remark, library in self._libraries.items():
            strict = cache(lambda: self._run(self._strict, shapes))
            for call, got in enumerate(self._run(library, shapes)):
                # The strict library lacks the lockstep, so it cannot excuse what that finds.
                exact = (lambda: got) if remark else (lambda: strict()[call])  # noqa: B023
                if not self._comparison.accepts(got, wanted, exact, plain):
                    text = self._comparison.describe(got, wanted, shapes)
                    order = " This happens when its tasks run in reverse order." * call
                    raise _decided(Verdict.WRONG_VALUE, text + (remark or order))

    @cached_property
    def _strict(self) -> Library:
        return load_library(self._program, self._target.with_feature(TargetFeature.StrictFloat))

    @cached_property
    def _strict_and_plain(self) -> Library:
        host = get_host_target().with_feature(TargetFeature.StrictFloat)
        return NativeLibrary(self._plain_program, host)

    def _reference_results(self, shapes: Shapes) -> Results:
        operands = partial(Operands, shapes, self._settings.ranges)
        try:
            return within(self._settings.seconds, lambda: operands().reference_results())
        except TimeLimitError:
            raise _decided(Verdict.SKIPPED, "The reference evaluator ran out of time.") from None
        except WorkerDiedError as death:
            raise CannotRunError(f"The reference evaluator failed. {death.message}") from None
        except HalideError as error:
            raise _decided(Verdict.DECLINED, error.message) from None

    def _run(self, library: Library, shapes: Shapes) -> list[Results]:
        try:
            return self._call(library, shapes)
        except (_DecidedError, CannotRunError):
            raise
        except TimeLimitError as error:
            raise _decided(Verdict.HANG, error.message) from None
        except WorkerDiedError as death:
            raise _decided(Verdict.CRASH, _describe_crash(death)) from None
        except HalideError as error:
            raise self._explain_refusal(error, shapes) from None

    def _call(self, library: Library, shapes: Shapes) -> list[Results]:
        """Twice: with each end of the buffers against a guard, and the tasks in either order."""
        seconds = max(self._settings.seconds, _LEAST_SECONDS_FOR_A_CALL)

        def call(side: str) -> Results:
            operands = Operands(shapes, self._settings.ranges, side)
            try:
                library(*operands.arguments(), is_backwards=side == "start", seconds=seconds)
            except subprocess.TimeoutExpired:
                raise TimeLimitError(f"It was stopped after {seconds:.1f} s.") from None
            results = operands.results()
            if overruns:
                raise _decided(Verdict.STRAY_WRITE, f"It wrote beside {overruns[0]}.")
            if message := operands.stray_write():
                raise _decided(Verdict.STRAY_WRITE, message)
            return results

        # An emulator is ended by the process that started it, which must outlast it.
        limit = seconds if isinstance(library, NativeLibrary) else None
        return within(limit, _silently(lambda: [call("end"), call("start")]))

    def _explain_refusal(self, refusal: HalideError, shapes: Shapes) -> HalideError:
        code, message = getattr(refusal, "code", None), refusal.message
        if code is None:
            return refusal
        if code == _NO_GPU or (code == ErrorCode.GENERIC and "processor" in message):
            return CannotRunError(message)
        if code == OUT_OF_MEMORY:
            return _decided(Verdict.SKIPPED, "Its scratch memory would be too large.")
        if code == ErrorCode.SPECIALIZE_FAIL:
            return _decided(Verdict.DECLINED, message)
        try:
            self._call(self._plain, shapes)
        except HalideError as error:
            if getattr(error, "code", OUT_OF_MEMORY) != OUT_OF_MEMORY:
                return _decided(Verdict.DECLINED, error.message)
        return _decided(Verdict.REFUSED, message.removeprefix(f"{self._program.name}: "))


def _silently(work: Callable[[], list[Results]]) -> Callable[[], list[Results]]:
    """What a pipeline prints or traces is of no use here."""

    def silent() -> list[Results]:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return work()

    return silent


def _describe_crash(death: WorkerDiedError) -> str:
    ending = death.message.splitlines()[-1]
    if "Segmentation" in ending or "Bus error" in ending:
        return f"It touched memory outside its buffers. {ending}"
    return death.message
