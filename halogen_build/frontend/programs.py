"""Assembles the Program for some output Funcs: which parameters it takes, and in what order."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.frontend.buffer import EmbeddedImage
from halogen_build.frontend.func_ref import is_defined
from halogen_build.frontend.hints import USER_CONTEXT
from halogen_build.frontend.param import parameter_of
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program, Requirement
from halogen_build.support.errors import user_error
from halogen_build.support.target import Target, TargetFeature


def is_user_context(parameter: Parameter) -> bool:
    """hl.user_context_value(), or a Param that has been given its name."""
    return parameter.name == USER_CONTEXT.name


class Interface:
    """The parameters that some outputs use, sorted by who provides them."""

    def __init__(self, outputs: Sequence[Function], requirements: Sequence[Requirement]) -> None:
        from halogen_build.analysis.calls import used_parameters

        _check_outputs(outputs)
        self.name = outputs[0].name
        self._outputs = list(outputs)
        self._requirements = list(requirements)
        used = [p for p in used_parameters(self._outputs, self._requirements) if not p.is_output]
        self._user_context = next(filter(is_user_context, used), None)
        self.images: list[Parameter] = [p for p in used if isinstance(p, EmbeddedImage)]
        taken = {*self.images, self._user_context}
        # As in Halide: buffers and then scalars, each by name.
        self.inputs = sorted(
            (p for p in used if p not in taken), key=lambda p: (p.dims is None, p.name)
        )

    def in_order_of(self, arguments: Sequence[object]) -> list[Parameter]:
        """The user's argument list, which must have every input and may have more."""
        if not isinstance(arguments, list | tuple):
            raise WrongTypeError(f"Expected a list of Params and ImageParams, not {arguments!r}.")
        listed = [parameter_of(argument) for argument in arguments]
        for each in listed:
            if each.is_output:
                raise user_error(f"{each.name} is an output.", "List only the inputs.")
        if repeated := [each for i, each in enumerate(listed) if each in listed[:i]]:
            raise user_error(f"{repeated[0].name} is in the argument list twice.")
        for needed in self.inputs:
            if needed not in listed:
                listed[self._namesake(needed, listed)] = needed
        return listed

    def _namesake(self, needed: Parameter, listed: list[Parameter]) -> int:
        """Halide matches arguments by name, so an unused one may stand for a used one."""

        def signature(each: Parameter) -> tuple[object, ...]:
            return each.name, each.type, None if each.dims is None else len(each.dims)

        for position, each in enumerate(listed):
            if each not in self.inputs and signature(each) == signature(needed):
                return position
        made_at = f" (made at {needed.location})" if needed.location else ""
        raise user_error(
            f"The pipeline uses {needed.name}{made_at}, which is not in the argument list.",
            f"It needs these: {', '.join(each.name for each in self.inputs)}.",
        )

    def program(self, name: str, inputs: Sequence[Parameter], target: Target) -> Program:
        """Any Buffer that is not among the inputs is embedded."""
        listed = next(filter(is_user_context, inputs), None)
        context = None
        if listed or target.has_feature(TargetFeature.UserContext):
            context = self._user_context or listed or USER_CONTEXT
        elif self._user_context:
            raise user_error(
                "The pipeline uses user_context_value(), but takes no user context.",
                "Add user_context to the target.",
            )
        ordered = [*filter(None, [context]), *(p for p in inputs if not is_user_context(p))]
        constants = {p: p.value.constant_image() for p in self.images if p not in inputs}
        return Program(name, self._outputs, ordered, constants, self._requirements, context)


def _check_outputs(outputs: Sequence[Function]) -> None:
    if not outputs:
        raise user_error("This Pipeline has no outputs.", "Make it as hl.Pipeline([f, g]).")
    for position, output in enumerate(outputs):
        if not is_defined(output):
            raise user_error(
                f"{output.name} has no definition, so it cannot be run or compiled.",
                f"Define it first, as in {output.name}[x, y] = value.",
            )
        if output in outputs[:position]:
            raise user_error(f"{output.name} is an output of the Pipeline twice.")
