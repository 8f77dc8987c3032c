"""The invariants of a Module, checked between passes when HALOGEN_VERIFY is 1."""

from __future__ import annotations

from halogen_build.ir import statements as s
from halogen_build.ir.node import READS_MEMORY, Node, mask_of, storage_of
from halogen_build.ir.ops import COMPARISONS, Op
from halogen_build.ir.printer import module_text
from halogen_build.ir.types import BOOL, INDEX
from halogen_build.ir.walk import postorder
from halogen_build.support.errors import InternalError

_ACCESSES = (Op.LOAD, Op.STRIDED, Op.GATHER)
_NEVER_LOWERED = {Op.UNDEF, Op.ACCESS, *(op for op in Op if Op.VAR <= op < Op.SYMBOL)}
_OF_ONE_TYPE = {
    *(Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD, Op.DIV_TO_ZERO, Op.MOD_TO_ZERO, Op.MIN, Op.MAX),
    *(Op.SATURATING_ADD, Op.SATURATING_SUB, Op.AND, Op.OR, Op.XOR, Op.NOT, Op.SHL, Op.SHR),
    *(Op.SQRT, Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC, Op.MATH, Op.FMA, Op.SUM, Op.LIKELY),
}


class _InvalidError(Exception):
    pass


def verify(module: s.Module, after: str) -> None:
    try:
        for node in postorder(s.all_values(sum((k.body for k in module.kernels), module.body))):
            _require(_is_well_typed(node), f"a {node.op.name} of type {node.type} is malformed")
        constants = sum(storage.bit for storage in module.constants)
        _verify_block(module.body, READS_MEMORY | module.argv.bit | constants)
        for kernel in module.kernels:
            _verify_block(kernel.body, READS_MEMORY | sum(each.bit for each in kernel.symbols()))
    except _InvalidError as fault:
        raise InternalError(f"After {after}, {fault}.\n{module_text(module)}") from None


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise _InvalidError(fault)


def _is_well_typed(node: Node) -> bool:
    op, type, types = node.op, node.type, [arg.type for arg in node.args]
    if op in _NEVER_LOWERED or (type.element is INDEX and type is not INDEX):
        return False
    if op in _OF_ONE_TYPE:
        return all(each is type for each in types)
    if op in COMPARISONS:
        return types[0] is types[1] and type is BOOL.with_lanes(types[0].lanes)
    if op is Op.SELECT:
        return types[0] in (BOOL, BOOL.with_lanes(type.lanes)) and types[1:] == [type, type]
    if op in _ACCESSES:
        mask = mask_of(node)
        fits = mask is None or mask.type is BOOL.with_lanes(type.lanes)
        return fits and types[0] is INDEX and type.element is storage_of(node).type
    if op is Op.SHUFFLE:
        last = max(position or 0 for position in node.payload)
        return len(set(types)) == 1 and last < types[0].lanes * len(types)
    return op is not Op.CAST or types[0].lanes == type.lanes


def _verify_block(block: s.Block, bound: int) -> None:
    """`bound` has the bits of the symbols that are in scope."""
    on_heap = set()
    for statement in block:
        kind = type(statement).__name__
        is_in_scope = all(not value.depends & ~bound for value in statement.values())
        _require(is_in_scope, f"a {kind} uses a symbol that is not in scope")
        _require(_is_well_formed(statement), f"a {kind} is malformed")
        symbol = statement.binds()
        inside = bound | (symbol.bit if symbol else 0)
        for inner in statement.blocks():
            _verify_block(inner, inside)
        if not isinstance(statement, s.For):
            bound = inside
        if isinstance(statement, s.Allocate) and not statement.on_stack:
            on_heap.add(statement.storage)
        elif isinstance(statement, s.Free):
            _require(bound & statement.storage.bit, f"{statement.storage.name} is freed twice")
            bound &= ~statement.storage.bit
            on_heap.discard(statement.storage)
    _require(not on_heap, "a block does not free all that it allocates")


def _is_well_formed(statement: s.Statement) -> bool:
    if isinstance(statement, s.Store):
        targets = statement.targets
        is_writable = all(t.op in _ACCESSES and not storage_of(t).is_read_only for t in targets)
        return is_writable and [t.type for t in targets] == [v.type for v in statement.sources]
    if isinstance(statement, s.If | s.Check):
        return statement.condition.type is BOOL
    if isinstance(statement, s.For):
        is_fixed = statement.style in (s.LoopStyle.VECTORIZED, s.LoopStyle.UNROLLED)
        return statement.extent.type is INDEX and not (
            is_fixed and statement.extent.constant is None
        )
    if isinstance(statement, s.Allocate):
        return not statement.on_stack or statement.size.constant is not None
    return True
