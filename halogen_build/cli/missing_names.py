"""What a user probably meant by an attribute that one of our objects lacks."""

from __future__ import annotations

import re
from enum import EnumMeta
from types import ModuleType

import halogen_build.api as api
from halogen_build.frontend.expr import Operand
from halogen_build.frontend.generator_fields import Field
from halogen_build.support.errors import suggest_spelling

# What NumPy, C++ and other libraries call our functions.
_FOREIGN_NAMES = {
    "where": "select",
    "clip": "clamp",
    "astype": "cast",
    "power": "pow",
    "arctan": "atan",
    "arctan2": "atan2",
    "fabs": "abs",
    "Image": "Buffer",
    "UInt8": "UInt(8)",
}
_CASTS = {"float": "Float", "int": "Int", "uint": "UInt"}


def advice_for_attribute(owner: object, name: str) -> str:
    if isinstance(owner, ModuleType) and owner.__name__ == "halogen_build":
        return _advice_for_module(name)
    members = [each for each in dir(owner) if not each.startswith("_")]
    if isinstance(owner, EnumMeta):
        members = list(owner.__members__)
        return suggest_spelling(name, members) or f"It has {', '.join(members)}."
    return _on_another_object(owner, name) or suggest_spelling(name, members)


def _advice_for_module(name: str) -> str:
    if name in _FOREIGN_NAMES:
        return f"Use hl.{_FOREIGN_NAMES[name]}."
    if match := re.fullmatch(r"(float|int|uint)(8|16|32|64)", name.lower()):
        type = f"hl.{_CASTS[match[1]]}({match[2]})"
        return f"The type is {type}, and a cast to it is hl.cast({type}, value)."
    return _in_a_namespace(name) or suggest_spelling(name, api.__all__)


def _in_a_namespace(name: str) -> str:
    enums = [each for each in api.__all__ if isinstance(getattr(api, each), EnumMeta)]
    spellings = [f"hl.{each}.{name}" for each in enums if name in getattr(api, each).__members__]
    if callable(getattr(api.BoundaryConditions, name, None)) and name.islower():
        spellings.append(f"hl.BoundaryConditions.{name}")
    return f"Did you mean {' or '.join(spellings)}?" if spellings else ""


def _on_another_object(owner: object, name: str) -> str:
    """The name exists, but belongs to something nearby."""
    if isinstance(owner, api.Generator):
        if name == "get_target":
            return "Use self.target()."
        if isinstance(getattr(type(owner), "__annotations__", {}).get(name), Field):
            return f"Declare it with = in place of the colon: {name} = hl.Input(...)."
    if owner is api.Target:
        return _in_a_namespace(name)
    if isinstance(owner, api.Func | api.ImageParam) and name in ("shape", "dtype", "ndim"):
        own = {"shape": "dim(i).extent()", "dtype": "type()", "ndim": "dimensions()"}[name]
        is_shape_of_func = name == "shape" and isinstance(owner, api.Func)
        return _no_shape(owner.name()) if is_shape_of_func else f"Use {owner.name()}.{own}."
    if isinstance(owner, api.Func) and hasattr(api.OutputImageParam, name):
        return _no_shape(owner.name(), name)
    if isinstance(owner, api.OutputImageParam) and hasattr(api.Dimension, name):
        return f"That belongs to one dimension, as in {owner.name()}.dim(0).{name}(...)."
    if isinstance(owner, api.ImageParam) and hasattr(api.Func, name):
        return f"An input is not computed. To schedule a copy of it, use {owner.name()}.in_()."
    if isinstance(owner, api.Stage) and hasattr(api.Func, name):
        return f"{name} applies to all of a Func's definitions, so call it on the Func."
    if isinstance(owner, api.FuncRef) and hasattr(api.Func, name):
        return f"Call it on the Func, with no coordinates: {owner.function.name}.{name}(...)."
    if isinstance(owner, Operand) and (function := _FOREIGN_NAMES.get(name, name)) in api.__all__:
        return f"Use the function hl.{function}."
    return ""


def _no_shape(func: str, member: str = "dim") -> str:
    return (
        "A Func is defined everywhere, so it has no size. Ask an input, or for an output use "
        f"{func}.output_buffer().{member}(...)."
    )
