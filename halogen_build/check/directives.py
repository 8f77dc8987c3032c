"""Lists the directives that a generator calls, and runs it again with some of them left out."""

from __future__ import annotations

import linecache
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import Any, NamedTuple

from halogen_build.frontend import hints, terms
from halogen_build.frontend.expr import Expr, ExprLike, to_term
from halogen_build.frontend.func_schedule import FuncScheduling
from halogen_build.frontend.gpu_directives import GpuDirectives
from halogen_build.frontend.loop_directives import LoopDirectives
from halogen_build.frontend.stage import Stage
from halogen_build.ir.ops import Op
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError, Location, user_location

PROMISE = "unsafe_promise_clamped"

# The rest of a schedule is built on what these return, or they change no code. Without
# compute_root, a long chain of stencils would be inlined into more code than can be compiled.
_ALWAYS_KEPT = (
    *("update", "in_", "clone_in", "compute_root", "compute_inline"),
    *("set_estimate", "set_estimates", "copy_to_host", "copy_to_device"),
)


class Directive(NamedTuple):
    name: str
    stage: str  # Empty for a promise.
    location: Location | None
    source: str = ""

    def __str__(self) -> str:
        call = f"{self.stage}.{self.name}" if self.stage else self.name
        return f"{call} at {self.location}" if self.location else call


def build_without(
    build: Callable[[], Program], dropped: Collection[int]
) -> tuple[Program, list[Directive]]:
    """Directives are numbered as they are called. Those that need a dropped one are dropped too."""
    filter = _Filter(dropped)
    with ExitStack() as stack:
        for owner in (LoopDirectives, GpuDirectives, FuncScheduling):
            for name, method in list(vars(owner).items()):
                if isinstance(method, FunctionType) and not name.startswith("_"):
                    stack.enter_context(_replaced(owner, name, filter.directive(name, method)))
        stack.enter_context(_replaced(hints, "_marked", filter.hint(hints._marked)))
        program = build()
    return program, [_with_source(each, program) for each in filter.seen]


@contextmanager
def _replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)


class _Filter:
    def __init__(self, dropped: Collection[int]) -> None:
        self._dropped = dropped
        self._is_inside = False  # One directive may call another.
        self.seen: list[Directive] = []

    def _keeps(self, name: str, stage: str) -> bool:
        self.seen.append(Directive(name, stage, user_location()))
        return len(self.seen) - 1 not in self._dropped

    def directive(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def filtered(receiver: Any, *args: Any, **kwargs: Any) -> Any:
            if self._is_inside:
                return method(receiver, *args, **kwargs)
            self._is_inside = True
            try:
                if name in _ALWAYS_KEPT or self._keeps(name, receiver.name()):
                    return method(receiver, *args, **kwargs)
                return _in_place_of(name, receiver)
            except HalideError:
                if name in _ALWAYS_KEPT or not self._dropped:
                    raise
                return _in_place_of(name, receiver)
            finally:
                self._is_inside = False

        return filtered

    def hint(self, marked: Callable[..., Expr]) -> Callable[..., Expr]:
        """A promise that is dropped becomes the clamp that it stood for."""

        def filtered(op: Op, value: ExprLike, *others: Term) -> Expr:
            if op is not Op.PROMISE_CLAMPED or self._keeps(PROMISE, ""):
                return marked(op, value, *others)
            low, high = others
            return Expr(terms.binary(Op.MAX, terms.binary(Op.MIN, to_term(value), high), low))

        return filtered


def _in_place_of(name: str, receiver: Any) -> Any:
    if name == "compute_at":
        return receiver.compute_root()
    if name == "specialize":
        editor = receiver._editor(name)
        return Stage.of(editor.function, editor.index, editor.schedule.branch())
    return receiver


def _with_source(directive: Directive, program: Program) -> Directive:
    if directive.location is None:
        return directive
    file, line = directive.location
    lines = linecache.getlines(file) or program.schedule_source.splitlines()
    return directive._replace(source="".join(lines[line - 1 : line]).strip())
