"""Names of Halide's that Halogen leaves out. Using one says why, and what to do instead."""

from __future__ import annotations

from collections.abc import Callable
from typing import NoReturn

from halogen_build.support.errors import user_error


def refused(name: str, reason: str, hint: str) -> Callable[..., NoReturn]:
    """A function that is only there to explain its absence."""

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise user_error(f"{name} is not supported: {reason}.", hint)

    refuse.__name__ = name
    refuse.__doc__ = f"Not supported: {reason}."
    return refuse


Derivative, propagate_adjoints = (
    refused(name, "Halogen has no automatic differentiation", "Write the gradient as a pipeline.")
    for name in ("Derivative", "propagate_adjoints")
)
serialize_pipeline, deserialize_pipeline, deserialize_parameters = (
    refused(name, "Halogen does not serialise pipelines", "Keep the generator, or its library.")
    for name in ("serialize_pipeline", "deserialize_pipeline", "deserialize_parameters")
)
