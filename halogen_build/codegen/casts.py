"""Conversions between types."""

from __future__ import annotations

from halogen_build.algebra.float_ranges import float_range
from halogen_build.codegen.builder import Builder
from halogen_build.codegen.text import Value, constant, llvm_type, suffix
from halogen_build.ir.node import Node
from halogen_build.ir.types import I32, Kind, Type
from halogen_build.support.target import Target, TargetArch


def reinterpret(b: Builder, value: Value, type: Type) -> Value:
    operation = "inttoptr" if type.kind is Kind.HANDLE else "bitcast"
    return b.convert(operation, b.as_bits(value), type)


def cast(b: Builder, target: Target, node: Node, value: Value) -> Value:
    source, type = node.args[0], node.type
    if source.type.is_float:
        return (
            _between_floats(b, value, type)
            if type.is_float
            else _to_integer(b, target, node, value)
        )
    if not type.is_float:
        if (
            1 < type.bits < source.type.bits
            and type.lanes > 1
            and source.low >= 0
            and source.high >> type.bits == 0
        ):
            return b.convert("trunc nuw", value, type)  # x86 then packs without masking first.
        return b.resize(value, type.element)
    # Only signed 32-bit lanes convert in one instruction everywhere.
    if I32.min <= source.low and source.high <= I32.max:
        value = b.resize(value, I32)
    return b.convert("sitofp" if value.type.is_signed else "uitofp", value, type)


def _between_floats(b: Builder, value: Value, type: Type) -> Value:
    if 16 not in (value.type.bits, type.bits):
        return b.convert("fpext" if type.bits > value.type.bits else "fptrunc", value, type)
    half = f"<{type.lanes} x half>" if type.lanes > 1 else "half"
    if type.bits == 16:
        narrow = b.pure(type, f"fptrunc {value} to {half}", value)
        return b.pure(type, f"bitcast {half} {narrow.name} to {llvm_type(type)}", narrow)
    narrow = b.pure(value.type, f"bitcast {value} to {half}", value)
    return b.pure(type, f"fpext {half} {narrow.name} to {llvm_type(type)}", narrow)


def _to_integer(b: Builder, target: Target, node: Node, value: Value) -> Value:
    type = node.type
    low, high, may_be_nan = float_range(node.args[0])
    underflows, overflows = low <= type.min - 1, high >= type.max + 1
    is_narrow = type.max <= I32.max
    whole = I32.with_lanes(type.lanes) if is_narrow else type
    sign = "s" if whole.is_signed else "u"
    saturates_itself = target.arch is TargetArch.ARM and type.bits == value.type.bits
    if (underflows or overflows or may_be_nan) and (saturates_itself or type.bits == 64):
        sign = "s" if type.is_signed else "u"
        return b.intrinsic(type, f"fpto{sign}i.sat.{suffix(type)}.{suffix(value.type)}", value)
    clamped = value
    if may_be_nan and type.is_signed:
        clamped = b.select(b.binary("fcmp ord", value, 0), value, 0)
    if underflows or (may_be_nan and not type.is_signed):
        clamped = b.select(b.binary("fcmp ogt", clamped, type.min), clamped, type.min)
    is_exact = type.bits < value.type.bits  # The float type holds the largest integer.
    if overflows and is_exact:
        clamped = b.select(b.binary("fcmp olt", clamped, type.max), clamped, type.max)
    result = b.convert(f"fpto{sign}i", clamped, whole)
    if overflows and not is_exact:
        result = b.select(
            b.binary("fcmp oge", value, type.max + 1), constant(whole, type.max), result
        )
    return b.resize(result, type.element)
