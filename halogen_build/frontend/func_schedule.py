"""The scheduling methods of Func."""

from __future__ import annotations

from halogen_build.pipeline.function import Function


class FuncScheduling:
    """A base class of Func. It provides every directive, and also update, in_ and clone_in."""

    function: Function
