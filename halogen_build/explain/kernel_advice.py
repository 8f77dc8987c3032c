"""Finds what is likely to cost time in a GPU's kernels, and says what would help."""

from __future__ import annotations

import math
from collections.abc import Iterator

from halogen_build.algebra.rewrite import substitution
from halogen_build.explain.code import GLOBAL, Code, Launch
from halogen_build.explain.funcs import Described
from halogen_build.explain.lowered import Lowered, stage_of
from halogen_build.explain.report import Finding
from halogen_build.ir.statements import Block, For, LoopStyle, Store
from halogen_build.lower.gpu.threads import WARP
from halogen_build.lower.plan import Stage
from halogen_build.support.wording import counted

_FEWEST_POINTS = 100_000  # A smaller Func is left in peace.
_FEWEST_BLOCKS = 64
_FURTHEST_APART = 128  # Bytes: those of one transaction with memory.

Remark = tuple[str, str, str]  # The kind, the message and the hint.


def kernel_findings(described: Described, compiled: Lowered, code: Code) -> Iterator[Finding]:
    steps = dict(_steps_between_threads(compiled, compiled.record.nest, ()))
    for launch in (each for each in code.launches if each.facts.launches != 0):
        stage, entry = launch.stage, described[launch.stage.func.function]
        if math.prod(entry.footprint or ()) >= _FEWEST_POINTS:
            for kind, message, hint in _about_grid(launch, steps.get(stage, 0)):
                yield Finding(kind, entry.id, stage.location, message, hint)
        for func, memory in launch.memory.items():
            is_local = func.is_private or (func.store and func is not stage.func)
            if memory == GLOBAL and is_local and func not in stage.func.group:
                message = f"{func.name} is computed inside a kernel, but kept in global memory."
                hint = "Compute it at a small tile of constant size, which fits in shared memory."
                inner = described[func.function]
                yield Finding("global_scratch", inner.id, inner.placed_by, message, hint)


def _about_grid(launch: Launch, step: int) -> Iterator[Remark]:
    facts, name = launch.facts, launch.stage.func.name
    if facts.blocks is not None and facts.blocks < _FEWEST_BLOCKS:
        message = (
            f"{name} has only {counted(facts.blocks, 'block')}, so much of a large GPU is idle."
        )
        yield "few_blocks", message, "Use smaller tiles, or give gpu_blocks another Var."
    if facts.threads < WARP:
        message = (
            f"A block of {name} has {counted(facts.threads, 'thread')}, but a warp has {WARP}."
        )
        hint = f"Give gpu_threads or gpu_tile a multiple of {WARP} threads, such as 32 by 8."
        yield "few_threads", message, hint
    if step > _FURTHEST_APART:
        message = f"Neighbouring threads of {name} write {step:,} bytes apart."
        hint = (
            "Make the innermost thread loop that of the dense dimension, or transpose through a "
            "tile in shared memory."
        )
        yield "uncoalesced", message, hint


def _steps_between_threads(
    compiled: Lowered, block: Block, around: tuple[For, ...]
) -> Iterator[tuple[Stage, int]]:
    """The bytes from what the first thread of a stage writes to what the second does."""
    graph = compiled.record.plan.context.graph
    for statement in block:
        if compiled.tally.runs[statement] == 0:
            continue
        inside = (*around, statement) if isinstance(statement, For) else around
        for inner in statement.blocks():
            yield from _steps_between_threads(compiled, inner, inside)
        threads = [
            each for each in around if each.style in (LoopStyle.GPU_THREAD, LoopStyle.GPU_LANE)
        ]
        if isinstance(statement, Store) and threads and (stage := stage_of(statement)):
            target = statement.targets[0]
            at_start = {graph.symbol(e.symbol): graph.zero for e in around}
            moved = at_start | {graph.symbol(threads[-1].symbol): graph.index(1)}
            first, second = (
                substitution(graph, each)(target.args[0]) for each in (at_start, moved)
            )
            step = compiled.sizes.values.number(graph.sub(second, first))
            yield stage, abs(int(step or 0)) * target.type.bytes
