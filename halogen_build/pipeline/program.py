"""Everything that one compiled function is made from."""

from __future__ import annotations

from dataclasses import dataclass, field

from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import ConstantImage, Parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import Location

# The file in the Locations of a schedule that the autoscheduler has just written.
UNSAVED_SCHEDULE = "<schedule>"


@dataclass(frozen=True, eq=False)
class Requirement:
    condition: Term
    message: tuple[Term, ...]
    location: Location | None = None


@dataclass(eq=False, repr=False)
class Program:
    name: str
    outputs: list[Function]
    inputs: list[Parameter]  # In the order of the C function's arguments.
    constants: dict[Parameter, ConstantImage] = field(default_factory=dict)
    requirements: list[Requirement] = field(default_factory=list)
    # The leading pointer argument of the user_context target feature. It is also inputs[0].
    user_context: Parameter | None = None
    # The Python that scheduled it, if that came from the autoscheduler or a saved file.
    schedule_source: str = field(default="", metadata={"affects_code": False})

    @property
    def arguments(self) -> list[Parameter]:
        return [*self.inputs, *(buffer for f in self.outputs for buffer in f.output_buffers)]
