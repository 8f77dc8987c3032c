"""Calls the methods that a user's generator defines, and notices those that cannot be called."""

from __future__ import annotations

import warnings
from types import FunctionType

from halogen_build.support.errors import HalideError, Location


def _location(method: FunctionType) -> Location:
    return Location(method.__code__.co_filename, method.__code__.co_firstlineno)


def call_method(generator: object, name: str) -> None:
    method = getattr(generator, name)
    try:
        method()
    except TypeError as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise  # It came from inside the method.
        raise HalideError(
            f"{name} must be a method that takes self and nothing else.",
            _location(method) if hasattr(method, "__code__") else None,
            f"Write `def {name}(self):`. Inputs and params are attributes of self.",
        ) from None


def misspelt_method(generator: object, name: str) -> tuple[str, Location] | None:
    """A method of the user's that is named nearly so, and that none of the others mentions."""
    own = (base for base in type(generator).__mro__ if not base.__module__.startswith("halogen_"))
    methods = {k: v for base in own for k, v in vars(base).items() if isinstance(v, FunctionType)}
    mentioned = {word for method in methods.values() for word in method.__code__.co_names}
    unused = {
        each.lower(): each
        for each in methods
        if each not in mentioned and name not in each and abs(len(each) - len(name)) <= 1
        if each not in ("generate", "configure", "__init__")
    }
    if not unused:
        return None
    import difflib

    near = [unused[each] for each in difflib.get_close_matches(name, unused, n=1, cutoff=0.8)]
    return (near[0], _location(methods[near[0]])) if near else None


def warn_of_misspelt_schedule(generator: object) -> None:
    """The library would be right, but slow."""
    if near := misspelt_method(generator, "schedule"):
        message = f"{near[0]} is never called. Did you mean schedule?"
        warnings.warn_explicit(message, RuntimeWarning, *near[1])
