"""Walks over expression graphs. They use no recursion, so depth is no limit."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

Value = TypeVar("Value", bound="HasOperands")


class HasOperands(Protocol):
    @property
    def args(self: Value) -> Sequence[Value]: ...


def postorder(
    roots: Iterable[Value], skip: Callable[[Value], object] | None = None
) -> Iterator[Value]:
    """Each reachable value once, after its operands. Skipped values are not entered either."""
    seen: set[Value] = set()
    stack: list[tuple[Value | None, Iterator[Value]]] = [(None, iter(roots))]
    while stack:
        parent, operands = stack[-1]
        for value in operands:
            if value in seen or (skip is not None and skip(value)):
                continue
            seen.add(value)
            if value.args:
                stack.append((value, iter(value.args)))
                break
            yield value
        else:
            stack.pop()
            if parent is not None:
                yield parent
