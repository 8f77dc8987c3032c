"""Transforms the loops of one definition, and refuses whatever would race or change its result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

from halogen_build.analysis.associativity import Reduction, find_reduction
from halogen_build.ir.ops import Op
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.schedule import (
    OUTERMOST,
    Fuse,
    Loop,
    LoopStyle,
    Rename,
    Split,
    StageSchedule,
    TailStrategy,
)
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError, suggest_spelling, user_error, user_location
from halogen_build.support.limits import LOOPS

_IN_ORDER_STYLES = (LoopStyle.SERIAL, LoopStyle.UNROLLED)
_EXACT_TAILS = (TailStrategy.Auto, TailStrategy.GuardWithIf, TailStrategy.Predicate)


class LoopEditor:
    """Edits the schedule of one definition, or of one of its specializations."""

    def __init__(self, function: Function, index: int, schedule: StageSchedule) -> None:
        self.function = function
        self.index = index
        self.definition = function.definitions[index]
        self.schedule = schedule
        self.name = f"{function.name}.update({index - 1})" if index else function.name

    @cached_property
    def reduction(self) -> Reduction | None:
        return find_reduction(self.function, self.definition)

    def loop(self, name: str, directive: str) -> Loop:
        for loop in self.schedule.loops:
            if loop.name == name:
                return loop
        known = [loop.name for loop in self.schedule.loops[:-1]]
        loops = f"Its loops, innermost first, are {', '.join(known)}." if known else "It has none."
        hint = f"{loops} {self._fate_of(name) or suggest_spelling(name, known)}".strip()
        raise user_error(f"{directive}: {self.name} has no loop named {name}.", hint)

    def unused_name(self, stem: str) -> str:
        names = (f"{stem}{number}" if number > 1 else stem for number in count(1))
        return next(n for n in names if all(loop.name != n for loop in self.schedule.loops))

    def split(
        self, old: str, outer: str, inner: str, factor: Term, tail: TailStrategy, directive: str
    ) -> None:
        loop = self.loop(old, directive)
        self._check_tail(loop, tail, directive)
        if old == OUTERMOST and outer != OUTERMOST:
            # OUTERMOST has to stay, so a new loop of one iteration is split in its place.
            single = self.unused_name("single")
            one = Term(Op.CONST, factor.type, (), 1)
            self.split(OUTERMOST, OUTERMOST, single, one, TailStrategy.Auto, directive)
            self.split(single, outer, inner, factor, tail, directive)
            return
        self._replace([loop], [replace(loop, name=inner), replace(loop, name=outer)], directive)
        self.schedule.transforms.append(
            Split(old, outer, inner, factor, tail, user_location(), directive)
        )

    def fuse(self, inner: str, outer: str, fused: str) -> None:
        """The fused loop takes the place and the style of the inner one."""
        first, second = (self._movable_loop(name, "fuse") for name in (inner, outer))
        if first is second:
            raise user_error(f"fuse: {inner} of {self.name} cannot be fused with itself.")
        adjacent = [loop for loop in self.schedule.loops if loop is not second]
        adjacent.insert(adjacent.index(first) + 1, second)
        self._check_order(adjacent, "fuse")
        loop = replace(
            first,
            name=fused,
            is_reduction=first.is_reduction or second.is_reduction,
            carries_dependence=first.carries_dependence or second.carries_dependence,
        )
        self._check_race(loop, "fuse")
        self._replace([first, second], [loop], "fuse")
        self.schedule.transforms.append(Fuse(inner, outer, fused))

    def rename(self, old: str, new: str) -> None:
        loop = self._movable_loop(old, "rename")
        self._replace([loop], [replace(loop, name=new)], "rename")
        self.schedule.transforms.append(Rename(old, new))

    def reorder(self, names: Sequence[str], directive: str) -> None:
        """The loops that are named trade places among themselves, innermost first."""
        if names and names[-1] == OUTERMOST:
            names = names[:-1]
        named = [self._movable_loop(name, directive) for name in names]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise user_error(f"{directive}: {name} of {self.name} is named twice.")
        incoming = iter(named)
        loops = [next(incoming) if loop in named else loop for loop in self.schedule.loops]
        self._check_order(loops, directive)
        self.schedule.loops = loops

    def set_style(self, name: str, style: LoopStyle, directive: str) -> None:
        loop = self.loop(name, directive)
        self._check_race(replace(loop, style=style), directive)
        loop.style, loop.location = style, user_location()

    def make_atomic(self, is_trusted: bool) -> None:
        if not is_trusted and self._carrying(self.schedule.loops) and not self._is_commutative:
            raise user_error(
                f"atomic: the steps of {self.name} cannot run in any order: {self._why_ordered()}.",
                f"{self._ordered_alternative()} If the order does not matter to you, "
                "call atomic(override_associativity_test=True).",
            )
        self.schedule.is_atomic = True

    @property
    def _is_commutative(self) -> bool:
        return self.reduction is not None and self.reduction.is_commutative

    def _why_ordered(self) -> str:
        if self.reduction is None:
            return "the update is not known to be associative and commutative"
        return "their order decides which of several equal values is picked"

    def _ordered_alternative(self) -> str:
        if self.reduction is not None:
            return "rfactor can divide the work and still pick the same one."
        free = [loop.name for loop in self.schedule.loops[:-1] if not loop.carries_dependence]
        return f"Loops that may run in any order: {', '.join(free) or 'none'}."

    @staticmethod
    def _carrying(loops: Sequence[Loop]) -> list[str]:
        return [loop.name for loop in loops if loop.carries_dependence]

    def _check_order(self, loops: Sequence[Loop], directive: str) -> None:
        before, after = self._carrying(self.schedule.loops), self._carrying(loops)
        if before != after and not self.schedule.is_atomic and not self._is_commutative:
            raise user_error(
                f"{directive} would change the result of {self.name} by reordering its steps: "
                f"{self._why_ordered()}.",
                f"Keep these loops in this order, innermost first: {', '.join(before)}. "
                f"{self._ordered_alternative()}",
            )

    def _check_race(self, loop: Loop, directive: str) -> None:
        if loop.style in _IN_ORDER_STYLES or not loop.carries_dependence:
            return
        if self.schedule.is_atomic or self.schedule.allows_races:
            return
        if self._is_commutative:
            hint = "Call atomic() first, or use rfactor to give each part a result of its own."
        else:
            hint = self._ordered_alternative()
        raise user_error(
            f"{directive}: the iterations of {loop.name} in {self.name} would race, "
            f"because two of them may touch the same site of {self.function.name}.",
            f"{hint} If you know that they never do, call allow_race_conditions() first.",
        )

    def _check_tail(self, loop: Loop, tail: TailStrategy, directive: str) -> None:
        refusal = f"{directive}: TailStrategy.{tail.name} on {loop.name} of {self.name} would"
        if loop.is_reduction and tail not in _EXACT_TAILS:
            raise user_error(
                f"{refusal} change which points of its RDom are visited.",
                "An RVar takes the default tail, GuardWithIf or Predicate.",
            )
        if self.index and tail is TailStrategy.ShiftInwards:
            raise user_error(
                f"{refusal} apply the update twice to some points.",
                "Use the default tail, GuardWithIf or ShiftInwardsAndBlend.",
            )

    def _movable_loop(self, name: str, directive: str) -> Loop:
        if name == OUTERMOST:
            raise user_error(f"{directive}: Var.outermost() of {self.name} has to stay outermost.")
        return self.loop(name, directive)

    def _replace(self, old: list[Loop], new: list[Loop], directive: str) -> None:
        """Puts the new loops where the first of the old ones was."""
        loops = [loop for loop in self.schedule.loops if loop not in old[1:]]
        at = loops.index(old[0])
        loops[at : at + 1] = new
        if len(loops) - 1 > LOOPS:
            raise user_error(
                f"{directive}: {self.name} would be over the limit of {LOOPS:,} loops.",
                "Split it less often.",
            )
        for added in new:
            if sum(loop.name == added.name for loop in loops) > 1:
                raise self._name_taken(added.name, directive)
        self.schedule.loops = loops

    def _name_taken(self, name: str, directive: str) -> HalideError:
        return user_error(
            f"{directive}: {self.name} would have two loops named {name}.",
            "Give the new loop a name that none of its other loops has.",
        )

    def _fate_of(self, name: str) -> str:
        """What became of a loop that is gone."""
        for step in reversed(self.schedule.transforms):
            if isinstance(step, Split) and step.old == name:
                return f"{name} was split into {step.outer} and {step.inner}."
            if isinstance(step, Fuse) and name in (step.inner, step.outer):
                return f"{name} was fused into {step.fused}."
            if isinstance(step, Rename) and step.old == name:
                return f"{name} was renamed to {step.new}."
        if name in self.function.args:
            return f"This update does not have {name} in its own place on the left-hand side."
        return ""
