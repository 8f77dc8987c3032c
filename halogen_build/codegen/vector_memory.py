"""Loads and stores of vectors whose lanes are scattered, or not all in use.

Where a target has no masks, LLVM would branch for each lane. Whole vectors are used instead wherever
the memory past the active lanes is known to be there.
"""

from __future__ import annotations

from halogen_build.codegen.globals import Globals
from halogen_build.codegen.text import Value, constant, in_memory, llvm_type, suffix
from halogen_build.codegen.values import Values
from halogen_build.ir.node import Node, Storage, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, INDEX, Type
from halogen_build.lower.machine import PADDING_BYTES, has_masks
from halogen_build.support.target import Target, TargetFeature


class VectorMemory(Values):
    def __init__(self, module: Globals, target: Target) -> None:
        super().__init__(module, target)
        # Arrays that no other thread writes, with padding that may be written too.
        self.private: set[Storage] = set()
        self.on_stack: set[Storage] = set()

    def _is_padded(self, access: Node) -> bool:
        """Whether to touch whole vectors. On the stack that also lets LLVM use registers."""
        storage, type = access.payload, access.type
        fits = storage.end is None and type.lanes * type.bytes <= PADDING_BYTES
        return fits and (storage in self.on_stack or not has_masks(self.target, type))

    def load(self, node: Node) -> Value:
        mask, storage = mask_of(node), node.payload
        if node.op is Op.LOAD and (mask is None or self._is_padded(node)):
            return super().load(node)
        pointer, type = self.address(storage, node.args[0]), in_memory(node.type)
        if node.op is Op.GATHER:
            value = self._gather(node, pointer)
        elif mask and mask.op is Op.FIRST_LANES and not has_masks(self.target, type):
            value = self._load_first_lanes(node, pointer, self._count(mask))
        else:
            value = self._masked("load", type, storage, pointer, self._mask(node))
        return self.from_memory(value, node.type)

    def store(self, target: Node, value: Value) -> None:
        mask, storage = mask_of(target), target.payload
        pointer, value = self.address(storage, target.args[0]), self.for_memory(value)
        if target.op is Op.GATHER:
            self._scatter(target, pointer, value)
        elif mask is None:
            self.write(pointer, value)
        elif storage in self.private and self._is_padded(target):
            before = self.read(value.type, pointer, self.b.depth)
            self.write(pointer, self.b.select(self(mask), value, before))
        elif mask.op is Op.FIRST_LANES and not has_masks(self.target, value.type):
            self._store_first_lanes(pointer, value, self._count(mask))
        else:
            self._masked_write("store", value, pointer, self(mask))

    def _mask(self, access: Node) -> Value:
        mask = mask_of(access)
        return self(mask) if mask else constant(BOOL.with_lanes(access.type.lanes), 1)

    def _count(self, mask: Node) -> Value:
        return self.b.overloaded("smin", self(mask.args[0]), constant(INDEX, mask.type.lanes))

    def _masked_call(
        self, name: str, result: Type | None, type: Type, arguments: list[Value]
    ) -> str:
        pointer = arguments[0 if result else 1]
        text = self.b.call_text(
            result, f"llvm.masked.{name}.{suffix(type)}.{suffix(pointer.type)}", arguments
        )
        aligned = f"{llvm_type(pointer.type)} align {self.alignment(type)} {pointer.name},"
        return text.replace(f"{pointer},", aligned)

    def _masked(
        self, name: str, type: Type, storage: Storage, pointer: Value, mask: Value
    ) -> Value:
        text = self._masked_call(name, type, type, [pointer, mask, constant(type, 0)])
        return self.b.effect(type, text, self.b.depth_for_read(storage.bit, pointer, mask))

    def _masked_write(self, name: str, value: Value, pointer: Value, mask: Value) -> None:
        self.b.line(self._masked_call(name, None, value.type, [value, pointer, mask]))

    def _load_first_lanes(self, node: Node, pointer: Value, count: Value) -> Value:
        """Only the last vector of a whole buffer needs copying, an element at a time."""
        b, storage, type = self.b, node.payload, in_memory(node.type)
        is_short = b.binary("icmp slt", count, type.lanes)
        if storage.end:
            last_start = b.advance(self.address(storage, storage.end), type.element, -type.lanes)
            is_short = b.binary("icmp ugt", pointer, last_start)
        copy = self._scratch(type)
        with b.only_if(is_short, is_rare=True):
            self._copy(copy, pointer, type.element, count)
        return self.read(type, b.select(is_short, copy, pointer), b.depth)

    def _store_first_lanes(self, pointer: Value, value: Value, count: Value) -> None:
        b, copy = self.b, self._scratch(value.type)
        is_short = b.binary("icmp slt", count, value.type.lanes)
        self.write(b.select(is_short, copy, pointer), value)
        with b.only_if(is_short):
            self._copy(pointer, copy, value.type.element, count)

    def _scratch(self, type: Type) -> Value:
        key = ("scratch", type.lanes * type.bytes)
        return self.b.known.get(key) or self.b.remember(key, self.b.allocate(key[1], 16))

    def _copy(self, to: Value, source: Value, element: Type, count: Value) -> None:
        """A call of memcpy would cost every vector register."""
        b = self.b
        with b.counting(constant(INDEX, 0), count, written=-1) as i:
            self.write(
                b.advance(to, element, i),
                self.read(element, b.advance(source, element, i), b.depth),
            )

    def _has_gathers(self, type: Type) -> bool:
        return type.bytes >= 4 and self.target.has_feature(TargetFeature.AVX2)

    def _lane_pointers(self, access: Node, pointer: Value) -> list[Value] | None:
        """If lanes are best touched one at a time, where. Those past the last repeat the first."""
        b, offsets, mask = self.b, access.args[1], mask_of(access)
        element, lanes = in_memory(access.type).element, range(access.type.lanes)
        if mask is None and offsets.op is Op.LANES:
            return [b.advance(pointer, element, step) for step in offsets.payload]
        if (
            mask is None
            and offsets.op is Op.MUL
            and (offsets.args[0].op, offsets.args[1].op) == (Op.LANES, Op.BROADCAST)
        ):
            stride = self(offsets.args[1].args[0])
            return [
                b.advance(pointer, element, b.binary("mul", stride, k))
                for k in offsets.args[0].payload
            ]
        if self._has_gathers(access.type) or (mask and mask.op is not Op.FIRST_LANES):
            return None
        steps = self._repeating_first(self(offsets), mask)
        return [b.advance(pointer, element, b.lane(steps, lane)) for lane in lanes]

    def _repeating_first(self, vector: Value, mask: Node | None) -> Value:
        if mask is None:
            return vector
        return self.b.select(self(mask), vector, self.b.shuffle([vector], [0] * vector.type.lanes))

    def _gather(self, node: Node, pointer: Value) -> Value:
        b, type, bit = self.b, in_memory(node.type), node.payload.bit
        if places := self._lane_pointers(node, pointer):
            return b.pack(
                [self.read(type.element, each, b.depth_for_read(bit, each)) for each in places]
            )
        pointers = b.advance(pointer, type.element, self(node.args[1]))
        return self._masked("gather", type, node.payload, pointers, self._mask(node))

    def _scatter(self, target: Node, pointer: Value, value: Value) -> None:
        if places := self._lane_pointers(target, pointer):
            value = self._repeating_first(value, mask_of(target))
            for lane, place in enumerate(places):
                self.write(place, self.b.lane(value, lane))
        else:
            pointers = self.b.advance(pointer, value.type.element, self(target.args[1]))
            self._masked_write("scatter", value, pointers, self._mask(target))
