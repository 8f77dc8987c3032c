"""What a pipeline prints under the target feature debug: its entry, its arguments and its exit."""

from __future__ import annotations

from halogen_build.ir.statements import Block
from halogen_build.lower.messages import Part, print_line
from halogen_build.lower.planning import Plan
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.target import TargetFeature


class DebugLog:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan

    def entering(self) -> Block:
        name, target = self._plan.program.name, self._plan.context.target
        return self._line(f"Entering Pipeline {name}") + self._line(f"Target: {target}")

    def arguments(self) -> Block:
        """It reads the buffers' descriptors, so those must have been checked."""
        if not self._is_wanted():
            return ()
        program = self._plan.program
        shown = (each for each in program.arguments if each is not program.user_context)
        return tuple(line for each in shown for line in self._line(*self._described(each)))

    def exiting(self) -> Block:
        return self._line(f"Exiting Pipeline {self._plan.program.name}")

    def _described(self, parameter: Parameter) -> list[Part]:
        arguments, name = self._plan.arguments, parameter.name
        if parameter.dims is None:
            return [f" Input {parameter.type} {name}: ", arguments.scalar(parameter)]
        role = "Output" if parameter.is_output else "Input"
        host = self._plan.context.graph.address(arguments.buffer(parameter).storage)
        parts: list[Part] = [f" {role} Buffer {name}: buffer(", host, f", {parameter.type}"]
        for d in range(len(parameter.dims)):
            first, extent, stride = arguments.passed_shape(parameter, d)
            parts += [", {", first, ", ", extent, ", ", stride, "}"]
        return [*parts, ")"]

    def _is_wanted(self) -> bool:
        return self._plan.context.target.has_feature(TargetFeature.Debug)

    def _line(self, *parts: Part) -> Block:
        return (print_line(self._plan.context.graph, parts),) if self._is_wanted() else ()
