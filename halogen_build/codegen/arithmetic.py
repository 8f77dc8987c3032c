"""The instructions for each operation on values. None of them can give poison or trap."""

from __future__ import annotations

from functools import partial, reduce

from halogen_build.codegen.builder import Builder
from halogen_build.codegen.casts import cast, reinterpret
from halogen_build.codegen.division import divide
from halogen_build.codegen.text import Value, constant, constants, suffix
from halogen_build.ir.node import Node
from halogen_build.ir.ops import BITCAST, FENCE, Op
from halogen_build.ir.types import BOOL, F32, INDEX, Kind, Type
from halogen_build.support.target import Target

_ON_FLOATS = {
    Op.ADD: "fadd",
    Op.SUB: "fsub",
    Op.MUL: "fmul",
    Op.DIV: "fdiv",
    Op.EQ: "fcmp oeq",
    Op.NE: "fcmp une",
    Op.LT: "fcmp olt",
    Op.LE: "fcmp ole",
}
_FLOAT_INTRINSICS = {
    Op.ABS: "fabs",
    Op.SQRT: "sqrt",
    Op.FMA: "fma",
    Op.FLOOR: "floor",
    Op.CEIL: "ceil",
    Op.ROUND: "roundeven",
    Op.TRUNC: "trunc",
}
# A question mark stands for s or u, by the sign of the operands.
_ON_INTEGERS = {
    Op.ADD: "add",
    Op.SUB: "sub",
    Op.MUL: "mul",
    Op.AND: "and",
    Op.OR: "or",
    Op.XOR: "xor",
    Op.EQ: "icmp eq",
    Op.NE: "icmp ne",
    Op.LT: "icmp ?lt",
    Op.LE: "icmp ?le",
}
_INTEGER_INTRINSICS = {
    Op.MIN: "?min",
    Op.MAX: "?max",
    Op.POPCOUNT: "ctpop",
    Op.SATURATING_ADD: "?add.sat",
    Op.SATURATING_SUB: "?sub.sat",
}
# These take a flag that would make one argument poison.
_FLAGGED_INTRINSICS = {Op.ABS: "abs", Op.LEADING_ZEROS: "ctlz", Op.TRAILING_ZEROS: "cttz"}


def operation(b: Builder, target: Target, node: Node, args: list[Value]) -> Value:
    op, type = node.op, node.type
    if op is Op.CONST:
        return constant(type, node.payload)
    if op is Op.LANES:
        return constants(type.element, node.payload)
    if op is Op.BROADCAST:
        return b.broadcast(args[0], type.lanes)
    if op is Op.WITHIN:
        return args[0]
    if op is Op.SELECT:
        return b.select(*args)
    if op is Op.SHUFFLE:
        return b.shuffle(args, node.payload)
    if op is Op.CAST:
        return cast(b, target, node, args[0])
    if op is Op.REINTERPRET:
        return reinterpret(b, args[0], type)
    if op is Op.INSTRUCTION:
        return _instruction(b, node.payload, type, args)
    if op is Op.REDUCE and type.lanes > 1:
        starts = range(0, args[0].type.lanes, type.lanes)
        parts = (b.shuffle(args, range(start, start + type.lanes)) for start in starts)
        return reduce(partial(b.binary, "add"), parts)
    if op is Op.REDUCE:
        return _reduce(b, node.payload, args[0])
    if args[0].type.is_float:
        return _on_floats(b, op, args)
    if op in (Op.DIV, Op.MOD, Op.DIV_TO_ZERO, Op.MOD_TO_ZERO):
        return divide(b, target, node, *args)
    if op in (Op.SHL, Op.SHR):
        return _shift(b, node, *args)
    if op is Op.MIN and type.lanes > 1 and min(arg.low for arg in node.args) >= 0:
        # LLVM knows an unsigned minimum before a narrowing cast as one saturating instruction.
        return b.overloaded("umin", *args)._replace(type=type)
    return _on_integers(b, op, args)._replace(type=type)


def _instruction(b: Builder, name: str, type: Type, args: list[Value]) -> Value:
    if name == FENCE:  # It takes only floats.
        floats = b.convert("bitcast", args[0], F32.with_lanes(type.lanes * type.bytes // F32.bytes))
        return b.convert("bitcast", b.overloaded(name, floats), type)
    return b.convert(name, args[0], type) if name == BITCAST else b.intrinsic(type, name, *args)


def _on_floats(b: Builder, op: Op, args: list[Value]) -> Value:
    if op in _ON_FLOATS:
        return b.binary(_ON_FLOATS[op], *args)
    if op in (Op.MIN, Op.MAX):
        return b.select(b.binary("fcmp olt" if op is Op.MIN else "fcmp ogt", *args), *args)
    return b.overloaded(_FLOAT_INTRINSICS[op], *args)


def _on_integers(b: Builder, op: Op, args: list[Value]) -> Value:
    type = args[0].type
    sign = "s" if type.is_signed else "u"
    if op in _ON_INTEGERS:
        flag = " nsw" if type is INDEX and op is Op.MUL else ""
        return b.binary(_ON_INTEGERS[op].replace("?", sign) + flag, *args)
    if op in _INTEGER_INTRINSICS:
        return b.overloaded(_INTEGER_INTRINSICS[op].replace("?", sign), *args)
    if op is Op.NOT:
        return b.binary("xor", args[0], -1)
    if op is Op.ABSD:
        return b.binary("sub", b.overloaded(f"{sign}max", *args), b.overloaded(f"{sign}min", *args))
    return b.overloaded(_FLAGGED_INTRINSICS[op], args[0], constant(BOOL, 0))


def _shift(b: Builder, node: Node, value: Value, count: Value) -> Value:
    bits = node.type.bits
    instruction = "shl" if node.op is Op.SHL else "ashr" if node.type.is_signed else "lshr"
    if node.args[1].low >= 0 and node.args[1].high < bits:
        return b.binary(instruction, value, count)
    if instruction == "ashr":
        return b.binary(
            instruction, value, b.overloaded("umin", count, constant(count.type, bits - 1))
        )
    return b.select(b.binary("icmp ule", count, bits - 1), b.binary(instruction, value, count), 0)


def _reduce(b: Builder, op: Op, vector: Value) -> Value:
    type = vector.type
    if type.kind is not Kind.FLOAT:
        name = (_ON_INTEGERS | _INTEGER_INTRINSICS)[op].replace("?", "s" if type.is_signed else "u")
        return b.intrinsic(type.element, f"vector.reduce.{name}.{suffix(type)}", vector)
    if type.lanes == 1:
        return vector
    half = type.lanes // 2
    halves = [b.shuffle([vector], range(start, start + half)) for start in (0, half)]
    total = _reduce(b, op, _on_floats(b, op, halves))
    return _on_floats(b, op, [total, b.lane(vector, 2 * half)]) if type.lanes % 2 else total
