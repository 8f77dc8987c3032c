"""Expressions exactly as the user wrote them: typed, but neither simplified nor interned."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from halogen_build.ir.ops import Op
from halogen_build.ir.types import Type
from halogen_build.ir.walk import postorder


@dataclass(slots=True, eq=False, repr=False)
class Term:
    """An immutable node of an expression. Operands already have the types that the Op asks for."""

    op: Op
    type: Type
    args: tuple[Term, ...] = ()
    payload: Any = None


class TargetQuery(NamedTuple):
    """A constant that depends on the target, which answers it with Target.answer."""

    question: str  # "arch", "os", "feature", "bits" or "vector_size"
    subject: Any = None  # The TargetArch, TargetOS, TargetFeature or Type asked about.


def rewrite_terms(roots: Iterable[Term], replace: Callable[[Term], Term]) -> list[Term]:
    """Rebuilds the terms from the leaves up, passing each rebuilt term through replace."""
    roots = list(roots)
    done: dict[Term, Term] = {}
    for term in postorder(roots):
        args = tuple(done[arg] for arg in term.args)
        same = args == term.args
        done[term] = replace(term if same else Term(term.op, term.type, args, term.payload))
    return [done[root] for root in roots]
