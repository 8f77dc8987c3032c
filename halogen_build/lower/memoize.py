"""memoize: a production is skipped when the cache has its result for the same inputs and region.

The cache is asked before anything is computed at that place, so a hit also skips the producers
that nothing else needs.
"""

from __future__ import annotations

from collections.abc import Collection

from halogen_build.algebra.rewrite import guarded
from halogen_build.analysis.calls import algorithm_terms
from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Call
from halogen_build.ir.types import HANDLE, I64, Kind
from halogen_build.lower.extern import Descriptors, whole_box
from halogen_build.lower.layout import Layout, buffer_layout
from halogen_build.lower.plan import Func, Source
from halogen_build.lower.planning import Plan
from halogen_build.lower.regions import Need
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError

# Stands for a digest of the whole module until that is known.
IDENTITY = "\0identity\0"


class Memos:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._graph = plan.context.graph
        self._digests: dict[Parameter, Node] = {}
        # For the production that is being built.
        self._found: dict[Func, list[Symbol]] = {}
        self._keeps: dict[Func, Block] = {}
        self.on_entry: Block = ()

    def spared(self, computed: Collection[Func]) -> dict[Func, Node]:
        """For the Funcs computed at one place, whether hits there leave them without a reader."""
        graph = self._graph
        memoized = [func for func in computed if func.function.schedule.is_memoized]
        for func in memoized:
            self._found[func] = [graph.new_symbol(f"{func.name}.is_cached") for _ in func.types]
        spared: dict[Source, Node] = dict.fromkeys(self._plan.outputs, graph.false)
        for func in reversed(self._plan.funcs if memoized else ()):
            # One that keeps values from one iteration to the next cannot miss any.
            if func in computed and func.hoist != func.compute:
                spared[func] = graph.false
            is_idle = spared.get(func, graph.true)
            if func in memoized:
                is_idle = graph.any((is_idle, self._is_hit(func)))
            for source in func.sources():
                spared[source] = graph.all((spared.get(source, graph.true), is_idle))
        return {func: spared[func] for func in computed if func in spared}

    def _is_hit(self, func: Func) -> Node:
        graph = self._graph
        return graph.all(graph.eq(graph.symbol(found), 1) for found in self._found[func])

    def look_up(self, func: Func, need: Need, layout: Layout) -> Block:
        graph, plan, schedule = self._graph, self._plan, func.function.schedule
        if layout.size is None or func.hoist != func.compute or len(func.group) > 1:
            raise HalideError(
                f"{func.name} cannot be memoized, because it is an output, shares loops with "
                "another Func, or is stored elsewhere than it is computed.",
                schedule.memoize_location,
                "Memoize a Func that has only compute_root or compute_at.",
            )
        key = [
            graph.make(Op.REINTERPRET, v.type.with_kind(Kind.UINT), (v,))
            for v in self._inputs(func)
        ]
        key += [end for span in (*need.computed.box, *need.touched) for end in span]
        key += layout.strides[0]
        evicted_by = graph.const(HANDLE, 0)
        if schedule.eviction_key:
            evicted_by = graph.words([plan.invariants.value(schedule.eviction_key)])
        # No entry is empty, so a Func that has no memory finds none.
        size = graph.select(need.computed.live, layout.size, graph.zero)
        finds: Block = ()
        self._keeps[func] = ()
        for index, (storage, found) in enumerate(
            zip(layout.storages, self._found[func], strict=True)
        ):
            name = graph.string(f"{IDENTITY} {plan.funcs.index(func)}.{index}")
            entry = (
                *(name, graph.words(key), graph.index(len(key))),
                *(graph.address(storage), graph.mul(size, storage.type.bytes)),
            )
            finds += (Call("halogen_memo_find", entry, result=found, writes=(storage,)),)
            self._keeps[func] += (Call("halogen_memo_keep", (*entry, evicted_by)),)
        return finds

    def on_miss(self, func: Func, production: Block) -> Block:
        graph = self._graph
        return guarded(graph, graph.negation(self._is_hit(func)), production + self._keeps[func])

    def _inputs(self, func: Func) -> list[Node]:
        """All that a Func's values depend on, directly or through other Funcs."""
        inputs: dict[Node, None] = {}
        seen: set[Term | Function | Parameter] = set()
        pending: list[Term | Function | Parameter] = [func.function]
        for item in pending:
            if item in seen:
                continue
            seen.add(item)
            if isinstance(item, Function):
                pending += item.extern.arguments if item.extern else algorithm_terms(item)
            elif isinstance(item, Parameter):
                if item not in self._plan.program.constants:
                    inputs[self._digest(item)] = None
            elif item.op in (Op.PARAM, Op.SHAPE):
                inputs[self._plan.invariants.value(item)] = None
            else:
                pending += item.args[1:] if item.op is Op.MEMOIZE_TAG else item.args
                if item.op in (Op.CALL, Op.READ):
                    pending.append(item.payload[0] if item.op is Op.CALL else item.payload)
        return list(inputs)

    def _digest(self, image: Parameter) -> Node:
        """A hash of the pixels, which is taken once in each run."""
        if image not in self._digests:
            graph, buffer = self._graph, self._plan.arguments.buffer(image)
            descriptors, digest = Descriptors(graph), graph.new_symbol(f"{image.name}.digest", I64)
            (memory,) = descriptors.of_values(
                buffer, buffer_layout([buffer]), whole_box(graph, buffer)
            )
            call = Call(
                "halogen_memo_digest", (graph.address(memory),), takes_frame=False, result=digest
            )
            self.on_entry += (*descriptors.statements, call)
            self._digests[image] = graph.symbol(digest)
        return self._digests[image]
