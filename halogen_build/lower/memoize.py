"""memoize: a production is skipped when the cache has its result for the same parameters and region."""

from __future__ import annotations

from halogen_build.algebra.rewrite import guarded
from halogen_build.analysis.calls import algorithm_terms
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Call
from halogen_build.ir.types import HANDLE, Kind
from halogen_build.lower.extern import words
from halogen_build.lower.layout import Layout
from halogen_build.lower.plan import Box, Func
from halogen_build.lower.planning import Plan
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError

# Stands for a digest of the whole module until that is known.
IDENTITY = "\0identity\0"


def memoized(plan: Plan, func: Func, box: Box, layout: Layout, production: Block) -> Block:
    graph, schedule = plan.context.graph, func.function.schedule
    if func.buffers or func.hoist != func.compute or len(func.group) > 1:
        raise HalideError(
            f"{func.name} cannot be memoized, because it is an output, shares loops with another "
            "Func, or is stored elsewhere than it is computed.",
            schedule.memoize_location,
            "Memoize a Func that has only compute_root or compute_at.",
        )
    key = [_bits(plan, value) for value in _inputs_of(plan, func)]
    key += [end for span in box for end in span] + layout.strides[0]
    evicted_by = graph.const(HANDLE, 0)
    if schedule.eviction_key:
        evicted_by = words(graph, [plan.invariants.value(schedule.eviction_key)])
    size = graph.add(layout.offset(graph, [span.last for span in box]), 1)
    finds: Block = ()
    keeps: Block = ()
    hits = []
    for index, storage in enumerate(layout.storages):
        name = graph.string(f"{IDENTITY} {plan.funcs.index(func)}.{index}")
        entry = name, words(graph, key), graph.index(len(key)), graph.address(storage)
        entry_bytes = graph.mul(size, storage.type.bytes)
        found = graph.new_symbol(f"{storage.name}.is_cached")
        finds += (
            Call("halogen_memo_find", (*entry, entry_bytes), result=found, writes=(storage,)),
        )
        keeps += (Call("halogen_memo_keep", (*entry, entry_bytes, evicted_by)),)
        hits.append(graph.eq(graph.symbol(found), 1))
    return finds + guarded(graph, graph.negation(graph.all(hits)), production + keeps)


def _bits(plan: Plan, value: Node) -> Node:
    return plan.context.graph.make(Op.REINTERPRET, value.type.with_kind(Kind.UINT), (value,))


def _inputs_of(plan: Plan, func: Func) -> list[Node]:
    """The scalars that a Func's values depend on, directly or through other Funcs."""
    scalars: dict[Node, None] = {}
    seen: set[Term | Function | Parameter] = set()
    pending: list[Term | Function | Parameter] = [func.function]
    for item in pending:
        if item in seen:
            continue
        seen.add(item)
        if isinstance(item, Function):
            pending += item.extern.arguments if item.extern else algorithm_terms(item)
        elif isinstance(item, Parameter):
            if item not in plan.program.constants:
                raise HalideError(
                    f"{func.name} cannot be memoized, because it depends on the pixels of {item.name}.",
                    func.function.schedule.memoize_location,
                    "Wrap the read in hl.memoize_tag(value, key), with a Param that changes when they do.",
                )
        elif item.op in (Op.PARAM, Op.SHAPE):
            scalars[plan.invariants.value(item)] = None
        else:
            pending += item.args[1:] if item.op is Op.MEMOIZE_TAG else item.args
            if item.op in (Op.CALL, Op.READ):
                pending.append(item.payload[0] if item.op is Op.CALL else item.payload)
    return list(scalars)
