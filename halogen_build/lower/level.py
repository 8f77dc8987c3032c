"""One place in the loop nest: allocates and computes the Funcs that are placed there."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from halogen_build.algebra.rewrite import guarded
from halogen_build.ir.node import Node
from halogen_build.ir.statements import Block, LoopStyle
from halogen_build.lower.folding import LayoutChoice, fold_is_proved
from halogen_build.lower.layout import Reservation, buffer_layout
from halogen_build.lower.ledger import Ledger, find_outer_slide
from halogen_build.lower.members import Member
from halogen_build.lower.placement import is_among, race_error, storage_error
from halogen_build.lower.plan import Func
from halogen_build.lower.prefetch import prefetches
from halogen_build.lower.production import StageBuilder, production
from halogen_build.lower.regions import Need, Region, Regions
from halogen_build.lower.scope import Scope
from halogen_build.lower.sequence import Step, in_sequence
from halogen_build.lower.sliding import Slide, find_slides, missing_part, steps_of, warm_up_length
from halogen_build.lower.tracing import Event
from halogen_build.support.errors import HalideError

_ONE_AT_A_TIME = (LoopStyle.SERIAL, LoopStyle.UNROLLED)


class Level:
    def __init__(self, scope: Scope, build_stages: StageBuilder) -> None:
        self._scope = scope
        self._plan = scope.plan
        self._graph = scope.plan.context.graph
        self._build_stages = build_stages
        self._hoisted: list[Func] = []
        self._stored: list[Func] = []
        self._slides: dict[Func, list[Slide]] = {}
        self._missing: dict[Func, Region] = {}  # What is left of each Func that slides.
        self._look_ups = Step((), set())  # Of memoized Funcs.
        # Productions that run one iteration ahead of the loop. They are not in its body.
        self.ahead: list[Step] = []

    def at_root(self, regions: Regions) -> Block:
        funcs = [func for func in self._plan.funcs if func in regions.needs and not func.is_private]
        self._reserve(regions, (f for f in funcs if not f.hoist), (f for f in funcs if not f.store))
        return self._body(
            [func for func in funcs if not func.compute], regions, regions, lambda: ()
        )

    def at_point(self, member: Member, inner: Callable[[], Block]) -> Block:
        if not member.stage.private_funcs:
            return inner()
        regions = self._regions([member], len(member.axes.loops), len(member.axes.loops))
        private = [
            f
            for f in self._scope.placement.in_order(member.stage.private_funcs)
            if f in regions.needs
        ]
        self._reserve(regions, private, private)
        return (*regions.queries, *self._body(private, regions, regions, inner))

    def at_loop(self, run: Sequence[Member], depth: int, inner: Callable[[], Block]) -> Block:
        graph, scope = self._graph, self._scope
        here = [member.loops_from(depth, 1) for member in run]
        fetches = prefetches(scope, run, depth, lambda: self._regions(run, depth, depth + 1))
        placed = [
            func
            for func in scope.placement.placed_in(member.stage for member in run)
            if any(is_among(place, here) for place in (func.compute, func.store, func.hoist))
        ]
        if not placed:
            return fetches + inner()
        whole = self._regions(run, depth, depth + 1)
        placed = [func for func in placed if func in whole.needs]
        self._reserve(
            whole,
            (f for f in placed if is_among(f.hoist, here)),
            (f for f in placed if is_among(f.store, here)),
        )
        computed = [func for func in placed if is_among(func.compute, here)]
        self._plan_slides(computed, whole)
        entries = tuple(each for func in computed for each in self._slide(func, whole))
        loop = scope.loops[-1]
        is_warm = graph.le(0, graph.symbol(loop.symbol)) if loop.warm_up else graph.true
        actual = whole
        if self._missing:
            actual = self._regions(run, depth, depth + 1, is_warm, self._missing.get)
        body = self._body(computed, whole, actual, lambda: guarded(graph, is_warm, inner()))
        return (*fetches, *whole.queries, *entries, *body)

    def _regions(
        self,
        run: Sequence[Member],
        first_loop: int,
        bound_loops: int,
        live: Node | None = None,
        adjust: Callable[[Func, Region], Region] | None = None,
    ) -> Regions:
        graph, regions = self._graph, Regions(self._plan)
        for member in run:
            runs = [graph.lt(0, each.extent) for each in member.stage.reductions]
            is_live = graph.all((live or graph.true, member.live, *runs))
            regions.run_stage(member.stage, member.spans(bound_loops), is_live, graph.true)
        inside = self._scope.placement.computed_inside([m.loops_from(first_loop) for m in run])
        regions.solve(inside, adjust)
        return regions

    def _reserve(self, regions: Regions, hoisted: Iterable[Func], stored: Iterable[Func]) -> None:
        scope, depth = self._scope, len(self._scope.loops)
        self._hoisted, self._stored = list(hoisted), list(stored)
        is_in_kernel = any(loop.style.is_on_gpu for loop in scope.loops)
        for func in self._hoisted:
            if not func.buffers:
                need = regions.needs[func]
                scope.reservations[func] = Reservation(
                    self._plan.context, func, need.touched, need.computed.live, depth, is_in_kernel
                )
        for func in self._stored:
            if not func.buffers:
                if func not in scope.reservations:
                    raise storage_error(func, is_hoisted=True)
                reservation = scope.reservations[func]
                reservation.stored_box, reservation.stored_depth = (
                    regions.needs[func].touched,
                    depth,
                )

    def _reservation(self, func: Func) -> Reservation:
        reservation = self._scope.reservations.get(func)
        if reservation is None or reservation.stored_box is None:
            raise storage_error(func, is_hoisted=False)
        for depth in range(reservation.hoisted_depth, len(self._scope.loops)):
            if self._scope.loops[depth].style not in _ONE_AT_A_TIME:
                raise race_error(func, self._scope.loops[depth], depth < reservation.stored_depth)
        return reservation

    def _plan_slides(self, computed: list[Func], whole: Regions) -> None:
        # What an extern function asks for may change in any way from one iteration to the next.
        for func in () if whole.queries else computed:
            loops = self._scope.loops[self._reservation(func).stored_depth :]
            if slides := find_slides(func, whole.needs[func].computed, loops):
                self._slides[func] = slides
        loop = self._scope.loops[-1]
        is_tight = not all(self._fits_folds(func, whole.needs[func]) for func in self._slides)
        # Filling a chain of windows in one iteration would need room for all of them in the first.
        if (
            is_tight
            and loop.symbol.low < 0
            and all(s[0].loop is loop for s in self._slides.values())
        ):
            loop.warm_up = max(
                warm_up_length(self._plan.context, whole.needs[func].computed, slides[0])
                for func, slides in self._slides.items()
            )

    def _slide(self, func: Func, whole: Regions) -> Block:
        """Finds what is left to compute of a Func. Gives the statements that keep its ledger."""
        context, scope, need = self._plan.context, self._scope, whole.needs[func]
        loops = scope.loops[self._reservation(func).stored_depth :]
        entry: Block = ()
        is_far = any(loop.nest is not loops[-1].nest and loop.symbol.high for loop in loops)
        if is_far and not any(loop.style.is_on_gpu for loop in scope.loops):
            ledger = scope.ledgers.setdefault(func, Ledger(self._graph, func))
            slide = find_outer_slide(func, need.computed, loops)
            if slide and self._fits_folds(func, need) and not (whole.queries or loops[-1].warm_up):
                self._slides[func] = [slide]
                entry, self._missing[func] = ledger.missing_part(need, slide)
                return entry
            entry = ledger.forget()
        if slides := self._slides.get(func):
            scope.steps[func] = steps_of(context, func, need.computed, slides)
            self._missing[func] = missing_part(context, need.computed, slides, scope.loops[-1])
        return entry

    def _fits_folds(self, func: Func, need: Need) -> bool:
        return all(fold_is_proved(self._plan, func, *each) for each in enumerate(need.touched))

    def _body(
        self, computed: list[Func], whole: Regions, actual: Regions, inner: Callable[[], Block]
    ) -> Block:
        scope, tracer = self._scope, self._scope.tracer
        computed = [func for func in computed if func in actual.needs]
        realizations = [
            tracer.begin(f, Event.REALIZATION, whole.needs[f].touched) for f in self._stored
        ]
        for func, is_spared in scope.memos.spared(computed).items():
            need = actual.needs[func]
            is_used = self._graph.all((need.computed.used, self._graph.negation(is_spared)))
            need.computed = need.computed._replace(used=is_used)
        steps, ends = [self._look_ups], [end for _, end in realizations]
        for _, group in groupby(computed, key=lambda func: func.group[0]):
            steps.append(self._produce(list(group), computed, whole, actual))
            for func in steps[-1].produces:
                begin, end = tracer.begin(func, Event.CONSUME, actual.needs[func].touched)
                steps.append(Step(begin, set()))
                ends.append(end)
        mark = len(scope.touched)
        steps.append(Step(inner(), set(scope.touched[mark:])))
        for func in (*computed, *self._stored):
            tracer.end(func)
        for func in computed:
            del scope.layouts[func]
        for func in self._stored:
            if func in scope.reservations:
                scope.reservations[func].stored_box = None
        kept = [func for func in self._hoisted if func in scope.reservations]
        memory = {func: scope.reservations.pop(func).statements(scope.specialize) for func in kept}
        body = in_sequence(self._graph, [step for step in steps if step not in self.ahead], memory)
        for func in filter(scope.ledgers.__contains__, self._stored):
            opening, closing = scope.ledgers.pop(func).statements()
            body = opening + body + closing
        return (
            *(each for begin, _ in realizations for each in begin),
            *body,
            *(each for end in reversed(ends) for each in end),
        )

    def _produce(
        self, group: list[Func], computed: list[Func], whole: Regions, actual: Regions
    ) -> Step:
        scope = self._scope
        checks: Block = ()
        has_room = []
        for func in group:
            if func.buffers:
                scope.layouts[func] = buffer_layout(func.buffers)
                has_room.append(False)
                continue
            slides = self._slides.get(func, [])
            choice = LayoutChoice(
                self._plan, func, whole.needs[func], actual.needs[func], slides, scope.specialize
            )
            runs_ahead = func.function.schedule.is_async and func not in scope.ledgers
            scope.layouts[func] = choice.lay_out(self._reservation(func), scope.loops, runs_ahead)
            if record := self._plan.context.record:
                record.layouts.append((func, scope.layouts[func], slides))
            checks += choice.checks
            has_room.append(
                self._add_ring(func) or (runs_ahead and self._window_has_room(func, choice))
            )
        for func in group:
            if func.function.schedule.is_memoized:
                layout = scope.layouts[func]
                self._look_ups.block += scope.memos.look_up(func, actual.needs[func], layout)
                self._look_ups.touches.add(func)
        mark = len(scope.touched)
        scope.touched += group
        block = checks + production(
            scope, {func: actual.needs[func] for func in group}, self._build_stages
        )
        step = Step(
            block,
            set(scope.touched[mark:]),
            group,
            any(f.function.schedule.is_async for f in group),
        )
        neighbours = {
            *computed,
            *self._hoisted,
            *filter(scope.ledgers.__contains__, self._stored),
        } - set(group)
        is_independent = step.touches.isdisjoint(neighbours) and not whole.queries
        if (
            step.is_async
            and all(has_room)
            and is_independent
            and not any(map(scope.tracer.watches, step.touches))
        ):
            loop = scope.loops[-1]
            if loop.style is LoopStyle.SERIAL and loop.symbol.low == 0 < loop.symbol.high:
                self.ahead.append(step)
        return step

    def _add_ring(self, func: Func) -> bool:
        """Returns whether successive iterations of this loop now write different memory."""
        graph, schedule, scope = self._graph, func.function.schedule, self._scope
        if not schedule.ring_buffer:
            return False
        reservation = scope.reservations[func]
        if reservation.hoisted_depth == reservation.stored_depth:
            raise HalideError(
                f"{func.name} has a ring buffer, but its storage is not hoisted out of any loop.",
                schedule.async_location,
                "Call hoist_storage with a loop outside the one where it is stored.",
            )
        slots = graph.max(self._plan.invariants.index(schedule.ring_buffer), 1)
        turn = graph.mod(graph.symbol(scope.loops[reservation.stored_depth - 1].symbol), slots)
        scope.layouts[func].base = graph.mul(turn, reservation.repeat(slots))
        return slots.low > 1 and reservation.stored_depth == len(scope.loops)

    def _window_has_room(self, func: Func, choice: LayoutChoice) -> bool:
        """Whether the next iteration's new values can be written while this one's are read."""
        slides = self._slides.get(func)
        if not slides or slides[0].loop is not self._scope.loops[-1]:
            return False
        for d, fold in self._scope.layouts[func].folds.items():
            window = choice.window_with_next(d)
            if window is None or window > fold.low:
                return False
        return True
