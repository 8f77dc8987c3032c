"""What may be inside and around GPU loops, and the grid that a nest of block loops makes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from halogen_build.ir.statements import (
    Allocate,
    Block,
    Call,
    For,
    LoopStyle,
    MemoryType,
    Prefetch,
    Produce,
    Spawn,
    Statement,
    bound_in,
    transform,
    walk,
    written_in,
)
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target, TargetFeature

_DIRECTIVES = {
    LoopStyle.GPU_BLOCK: "gpu_blocks",
    LoopStyle.GPU_THREAD: "gpu_threads",
    LoopStyle.GPU_LANE: "gpu_lanes",
}
_OUTSIDE_IN = [*_DIRECTIVES, LoopStyle.VECTORIZED]
_IN_ORDER = LoopStyle.SERIAL, LoopStyle.UNROLLED
# In a kernel, each iteration of these becomes a copy of the body.
COPIED_STYLES = LoopStyle.UNROLLED, LoopStyle.VECTORIZED
_HOST_FEATURES = {
    "halogen_print": "print",
    "halogen_trace": "tracing",
    "halogen_memo_digest": "memoize",
    "halogen_memo_find": "memoize",
    "halogen_write_debug_file": "debug_to_file",
}


class Grid(NamedTuple):
    """One block runs the body for each value of the loops' counters."""

    loops: list[For]  # x first. Their bodies mean nothing.
    body: Block


def is_block_loop(statement: Statement) -> bool:
    return isinstance(statement, For) and statement.style is LoopStyle.GPU_BLOCK


def is_thread_loop(statement: Statement) -> bool:
    styles = LoopStyle.GPU_THREAD, LoopStyle.GPU_LANE
    return isinstance(statement, For) and statement.style in styles


def has_thread_loops(block: Block) -> bool:
    return any(map(is_thread_loop, walk(block)))


def check_host_code(block: Block, target: Target, vector_loop: For | None = None) -> None:
    """Refuses what belongs inside a kernel and is not, and kernels where none can be launched."""
    for statement in block:
        if isinstance(statement, For) and statement.style in _DIRECTIVES:
            _check_launch(statement, target, vector_loop)
        elif isinstance(statement, Allocate) and statement.memory is MemoryType.GPUShared:
            raise HalideError(
                f"{statement.storage.name} cannot be in shared memory, because it is stored "
                "outside every gpu_blocks loop.",
                statement.location,
                "Compute it at a gpu_blocks loop of its consumer, or leave out store_in.",
            )
        else:
            is_vector = isinstance(statement, For) and statement.style is LoopStyle.VECTORIZED
            around = statement if isinstance(statement, For) and is_vector else vector_loop
            for inner in statement.blocks():
                check_host_code(inner, target, around)


def _check_launch(loop: For, target: Target, vector_loop: For | None) -> None:
    if not target.has_feature(TargetFeature.CUDA):
        raise _error(
            loop,
            f"needs a GPU, but the target {target} has none.",
            "Add cuda to the target, or choose the schedule by has_gpu_feature().",
        )
    if not is_block_loop(loop):
        raise _error(
            loop,
            "is not inside a gpu_blocks loop.",
            "Make an outer loop gpu_blocks, use gpu_tile, or compute the Func at a block loop of "
            "its consumer.",
        )
    if vector_loop:
        raise _inside_error(loop, vector_loop)


def _error(loop: For, fault: str, hint: str = "") -> HalideError:
    message = f"The {_DIRECTIVES[loop.style]} loop {loop.symbol.name} {fault}"
    return HalideError(message, loop.location, hint)


def _inside_error(loop: For, outer: For) -> HalideError:
    return _error(
        loop,
        f"cannot be inside the {_DIRECTIVES.get(outer.style, outer.style.value)} loop "
        f"{outer.symbol.name}.",
        "From the outside in, the order is gpu_blocks, gpu_threads, gpu_lanes, vectorize.",
    )


def grid_of(outermost: For) -> Grid:
    """What lies between two block loops is repeated by each block, in memory of its own."""
    _check_kernel(outermost.body, outermost, outermost)
    loops = [each for each in walk((outermost,)) if isinstance(each, For) and is_block_loop(each)]
    if len(loops) > 3:
        raise _error(loops[3], "is the fourth of its nest.", "Fuse two of them: a grid has three.")
    inside = bound_in((outermost,))
    for loop in loops[1:]:
        beside = _without(outermost.body, loop)
        is_shared = any(not storage.bit & inside for storage in written_in(beside))
        if is_shared or loop.extent.depends & inside:
            raise _error(
                loop,
                f"is not shared by all the stages in {outermost.symbol.name}.",
                "Give compute_with the innermost gpu_blocks loop, or one inside it.",
            )
    body = transform(
        outermost.body, lambda each: each.blocks()[0] if is_block_loop(each) else (each,)
    )
    return Grid(loops[::-1], body)


def _without(block: Block, loop: For) -> Block:
    return transform(block, lambda each: () if each.binds() is loop.symbol else (each,))


def _check_kernel(block: Block, kernel: For, around: For, producer: str = "") -> None:
    """`around` is the nearest loop that is not serial. `producer` is a Func begun in the kernel."""
    for statement in block:
        for feature in _host_features(statement):
            raise HalideError(
                f"{feature} works only on the CPU, but is used inside the gpu_blocks loop "
                f"{kernel.symbol.name}.",
                getattr(statement, "location", None) or kernel.location,
                "Leave it out, or compute the Func outside the GPU's loops.",
            )
        inner = around
        if isinstance(statement, For) and statement.style not in _IN_ORDER:
            _check_loop(statement, around, producer)
            inner = statement
        name = statement.name if isinstance(statement, Produce) else producer
        for each in statement.blocks():
            _check_kernel(each, kernel, inner, name)


def _check_loop(loop: For, around: For, producer: str) -> None:
    is_deeper = _OUTSIDE_IN.index(loop.style) >= _OUTSIDE_IN.index(around.style)
    if not is_deeper or loop.style is around.style is LoopStyle.GPU_LANE:
        raise _inside_error(loop, around)
    if is_block_loop(loop) and producer:
        raise _error(
            loop,
            f"cannot start a kernel, because {producer} is computed inside the blocks of "
            f"{around.symbol.name}.",
            f"Give {producer} only gpu_threads, or compute it outside those blocks.",
        )


def _host_features(statement: Statement) -> Iterator[str]:
    # A descriptor comes before the call that it is made for, which says what the feature is.
    if isinstance(statement, Call) and statement.function != "halogen_describe_buffer":
        yield _HOST_FEATURES.get(statement.function, "define_extern")
    elif isinstance(statement, Spawn):
        yield "async_"
    elif isinstance(statement, Prefetch):
        yield "prefetch"
    elif isinstance(statement, For) and statement.style is LoopStyle.PARALLEL:
        yield f"parallel, of {statement.symbol.name},"
