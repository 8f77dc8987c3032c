"""Moves the last block of registers in each row and column inwards, so that it is a whole one.

    x = 4*xo + xi, if x < w   ->   x = min(4*xo, w - 4) + xi, if xi < w

A partial block needs a branch or a mask for each register, inside any reduction that fills it.
"""

from __future__ import annotations

from halogen_build.ir.node import READS_MEMORY, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.ir.walk import postorder
from halogen_build.lower.axes import Axes
from halogen_build.lower.plan import Func, Stage
from halogen_build.lower.scope import Scope
from halogen_build.lower.sharing import may_run_in_place

_IN_REGISTERS = (LoopStyle.UNROLLED, LoopStyle.VECTORIZED)
_EVEN = (Op.SYMBOL, Op.SUM, Op.MIN, Op.MAX)


def overlap_last_blocks(scope: Scope, stage: Stage, axes: Axes) -> None:
    def may_overlap(outer: list[int], inner: list[int]) -> bool:
        is_block = [loop.style in _IN_REGISTERS for loop in axes.loops]
        if any(is_block[d] for d in outer) or not all(is_block[d] for d in inner):
            return False
        if max(outer) > min(inner) or any(map(axes.is_fused, inner)):
            return False
        names = [loop.name for loop in axes.loops[min(outer) :]]
        inside = scope.placement.computed_inside([(stage, names)])
        if not inside and not any(loop.is_register_block for loop in axes.loops):
            return False
        # A window would no longer slide by the same step each time.
        if any(f.store != f.compute or f.function.extern for f in inside):
            return False
        stages = [stage, *(each for func in inside for each in func.stages)]
        if _may_break_a_promise(inside, stages):
            return False
        return not any(
            each.effects or is_periodic(each, depends_of(each.variables.values()))
            for each in stages
        )

    if stage.index or (stage.func.buffers and may_run_in_place(scope.plan)):
        return
    if axes.overlap_last_tiles(may_overlap) and (record := scope.plan.context.record):
        record.overlapping.add(stage)


def _may_break_a_promise(funcs: list[Func], readers: list[Stage]) -> bool:
    """Whether a moved block could need more of a Func than its schedule leaves room for."""
    dims = [dim for func in funcs for dim in func.function.schedule.dims]
    if not any(dim.extent or dim.fold or dim.storage_extent for dim in dims):
        return False
    variables = depends_of(each for stage in readers for each in stage.variables.values())
    reads = [stage.reads[func] for stage in readers for func in funcs if func in stage.reads]
    taps = [tap for each in reads for coordinate in each.coordinates for tap in coordinate]
    parts = postorder(taps, lambda node: not node.depends & variables)
    return any(dim.modulus for dim in dims) or any(node.op not in _EVEN for node in parts)


def is_periodic(stage: Stage, variables: int) -> bool:
    """Moving a vector would lose what is known of x / 2 and x % 2 in its lanes."""
    parts = postorder(stage.values(), lambda node: not node.depends & variables)
    return any(
        node.op in (Op.DIV, Op.MOD) and node.args[1].constant
        for node in parts
        if not node.depends & READS_MEMORY
    )
