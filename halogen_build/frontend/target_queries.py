"""Constants that depend on the target, for pipelines that are defined before it is known."""

from __future__ import annotations

from enum import Enum

from halogen_build.frontend.expr import Expr
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.type import Type, value_type
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, I32
from halogen_build.pipeline.term import TargetQuery, Term
from halogen_build.support.target_names import TargetArch, TargetFeature, TargetOS


def _whether(question: str, subject: object, expected: type[Enum]) -> Expr:
    if not isinstance(subject, expected):
        raise WrongTypeError(f"Expected a member of hl.{expected.__name__}, but got {subject!r}.")
    return Expr(Term(Op.TARGET, BOOL, (), TargetQuery(question, subject)))


def target_arch_is(arch: TargetArch) -> Expr:
    return _whether("arch", arch, TargetArch)


def target_os_is(os: TargetOS) -> Expr:
    return _whether("os", os, TargetOS)


def target_has_feature(feature: TargetFeature) -> Expr:
    return _whether("feature", feature, TargetFeature)


def target_bits() -> Expr:
    return Expr(Term(Op.TARGET, I32, (), TargetQuery("bits")))


def target_natural_vector_size(type: Type) -> Expr:
    return Expr(Term(Op.TARGET, I32, (), TargetQuery("vector_size", value_type(type))))
