"""The events that trace_loads, trace_stores and trace_realizations send to halide_trace."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property

from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Call, all_values
from halogen_build.ir.types import HANDLE, I32, INDEX, Kind
from halogen_build.ir.walk import postorder
from halogen_build.lower.extern import type_bits
from halogen_build.lower.layout import extent_of
from halogen_build.lower.plan import Box, Buffer, Func, Source, Stage
from halogen_build.lower.planning import Plan
from halogen_build.lower.regions import Regions
from halogen_build.support.target import TargetFeature


class Event(IntEnum):
    """Each event that begins something is followed by the one that ends it."""

    LOAD = 0
    STORE = 1
    REALIZATION = 2
    PRODUCE = 4
    CONSUME = 6
    PIPELINE = 8
    TAG = 10


class Tracer:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._graph = plan.context.graph
        self._has = plan.context.target.has_feature
        # The ids of the events that are open, innermost last. None stands for the pipeline.
        self._open: dict[Source | None, list[Node]] = {}

    @cached_property
    def is_tracing(self) -> bool:
        buffers = self._plan.arguments.buffers.values()
        is_traced = any(map(self.watches, self._plan.funcs)) or any(
            map(self._traces_loads, buffers)
        )
        return is_traced or self._has(TargetFeature.TracePipeline)

    def _traces_loads(self, source: Source) -> bool:
        if isinstance(source, Buffer):
            return source.parameter.trace_loads or self._has(TargetFeature.TraceLoads)
        assert isinstance(source, Func)
        return source.function.schedule.trace_loads or self._has(TargetFeature.TraceLoads)

    def _traces_stores(self, func: Func) -> bool:
        return func.function.schedule.trace_stores or self._has(TargetFeature.TraceStores)

    def _traces_realizations(self, func: Func) -> bool:
        return func.function.schedule.trace_realizations or self._has(
            TargetFeature.TraceRealizations
        )

    def watches(self, func: Func) -> bool:
        return (
            self._traces_loads(func) or self._traces_stores(func) or self._traces_realizations(func)
        )

    def begin_pipeline(self, regions: Regions) -> tuple[Block, Block]:
        """The events before everything else, and those after."""
        funcs, buffers = self._plan.funcs, self._plan.arguments.buffers.values()
        if not self.is_tracing:
            return (), ()
        before, after = self._begin(None, Event.PIPELINE, ())
        for source in (*filter(self._traces_loads, buffers), *filter(self.watches, funcs)):
            before += self._description(source, regions)
        for function in self._plan.calls.order:
            for tag in function.schedule.trace_tags:
                before += (self._event(function.name, Event.TAG, self._parent(None), (), tag=tag),)
        return before, after

    def _description(self, source: Source, regions: Regions) -> Block:
        """The tag from which trace viewers learn a source's types and the region that it covers."""
        graph, region = self._graph, regions.demanded(source)
        if region is None:
            return ()
        box = regions.needs[source].touched if isinstance(source, Func) else region.box
        types = [each for type in source.types for each in (int(type.kind), type.bits, type.lanes)]
        tag = " ".join(map(str, ["func_type_and_dim:", len(source.types), *types, len(box)]))
        bounds = [graph.select(region.live, each, graph.zero) for each in self._bounds(box)]
        return (self._event(source.name, Event.TAG, self._parent(None), bounds, tag=tag),)

    def _bounds(self, box: Box) -> list[Node]:
        return [each for span in box for each in (span.first, extent_of(self._graph, span))]

    def begin(self, func: Func, event: Event, box: Box) -> tuple[Block, Block]:
        """The events around a realization, a production or a consumption. Call `end` after it."""
        if not self._traces_realizations(func):
            return (), ()
        return self._begin(func, event, self._bounds(box))

    def end(self, func: Func) -> None:
        if self._traces_realizations(func):
            self._open[func].pop()

    def _begin(
        self, func: Func | None, event: Event, region: Sequence[Node]
    ) -> tuple[Block, Block]:
        name = func.name if func else self._plan.program.name
        identity = self._graph.new_symbol(f"{name}.trace_id")
        begin = self._event(name, event, self._parent(func), region, result=identity)
        self._open.setdefault(func, []).append(self._graph.symbol(identity))
        return (begin,), (self._event(name, event + 1, self._parent(func), region),)

    def _parent(self, source: Source | None) -> Node:
        return (self._open.get(source) or self._open.get(None) or [self._graph.zero])[-1]

    def loads(self, values: Sequence[Node]) -> Block:
        accesses = [node for node in postorder(values) if node.op is Op.ACCESS]
        return tuple(
            self._access(Event.LOAD, node.payload[0], node.payload[1], node.args, node)
            for node in accesses
            if self._traces_loads(node.payload[0])
        )

    def accesses(self, stage: Stage) -> Block:
        """The events for one point of a stage, in terms of its variables."""
        if not self.is_tracing:
            return ()
        values = [node for write in stage.writes for node in (*write.site, write.value)]
        events = self.loads([*all_values(stage.effects), *values])
        for site, index, value in stage.writes if self._traces_stores(stage.func) else ():
            events += (self._access(Event.STORE, stage.func, index, site, value),)
        return events

    def _access(
        self, event: Event, source: Source, index: int, site: Sequence[Node], value: Node
    ) -> Call:
        return self._event(source.name, event, self._parent(source), site, value, index)

    def _event(
        self,
        name: str,
        event: int,
        parent: Node,
        coordinates: Sequence[Node],
        value: Node | None = None,
        value_index: int = 0,
        tag: str | None = None,
        result: Symbol | None = None,
    ) -> Call:
        graph = self._graph
        value = value or graph.const(I32, 0)
        bits = graph.make(Op.REINTERPRET, value.type.with_kind(Kind.UINT), (value,))
        null = graph.const(HANDLE, 0)
        arguments = (
            *(graph.string(name), graph.index(event), parent, graph.index(type_bits(value.type))),
            *(
                graph.cast(INDEX, bits),
                graph.index(value_index),
                graph.words(coordinates),
            ),
            *(graph.index(len(coordinates)), null if tag is None else graph.string(tag)),
        )
        return Call("halogen_trace", arguments if result else (*arguments, null), result=result)
