"""Makes a kernel of a nest of block loops, and the host's statements that launch it."""

from __future__ import annotations

import re
from dataclasses import replace

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine
from halogen_build.algebra.rewrite import Rewriter, substitution
from halogen_build.ir.node import READS_MEMORY, Node, Storage, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    Call,
    For,
    Free,
    If,
    Kernel,
    Let,
    LoopStyle,
    Statement,
    all_values,
    bound_in,
    transform,
    written_in,
)
from halogen_build.ir.types import U8
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.gpu.alignment import aligned_body
from halogen_build.lower.gpu.atomics import single_atomics
from halogen_build.lower.gpu.barriers import barrier_for, is_barrier, with_barriers
from halogen_build.lower.gpu.failures import Failures, has_checks, without_proved_checks
from halogen_build.lower.gpu.interior import interior_of, with_whole_patches
from halogen_build.lower.gpu.memory import USUAL_SHARED_BYTES, VECTOR_BYTES, Memory, MemoryPlanner
from halogen_build.lower.gpu.nesting import grid_of
from halogen_build.lower.gpu.operands import Operands, separate_invariants
from halogen_build.lower.gpu.sizes import Sizes
from halogen_build.lower.gpu.slabs import Slabs
from halogen_build.lower.gpu.threads import Threads, fix_thread_extents
from halogen_build.lower.math.expand import expand_math
from halogen_build.lower.unroll import unroll_loops
from halogen_build.lower.vector.hints import move_hints_to_conditions
from halogen_build.support.target import Target, TargetFeature

LAUNCH = "halogen_cuda_launch"


def arithmetic_of(target: Target) -> Target:
    """A GPU has the scalar instructions that 64-bit ARM has: FMA, rounding and float16 casts."""
    is_strict = target.has_feature(TargetFeature.StrictFloat)
    return Target("arm-64-linux-strict_float" if is_strict else "arm-64-linux")


class KernelMaker:
    def __init__(
        self, context: Context, outermost: For, code: Storage, kernels: list[Kernel]
    ) -> None:
        """`code` will hold the PTX of all the `kernels`, to which this adds."""
        self._context = context
        self._graph = context.graph
        self._code = code
        self._kernels = kernels
        grid = grid_of(outermost)
        body = move_hints_to_conditions(context, without_proved_checks(context, grid.body))
        body = single_atomics(context.graph, body, outermost)
        self._grid = grid._replace(body=fix_thread_extents(context, body))
        self._threads = Threads(context, self._grid.body)
        self._sizes = Sizes(context, self._grid)

    def launch(self) -> Block:
        memory = self._memory(spills=False)
        if not memory.could_spill:
            return self._launch(memory)
        fits = self._graph.le(memory.shared_bytes, USUAL_SHARED_BYTES)
        return (If(fits, self._launch(memory), self._launch(self._memory(spills=True))),)

    def _memory(self, spills: bool) -> Memory:
        return MemoryPlanner(self._context, self._grid, self._threads, self._sizes, spills).place()

    def _launch(self, memory: Memory) -> Block:
        graph = self._graph
        body = self._threads.distribute(self._versions(memory), self._sizes)
        body = unroll_loops(self._context, transform(body, _lanes_as_copies))
        failures = Failures(self._context) if has_checks(body) else None
        if failures:
            memory.local.append(failures.of_thread)
            memory.add_shared(graph, failures.of_block, graph.index(1))
        barrier = barrier_for([*memory.overlaps, *memory.shared, *memory.views.values()])
        body = transform(body, lambda each: (barrier if is_barrier(each) else each,))
        if not failures:
            return self._in_slabs(body, memory)
        return failures.around_launch(self._in_slabs(failures.in_kernel(body, barrier), memory))

    def _versions(self, memory: Memory) -> Block:
        """The body for aligned interiors, that for other interiors and that for the border."""
        graph, loops = self._graph, self._grid.loops
        border = with_barriers(memory.body, memory.overlaps)
        is_inside, interior = interior_of(self._context, loops, border)
        if not self._context.options.literal:
            inner = bound_in((*loops, *interior)) | memory.slot.bit | READS_MEMORY
            aligned = aligned_body(graph, interior, inner, {*memory.local, *memory.shared})
            memory.views = aligned.views
            own = sum(storage.bit for storage in memory.local)
            border = with_whole_patches(self._context, border, loops, own)
            if aligned.views:
                interior = (If(aligned.condition, aligned.body, interior),)
        return interior if is_inside is graph.true else (If(is_inside, interior, border),)

    def _in_slabs(self, body: Block, memory: Memory) -> Block:
        graph, scratch = self._graph, memory.scratch
        taken = combine(graph, [(size, storage.type.bytes) for storage, size in scratch.items()])
        slabs = Slabs(self._context, self._grid.loops, taken if scratch else None)
        place = substitution(graph, {**slabs.counters, graph.symbol(memory.slot): slabs.slot})
        shared = graph.new_storage("shared", U8)
        body = _declarations(graph, memory, shared) + place.block(body)
        label = re.sub(r"\W", "_", self._grid.loops[0].symbol.name, flags=re.ASCII)
        name = f"kernel_{len(self._kernels)}_{label}"
        self._kernels.append(
            kernel := Kernel(name, slabs.blocks, self._threads.symbol, shared, body)
        )
        values = self._finish(kernel, memory.views)

        shared_bytes = graph.round_up(memory.shared_bytes, VECTOR_BYTES)
        shape = graph.words([*slabs.shape, graph.index(self._threads.count), shared_bytes])
        code, count = graph.address(self._code), graph.index(len(values))
        arguments = code, graph.string(name), shape, count, graph.words(values)
        launch = Call(LAUNCH, arguments, can_fail=True, writes=tuple(kernel.written))
        allocations = [
            Allocate(storage, self._sizes.product(size, slabs.slots), on_stack=False)
            for storage, size in scratch.items()
        ]
        return (*allocations, *slabs.around((launch,)), *map(Free, scratch))

    def _finish(self, kernel: Kernel, views: dict[Storage, Storage]) -> list[Node]:
        """Gives the kernel its parameters, and returns what the host passes for them."""
        graph = self._graph
        own = bound_in(kernel.body) | kernel.shared.bit
        inner = own | kernel.thread.bit | sum(block.bit for block in kernel.blocks) | READS_MEMORY
        operands = Operands(graph, inner)
        body = Rewriter(graph, _without_hint).block(kernel.body)
        body = operands.block(separate_invariants(graph, body, inner))
        target = arithmetic_of(self._context.target)
        kernel.body = Rewriter(graph, lambda node: expand_math(graph, target, node)).block(body)
        nodes = postorder(all_values(kernel.body))
        used = (node.payload for node in nodes if node.op in (Op.LOAD, Op.ADDRESS))
        arrays = [storage for storage in dict.fromkeys(used) if not storage.bit & own]
        written = written_in(kernel.body)
        kernel.written = [each for each in arrays if each in written or views.get(each) in written]
        needed = depends_of(all_values(kernel.body))
        scalars = {s: value for s, value in operands.parameters.items() if s.bit & needed}
        kernel.parameters = [*arrays, *scalars]
        return [*map(graph.address, arrays), *scalars.values()]


def _declarations(graph: Graph, memory: Memory, shared: Storage) -> Block:
    declarations: list[Statement] = []
    for storage in memory.local:
        declarations.append(Allocate(storage, graph.index(storage.size or 1), on_stack=True))
    for storage, start in memory.shared.items():
        storage.alignment = VECTOR_BYTES
        declarations.append(Let(storage, graph.address(shared, start)))
    declarations += [Let(view, graph.address(storage)) for storage, view in memory.views.items()]
    return tuple(declarations)


def _lanes_as_copies(statement: Statement) -> Block:
    """A thread has no vector arithmetic. LLVM joins the copies' loads and stores where it can."""
    if isinstance(statement, For) and statement.style is LoopStyle.VECTORIZED:
        return (replace(statement, style=LoopStyle.UNROLLED),)
    return (statement,)


def _without_hint(node: Node) -> Node:
    return node.args[0] if node.op in (Op.LIKELY, Op.PROMISE_CLAMPED) else node
