"""Adds what would work to the errors that Python itself raises in a generator file."""

from __future__ import annotations

import inspect
import re
import traceback
from collections.abc import Callable
from types import FrameType, FunctionType, MethodType, ModuleType
from typing import Any

import halogen_build.api as api
from halogen_build.cli.missing_names import advice_for_attribute
from halogen_build.support.errors import suggest_spelling

_IMPORT = "Import it as `import halogen_build as hl`."
_CALL_IT = "Something here is a method or a class: call it, with round brackets."

# By a pattern for the message, or for the message and then the line of source.
_ADVICE = {
    r"No module named '(halide|halogen)'": _IMPORT,
    r"'method' object is not subscriptable|'type' object does not support item": _CALL_IT,
    r"__init_subclass__\(\) takes no keyword": 'Write `class Blur(hl.Generator, name="blur")`.',
    r"'Type' object is not callable": "To convert a value, use hl.cast(type, value).",
    r"does not support ufuncs": "Use Halogen's functions, such as hl.sqrt, in place of NumPy's.",
    r"only integers, slices": "To read an array at an Expr, wrap it: hl.Buffer(array)[x].",
    r"non-iterable Var object": 'To make several Vars, write x, y = hl.vars("x y").',
    r"can only concatenate tuple": 'hl.vars gives a tuple. For one Var, write x = hl.Var("x").',
    r"'Param' object is not subscriptable": "An Input with no number of dimensions is a scalar. "
    "Declare a buffer as hl.Input(type, 2).",
    r"'GeneratorParam'": "Read a param from the running generator, as self.NAME.",
    r"SyntaxError.*\n.*\.(async|in)\(": "Python reserves that word: write async_() or in_().",
    r"cannot assign to function call": "A Func takes its coordinates in square brackets: f[x, y].",
}


def explain(error: BaseException, source: str) -> tuple[str, str]:
    """The message and a hint. `source` is the user's line that failed."""
    text = error.msg if isinstance(error, SyntaxError) else ""
    message = f"{type(error).__name__}: {text}" if text else _python_text(error)
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, AttributeError) and _is_plainly_missing(error):
        return _missing_attribute(error.obj, str(error.name), frames)
    if isinstance(error, NameError) and error.name:
        return message, _undefined_name(error.name, frames[-1])
    if isinstance(error, TypeError) and (explained := _wrong_arguments(str(error), frames)):
        return explained
    found = (hint for key, hint in _ADVICE.items() if re.search(key, f"{message}\n{source}"))
    return message, next(found, "")


def _python_text(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error)).strip()


def _is_plainly_missing(error: AttributeError) -> bool:
    """Any other message is one that somebody wrote, and says more than ours would."""
    text = str(error)
    is_pythons = text == error.name or text.endswith(f"has no attribute '{error.name}'")
    return is_pythons and error.obj is not None


def _missing_attribute(owner: Any, name: str, frames: list[FrameType]) -> tuple[str, str]:
    hint = advice_for_attribute(owner, name)
    if isinstance(owner, ModuleType):
        names = [pair for frame in frames[:-3:-1] for pair in frame.f_globals.items()]
        aliases = (key for key, value in names if value is owner)
        is_boundary = owner is api.BoundaryConditions
        subject = "BoundaryConditions" if is_boundary else next(aliases, owner.__name__)
        hint = f"This is Halide, not Halogen. {_IMPORT}" if owner.__name__ == "halide" else hint
    elif isinstance(owner, MethodType | FunctionType):
        subject, hint = f"The method {owner.__name__}", f"Call it first: {owner.__name__}()."
    elif isinstance(owner, api.Func | api.OutputImageParam | api.Stage):
        subject = f"The {type(owner).__name__} {owner.name()}"
    elif isinstance(owner, api.Generator):
        subject = f"The generator {type(owner).__name__}"
        hint = hint or _kept_in_self(name, owner)
    else:
        subject = owner.__name__ if isinstance(owner, type) else f"This {type(owner).__name__}"
    return f"{subject} has no attribute {name}.", hint


def _undefined_name(name: str, frame: FrameType) -> str:
    for variable, value in frame.f_locals.items():
        if isinstance(value, api.Generator):
            if hasattr(value, name):
                return f"Did you mean {variable}.{name}?"
            if frame.f_code.co_name != "generate" and (hint := _kept_in_self(name, value)):
                return hint
    if name == "hl":
        return _IMPORT
    if name in api.__all__:
        return f"Did you mean hl.{name}?"
    if re.fullmatch("[xyzcw][oi]?", name):
        return f'If it is a Var, make it first: {name} = hl.Var("{name}").'
    return suggest_spelling(name, [*frame.f_locals, *frame.f_globals])


def _kept_in_self(name: str, generator: api.Generator) -> str:
    code = getattr(generator.generate, "__code__", None)
    if code is None or name not in code.co_varnames + code.co_cellvars:
        return ""
    return f"{name} is local to generate. Keep it there with self.{name} = {name}, and use that."


def _wrong_arguments(text: str, frames: list[FrameType]) -> tuple[str, str] | None:
    """Python names the class that defines a method, and does not say what the method takes."""
    match = re.match(r"([\w.]+)\(\) ((?:got|missing|takes) .*)", text)
    if not match or not (function := _function_named(match[1])):
        return None
    if any(frame.f_globals.get(match[1], function) is not function for frame in frames[-1:]):
        return None  # The user has a function of that name too.
    name = match[1].removesuffix(".__init__").rpartition(".")[2]
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    # Python's counts include self.
    fault = "is given too many arguments" if match[2].startswith("takes") else match[2]
    fault = re.sub(r"^missing \d+ required \S+ arguments?:", "is missing", fault)
    keyword = re.search(r"unexpected keyword argument '(\w+)'", fault)
    spelling = suggest_spelling(keyword[1], [p.name for p in parameters]) if keyword else ""
    fault = f"has no argument named {keyword[1]}" if keyword else fault.replace("'", "")
    form = ", ".join(map(_parameter_text, parameters))
    return f"{name} {fault}.", f"{spelling} It is called as {name}({form}).".strip()


def _function_named(qualified_name: str) -> Callable[..., Any] | None:
    public = [getattr(api, name) for name in api.__all__]
    owners = [base for each in public if isinstance(each, type) for base in each.__mro__]
    members = [
        member for owner in [*owners, api.BoundaryConditions] for member in vars(owner).values()
    ]
    functions = (each for each in [*public, *members] if isinstance(each, FunctionType))
    return next((each for each in functions if each.__qualname__ == qualified_name), None)


def _parameter_text(parameter: inspect.Parameter) -> str:
    bare = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
    return bare if parameter.default is parameter.empty else f"{bare}=..."
