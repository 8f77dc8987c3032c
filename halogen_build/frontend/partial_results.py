"""How the partial results of rfactor start, accumulate and merge.

An argmin must pick the same one of several equal keys as the undivided update does. Where the order
of merging does not ensure that, each partial result also holds the position of its step.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from halogen_build.analysis.associativity import ComplexProduct, Fold, Reduction, Selection
from halogen_build.frontend import definitions, terms
from halogen_build.frontend.expr import Expr
from halogen_build.frontend.var import reduction_term, variable_term
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I64, Type
from halogen_build.pipeline.function import (
    Definition,
    Function,
    ReductionDomain,
    ReductionVariable,
)
from halogen_build.pipeline.term import Term

_NO_STEP = terms.constant(I64, -1)


def _identity(op: Op, type: Type) -> Term:
    if op in (Op.MIN, Op.MAX):
        return terms.constant(type, math.inf if op is Op.MIN else -math.inf)
    return terms.constant(type, {Op.MUL: 1, Op.AND: -1}.get(op, 0))


def _read(function: Function, site: Sequence[Term]) -> list[Expr]:
    elements = enumerate(function.types)
    return [Expr(Term(Op.CALL, type, tuple(site), (function, i))) for i, type in elements]


def _beats(op: Op, new: Expr, old: Expr, on_a_tie: bool) -> Expr:
    lesser, greater = (new, old) if op is Op.MIN else (old, new)
    return lesser <= greater if on_a_tie else lesser < greater


class PartialResults:
    def __init__(
        self, definition: Definition, reduction: Reduction, function: Function, keeps_order: bool
    ) -> None:
        self.function = function
        self._original = definition.assignments[0]
        self._variables = definition.variables
        self._parts = reduction.parts
        self._keeps_order = keeps_order
        # Where the last wins, a partial result that saw no step must not win a tie.
        self._positioned = [
            part
            for part in reduction.parts
            if isinstance(part, Selection) and not (keeps_order and part.first_wins)
        ]

    def identities(self) -> list[Term]:
        types = [value.type for value in self._original.values]
        values = [terms.constant(type, 0) for type in types]
        for part in self._parts:
            if isinstance(part, ComplexProduct):
                values[part.real] = terms.constant(types[part.real], 1)
            elif isinstance(part, Fold):
                values[part.element] = _identity(part.op, types[part.element])
            elif isinstance(part, Selection):
                values[part.key] = _identity(part.op, types[part.key])
        return [*values, *(_NO_STEP for _ in self._positioned)]

    def accumulated(self) -> list[Term]:
        """The values of one step, still in terms of the original site and RVars."""
        position = Expr(terms.constant(I64, 0))
        for variable in reversed(self._variables):
            offset = Expr(reduction_term(variable)) - Expr(variable.min)
            position = position * Expr(variable.extent) + offset
        held = _read(self.function, self._original.site)[len(self._original.values) :]
        positions = [
            terms.choose(part.is_taken, position.term, old.term)
            for part, old in zip(self._positioned, held, strict=True)
        ]
        return [*self._original.values, *positions]

    def merged(self, total: Function, variables: Sequence[ReductionVariable]) -> list[Term]:
        """The values of the update that folds one partial result into the total."""
        site = list(map(variable_term, total.args))
        old, new = (
            _read(total, site),
            _read(self.function, [*site, *map(reduction_term, variables)]),
        )
        values = [each.term for each in old]
        for part in self._parts:
            if isinstance(part, Fold):
                # In this order, min and max keep a NaN that the total starts with.
                operands = (new[part.element].term, old[part.element].term)
                values[part.element] = Term(part.op, operands[0].type, operands)
            elif isinstance(part, ComplexProduct):
                (a, b), (c, d) = ([each[i] for i in part] for each in (old, new))
                values[part.real] = (a * c - b * d).term
                values[part.imaginary] = (a * d + b * c).term
            elif isinstance(part, Selection):
                wins = _beats(part.op, new[part.key], old[part.key], not part.first_wins)
                may_win = self._may_win(part, total, variables, new)
                for i in (part.key, *part.followers):
                    values[i] = terms.choose(wins.term, new[i].term, old[i].term)
                    if may_win is not None:
                        values[i] = terms.choose(may_win.term, values[i], old[i].term)
        return values

    def _may_win(
        self,
        part: Selection,
        total: Function,
        variables: Sequence[ReductionVariable],
        partial: list[Expr],
    ) -> Expr | None:
        if part not in self._positioned:
            return None
        element = len(total.types) + self._positioned.index(part)
        has_step = partial[element] >= 0
        if self._keeps_order:
            return has_step
        return has_step & (partial[element] == self._best_position(part, element, total, variables))

    def _best_position(
        self, part: Selection, element: int, total: Function, variables: Sequence[ReductionVariable]
    ) -> Expr:
        """The position of the step that the undivided update would pick, by a search of its own."""
        domain = ReductionDomain(variables[0].domain.name)
        domain.variables = [ReductionVariable(v.name, v.min, v.extent, domain) for v in variables]
        search = Function(f"{total.name}_best", self.function.location, is_inline_reduction=True)
        start = [_identity(part.op, total.types[part.key]), _NO_STEP]
        definitions.define_pure(search, total.args, start)
        site = list(map(variable_term, total.args))
        best_key, best = _read(search, site)
        partial = _read(self.function, [*site, *map(reduction_term, domain.variables)])
        key, position = partial[part.key], partial[element]
        is_preferred = position < best if part.first_wins else position > best
        wins_tie = (key == best_key) & ((best < 0) | is_preferred)
        wins = (position >= 0) & (_beats(part.op, key, best_key, on_a_tie=False) | wins_tie)
        pairs = ((key, best_key), (position, best))
        values = [terms.choose(wins.term, new.term, old.term) for new, old in pairs]
        definitions.define_update(search, site, values, domain)
        search.is_used = True
        return best
