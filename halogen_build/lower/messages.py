"""Run-time messages, in the format that halogen_fail and halogen_print take."""

from __future__ import annotations

from collections.abc import Iterable

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Call, Check, ErrorCode
from halogen_build.ir.types import F64, HANDLE

Part = str | Node


def formatted(graph: Graph, parts: Iterable[Part]) -> tuple[str, tuple[Node, ...]]:
    """A format, and the values for it."""
    text, details = "", []
    for part in parts:
        if isinstance(part, str) or part.op is Op.STRING:
            text += (part if isinstance(part, str) else part.payload).replace("%", "%%")
            continue
        type = part.type
        if type.is_float:
            text += "%e" if type is F64 else "%f"
        elif type is HANDLE:
            text += "%p"
        else:
            text += "%b" if type.is_bool else "%d" if type.is_signed else "%u"
        details.append(graph.cast(F64, part) if type.is_float else part)
    return text, tuple(details)


def check(graph: Graph, condition: Node, code: ErrorCode, *parts: Part) -> Block:
    """A check with the parts as its message, or nothing if the condition is known to hold."""
    return () if condition.constant else (Check(condition, code, *formatted(graph, parts)),)


def print_line(graph: Graph, parts: Iterable[Part]) -> Call:
    text, details = formatted(graph, [*parts, "\n"])
    return Call("halogen_print", (graph.string(text), graph.words(details)))


def at(location: object) -> str:
    """Words that point at a line, if it is known."""
    return f" at {location}" if location else ""


def spaced(parts: Iterable[Part]) -> list[Part]:
    return [each for part in parts for each in (" ", part)][1:]


def require(graph: Graph, condition: Node, message: Iterable[Part]) -> Block:
    code = ErrorCode.REQUIREMENT_FAILED
    return check(graph, condition, code, "requirement failed: ", *spaced(message))
