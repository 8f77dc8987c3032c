"""Everything that computing a Func takes, around the loops of its stages."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from halogen_build.algebra.rewrite import guarded
from halogen_build.ir.node import Node
from halogen_build.ir.statements import Block, Call, ErrorCode, Produce
from halogen_build.lower.extern import Descriptors, call_extern
from halogen_build.lower.layout import Layout, extent_of
from halogen_build.lower.messages import at, check
from halogen_build.lower.plan import Func, Source
from halogen_build.lower.regions import Need
from halogen_build.lower.scope import Scope
from halogen_build.lower.tracing import Event
from halogen_build.lower.unfolding import unfolded

# Builds the loops of some joined Funcs, given their needs and whether each is computed at all.
StageBuilder = Callable[[Mapping[Func, Need], Mapping[Func, Node]], Block]


def production(scope: Scope, needs: Mapping[Func, Need], build_stages: StageBuilder) -> Block:
    graph, tracer = scope.plan.context.graph, scope.tracer
    lives = {
        func: graph.all((need.computed.live, need.computed.used)) for func, need in needs.items()
    }
    any_live = graph.any(lives.values())
    lives = {func: graph.true if live is any_live else live for func, live in lives.items()}
    events = [tracer.begin(func, Event.PRODUCE, need.computed.box) for func, need in needs.items()]
    first = next(iter(needs))
    body = (
        _extern(scope, first, needs[first]) if first.function.extern else build_stages(needs, lives)
    )
    for (func, need), (begin, end) in zip(needs.items(), events, strict=True):
        tracer.end(func)
        body = (*begin, Produce(func.name, body), *end)
        if func.function.schedule.is_memoized:
            body = scope.memos.on_miss(func, body)
        body = guarded(graph, lives[func], _extent_checks(scope, func, need)) + body
        body += guarded(graph, lives[func], _debug_file(scope, func, need))
    return guarded(graph, any_live, body)


def _extern(scope: Scope, func: Func, need: Need) -> Block:
    boxes = {**need.extern_inputs, func: need.touched}
    layouts = {source: scope.layout_for(source, func) for source in boxes}
    ready = {source: layout for source, layout in layouts.items() if layout}
    return call_extern(scope.plan, func, boxes, ready) if len(ready) == len(boxes) else ()


def _extent_checks(scope: Scope, func: Func, need: Need) -> Block:
    graph, function = scope.plan.context.graph, func.function
    checks: Block = ()
    for name, dim, span in zip(function.args, function.schedule.dims, need.touched, strict=True):
        if dim.extent and not dim.min:
            needed, promised = extent_of(graph, span), scope.plan.invariants.index(dim.extent)
            if not scope.plan.context.prover.is_at_most(needed, promised):
                checks += check(
                    graph,
                    graph.le(needed, promised),
                    ErrorCode.EXPLICIT_BOUNDS_TOO_SMALL,
                    *(
                        f"{func.name} is needed over ",
                        needed,
                        f" values of {name}, but bound_extent",
                    ),
                    *(f"{at(dim.bound_location)} allows ", promised, "."),
                )
    return checks


def _debug_file(scope: Scope, func: Func, need: Need) -> Block:
    graph, path = scope.plan.context.graph, func.function.schedule.debug_file
    if path is None:
        return ()

    def write(layouts: Mapping[Source, Layout]) -> Block:
        descriptors = Descriptors(graph)
        buffer = descriptors.of_values(func, layouts[func], need.computed.box)[0]
        arguments = graph.string(path), graph.address(buffer)
        return (*descriptors.statements, Call("halogen_write_debug_file", arguments, can_fail=True))

    return unfolded(scope.plan.context, {func: need.computed.box}, scope.layouts, None, write)
