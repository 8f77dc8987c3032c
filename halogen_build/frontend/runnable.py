"""What a Func and a Pipeline have in common: they can be run and compiled."""

from __future__ import annotations

from halogen_build.pipeline.function import Function


class Runnable:
    """A subclass needs no call to __init__. It has `function`, or overrides _output_functions."""

    function: Function

    def _output_functions(self) -> list[Function]:
        return [self.function]
