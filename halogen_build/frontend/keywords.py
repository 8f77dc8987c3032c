"""Halide overloads some functions, and each overload has a keyword of its own for one argument."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from halogen_build.frontend.python_errors import WrongTypeError

Function = TypeVar("Function", bound=Callable[..., Any])


def also_spelt(**parameters: str) -> Callable[[Function], Function]:
    """Each keyword here may be used in place of the parameter that it is set to."""

    def decorate(function: Function) -> Function:
        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            renamed = {parameters.get(key, key): value for key, value in kwargs.items()}
            if len(renamed) < len(kwargs):
                raise WrongTypeError(f"Two of these name the same argument: {', '.join(kwargs)}.")
            return function(*args, **renamed)

        return cast(Function, call)

    return decorate
