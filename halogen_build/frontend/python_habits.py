"""What works on Python's numbers and NumPy's arrays but not on a pipeline's, and what to write.

mypy is not shown these methods, so that it still reports their use.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.pipeline.term_text import term_text


def _refusal(consequence: str, hint: str) -> Callable[..., NoReturn]:
    def refuse(value: Any, *_: object) -> NoReturn:
        text = term_text(value.term)
        raise WrongTypeError(
            f"{text} has no value until the pipeline runs, so {consequence}.", hint
        )

    return refuse


class NotYetANumber:
    """A base of whatever stands for a value of the running pipeline. It has `term`."""

    __slots__ = ()

    if not TYPE_CHECKING:
        __abs__ = _refusal("Python's abs cannot take it", "Use hl.abs, or hl.absd for |a - b|.")
        __round__ = _refusal("Python's round cannot take it", "Use hl.round.")
        __int__ = _refusal("int() cannot convert it", "Cast it with hl.i32().")
        __float__ = _refusal(
            "float() and the math module cannot take it",
            "Cast it with hl.f32(), and use hl.sqrt, hl.floor and so on.",
        )
        __index__ = _refusal(
            "Python cannot count or index with it",
            "Loop over it with an hl.RDom, or pick from a list with hl.mux(index, values). "
            "A value that is known at build time can be an hl.GeneratorParam.",
        )


def example_read(image: Any) -> str:
    """Such as f[x, y], with as many coordinates as the Func or image is known to have."""
    count = image.dimensions() if image.defined() else 2
    return f"{image.name()}[{', '.join(['x', 'y', 'c', '...'][:count]) or '()'}]"


def _refuse_arithmetic(image: Any, other: object) -> Any:
    if not isinstance(other, int | float | NotYetANumber | ReadByCoordinates):
        return NotImplemented  # The user's own class may know what to do.
    raise WrongTypeError(
        f"{image.name()} is a whole image, but arithmetic is on one value at a time.",
        f"Give it coordinates in square brackets, as in {example_read(image)}.",
    )


def _refuse_call(image: Any, *_: object) -> NoReturn:
    raise WrongTypeError(
        f"{image.name()} takes its coordinates in square brackets: {example_read(image)}."
    )


class ReadByCoordinates:
    """A base of Func and ImageParam."""

    # Without this, Python would iterate by reading f[0], f[1] and so on for ever.
    __iter__ = None

    if not TYPE_CHECKING:
        __call__ = _refuse_call
        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _refuse_arithmetic
        __truediv__ = __rtruediv__ = __floordiv__ = __mod__ = __pow__ = _refuse_arithmetic
        __lt__ = __le__ = __gt__ = __ge__ = _refuse_arithmetic
