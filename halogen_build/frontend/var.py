"""Pure variables."""

from __future__ import annotations

from halogen_build.frontend.expr import Operand
from halogen_build.frontend.naming import assigned_name, checked_name, next_number, words_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.pipeline.function import ReductionVariable
from halogen_build.pipeline.schedule import OUTERMOST
from halogen_build.pipeline.term import Term

PLACEHOLDER = "_"


def variable_term(name: str) -> Term:
    return Term(Op.VAR, I32, (), name)


def reduction_term(variable: ReductionVariable) -> Term:
    return Term(Op.RVAR, I32, (), variable)


def fresh_variable_name(stem: str) -> str:
    """A name that no other nameless Var has, and that differs from the stem itself."""
    return f"{stem}${next_number(f'Var {stem}') + 1}"


def implicit_index(name: str) -> int:
    """2 for the implicit variable _2, and -1 for a name that is not such a variable."""
    return int(name[1:]) if name.startswith("_") and name[1:].isdecimal() else -1


class Var(Operand):
    """An int32 coordinate. Vars with the same name are the same Var."""

    __slots__ = ("_term",)

    def __init__(self, name: str | None = None) -> None:
        name = checked_name(name, "a Var")
        self._term = variable_term(name or fresh_variable_name(assigned_name() or "v"))

    @property
    def term(self) -> Term:
        return self._term

    def name(self) -> str:
        return str(self._term.payload)

    def same_as(self, other: Var) -> bool:
        return self.name() == other.name()

    def is_placeholder(self) -> bool:
        return self.name() == PLACEHOLDER

    def is_implicit(self) -> bool:
        return self.implicit_index() >= 0

    def implicit_index(self) -> int:
        return 0 if self.is_placeholder() else implicit_index(self.name())

    @staticmethod
    def implicit(index: int) -> Var:
        return Var(f"_{index}")

    @staticmethod
    def outermost() -> Var:
        """Names a loop of one iteration around all the others."""
        return Var(OUTERMOST)

    def __str__(self) -> str:
        return self.name()

    def __repr__(self) -> str:
        return f"<halide.Var '{self.name()}'>"


def vars(names: str) -> tuple[Var, ...]:
    """A Var for each word: x, y = hl.vars("x y")."""
    return tuple(Var(name) for name in words_of(names, "vars"))


_ = Var(PLACEHOLDER)
_0, _1, _2, _3, _4, _5, _6, _7, _8, _9 = (Var.implicit(index) for index in range(10))
