"""Runs one case on a compiled pipeline and on the reference evaluator, and gives a verdict."""

from __future__ import annotations

import signal
from collections.abc import Mapping
from enum import Enum, auto
from functools import cache, partial
from typing import NamedTuple

from halogen_build.check.cases import Case
from halogen_build.check.comparison import Comparison, Results
from halogen_build.check.libraries import Library, NativeLibrary, load_library
from halogen_build.check.operands import Operands, Ranges
from halogen_build.check.plain import with_plain_schedule
from halogen_build.check.races import in_lockstep, may_race
from halogen_build.check.shapes import Shapes
from halogen_build.check.signature import Number, Signature
from halogen_build.frontend.buffer_memory import offset_range
from halogen_build.ir.statements import ErrorCode
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError, InternalError
from halogen_build.support.target import Target, get_host_target
from halogen_build.support.target import TargetFeature as Feature
from halogen_build.toolchain.workers import WorkerDiedError
from halogen_build.trial.emulation import CannotRunError
from halogen_build.trial.guarded_scratch import OUT_OF_MEMORY, overruns
from halogen_build.trial.isolation import Sandbox, TimeLimitError

_MOST_ELEMENTS = 1 << 24
_NO_GPU = -29
_LEAST_SECONDS_FOR_A_CALL = 2


class Verdict(Enum):
    RIGHT = "right"
    DECLINED = "declined"  # By the algorithm, or by a constraint of the user's.
    SKIPPED = "skipped"  # It takes too much memory or time to check.
    WRONG_VALUE = "wrong value"
    UNSTABLE = "unstable"  # Float rounding has moved most of the values a long way.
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


class _Role(Enum):
    """What computes a case's results."""

    REFERENCE = auto()
    REFERENCE_IN_LOCKSTEP = auto()
    SCHEDULED = auto()
    STRICT = auto()
    PLAIN = auto()
    STRICT_AND_PLAIN = auto()


class Judge:
    """No pipeline computes anything in this process, so a crash is only a verdict.

    Use it in a `with`.
    """

    def __init__(self, program: Program, target: Target, settings: Settings) -> None:
        self._program, self._settings = program, settings
        plain, host, strict = with_plain_schedule(program), get_host_target(), Feature.StrictFloat
        self._sources = {
            _Role.SCHEDULED: (program, target),
            _Role.STRICT: (program, target.with_feature(strict)),
            _Role.PLAIN: (plain, host),
            _Role.STRICT_AND_PLAIN: (plain, host.with_feature(strict)),
        }
        self._may_race = may_race(program)
        self._libraries: dict[_Role, Library] = {}
        self._sandbox = Sandbox(self._compute)
        self._load(_Role.SCHEDULED)
        self._load(_Role.PLAIN)
        self.signature = Signature(program, target, settings.scalars)
        self._comparison = Comparison(program)
        self._outcomes: dict[object, Outcome] = {}

    def __enter__(self) -> Judge:
        return self

    def __exit__(self, *exception: object) -> None:
        self._sandbox.stop()

    def _load(self, role: _Role) -> None:
        if role not in self._libraries:
            self._sandbox.stop()  # The next one inherits the library.
            self._libraries[role] = load_library(*self._sources[role])

    def _shapes(self, case: Case) -> Shapes:
        return Shapes(self.signature, case, self._libraries[_Role.PLAIN])

    def judge(self, case: Case) -> tuple[Outcome, bool]:
        """Also says whether it is new, since constraints can make two cases the same call."""
        try:
            shapes = self._shapes(case)
        except HalideError as error:
            return Outcome(Verdict.DECLINED, self._unnamed(error)), True
        if is_new := shapes.key() not in self._outcomes:
            try:
                self._examine(case, shapes)
                outcome = Outcome(Verdict.RIGHT)
            except _DecidedError as error:
                outcome = Outcome(error.verdict, error.message, shapes.describe())
                if error.verdict in (Verdict.WRONG_VALUE, Verdict.STRAY_WRITE):
                    self._sandbox.stop()  # Its memory cannot be trusted now.
            self._outcomes[shapes.key()] = outcome
        return self._outcomes[shapes.key()], is_new

    def _examine(self, case: Case, shapes: Shapes) -> None:
        for buffer, spans in shapes.spans.items():
            if len(offset_range(spans)) > _MOST_ELEMENTS:
                raise _decided(Verdict.SKIPPED, f"{buffer.name} would be too large.")
        wanted, comparison = self._evaluate(case, _Role.REFERENCE), self._comparison
        run = cache(partial(self._run, case))

        def compare(call: int, remark: str) -> None:
            if comparison.agrees(got := run(_Role.SCHEDULED)[call], wanted):
                return
            text = comparison.describe(got, wanted, shapes)
            if not comparison.is_only_rounding(
                wanted, lambda: run(_Role.STRICT)[call], lambda: run(_Role.STRICT_AND_PLAIN)[0]
            ):
                raise _decided(Verdict.WRONG_VALUE, text + remark)
            if comparison.is_mostly_far(got, wanted):
                raise _decided(Verdict.UNSTABLE, text)

        run(_Role.SCHEDULED)
        if self._may_race:
            raced = self._evaluate(case, _Role.REFERENCE_IN_LOCKSTEP)
            if not comparison.agrees(raced, wanted):
                text = comparison.describe(raced, wanted, shapes)
                raise _decided(Verdict.WRONG_VALUE, f"If its threads keep in step, {text}")
        compare(0, "")
        compare(1, " That is on a second call, with any tasks in reverse order.")

    def _evaluate(self, case: Case, role: _Role) -> Results:
        try:
            return self._sandbox.ask((role, case), self._settings.seconds)[0]
        except TimeLimitError:
            raise _decided(Verdict.SKIPPED, "The reference evaluator ran out of time.") from None
        except WorkerDiedError as death:
            raise CannotRunError(f"The reference evaluator failed. {death.message}") from None
        except HalideError as error:
            raise _decided(Verdict.DECLINED, error.message) from None

    def _run(self, case: Case, role: _Role) -> list[Results]:
        self._load(role)
        # An emulator is ended by the process that started it, which must outlast it.
        is_emulated = not isinstance(self._libraries[role], NativeLibrary)
        try:
            return self._sandbox.ask((role, case), None if is_emulated else self._seconds_to_hang)
        except TimeLimitError as error:
            raise _decided(Verdict.HANG, error.message) from None
        except WorkerDiedError as death:
            if death.status >= 0:
                raise InternalError(death.message) from None
            if -death.status == signal.SIGKILL:  # As the system does when memory runs out.
                raise _decided(Verdict.SKIPPED, "The process was killed.") from None
            is_stray = -death.status in (signal.SIGSEGV, signal.SIGBUS)
            cause = "It touched memory outside its buffers. " * is_stray
            raise _decided(Verdict.CRASH, cause + death.message.splitlines()[-1]) from None
        except HalideError as error:
            raise self._explain_refusal(error, case, role) from None

    @property
    def _seconds_to_hang(self) -> float:
        return max(self._settings.seconds, _LEAST_SECONDS_FOR_A_CALL)

    def _explain_refusal(self, refusal: HalideError, case: Case, role: _Role) -> HalideError:
        code, message = getattr(refusal, "code", None), self._unnamed(refusal)
        if code is None:
            return refusal
        if code == _NO_GPU:
            return CannotRunError(message)
        if code == ErrorCode.GENERIC and "processor" in message:
            return CannotRunError("Neither this processor nor QEMU has all of its features.")
        if code == OUT_OF_MEMORY:
            return _decided(Verdict.SKIPPED, "Its scratch memory would be too large.")
        if code == ErrorCode.SPECIALIZE_FAIL or role is _Role.PLAIN:
            return _decided(Verdict.DECLINED, message)
        try:
            self._run(case, _Role.PLAIN)
        except _DecidedError as error:
            if error.verdict is Verdict.DECLINED:
                return error
        return _decided(Verdict.REFUSED, message)

    def _unnamed(self, error: HalideError) -> str:
        return error.message.removeprefix(f"{self._program.name}: ")

    def _compute(self, request: tuple[_Role, Case]) -> list[Results]:
        """In the sandbox. The second call has the other end of each buffer against its guard."""
        role, case = request
        operands = partial(Operands, self._shapes(case), self._settings.ranges)
        if role not in self._sources:
            timing = in_lockstep if role is _Role.REFERENCE_IN_LOCKSTEP else None
            return [operands("end").reference_results(timing)]
        results: list[Results] = []
        for side in ("end", "start"):
            memory, library = operands(side), self._libraries[role]
            library(
                *memory.arguments(), is_backwards=side == "start", seconds=self._seconds_to_hang
            )
            results.append(memory.results())
            stray = f"It wrote beside {overruns[0]}." if overruns else memory.stray_write()
            if stray:
                raise _decided(Verdict.STRAY_WRITE, stray)
        return results
