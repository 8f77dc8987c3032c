"""What a target's vector instructions can do, for the passes that choose between forms."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.ir.node import Node, reads_in
from halogen_build.ir.types import I32, INDEX, Type
from halogen_build.support.target import Target, TargetArch, TargetFeature

# This much on each side of memory that we allocate may be read.
PADDING_BYTES = 256
CACHE_LINE = 64
SMALLEST_REGISTER = 16


def native_lanes(target: Target, values: Sequence[Node], fills_bytes: bool = True) -> int:
    """Enough for the widest values to fill a register, and the narrowest a small one."""
    nodes = reads_in(values)
    types = [I32 if node.type is INDEX else node.type for node in (*nodes, *values)]
    sizes = [type.bytes for type in types if not type.is_bool] or [1]
    lanes = target.vector_bytes // max(sizes)
    smallest = SMALLEST_REGISTER
    if fills_bytes and not any(type.is_float or type.bits > 32 for type in types):
        # These are split into registers, of which the narrowest values then fill a larger one.
        smallest = max(smallest, min(integer_register_bytes(target), 2 * SMALLEST_REGISTER))
    return max(lanes, min(smallest // min(sizes), 4 * lanes))


def integer_register_bytes(target: Target) -> int:
    """The size of x86's widest register with every operation on bytes, or 0 if it has none."""
    sizes = {TargetFeature.AVX512_Skylake: 64, TargetFeature.AVX2: 32, TargetFeature.SSE41: 16}
    return next((size for feature, size in sizes.items() if target.has_feature(feature)), 0)


def register_count(target: Target) -> int:
    has_many = target.vector_bytes == 64 or (target.arch is TargetArch.ARM and target.bits == 64)
    return 32 if has_many else 16


def has_masks(target: Target, type: Type) -> bool:
    """Whether loads and stores of the type can leave out some lanes."""
    if target.has_feature(TargetFeature.AVX512_Skylake):
        return True
    return target.has_feature(TargetFeature.AVX) and type.bytes >= 4


def has_wide_permutes(target: Target, type: Type) -> bool:
    """Whether one instruction picks lanes of the type from anywhere in two 512-bit registers."""
    needed = TargetFeature.AVX512_Cannonlake if type.bytes == 1 else TargetFeature.AVX512_Skylake
    return target.has_feature(needed)


def table_bytes(target: Target, type: Type) -> int:
    """The size of the table that one instruction looks lanes up in, or 0 if none does."""
    if type.is_bool or not (type.is_integer or type.is_float):
        return 0
    if target.arch is TargetArch.ARM:
        return 64 if target.bits == 64 else 0
    if has_wide_permutes(target, type):
        return 128
    if type.bytes == 4 and target.has_feature(TargetFeature.AVX2):
        return 32
    return 16 if target.has_feature(TargetFeature.SSE41) else 0


def permute_pays(target: Target, result: Type, table_lanes: int) -> bool:
    """Whether picking lanes from a table in registers beats loading them one at a time."""
    reach, size = table_bytes(target, result), table_lanes * result.bytes
    if not reach or size > (256 if result.bytes == 1 or reach < 128 else 1024):
        return False
    registers = -(-result.lanes * result.bytes // target.vector_bytes)
    return 2 * -(-size // reach) * registers <= result.lanes
