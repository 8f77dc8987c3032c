"""Copies a Program, so that later edits of its Funcs leave the copy alone."""

from __future__ import annotations

import dataclasses
from typing import Any

from halogen_build.pipeline.program import Program


def snapshot(program: Program) -> Program:
    """A deep copy, made without recursion through the expressions. Bound values are shared."""
    copies: dict[int, Any] = {}
    unfilled: list[Any] = []

    def copy(value: Any) -> Any:
        if hasattr(value, "__dataclass_fields__"):
            if id(value) not in copies:
                copies[id(value)] = object.__new__(value.__class__)
                unfilled.append(value)
            return copies[id(value)]
        if isinstance(value, dict):
            return {copy(key): copy(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return getattr(value, "_make", value.__class__)(map(copy, value))
        return value

    result: Program = copy(program)
    while unfilled:
        original = unfilled.pop()
        for field in dataclasses.fields(original):
            object.__setattr__(
                copies[id(original)], field.name, copy(getattr(original, field.name))
            )
    return result
