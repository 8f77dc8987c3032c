"""compute_with: the order of joined Funcs and stages, and how their shared loops line up."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from halogen_build.lower.plan import Func, Stage
from halogen_build.pipeline.schedule import ComputeWith
from halogen_build.support.errors import HalideError

Item = TypeVar("Item")


def order_joined_funcs(funcs: list[Func]) -> list[Func]:
    """Fills in Func.group, and makes each group adjacent while producers stay first."""
    joins = [
        (stage, join) for f in funcs for stage in f.stages if (join := stage.schedule.compute_with)
    ]
    for stage, join in joins:
        func, partner = stage.func, _partner(stage, join, funcs).func
        if func.is_private or func.compute != partner.compute:
            raise HalideError(
                f"{func.name} is computed with {partner.name}, but not at the same place.",
                join.location,
                "Give both the same compute_at, or compute_root.",
            )
        merged = [each for each in funcs if each in func.group or each in partner.group]
        for each in merged:
            each.group = merged
    if not joins:
        return funcs

    def producers(group: tuple[Func, ...]) -> Iterable[tuple[Func, ...]]:
        return [tuple(s.group) for func in group for s in func.sources() if isinstance(s, Func)]

    def refuse(group: tuple[Func, ...]) -> HalideError:
        join = next((join for stage, join in joins if stage.func in group), joins[0][1])
        return HalideError(
            f"{' and '.join(func.name for func in group)} cannot share loops, because one of the "
            "Funcs that compute_with joins depends on another.",
            join.location,
            "Use compute_at to compute a producer inside its consumer's loops.",
        )

    groups = _sorted([tuple(func.group) for func in funcs], producers, refuse)
    return [func for group in groups for func in group]


def _partner(stage: Stage, join: ComputeWith, funcs: Sequence[Func]) -> Stage:
    level = join.level
    func = next((each for each in funcs if each.function is level.function), None)
    if func is None or not func.stages:
        name = level.function.name if level.function else "the root"
        raise HalideError(
            f"{stage.name} is computed with {name}, which has no loops in this pipeline.",
            join.location,
            "Both Funcs must be used by the outputs, and neither may be inlined or extern.",
        )
    return func.stages[-1 if level.stage is None else level.stage]


def clusters_of(group: Sequence[Func]) -> list[list[Stage]]:
    """The stages of a group in running order. Those in one list share at least one loop."""
    stages = [stage for func in group for stage in func.stages]
    followers: dict[Stage, list[Stage]] = {stage: [] for stage in stages}
    for stage in stages:
        if partner := partner_of(stage, group):
            followers[partner].append(stage)

    def family(stage: Stage) -> list[Stage]:
        return [stage, *(each for follower in followers[stage] for each in family(follower))]

    def refuse(_: object) -> HalideError:
        join = next(filter(None, (stage.schedule.compute_with for stage in stages)))
        return HalideError(
            f"The compute_with directives of {' and '.join(func.name for func in group)} leave no "
            "order in which each Func's stages run one after another.",
            join.location,
        )

    clusters = [tuple(family(stage)) for stage in stages if not partner_of(stage, group)]
    cluster_of = {stage: cluster for cluster in clusters for stage in cluster}
    if len(cluster_of) < len(stages):
        raise refuse(None)

    def earlier(cluster: tuple[Stage, ...]) -> Iterable[tuple[Stage, ...]]:
        for position, stage in enumerate(cluster):
            before = stage.func.stages[stage.index - 1]
            if stage.index and before not in cluster[:position]:
                yield cluster_of[before]

    return [list(cluster) for cluster in _sorted(clusters, earlier, refuse)]


def partner_of(stage: Stage, group: Sequence[Func]) -> Stage | None:
    """The stage whose loops this one shares, if that is computed here too."""
    join = stage.schedule.compute_with
    if join is None or all(func.function is not join.level.function for func in group):
        return None
    return _partner(stage, join, group)


def _sorted(
    items: Iterable[Item],
    needs: Callable[[Item], Iterable[Item]],
    refuse: Callable[[Item], HalideError],
) -> list[Item]:
    """Each item after those that it needs, and otherwise in the order given."""
    done: dict[Item, None] = {}
    entered: set[Item] = set()

    def visit(item: Item) -> None:
        if item in done:
            return
        if item in entered:
            raise refuse(item)
        entered.add(item)
        for each in needs(item):
            visit(each)
        done[item] = None

    for item in items:
        visit(item)
    return list(done)
