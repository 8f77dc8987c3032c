"""Compiles, checks and times one schedule, in a process of its own."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from halogen_build.frontend.autoscheduling import apply_schedule
from halogen_build.frontend.pipeline import Pipeline
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.toolchain.compile import load_compiler
from halogen_build.trial.isolation import within
from halogen_build.trial.samples import Array, Samples
from halogen_build.trial.timing import time_calls

_SECONDS_OF_CALLS = 0.15
_FEWEST_CALLS = 3


class Trials:
    """The pipeline stays unscheduled here, and no code runs here: each fork edits its own copy."""

    def __init__(self, pipeline: Pipeline, inputs: Sequence[Any], target: Target) -> None:
        if not hasattr(os, "fork"):
            raise HalideError("halogen tune needs fork, which this system lacks.")
        self._pipeline, self._inputs, self._target = pipeline, inputs, target
        self.outputs = [func.function for func in pipeline.outputs()]
        self._samples = Samples([each.ir for each in inputs], self.outputs, target)
        self._expected: list[Array] = []
        load_compiler()

    def take_as_reference(self, source: str, limit: float | None) -> None:
        def results() -> list[Array]:
            self._first_call(source)
            return self._samples.results

        self._expected = within(limit, results)

    def seconds_for(self, source: str, limit: float | None) -> float:
        """The quickest call. A wrong result, a crash and a hang are each a HalideError."""
        return within(limit, lambda: self._check_and_time(source))

    def _first_call(self, source: str) -> Callable[..., None]:
        apply_schedule(self.outputs, source)
        function = self._pipeline.compile_to_callable(self._inputs, self._target)
        self._samples.clear_results()
        function(*self._samples.arguments)
        return function

    def _check_and_time(self, source: str) -> float:
        function, arguments = self._first_call(source), self._samples.arguments
        if not self._samples.agree_with(self._expected):
            raise HalideError("Its output differs from that of a plain schedule.")
        return min(time_calls(partial(function, *arguments), _SECONDS_OF_CALLS, _FEWEST_CALLS))
