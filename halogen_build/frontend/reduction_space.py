"""The RVar loops of an update after its splits and fuses, seen as a domain of their own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from halogen_build.analysis.loop_editor import LoopEditor
from halogen_build.frontend import terms
from halogen_build.frontend.expr import Expr
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.pipeline.function import ReductionDomain, ReductionVariable
from halogen_build.pipeline.schedule import Fuse, Rename, Split
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error

Transform = Split | Fuse | Rename


class _Range(NamedTuple):
    min: Expr
    extent: Expr

    def holding(self, offset: Expr) -> Expr:
        """The coordinate at an offset that is known to be below the extent."""
        ends = (self.min.term, (self.min + self.extent - 1).term)
        return Expr(Term(Op.PROMISE_CLAMPED, I32, ((self.min + offset).term, *ends)))


def _from_zero(extent: Expr) -> _Range:
    known = terms.as_int(extent.term)
    return _Range(Expr(0), extent if known is None else Expr(known))


def _at_least_zero(extent: Expr) -> Expr:
    return Expr(terms.binary(Op.MAX, extent.term, terms.constant(I32, 0)))


def _inputs(step: Transform) -> list[str]:
    return [step.inner, step.outer] if isinstance(step, Fuse) else [step.old]


def _outputs(step: Transform) -> list[str]:
    if isinstance(step, Split):
        return [step.inner, step.outer]
    return [step.fused if isinstance(step, Fuse) else step.new]


class ReductionSpace:
    def __init__(self, editor: LoopEditor) -> None:
        self._variables = editor.definition.variables
        self._steps: list[tuple[Transform, list[_Range]]] = []
        self.pure_transforms: list[Transform] = []
        ranges = {v.name: _Range(Expr(v.min), Expr(v.extent)) for v in self._variables}
        for step in editor.schedule.transforms:
            used = [ranges.pop(name) for name in _inputs(step) if name in ranges]
            if not used:
                self.pure_transforms.append(step)
                continue
            if len(used) < len(_inputs(step)):
                raise user_error(
                    f"rfactor: {_outputs(step)[0]} of {editor.name} fuses an RVar with a Var.",
                    "Call rfactor first, and fuse the loops of the Func that it returns.",
                )
            self._steps.append((step, used))
            ranges.update(zip(_outputs(step), _ranges_after(step, used), strict=True))
        # In loop order, innermost first.
        self.ranges = {v.name: ranges[v.name] for v in editor.schedule.loops if v.is_reduction}
        self.pure_names = [name for step in self.pure_transforms for name in _outputs(step)]

    def new_variables(self, names: Sequence[str]) -> list[ReductionVariable]:
        """A new RDom over some of the loops."""
        domain = ReductionDomain(self._variables[0].domain.name, is_used=True)
        for name in names:
            low, extent = self.ranges[name]
            domain.variables.append(ReductionVariable(name, low.term, extent.term, domain))
        return list(domain.variables)

    def is_within(self, name: str, value: Term) -> Term:
        low, extent = self.ranges[name]
        return ((low <= Expr(value)) & (Expr(value) < low + extent)).term

    def original_point(
        self, loop_values: Mapping[str, Term]
    ) -> tuple[dict[ReductionVariable, Term], list[Term]]:
        """The original RVars in terms of the loops, and the conditions for being inside them."""
        values = {name: Expr(term) for name, term in loop_values.items()}
        guards = []
        for step, used in reversed(self._steps):
            made = [values.pop(name) for name in _outputs(step)]
            if isinstance(step, Split):
                offset = made[1] * Expr(step.factor) + made[0]
                if terms.as_int((used[0].extent % Expr(step.factor)).term) != 0:
                    guards.append((offset < used[0].extent).term)
                values[step.old] = used[0].holding(offset)
            elif isinstance(step, Fuse):
                values[step.inner] = used[0].holding(made[0] % used[0].extent)
                values[step.outer] = used[1].holding(made[0] / used[0].extent)
            else:
                values[step.old] = made[0]
        return {variable: values[variable.name].term for variable in self._variables}, guards


def _ranges_after(step: Transform, used: list[_Range]) -> list[_Range]:
    if isinstance(step, Split):
        factor = Expr(step.factor)
        return [_from_zero(factor), _from_zero((used[0].extent + (factor - 1)) / factor)]
    if isinstance(step, Fuse):
        return [_from_zero(_at_least_zero(used[0].extent) * _at_least_zero(used[1].extent))]
    return used
