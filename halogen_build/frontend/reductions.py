"""Inline reductions: each makes a small Func that is computed wherever its value is used."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

from halogen_build.frontend import terms
from halogen_build.frontend.definitions import define_pure, define_update, only_domain
from halogen_build.frontend.expr import Expr, ExprLike, to_term
from halogen_build.frontend.func_ref import FuncRef
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.rdom import RDom, RVar
from halogen_build.frontend.var import fresh_variable_name, variable_term
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function, ReductionDomain
from halogen_build.pipeline.term import Term, rewrite_terms
from halogen_build.support.errors import user_error, user_location

Result = TypeVar("Result", covariant=True)


class _Reduction:
    """The Func of one inline reduction. Its coordinates are the variables that stay free."""

    def __init__(self, name: str, domain: ReductionDomain | None, value: Term) -> None:
        domain = domain or only_domain(list(postorder([value])), f"The argument of {name}")
        if domain is None:
            raise user_error(
                f"The argument of {name} uses no RDom, so there is nothing to reduce over.",
                "Use one in it, or pass one as the first argument.",
            )
        self.domain = domain
        self.function = Function(name, user_location(), is_inline_reduction=True)
        self.free: dict[object, tuple[str, Term]] = {}  # The name inside, and the term outside.
        self.value, *self.predicates = rewrite_terms([value, *domain.predicates], self._bind)

    def _bind(self, term: Term) -> Term:
        if term.op is Op.VAR:
            self.free.setdefault(term.payload, (term.payload, term))
        elif term.op is Op.RVAR and term.payload.domain is not self.domain:
            if term.payload not in self.free:
                self.free[term.payload] = fresh_variable_name(term.payload.name), term
            return variable_term(self.free[term.payload][0])
        return term

    def define(self, initial: list[Term], step: Callable[[list[Term]], list[Term]]) -> list[Expr]:
        """Starts from the initial values, and applies the step at each point of the domain."""
        names = [name for name, _ in self.free.values()]
        site = [variable_term(name) for name in names]
        define_pure(self.function, names, initial)
        updated = step(FuncRef(self.function, site).element_terms())
        define_update(self.function, site, updated, self.domain, self.predicates)
        outside = FuncRef(self.function, [term for _, term in self.free.values()])
        return [Expr(term) for term in outside.element_terms()]

    def fold(self, op: Op, identity: float) -> Expr:
        def step(so_far: list[Term]) -> list[Term]:
            # A NaN gives the second operand of min and max, so this order skips it.
            is_extreme = op in (Op.MIN, Op.MAX)
            operands = (self.value, *so_far) if is_extreme else (*so_far, self.value)
            return [terms.binary(op, *operands)]

        return self.define([terms.constant(self.value.type, identity)], step)[0]

    def search(self, worst: float) -> tuple[Expr, ...]:
        """The coordinates and the value of the first point that is furthest from the worst."""
        here = [*(RVar(variable).term for variable in self.domain.variables), self.value]

        def step(best: list[Term]) -> list[Term]:
            pair = (best[-1], self.value) if worst < 0 else (self.value, best[-1])
            is_better = terms.binary(Op.LT, *pair)
            return [terms.choose(is_better, new, old) for new, old in zip(here, best, strict=True)]

        origin = [terms.constant(I32, 0) for _ in self.domain.variables]
        return tuple(self.define([*origin, terms.constant(self.value.type, worst)], step))


class Reducer(Protocol[Result]):
    def __call__(
        self,
        *args: ExprLike | str,
        rdom: RDom | None = None,
        expr: ExprLike | None = None,
        name: str = "",
    ) -> Result:
        """Called as (expr, name) or (rdom, expr, name), where the name is optional."""


def _reducer(default_name: str, finish: Callable[[_Reduction], Result]) -> Reducer[Result]:
    def reduce(
        *args: ExprLike | str,
        rdom: RDom | None = None,
        expr: ExprLike | None = None,
        name: str = "",
    ) -> Result:
        given: list[object] = [each for each in (rdom, *args, expr) if each is not None]
        names = [each for each in given if isinstance(each, str)]
        domain = None
        match [each for each in given if not isinstance(each, str)]:
            case [value]:
                pass
            case [RDom() as over, value]:
                domain = over.domain()
            case _:
                raise WrongTypeError(
                    f"{default_name} takes a value, or an RDom and a value.",
                    f"The value uses the RDom, as in hl.{default_name}(f[x + r, y]).",
                )
        return finish(_Reduction(name or [*names, default_name][0], domain, to_term(value)))

    return reduce


sum = _reducer("sum", lambda reduction: reduction.fold(Op.ADD, 0))
product = _reducer("product", lambda reduction: reduction.fold(Op.MUL, 1))
minimum = _reducer("minimum", lambda reduction: reduction.fold(Op.MIN, math.inf))
maximum = _reducer("maximum", lambda reduction: reduction.fold(Op.MAX, -math.inf))
argmin = _reducer("argmin", lambda reduction: reduction.search(math.inf))
argmax = _reducer("argmax", lambda reduction: reduction.search(-math.inf))
