"""The last pass: each processor's own instructions for vectors of narrow integers."""

from __future__ import annotations

from functools import partial

from halogen_build.ir.statements import Block
from halogen_build.lower.context import Context
from halogen_build.lower.integers.neon import select_for_neon
from halogen_build.lower.integers.runs import with_runs
from halogen_build.lower.integers.steps import combine_steps
from halogen_build.lower.integers.x86 import select_for_x86
from halogen_build.lower.machine import integer_register_bytes
from halogen_build.support.target import TargetArch


def select_instructions(context: Context, block: Block) -> Block:
    target = context.target
    if context.options.literal:
        return block
    if integer_register_bytes(target):
        return select_for_x86(context, combine_steps(context.graph, block))
    if target.arch is TargetArch.ARM and target.bits == 64:
        return with_runs(block, partial(select_for_neon, context))
    return block
