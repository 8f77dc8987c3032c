"""Checks and converts the arguments of scheduling directives."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, TypeAlias, TypeVar

from halogen_build.frontend import terms
from halogen_build.frontend.expr import to_int32
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.rdom import RDom, RVar, VarOrRVar
from halogen_build.frontend.var import Var
from halogen_build.ir.types import I32
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.term import Term
from halogen_build.pipeline.term_text import term_text
from halogen_build.support.errors import user_error

LoopVar: TypeAlias = Var | RVar | RDom | VarOrRVar
Choice = TypeVar("Choice", bound=Enum)


def loop_name(variable: object, directive: str) -> str:
    if isinstance(variable, RDom):
        variable = RVar(variable)
    if not isinstance(variable, Var | RVar | VarOrRVar):
        raise WrongTypeError(
            f"{directive}: expected a Var or an RVar, but got {variable!r}.",
            "Name each loop by its Var, and give any sizes after the loops.",
        )
    return variable.name()


def require_list(values: object, directive: str) -> Sequence[Any]:
    if not isinstance(values, list | tuple):
        raise WrongTypeError(f"{directive}: expected a list, but got {values!r}.")
    return values


def spread(arguments: Sequence[Any], named_list: object, directive: str) -> Sequence[Any]:
    """The values of a directive that takes them either one by one or in a list."""
    if named_list is not None:
        return [*arguments, *require_list(named_list, directive)]
    is_list = len(arguments) == 1 and isinstance(arguments[0], list | tuple)
    return require_list(arguments[0], directive) if is_list else arguments


def function_of(func: object, directive: str) -> Function:
    function = getattr(func, "function", None)
    if not isinstance(function, Function):
        raise WrongTypeError(f"{directive}: expected a Func, but got {func!r}.")
    return function


def choice_of(kind: type[Choice], value: object, directive: str) -> Choice:
    if not isinstance(value, kind):
        raise WrongTypeError(
            f"{directive}: expected a {kind.__name__}, but got {value!r}.",
            f"The choices are {', '.join(f'{kind.__name__}.{each.name}' for each in kind)}.",
        )
    return value


def require_uniform(term: Term, what: str, directive: str) -> Term:
    """The term, which must have one value throughout a run of the pipeline."""
    term = terms.with_pure_calls_inlined(term)
    if part := terms.varying_part([term]):
        raise user_error(
            f"{directive}: {what} depends on {term_text(part)}.",
            "It may depend only on constants, parameters, buffers and pure Funcs.",
        )
    return term


def uniform_int(value: object, what: str, directive: str, least: int | None = None) -> Term:
    """An int32 that is known on entry. One made of constants is reduced to its value."""
    term = require_uniform(to_int32(value, f"{what} of {directive}"), what, directive)
    known = terms.as_int(term)
    if known is None:
        return term
    if least is not None and known < least:
        raise user_error(f"{directive}: {what} is {known}, but it must be at least {least}.")
    return terms.constant(I32, known)


def bind_overload(
    directive: str,
    forms: Sequence[str],
    options: Mapping[str, Enum],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> tuple[list[Any], dict[str, Any]]:
    """Matches a call to one of several forms, each a string of the names that it requires.

    Options follow the required arguments, and are told from them by their enum types.
    """
    positional, named, chosen = list(args), dict(kwargs), dict(options)
    for name, default in reversed(list(options.items())):
        if name in named:
            chosen[name] = choice_of(type(default), named.pop(name), directive)
        elif positional and isinstance(positional[-1], type(default)):
            chosen[name] = positional.pop()
    for names in map(str.split, forms):
        rest = names[len(positional) :]
        if len(positional) <= len(names) and sorted(rest) == sorted(named):
            return [*positional, *(named[name] for name in rest)], chosen
    optional = [f"{name}={default}" for name, default in options.items()]
    calls = [f"    {directive}({', '.join([*form.split(), *optional])})" for form in forms]
    raise WrongTypeError(
        f"{directive}: these arguments match none of its forms.", "\n".join(["They are:", *calls])
    )
