"""Replaces each nest of GPU loops by a launch of its kernel, and adds the copies that follow.

It expects the loop nest as it was scheduled, and leaves the host only loops that a CPU runs.
"""

from __future__ import annotations

from halogen_build.ir.statements import Block, For, Module, with_blocks
from halogen_build.ir.types import U8
from halogen_build.lower.gpu.nesting import check_host_code, is_block_loop
from halogen_build.lower.planning import Plan
from halogen_build.support.target import TargetFeature


def offload(plan: Plan, module: Module, nest: Block) -> Block:
    """Adds the kernels to the module."""
    check_host_code(nest, plan.context.target)
    if not plan.context.target.has_feature(TargetFeature.CUDA):
        return nest

    from halogen_build.lower.gpu.copies import with_copies
    from halogen_build.lower.gpu.kernels import KernelMaker

    code = plan.context.graph.new_storage("ptx", U8)

    def with_launches(block: Block) -> Block:
        result: Block = ()
        for statement in block:
            if isinstance(statement, For) and is_block_loop(statement):
                result += KernelMaker(plan.context, statement, code, module.kernels).launch()
            else:
                result += (with_blocks(statement, with_launches),)
        return result

    nest = with_copies(plan, with_launches(nest))
    if module.kernels:
        module.device_code, module.constants[code] = code, b""
    return nest
