"""Callable: a compiled pipeline that takes its arguments as a Python function does."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING

from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.programs import Interface, is_user_context
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.errors import user_error
from halogen_build.support.target import (
    Target,
    TargetArch,
    TargetFeature,
    get_host_target,
    get_jit_target_from_environment,
)

if TYPE_CHECKING:
    from halogen_build.toolchain.jit import NativeFunction


def given_target(target: Target | str | None) -> Target | None:
    """A copy of the target. None, and Halide's default Target(), leave the choice open."""
    if target is None or (isinstance(target, Target) and target.arch is TargetArch.ArchUnknown):
        return None
    return Target(target)


def compile_function(
    interface: Interface,
    bound: Sequence[Parameter],
    passed: Sequence[Parameter],
    target: Target | None,
) -> NativeFunction:
    """A function of the `passed` inputs and then the outputs. It reads the `bound` ones itself."""
    from halogen_build.toolchain.jit import load_function

    target = given_target(target) or get_jit_target_from_environment()
    if target.platform != (host := get_host_target().platform):
        raise user_error(
            f"Code for {target.platform} cannot run on this machine, which is {host}.",
            "Use compile_to_static_library for another machine.",
        )
    target.set_features([TargetFeature.JIT, TargetFeature.UserContext])
    passed = [each for each in passed if not is_user_context(each)]
    bound = [*(each for each in interface.images if each not in passed), *bound]
    program = interface.program(interface.name, [*bound, *passed], target)
    function = load_function(program, target, bound, Buffer)
    if target.has_feature(TargetFeature.Profile):
        from halogen_build.toolchain.profiles import ReportingFunction

        return ReportingFunction(function)
    return function


class Callable:
    """c(inputs..., outputs...), by position or by name, writes into the outputs.

    A buffer is a Buffer, or any array with its axes reversed. Many threads may call it at once.
    """

    def __init__(self, function: NativeFunction) -> None:
        self._function = function

    if TYPE_CHECKING:

        def __call__(self, *args: object, **kwargs: object) -> None: ...

    else:
        # Python calls what the property returns, so a call runs no Python code at all.
        __call__ = property(operator.attrgetter("_function"))
