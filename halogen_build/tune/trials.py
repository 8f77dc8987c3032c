"""Compiles schedules in processes of their own, and checks and times them all in one other."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import lru_cache, partial

from halogen_build.frontend.autoscheduling import apply_schedule
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.buffer_memory import Array
from halogen_build.frontend.generator_run import GeneratorRun
from halogen_build.frontend.programs import Interface
from halogen_build.pipeline.function import Function
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target, TargetFeature
from halogen_build.toolchain.compile import load_compiler
from halogen_build.toolchain.jit import compile_for_loading, load_compiled
from halogen_build.toolchain.workers import Worker
from halogen_build.trial.isolation import Sandbox
from halogen_build.trial.samples import Samples
from halogen_build.trial.timing import time_calls

SECONDS_IN_A_TURN = 0.003
_MOST_LOADED = 32


def compile_run(run: GeneratorRun, outputs: Sequence[Function]) -> bytes:
    """The outputs as they are scheduled now."""
    target = Target(run.context.target())
    target.set_features([TargetFeature.JIT, TargetFeature.UserContext])
    interface = Interface(outputs, run.requirements)
    program = interface.program(interface.name, interface.in_order_of(run.inputs()), target)
    return compile_for_loading(program, target)


class Trials:
    """The pipeline stays unscheduled here, and no code runs here. Use it in a `with`.

    All candidates are timed on the same buffers and threads, so only their code differs.
    """

    def __init__(self, run: GeneratorRun) -> None:
        if not hasattr(os, "fork"):
            raise HalideError("halogen tune needs fork, which this system lacks.")
        self._run, self._pipeline = run, run.pipeline_as_written()
        self.target = run.context.target()
        self.outputs = [func.function for func in self._pipeline.outputs()]
        self._samples = Samples([each.ir for each in run.inputs()], self.outputs, self.target)
        self._expected: list[Array] = []
        self._checked = lru_cache(_MOST_LOADED)(self._load_and_check)
        self._sandbox = Sandbox(self._take_turn)
        load_compiler()

    def __enter__(self) -> Trials:
        return self

    def __exit__(self, *exception: object) -> None:
        self._sandbox.stop()

    def take_as_reference(self, source: str) -> None:
        def results() -> list[Array]:
            apply_schedule(self.outputs, source)
            self._call_afresh(self._pipeline.compile_to_callable(self._run.inputs(), self.target))
            return self._samples.results

        self._expected = Worker(results).result()
        self._sandbox.stop()

    def compile(self, source: str) -> bytes:
        """It schedules the pipeline for good, so call it in a fork."""
        apply_schedule(self.outputs, source)
        return compile_run(self._run, self.outputs)

    def turn(self, code: bytes, limit: float | None) -> float:
        """The quickest of a few calls. A wrong result, a crash and a hang are HalideErrors."""
        try:
            return self._sandbox.ask(code, limit)
        except HalideError:
            self._sandbox.stop()  # It may have written where it should not.
            raise

    def _take_turn(self, code: bytes) -> float:
        return min(time_calls(self._checked(code), SECONDS_IN_A_TURN, fewest=2))

    def _load_and_check(self, code: bytes) -> Callable[[], None]:
        function = load_compiled(code, Buffer)
        self._call_afresh(function)
        if not self._samples.agree_with(self._expected):
            raise HalideError("Its output differs from that of a plain schedule.")
        return partial(function, *self._samples.arguments)

    def _call_afresh(self, function: Callable[..., None]) -> None:
        self._samples.clear_results()
        function(*self._samples.arguments)
