"""Loads and stores of vectors whose lanes are not all in use.

Where a target has no masks, LLVM would branch for each lane. Whole vectors are used instead
wherever the memory past the active lanes is known to be there.
"""

from __future__ import annotations

from halogen_build.codegen.globals import Globals
from halogen_build.codegen.text import Value, constant, in_memory, llvm_type, suffix
from halogen_build.codegen.values import Values
from halogen_build.ir.node import Node, Storage, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import INDEX, U8, Type
from halogen_build.lower.machine import PADDING_BYTES, has_masks
from halogen_build.support.target import Target


class MaskedMemory(Values):
    def __init__(self, module: Globals, target: Target) -> None:
        super().__init__(module, target)
        # Arrays that no other thread writes, with padding that may be written too.
        self.private: set[Storage] = set()
        self.on_stack: set[Storage] = set()

    def _is_padded(self, storage: Storage, type: Type, is_harmless: bool = False) -> bool:
        """Whether to touch whole vectors. On the stack that also lets LLVM use registers."""
        fits = storage.end is None and type.lanes * type.bytes <= PADDING_BYTES
        return fits and (
            is_harmless or storage in self.on_stack or not has_masks(self.target, type)
        )

    def load(self, node: Node) -> Value:
        mask, storage = mask_of(node), node.payload
        # What lies past a row of floats could be subnormal, which is slow to compute with.
        if mask is None or self._is_padded(storage, node.type, is_harmless=node.type.is_integer):
            return super().load(node)
        pointer, type = self.address(storage, node.args[0]), in_memory(node.type)
        if mask.op is Op.FIRST_LANES:
            value = self.read_first_lanes(storage, type, pointer, self(mask.args[0]))
        else:
            value = self.masked_read("load", type, storage, pointer, self(mask))
        return self.from_memory(value, node.type)

    def store(self, target: Node, value: Value) -> None:
        mask, storage = mask_of(target), target.payload
        pointer, value = self.address(storage, target.args[0]), self.for_memory(value)
        # Reading back a vector that overlaps the last store would wait for it.
        may_blend = target.args[0].constant is not None or not has_masks(self.target, value.type)
        if mask is None:
            self.write(pointer, value)
        elif may_blend and storage in self.private and self._is_padded(storage, target.type):
            before = self.read(value.type, pointer, self.b.depth)
            self.write(pointer, self.b.select(self(mask), value, before))
        elif mask.op is Op.FIRST_LANES and not has_masks(self.target, value.type):
            self._store_first_lanes(pointer, value, self.count_of(mask))
        else:
            self.masked_write("store", value, pointer, self(mask))

    def count_of(self, mask: Node) -> Value:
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

    def masked_read(
        self, name: str, type: Type, storage: Storage, pointer: Value, mask: Value
    ) -> Value:
        text = self._masked_call(name, type, type, [pointer, mask, constant(type, 0)])
        return self.b.effect(type, text, self.b.depth_for_read(storage.bit, pointer, mask))

    def masked_write(self, name: str, value: Value, pointer: Value, mask: Value) -> None:
        self.b.line(self._masked_call(name, None, value.type, [value, pointer, mask]))

    def read_first_lanes(self, storage: Storage, type: Type, pointer: Value, count: Value) -> Value:
        b = self.b
        if self._is_padded(storage, type):
            return self.read(type, pointer, b.depth_for_read(storage.bit, pointer))
        if has_masks(self.target, type):
            return self.masked_read(
                "load", type, storage, pointer, self.first_lanes(count, type.lanes)
            )
        # Only the last vector of a whole buffer needs copying, an element at a time.
        count = b.overloaded("smin", count, constant(INDEX, type.lanes))
        is_short = b.binary("icmp slt", count, type.lanes)
        if storage.end:
            last_start = b.advance(self.address(storage, storage.end), type.element, -type.lanes)
            is_short = b.binary("icmp ugt", pointer, last_start)
        copy = self.scratch(type)
        with b.only_if(is_short, is_rare=True):
            self._copy(copy, pointer, type.element, count)
        return self.read(type, b.select(is_short, copy, pointer), b.depth)

    def _store_first_lanes(self, pointer: Value, value: Value, count: Value) -> None:
        b, copy = self.b, self.scratch(value.type)
        is_short = b.binary("icmp slt", count, value.type.lanes)
        self.write(b.select(is_short, copy, pointer), value)
        with b.only_if(is_short):
            size, left = (
                value.type.lanes * value.type.bytes,
                b.binary("mul", count, value.type.bytes),
            )
            # Each bit of the number of bytes is one move, from the largest down.
            for bit in reversed(range(value.type.bytes.bit_length() - 1, (size - 1).bit_length())):
                start = b.binary("and", left, -2 << bit)
                is_set = b.binary("icmp ne", b.binary("and", left, 1 << bit), 0)
                source = b.advance(copy, U8, start)
                piece = self.read(U8.with_lanes(1 << bit), source, b.depth)
                self.write(b.select(is_set, b.advance(pointer, U8, start), source), piece)

    def scratch(self, type: Type) -> Value:
        key = ("scratch", type.lanes * type.bytes)
        return self.b.known.get(key) or self.b.remember(key, self.b.allocate(2 * key[1], 16))

    def _copy(self, to: Value, source: Value, element: Type, count: Value) -> None:
        """A call of memcpy would cost every vector register."""
        b = self.b
        with b.counting(constant(INDEX, 0), count, written=-1) as i:
            self.write(
                b.advance(to, element, i),
                self.read(element, b.advance(source, element, i), b.depth),
            )
