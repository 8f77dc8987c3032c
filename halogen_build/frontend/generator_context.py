"""GeneratorContext: the target and the autoscheduler that generators are run for."""

from __future__ import annotations

from contextvars import ContextVar

from halogen_build.frontend.pipeline import AutoschedulerParams
from halogen_build.support.errors import user_error
from halogen_build.support.target import Target, get_jit_target_from_environment

_entered: ContextVar[tuple[GeneratorContext, ...]] = ContextVar("generator_contexts", default=())


class GeneratorContext:
    """Generators that are made inside `with GeneratorContext(target):` are for that target."""

    def __init__(
        self, target: Target, autoscheduler_params: AutoschedulerParams | None = None
    ) -> None:
        self._target = Target(target)
        given = autoscheduler_params or AutoschedulerParams()
        self._autoscheduler = AutoschedulerParams(given.name, given.extra)

    def target(self) -> Target:
        return Target(self._target)

    def autoscheduler_params(self) -> AutoschedulerParams:
        return AutoschedulerParams(self._autoscheduler.name, self._autoscheduler.extra)

    def __enter__(self) -> GeneratorContext:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return f"<halide.GeneratorContext target({self._target})>"


def active_generator_context() -> GeneratorContext:
    if not _entered.get():
        raise user_error(
            "There is no active GeneratorContext.",
            "One is active inside a generator, and inside `with hl.GeneratorContext(target):`.",
        )
    return _entered.get()[-1]


def context_or_jit() -> GeneratorContext:
    """Outside any context, a generator is for the JIT's target."""
    if _entered.get():
        return active_generator_context()
    return GeneratorContext(get_jit_target_from_environment())
