"""Chooses the layout of one production of a Func: as small as is known to be enough.

A dimension that a window slides along is folded: row y is kept at y % 4, say.
"""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node, depends_of
from halogen_build.ir.statements import Block, ErrorCode, LoopStyle
from halogen_build.lower.layout import Layout, Reservation, extent_of
from halogen_build.lower.messages import Part, at, check
from halogen_build.lower.plan import Func, Span
from halogen_build.lower.planning import Plan
from halogen_build.lower.regions import Need
from halogen_build.lower.sliding import OpenLoop, Slide, rising

# A constant bound above this is more likely a loose one than a tile size.
_LARGEST_TILE = 4096
# Folding the innermost dimension breaks up vector loads, so it pays only for windows of scalars.
_LARGEST_INNERMOST_FOLD = 8


class LayoutChoice:
    def __init__(
        self,
        plan: Plan,
        func: Func,
        whole: Need,
        actual: Need,
        slides: Sequence[Slide],
        specialize: Rewriter,
    ) -> None:
        """`whole` is what the Func would need if nothing slid."""
        self._plan = plan
        self._graph = plan.context.graph
        self._func = func
        self._actual = actual
        self._box = whole.touched if slides else actual.touched
        self._slides = slides
        self._specialize = specialize
        self.checks: Block = ()

    def lay_out(
        self, reservation: Reservation, loops: Sequence[OpenLoop], extra_room: bool
    ) -> Layout:
        """With extra room, a fold holds the next iteration's window as well as this one's."""
        graph, index = self._graph, self._plan.invariants.index
        assert reservation.stored_box is not None
        retaining = loops[loops.index(self._slides[-1].loop) :] if self._slides else ()
        moving = sum(loop.symbol.bit for loop in retaining)
        mins, extents, largest, alignments, folds = [], [], [], [], {}
        for d, dim in enumerate(self._func.function.schedule.dims):
            span = self._box[d]
            size = self._explicit_fold(d) if dim.fold else self._automatic_fold(d, extra_room)
            if size:
                folds[d] = size
                # Counting from the first row lets an unrolled window of a kernel stay in registers.
                is_in_kernel = any(
                    loop.style.is_on_gpu for loop in loops[: reservation.stored_depth]
                )
                span = (
                    reservation.stored_box[d] if is_in_kernel else span._replace(first=graph.zero)
                )
            else:
                moves = depends_of(span) & moving
                span = reservation.stored_box[d] if moves else span
                size = self._storage_bound(d, span) or self._constant_extent(d, span, bool(moves))
            mins.append(span.first)
            extents.append(size or extent_of(graph, span))
            largest.append(size or extent_of(graph, reservation.hoisted_box[d]))
            alignment = dim.storage_alignment or (None if dim.remainder else dim.modulus)
            alignments.append(index(alignment) if alignment else None)
        layout = reservation.lay_out(mins, extents, largest, alignments)
        layout.folds = folds
        return layout

    def _limit(self, span: Span) -> int | None:
        return self._plan.context.prover.limit(self._specialize(extent_of(self._graph, span)))

    def _constant_extent(self, d: int, span: Span, is_stored_span: bool) -> Node | None:
        limits = [self._limit(span)]
        promised = self._func.function.schedule.dims[d].extent
        if promised and not is_stored_span and not self._slides:
            limits.append(self._plan.invariants.index(promised).constant)
        limit = min((each for each in limits if each is not None), default=None)
        if limit is None or (
            limit > _LARGEST_TILE and extent_of(self._graph, span).constant is None
        ):
            return None
        return self._graph.index(max(limit, 1))

    def _storage_bound(self, d: int, span: Span) -> Node | None:
        dim = self._func.function.schedule.dims[d]
        if not dim.storage_extent:
            return None
        bound = self._plan.invariants.index(dim.storage_extent)
        code = ErrorCode.STORAGE_BOUND_TOO_SMALL
        self._check_room(d, extent_of(self._graph, span), bound, self._actual.computed.live, code)
        return bound

    def _automatic_fold(self, d: int, extra_room: bool) -> Node | None:
        func, schedule = self._func, self._func.function.schedule
        if not self._slides or self._slides[-1].dimension != d or func.is_seen_by_extern:
            return None
        window = self._limit(self._box[d])
        if window is None or window > _LARGEST_TILE or func.function.extern:
            return None
        if extra_room:
            window = self.window_with_next(d)
        if window is None or schedule.dims[d].storage_extent:
            return None
        if d == schedule.storage_order[0]:
            styles = [loop.style for stage in func.stages for loop in stage.schedule.loops]
            if window > _LARGEST_INNERMOST_FOLD or LoopStyle.VECTORIZED in styles:
                return None
        return self._graph.index(1 << max(window - 1, 0).bit_length())

    def window_with_next(self, d: int) -> int | None:
        """A bound on the span of two successive iterations' windows."""
        graph, (loop, _, way) = self._graph, self._slides[-1]
        first, last = rising(graph, self._box[d], way)
        counter = graph.symbol(loop.symbol)
        following = Rewriter(graph, mask=loop.symbol.bit, known={counter: graph.add(counter, 1)})
        return self._limit(Span(first, following(last)))

    def _explicit_fold(self, d: int) -> Node:
        graph, func = self._graph, self._func
        dim = func.function.schedule.dims[d]
        assert dim.fold
        fold = graph.max(self._plan.invariants.index(dim.fold), 1)
        if not fold_is_proved(self._plan, func, d, self._box[d]):
            asked, computed = self._actual.asked, self._actual.computed
            code = ErrorCode.FOLD_FACTOR_TOO_SMALL
            self._check_room(
                d, extent_of(graph, self._actual.touched[d]), fold, computed.live, code
            )
            for _, dimension, way in self._slides:
                if dimension == d:
                    oldest = rising(graph, asked.box[d], way).first
                    newest = rising(graph, self._box[d], way).last
                    self._check_room(
                        d, extent_of(graph, Span(oldest, newest)), fold, asked.live, code
                    )
        return fold

    def _check_room(self, d: int, needed: Node, room: Node, live: Node, code: ErrorCode) -> None:
        graph, function = self._graph, self._func.function
        directive = "fold_storage" if code is ErrorCode.FOLD_FACTOR_TOO_SMALL else "bound_storage"
        message: list[Part] = [f"{function.name} must hold ", needed]
        message += [f" values along {function.args[d]} at once, but {directive}"]
        message += [f"{at(function.schedule.dims[d].storage_location)} leaves room for ", room, "."]
        fits = graph.any((graph.negation(live), graph.le(needed, room)))
        self.checks += check(graph, fits, code, *message)


def fold_is_proved(plan: Plan, func: Func, d: int, span: Span) -> bool:
    """Whether any explicit fold of the dimension is known to hold the span."""
    fold = func.function.schedule.dims[d].fold
    extent = extent_of(plan.context.graph, span)
    return not fold or plan.context.prover.is_at_most(extent, plan.invariants.index(fold))
