"""From a Program to a Module: the list of passes."""

from __future__ import annotations

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.printer import module_text
from halogen_build.ir.statements import Block, Module
from halogen_build.ir.verifier import verify
from halogen_build.lower.context import Context
from halogen_build.lower.entry import Entry
from halogen_build.lower.gpu.offload import offload
from halogen_build.lower.integers.selection import select_instructions
from halogen_build.lower.math.expand import expand_math
from halogen_build.lower.memoize import IDENTITY
from halogen_build.lower.nest import build_nest
from halogen_build.lower.planning import Plan
from halogen_build.lower.profiling import with_profiler
from halogen_build.lower.record import Record
from halogen_build.lower.scope import Scope
from halogen_build.lower.simplify import simplify_plan
from halogen_build.lower.unroll import unroll_loops
from halogen_build.lower.vector.accumulators import keep_accumulators_in_registers
from halogen_build.lower.vector.hints import move_hints_to_conditions
from halogen_build.lower.vector.histograms import spread_histograms
from halogen_build.lower.vector.next_tile import prefetch_next_tiles
from halogen_build.lower.vector.outer_sums import jam_outer_reductions
from halogen_build.lower.vector.packing import pack_coordinates
from halogen_build.lower.vector.pairs import pair_gathers
from halogen_build.lower.vector.partials import defer_reductions
from halogen_build.lower.vector.partition import partition_loops, partition_reductions
from halogen_build.lower.vector.recurrences import forward_recurrences
from halogen_build.lower.vector.reductions import vectorize_reductions
from halogen_build.lower.vector.strides import densify_strides
from halogen_build.lower.vector.vectorize import vectorize_loops
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError
from halogen_build.support.options import compiler_options
from halogen_build.support.target import Target

# Values are walked without recursion, but inlined Funcs and nested statements are not.
_RECURSION_LIMIT = 20_000


def expand_operations(context: Context, block: Block) -> Block:
    def change(node: Node) -> Node:
        if node.op in (Op.LIKELY, Op.PROMISE_CLAMPED):
            return node.args[0]
        return expand_math(context.graph, context.target, node)

    return Rewriter(context.graph, change).block(block)


PASSES: tuple[Callable[[Context, Block], Block], ...] = (
    move_hints_to_conditions,
    spread_histograms,
    jam_outer_reductions,
    unroll_loops,
    vectorize_reductions,
    partition_loops,
    expand_operations,
    vectorize_loops,
    keep_accumulators_in_registers,
    forward_recurrences,
    partition_reductions,
    densify_strides,
    pair_gathers,
    prefetch_next_tiles,
    pack_coordinates,
    defer_reductions,
    select_instructions,
)


@contextmanager
def _room_to_recurse() -> Iterator[None]:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    try:
        yield
    except RecursionError:
        raise HalideError(
            "The pipeline is nested too deeply to compile.",
            hint="Break its longest chain of inlining or of compute_at with compute_root.",
        ) from None


@_room_to_recurse()
def lower(program: Program, target: Target, record: Record | None = None) -> Module:
    context = Context(target, compiler_options(), record)
    plan, module = first_module(context, program, launches_kernels=True)
    for run in PASSES:
        module.body = run(context, module.body)
        if record:
            record.after[run] = module.body
        if context.options.verify:
            verify(module, run.__name__)
    module.body = with_profiler(plan, module)
    if any(func.function.schedule.is_memoized for func in plan.funcs):
        _name_cache_entries(context, module)
    return module


@_room_to_recurse()
def first_module(
    context: Context, program: Program, launches_kernels: bool = False
) -> tuple[Plan, Module]:
    """The checks on entry, and then the loops as they were scheduled."""
    plan = Plan(context, program)
    if not context.options.literal:
        simplify_plan(plan)
    entry = Entry(plan)
    nest = build_nest(Scope(plan, context.options.literal), entry.regions)
    if record := context.record:
        record.plan, record.regions, record.nest = plan, entry.regions, nest
    module = Module(program.name, plan.arguments.argv, entry.statements(), plan.arguments.constants)
    module.body += offload(plan, module, nest) if launches_kernels else nest
    module.body += entry.log.exiting()
    module.has_user_context = program.user_context is not None
    if context.options.verify:
        verify(module, build_nest.__name__)
    return plan, module


def _name_cache_entries(context: Context, module: Module) -> None:
    digest = hashlib.sha256(f"{context.target} {module_text(module)}".encode())
    for data in module.constants.values():
        digest.update(data)

    def change(node: Node) -> Node:
        if node.op is Op.STRING and node.payload.startswith(IDENTITY):
            return context.graph.string(node.payload.replace(IDENTITY, digest.hexdigest()))
        return node

    module.body = Rewriter(context.graph, change).block(module.body)
