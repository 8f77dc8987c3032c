"""Which Funcs are computed and stored at each loop, and the errors for those that cannot be."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from itertools import takewhile

from halogen_build.analysis.calls import branches_of
from halogen_build.ir.statements import LoopStyle, MemoryType
from halogen_build.lower.plan import Func, Place, Stage
from halogen_build.lower.planning import Plan
from halogen_build.lower.sliding import OpenLoop
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.schedule import OUTERMOST
from halogen_build.support.errors import HalideError, suggest_spelling

# A stage, and the names of some of its loops.
Loops = tuple[Stage, Sequence[str]]


def is_among(place: Place | None, loops: Iterable[Loops]) -> bool:
    return place is not None and any(
        place.function is stage.func.function
        and place.stage in (None, stage.index)
        and place.loop in names
        for stage, names in loops
    )


def may_be_fused(func: Func) -> bool:
    """Whether nothing but its values can be observed, and no directive is about its memory."""
    schedule = func.function.schedule
    if not (func.compute or func.is_private) or func.is_seen_by_extern or func.function.extern:
        return False
    is_shaped = any(dim.extent or dim.fold or dim.storage_extent for dim in schedule.dims)
    is_special = (
        schedule.is_async or schedule.ring_buffer or schedule.is_memoized or schedule.debug_file
    )
    if is_shaped or is_special or schedule.memory is MemoryType.Heap:
        return False
    branches = [branch for stage in func.stages for branch in branches_of(stage.schedule)]
    if any(each.failure is not None for branch in branches for each in branch.specializations):
        return False
    is_threaded = any(loop.style is LoopStyle.PARALLEL for b in branches for loop in b.loops)
    return not is_threaded and not any(branch.prefetches for branch in branches)


class Placement:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._order = {func: position for position, func in enumerate(plan.funcs)}
        self._placed: dict[Function, list[Func]] = {}
        for func in plan.shared.values():
            places = filter(None, (func.compute, func.store, func.hoist))
            for function in dict.fromkeys(place.function for place in places):
                self._placed.setdefault(function, []).append(func)
        # For each Func, the stages that read it and the loops around those reads.
        self._reads: dict[Func, list[tuple[Stage | Func, list[str]]]] = {}
        self._misplaced: list[tuple[Func, Stage | Func]] = []

    def placed_in(self, stages: Iterable[Stage]) -> list[Func]:
        """The Funcs that name a loop of these stages' Funcs as one of their places."""
        found = (func for stage in stages for func in self._placed.get(stage.func.function, ()))
        return self.in_order(found)

    def loops_in_use(self, stage: Stage, without: Container[Func]) -> set[str]:
        funcs = [func for func in self.placed_in([stage]) if func not in without]
        places = [p for f in funcs for p in (f.compute, f.store, f.hoist) if p]
        return {p.loop for p in places if is_among(p, [(stage, [p.loop])])}

    def computed_inside(self, loops: Sequence[Loops]) -> list[Func]:
        """All that is computed at or inside the loops, producers first."""
        stages = [stage for stage, _ in loops]
        pending = [func for func in self.placed_in(stages) if is_among(func.compute, loops)]
        pending += [func for stage in stages for func in stage.private_funcs]
        found: dict[Func, None] = {}
        for func in pending:
            if func not in found:
                found[func] = None
                placed = self._placed.get(func.function, ())
                pending += [f for f in placed if f.compute and f.compute.function is func.function]
                pending += [private for stage in func.stages for private in stage.private_funcs]
        return self.in_order(found)

    def in_order(self, funcs: Iterable[Func]) -> list[Func]:
        return sorted(dict.fromkeys(funcs), key=self._order.__getitem__)

    def note_read(
        self, func: Func, reader: Stage | Func, loops: Sequence[OpenLoop], is_ready: bool
    ) -> None:
        self._reads.setdefault(func, []).append((reader, [loop.label for loop in loops]))
        if not is_ready:
            self._misplaced.append((func, reader))

    def refuse_misplaced(self) -> None:
        """Waits until all is built, so that the hint can name a loop around every reader."""
        if not self._misplaced:
            return
        func, reader = self._misplaced[0]
        place, placement = func.compute, func.function.schedule.compute
        assert place and placement
        paths = [path for _, path in self._reads[func]]
        shared = [
            labels[0]
            for labels in takewhile(lambda ls: len(set(ls)) == 1, zip(*paths, strict=False))
        ]
        legal = ", ".join(
            ["the root", *(label for label in shared if not label.endswith(OUTERMOST))]
        )
        hint = f"The places around every reader are, from the outside in: {legal}."
        raise HalideError(
            f"{func.name} cannot be computed at {place}: {self._fault(place, reader)}",
            placement.location,
            f"{self._spelling(place)} {hint}".strip(),
        )

    def _loop_names(self, place: Place) -> list[str]:
        owners = [func for func in self._plan.funcs if func.function is place.function]
        return [
            loop.name for func in owners for stage in func.stages for loop in stage.schedule.loops
        ]

    def _fault(self, place: Place, reader: Stage | Func) -> str:
        owner = place.function
        if owner not in self._plan.calls.callees:
            return f"{owner.name} is not part of this pipeline."
        if not self._loop_names(place):
            return f"{owner.name} is {'extern' if owner.extern else 'inlined'}, so it has no loops."
        if place.loop not in self._loop_names(place):
            return f"{owner.name} has no loop named {place.loop}."
        return f"{reader.name} reads it outside that loop."

    def _spelling(self, place: Place) -> str:
        names = self._loop_names(place)
        return "" if place.loop in names else suggest_spelling(place.loop, names)


def storage_error(func: Func, is_hoisted: bool) -> HalideError:
    schedule = func.function.schedule
    if is_hoisted and schedule.hoist:
        return HalideError(
            f"The storage of {func.name} cannot be hoisted to {func.hoist}, which is not around "
            f"{func.store or 'the root'}, where it is stored.",
            schedule.hoist.location,
            "Give hoist_storage the loop of store_at, or one outside it.",
        )
    return HalideError(
        f"{func.name} cannot be stored at {func.store}, which is not around "
        f"{func.compute or 'the root'}, where it is computed.",
        schedule.store.location if schedule.store else None,
        "Give store_at the loop of compute_at, or one outside it.",
    )


def race_error(func: Func, loop: OpenLoop, is_hoisted: bool) -> HalideError:
    schedule = func.function.schedule
    placement = schedule.hoist if is_hoisted else schedule.store
    return HalideError(
        f"{func.name} is stored outside the {loop.style.value} loop {loop.label} but computed "
        "inside it, so the iterations would race to write it.",
        placement.location if placement else None,
        f"Store it at {loop.label} or inside, or compute it outside.",
    )
