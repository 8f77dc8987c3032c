"""Pipeline: several Funcs that are computed by one call."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from halogen_build.frontend.autoscheduling import autoschedule
from halogen_build.frontend.changes import note_change
from halogen_build.frontend.expr import ExprLike, to_condition
from halogen_build.frontend.func import Func
from halogen_build.frontend.hints import message_parts
from halogen_build.frontend.keywords import also_spelt
from halogen_build.frontend.python_errors import WrongIndexError, WrongTypeError
from halogen_build.frontend.runnable import Runnable
from halogen_build.frontend.terms import with_pure_calls_inlined
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.program import Requirement
from halogen_build.support.errors import user_error, user_location
from halogen_build.support.target import Target


class AutoschedulerParams:
    """The name of an autoscheduler, or "" for none, and its options."""

    @also_spelt(target="name", autoscheduler_params="extra")
    def __init__(self, name: str = "", extra: Mapping[str, object] | None = None) -> None:
        self.name = name
        self.extra = {key: str(value) for key, value in (extra or {}).items()}

    def __repr__(self) -> str:
        return f"<halide.AutoschedulerParams {self.name!r} {self.extra}>"


@dataclass
class AutoSchedulerResults:
    target: Target = field(default_factory=Target)
    autoscheduler_params: AutoschedulerParams = field(default_factory=AutoschedulerParams)
    schedule_source: str = ""
    featurization: list[int] = field(default_factory=list)


def load_plugin(lib_name: str) -> None:
    """Accepts the names of Halide's autoschedulers, which need not exist, and refuses any other."""
    if "autoschedule" not in os.path.basename(lib_name):
        raise user_error(f"Halogen cannot load the plugin {lib_name}, which is made for Halide.")


def new_requirement(condition: ExprLike, message: Sequence[ExprLike | str]) -> Requirement:
    parts = [to_condition(condition, "a requirement"), *message_parts(message)]
    parts = list(map(with_pure_calls_inlined, parts))
    if any(term.op in (Op.VAR, Op.RVAR, Op.CALL) for term in postorder(parts)):
        raise user_error(
            "A requirement is checked once, on entry, so it can use only Params, buffers and pure "
            "Funcs.",
            "To check a value at each point, use hl.require in a definition.",
        )
    return Requirement(parts[0], tuple(parts[1:]), user_location())


class Pipeline(Runnable):
    """Pipeline([f, g]) computes both, and shares the work that they have in common."""

    def __init__(
        self, outputs: Func | Sequence[Func] = (), requirements: Sequence[Requirement] = ()
    ) -> None:
        funcs = list(outputs) if isinstance(outputs, list | tuple) else [outputs]
        self._outputs = [func for func in funcs if isinstance(func, Func)]
        if len(self._outputs) != len(funcs):
            raise WrongTypeError(
                f"A Pipeline is made from a Func or a list of them, not {outputs!r}."
            )
        self._requirements = tuple(requirements)

    def _output_functions(self) -> list[Function]:
        return [func.function for func in self._outputs]

    def outputs(self) -> list[Func]:
        return list(self._outputs)

    def defined(self) -> bool:
        return bool(self._outputs)

    def get_func(self, index: int) -> Func:
        """The Funcs are numbered so that each comes after those that it reads."""
        from halogen_build.analysis.calls import reachable_functions

        functions = reachable_functions(self._output_functions())
        if not 0 <= index < len(functions):
            raise WrongIndexError(f"The Pipeline has {len(functions)} Funcs, so none is {index}.")
        return Func.wrap(functions[index])

    def add_requirement(self, condition: ExprLike, *args: ExprLike | str) -> None:
        """The pipeline fails on entry, with `args` as its message, unless the condition holds."""
        self._requirements = (*self._requirements, new_requirement(condition, args))
        note_change()

    def invalidate_cache(self) -> None:
        """Forgets the JIT's code and its target. Edits to the pipeline are noticed without this."""
        self._realizer = None

    def apply_autoscheduler(
        self, target: Target, autoscheduler_params: AutoschedulerParams
    ) -> AutoSchedulerResults:
        """Schedules the pipeline from its estimates, unless it has a schedule already."""
        self._interface()  # It refuses outputs that have no definition.
        target, params = Target(target), autoscheduler_params
        target.require_supported()
        source = autoschedule(self._output_functions(), target, params.name, params.extra)
        return AutoSchedulerResults(target, AutoschedulerParams(params.name, params.extra), source)

    def __repr__(self) -> str:
        return f"<halide.Pipeline {[func.name() for func in self._outputs]}>"


def evaluate(expr: ExprLike | Sequence[ExprLike]) -> Any:
    """Compiles and runs an expression that has no Vars. A tuple gives a tuple."""
    func = Func("evaluate")
    func[()] = expr
    result = func.realize()
    return tuple(each[()] for each in result) if isinstance(result, tuple) else result[()]


evaluate_may_gpu = evaluate
