"""The directives that shape the loops of one definition. Func and Stage both have them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from halogen_build.analysis.calls import branches_of
from halogen_build.analysis.loop_editor import LoopEditor
from halogen_build.analysis.term_facts import TermFacts
from halogen_build.frontend import terms
from halogen_build.frontend.changes import note_change
from halogen_build.frontend.directive_arguments import (
    LoopVar,
    bind_overload,
    choice_of,
    function_of,
    loop_name,
    require_list,
    require_uniform,
    spread,
    uniform_int,
)
from halogen_build.frontend.expr import ExprLike, to_condition
from halogen_build.frontend.loop_level import LoopLevel, level_of
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.var import Var
from halogen_build.ir.types import BOOL
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.schedule import (
    ComputeWith,
    Level,
    LoopAlignStrategy,
    LoopStyle,
    Partition,
    Prefetch,
    PrefetchBoundStrategy,
    Specialization,
    TailStrategy,
)
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error, user_location
from halogen_build.support.limits import SPECIALIZATIONS

if TYPE_CHECKING:
    from typing_extensions import Self

    from halogen_build.frontend.stage import Stage

Alignment = LoopAlignStrategy | Sequence[tuple[LoopVar, LoopAlignStrategy]]

_TILE_FORMS = (
    "x y xo yo xi yi xfactor yfactor",
    "x y xi yi xfactor yfactor",
    "previous outers inners factors",
    "previous inners factors",
)
_PREFETCH_FORMS = tuple(
    f"{source} at from{offset}" for source in ("func", "image") for offset in ("", " offset")
)


class LoopDirectives:
    """On a Func, these schedule its pure definition. Each returns its receiver, so calls chain."""

    def _editor(self, directive: str) -> LoopEditor:
        raise NotImplementedError

    def _unmoved_editor(self) -> LoopEditor:
        """The schedule that holds the specializations made before any rfactor."""
        return self._editor("specialize")

    def _edit(self, directive: str) -> LoopEditor:
        editor = self._editor(directive)
        editor.schedule.is_touched = True
        note_change()
        return editor

    def split(
        self,
        old: LoopVar,
        outer: LoopVar,
        inner: LoopVar,
        factor: ExprLike,
        tail: TailStrategy = TailStrategy.Auto,
    ) -> Self:
        """Replaces a loop by two, the inner of `factor` iterations. Either may reuse its name."""
        return self._tile([old], [outer], [inner], [factor], tail, "split")

    def tile(self, *args: Any, **kwargs: Any) -> Self:
        """Splits several loops, and moves the inner halves inside all the outer ones.

        tile(x, y, xo, yo, xi, yi, xfactor, yfactor, tail=TailStrategy.Auto)
        tile(x, y, xi, yi, xfactor, yfactor, tail=TailStrategy.Auto)
        tile(previous, outers, inners, factors, tail=TailStrategy.Auto)
        tile(previous, inners, factors, tail=TailStrategy.Auto)
        """
        given, options = bind_overload(
            "tile", _TILE_FORMS, {"tail": TailStrategy.Auto}, args, kwargs
        )
        if len(given) > 4:
            given = [given[start : start + 2] for start in range(0, len(given), 2)]
        groups = [require_list(group, "tile") for group in given]
        if len({len(group) for group in groups}) > 1:
            raise user_error("tile: the lists of loops and factors must be equally long.")
        previous, outers, inners, factors = groups[0], *groups[-3:]
        return self._tile(previous, outers, inners, factors, options["tail"], "tile")

    def fuse(self, inner: LoopVar, outer: LoopVar, fused: LoopVar) -> Self:
        """Replaces two loops by one over all their iterations."""
        self._edit("fuse").fuse(*(loop_name(each, "fuse") for each in (inner, outer, fused)))
        return self

    def rename(self, old_name: LoopVar, new_name: LoopVar) -> Self:
        self._edit("rename").rename(loop_name(old_name, "rename"), loop_name(new_name, "rename"))
        return self

    def reorder(
        self, *loops: LoopVar | Sequence[LoopVar], vars: Sequence[LoopVar] | None = None
    ) -> Self:
        """Nests the given loops in this order, innermost first. The others stay where they are."""
        names = [loop_name(each, "reorder") for each in spread(loops, vars, "reorder")]
        self._edit("reorder").reorder(names, "reorder")
        return self

    def serial(self, var: LoopVar) -> Self:
        return self._style([var], LoopStyle.SERIAL, "serial")

    def parallel(
        self,
        var: LoopVar,
        task_size: ExprLike | None = None,
        tail: TailStrategy = TailStrategy.Auto,
    ) -> Self:
        """Runs the iterations on the thread pool, task_size of them in each task."""
        if task_size is not None:
            self._split_off(var, "task", task_size, tail, "parallel")
        return self._style([var], LoopStyle.PARALLEL, "parallel")

    def vectorize(
        self, var: LoopVar, factor: ExprLike | None = None, tail: TailStrategy = TailStrategy.Auto
    ) -> Self:
        """Computes `factor` iterations at once, or else the whole loop, which must be short."""
        return self._style_inner(var, factor, tail, LoopStyle.VECTORIZED, "vectorize")

    def unroll(
        self, var: LoopVar, factor: ExprLike | None = None, tail: TailStrategy = TailStrategy.Auto
    ) -> Self:
        """Writes out `factor` iterations at a time, or else the whole loop, which must be short."""
        return self._style_inner(var, factor, tail, LoopStyle.UNROLLED, "unroll")

    def partition(self, var: LoopVar, partition_policy: Partition) -> Self:
        """Says whether a loop is cut into an interior, free of boundary tests, and its borders."""
        return self._partition([var], choice_of(Partition, partition_policy, "partition"))

    def never_partition(
        self, *loops: LoopVar | Sequence[LoopVar], vars: Sequence[LoopVar] | None = None
    ) -> Self:
        return self._partition(spread(loops, vars, "never_partition"), Partition.Never)

    def always_partition(
        self, *loops: LoopVar | Sequence[LoopVar], vars: Sequence[LoopVar] | None = None
    ) -> Self:
        return self._partition(spread(loops, vars, "always_partition"), Partition.Always)

    def never_partition_all(self) -> Self:
        return self._partition(None, Partition.Never)

    def always_partition_all(self) -> Self:
        return self._partition(None, Partition.Always)

    def atomic(self, override_associativity_test: bool = False) -> Self:
        """Makes each step of the update indivisible, so that its RVars can run concurrently."""
        self._edit("atomic").make_atomic(override_associativity_test)
        return self

    def allow_race_conditions(self) -> Self:
        """Lets an RVar run concurrently although its iterations are not proved independent."""
        self._edit("allow_race_conditions").schedule.allows_races = True
        return self

    def prefetch(self, *args: Any, **kwargs: Any) -> Self:
        """In each iteration of `at`, fetches what would be read with `from` advanced by offset.

        prefetch(func or image, at, from, offset=1, strategy=PrefetchBoundStrategy.GuardWithIf)
        """
        defaults = {"strategy": PrefetchBoundStrategy.GuardWithIf}
        given, options = bind_overload("prefetch", _PREFETCH_FORMS, defaults, args, kwargs)
        source, at, origin, offset = [*given, 1][:4]
        parameter = getattr(source, "ir", None)
        if not isinstance(parameter, Parameter) or parameter.dims is None:
            parameter = None
        editor = self._edit("prefetch")
        at, origin = (editor.loop(loop_name(v, "prefetch"), "prefetch") for v in (at, origin))
        if editor.schedule.loops.index(origin) < editor.schedule.loops.index(at):
            raise user_error(
                f"prefetch: {origin.name} is inside {at.name} in {editor.name}, "
                "so it has no value there to advance.",
                f"Prefetch from {at.name} itself, or from a loop around it.",
            )
        editor.schedule.prefetches.append(
            Prefetch(
                parameter or function_of(source, "prefetch"),
                at.name,
                origin.name,
                uniform_int(offset, "the offset", "prefetch"),
                options["strategy"],
                user_location(),
            )
        )
        return self

    def compute_with(
        self,
        stage: LoopDirectives | LoopLevel | None = None,
        var: LoopVar | Alignment | None = None,
        align: Alignment = LoopAlignStrategy.Auto,
        *,
        loop_level: LoopLevel | None = None,
    ) -> Self:
        """Shares loops with another stage, from the outermost down to var, and runs after it.

        compute_with(stage, var, align=LoopAlignStrategy.Auto)
        compute_with(loop_level, align=LoopAlignStrategy.Auto)
        """
        alignment: object = align
        if isinstance(stage, LoopDirectives):
            other = stage._editor("compute_with")
            level = Level(other.function, loop_name(var, "compute_with"), other.index)
        else:
            level = level_of(loop_level or stage, "compute_with")
            alignment = align if var is None else var
        editor = self._edit("compute_with")
        _check_can_share_loops(editor, level)
        editor.schedule.compute_with = ComputeWith(
            level, _alignments(level, alignment), user_location()
        )
        return self

    def specialize(self, condition: ExprLike) -> Stage:
        """A copy of the schedule so far, which is used instead whenever the condition holds."""
        from halogen_build.frontend.stage import Stage

        term = to_condition(condition, "the condition of specialize")
        term = require_uniform(term, "the condition", "specialize")
        editor = self._edit("specialize")
        for owner in (self._unmoved_editor(), editor):
            earlier = [each for each in owner.schedule.specializations if each.failure is None]
            facts = TermFacts(owner.function, [term, *(each.condition for each in earlier)])
            for branch in earlier:
                if facts.number(branch.condition) == facts.number(term):
                    return Stage.of(owner.function, owner.index, branch.schedule)
        branch = _add_specialization(editor, term, None)
        return Stage.of(editor.function, editor.index, branch.schedule)

    def specialize_fail(self, message: str) -> None:
        """Makes the pipeline fail with the message when no specialization so far applies."""
        if not isinstance(message, str) or not message:
            raise WrongTypeError(f"specialize_fail: expected a message, but got {message!r}.")
        _add_specialization(self._edit("specialize_fail"), terms.constant(BOOL, 1), message)

    def _tile(
        self,
        previous: Sequence[object],
        outers: Sequence[object],
        inners: Sequence[object],
        factors: Sequence[object],
        tail: TailStrategy,
        directive: str,
    ) -> Self:
        editor = self._edit(directive)
        tail = choice_of(TailStrategy, tail, directive)
        names = [[loop_name(v, directive) for v in each] for each in (previous, outers, inners)]
        for old, outer, inner, factor in zip(*names, factors, strict=True):
            size = uniform_int(factor, "the factor", directive, least=1)
            editor.split(old, outer, inner, size, tail, directive)
        editor.reorder([*names[2], *names[1]], directive)
        return self

    def _split_off(
        self, var: LoopVar, role: str, factor: ExprLike, tail: TailStrategy, directive: str
    ) -> LoopVar:
        """Splits so that the outer loop keeps the name, and returns the inner one."""
        inner = Var(self._editor(directive).unused_name(f"{loop_name(var, directive)}.{role}"))
        self._tile([var], [var], [inner], [factor], tail, directive)
        return inner

    def _style(self, loops: Sequence[object], style: LoopStyle, directive: str) -> Self:
        editor = self._edit(directive)
        for each in loops:
            editor.set_style(loop_name(each, directive), style, directive)
        return self

    def _style_inner(
        self,
        var: LoopVar,
        factor: ExprLike | None,
        tail: TailStrategy,
        style: LoopStyle,
        directive: str,
    ) -> Self:
        if factor is not None:
            role = "lanes" if style is LoopStyle.VECTORIZED else "copies"
            var = self._split_off(var, role, factor, tail, directive)
        return self._style([var], style, directive)

    def _partition(self, loops: Sequence[object] | None, policy: Partition) -> Self:
        editor = self._edit("partition")
        named = [editor.loop(loop_name(each, "partition"), "partition") for each in loops or ()]
        for loop in editor.schedule.loops[:-1] if loops is None else named:
            loop.partition = policy
        return self


def _add_specialization(editor: LoopEditor, condition: Term, failure: str | None) -> Specialization:
    schedule = editor.schedule
    if any(each.failure is not None for each in schedule.specializations):
        raise user_error(
            f"{editor.name} already ends with specialize_fail, so nothing after it could run.",
            "Call specialize_fail once, after the last specialize.",
        )
    if sum(1 for _ in branches_of(editor.definition.schedule)) > SPECIALIZATIONS:
        raise user_error(
            f"{editor.name} would be over the limit of {SPECIALIZATIONS} specializations.",
            "Specialize only for the cases that must be quickest.",
        )
    branch = Specialization(condition, schedule.branch(), failure, user_location())
    schedule.specializations.append(branch)
    return branch


def _check_can_share_loops(editor: LoopEditor, level: Level) -> None:
    if editor.schedule is not editor.definition.schedule:
        raise user_error(
            f"compute_with: a specialization of {editor.name} cannot share loops on its own.",
            "Specialize the stage that it is computed with instead.",
        )
    if level.function is editor.function:
        raise user_error(
            f"compute_with: the stages of {editor.function.name} run one after another, "
            "so they cannot share loops."
        )
    if level.is_set and level.function is None:
        raise user_error("compute_with: the LoopLevel must be a loop of another Func.")


def _alignments(level: Level, align: object) -> dict[str, LoopAlignStrategy]:
    pairs = [(None, align)] if isinstance(align, LoopAlignStrategy) else align
    alignments = {}
    for pair in require_list(pairs, "compute_with"):
        if len(require_list(pair, "compute_with")) != 2:
            raise WrongTypeError("compute_with: expected (loop, LoopAlignStrategy) pairs.")
        name = level.loop if pair[0] is None else loop_name(pair[0], "compute_with")
        alignments[name] = choice_of(LoopAlignStrategy, pair[1], "compute_with")
    return alignments
