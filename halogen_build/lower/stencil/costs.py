"""Rough costs of vector code, in simple instructions. They only rank forms of one computation."""

from __future__ import annotations

from halogen_build.algebra.linear import terms_of
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import INDEX, Type
from halogen_build.ir.walk import postorder
from halogen_build.lower.machine import register_count
from halogen_build.lower.plan import innermost_dimension
from halogen_build.support.target import Target

STORE = 2.0
SPILL = 1.5
# Writing a register's worth of an intermediate, and bringing it back from the second-level cache.
ROUND_TRIP = 8.0
_OF_OPERATION = {
    Op.MATH: 20,
    Op.SQRT: 8,
    Op.DIV: 4,
    Op.MOD: 5,
    Op.ABSD: 2,
    Op.LIKELY: 0,
    Op.WITHIN: 0,
    Op.REINTERPRET: 0,
}


class Costs:
    def __init__(self, target: Target, x: Node, lanes: int) -> None:
        self._x = x
        self._lanes = lanes
        self._register = target.vector_bytes
        self.registers = register_count(target)
        # A 64-byte load nearly always crosses a cache line. AVX2 crosses its halves in two steps.
        self._load = 2.5 if target.vector_bytes == 64 else 1.0
        self._shift = 2.0 if target.vector_bytes == 32 else 1.0

    def size(self, type: Type) -> int:
        """In registers."""
        return -(-(4 if type is INDEX else type.bytes) * self._lanes // self._register)

    def of_shift(self, type: Type) -> float:
        return self._shift * self.size(type)

    def of(self, node: Node) -> float:
        """Of one operation, without its operands."""
        if node.op is Op.ACCESS:
            return self._of_read(node)
        if (
            node.op is Op.CAST
            and node.type.is_integer == node.args[0].type.is_integer
            and node.type.bits == node.args[0].type.bits
        ):
            return 0
        widest = max(self.size(each.type) for each in (node, *node.args))
        steps = len(node.args) if node.op is Op.SUM else _OF_OPERATION.get(node.op, 1)
        return steps * (widest if node.depends & READS_MEMORY else 1)

    def _moving(self, access: Node) -> list[Node]:
        return [each for each in access.args if each.depends & self._x.depends]

    def is_gather(self, node: Node) -> bool:
        if node.op is not Op.ACCESS or not (moving := self._moving(node)):
            return False
        is_along_a_row = node.args.index(moving[0]) == innermost_dimension(node.payload[0])
        return bool(depends_of(moving) & READS_MEMORY) or len(moving) > 1 or not is_along_a_row

    def _of_read(self, access: Node) -> float:
        if self.is_gather(access):
            return 3.0 * self._lanes
        moving = self._moving(access)
        parts = postorder(moving, lambda node: not node.depends & self._x.depends)
        is_dense = all(
            node.op is not Op.DIV and abs(terms_of(node)[0].get(self._x, 1)) == 1 for node in parts
        )
        return (self._load if is_dense else 2 * self._load + 1) * self.size(access.type)
