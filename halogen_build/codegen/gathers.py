"""Loads and stores of vectors whose lanes are scattered.

Gather instructions are no quicker than a load for each lane on most processors, and far slower on
some, so they are used only where they save testing a mask.
"""

from __future__ import annotations

from halogen_build.codegen.masks import MaskedMemory
from halogen_build.codegen.permute import permute
from halogen_build.codegen.text import Value, constant, in_memory, llvm_type, suffix
from halogen_build.ir.node import READS_MEMORY, Node, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F64, INDEX, U8, U16, U64, Kind, Type
from halogen_build.lower.machine import permute_pays
from halogen_build.lower.vector.lanes import is_evenly_spaced
from halogen_build.support.target import TargetArch, TargetFeature


class VectorMemory(MaskedMemory):
    def load(self, node: Node) -> Value:
        if node.op is not Op.GATHER:
            return super().load(node)
        pointer = self.address(node.payload, node.args[0])
        return self.from_memory(self._gather(node, pointer), node.type)

    def store(self, target: Node, value: Value) -> None:
        if target.op is not Op.GATHER:
            super().store(target, value)
            return
        b, mask, value = self.b, mask_of(target), self.for_memory(value)
        pointer, element = self.address(target.payload, target.args[0]), value.type.element
        if mask is None:
            for lane, place in enumerate(self._places(target, pointer)):
                self.write(place, b.lane(value, lane))
        elif mask.op is Op.FIRST_LANES:
            offsets, values = self._spilled(self(target.args[1])), self._spilled(value)
            with b.counting(constant(INDEX, 0), self.count_of(mask), written=-1) as i:
                place = b.advance(pointer, element, self._element(offsets, target.args[1].type, i))
                self.write(place, self._element(values, element, i))
        else:
            pointers = b.advance(pointer, element, self(target.args[1]))
            self.masked_write("scatter", value, pointers, self(mask))

    def _gather(self, node: Node, pointer: Value) -> Value:
        b, type, storage = self.b, in_memory(node.type), node.payload
        offsets, mask = node.args[1], mask_of(node)
        if (run := type.lanes // offsets.type.lanes) > 1:
            unit = U8.with_bits(run * type.bits) if run * type.bits <= 64 else type.with_lanes(run)
            if unit is U64 and type.is_float:
                unit = F64  # x86 then loads into either half.
            return b.convert("bitcast", self._by_lane(node, pointer, unit), type)
        window = 2 << (type.lanes - 1).bit_length()
        is_prefix = mask is None or mask.op is Op.FIRST_LANES
        is_smooth = not (offsets.depends & READS_MEMORY or is_evenly_spaced(offsets))
        if is_prefix and is_smooth and permute_pays(self.target, node.type, window):
            return self._if_close_together(node, pointer, window)
        if mask is None:
            return self._by_lane(node, pointer, type.element)
        if is_prefix and not (type.bytes >= 4 and self.target.has_feature(TargetFeature.AVX2)):
            return self.read(type, self._copied_by_lane(node, pointer), b.depth)
        pointers = b.advance(pointer, type.element, self(offsets))
        return self.masked_read("gather", type, storage, pointers, self(mask))

    def _by_lane(self, node: Node, pointer: Value, unit: Type) -> Value:
        b, alignment = self.b, self.alignment(node.type)
        lanes = [
            b.effect(
                unit,
                f"load {llvm_type(unit)}, {place}, align {alignment}",
                b.depth_for_read(node.payload.bit, place),
            )
            for place in self._places_read(node, pointer) or self._places(node, pointer)
        ]
        return b.pack(lanes) if unit.lanes == 1 else b.shuffle(lanes, range(node.type.lanes))

    def _if_close_together(self, node: Node, pointer: Value, window: int) -> Value:
        """Lanes at mirrored or rescaled coordinates are nearly always within a vector or two."""
        b, type, mask, steps = self.b, node.type, mask_of(node), self(node.args[1])
        if mask:
            steps = b.select(self(mask), steps, b.shuffle([steps], [0] * type.lanes))
        low, high = (
            b.intrinsic(steps.type.element, f"vector.reduce.{name}.{suffix(steps.type)}", steps)
            for name in ("smin", "smax")
        )
        spread = b.binary("sub", b.resize(high, INDEX), b.resize(low, INDEX))
        is_far = b.binary("icmp sge", spread, window)
        count = b.select(is_far, constant(INDEX, 1), b.binary("add", spread, 1))
        first = b.advance(pointer, type.element, low)
        table = self.read_first_lanes(node.payload, type.with_lanes(window), first, count)
        positions = b.binary("sub", steps, b.broadcast(low, type.lanes))
        near = permute(
            b, self.target, b.resize(positions, type.element.with_kind(Kind.UINT)), table
        )
        result = b.allocate(type.lanes * type.bytes, 16)
        self.write(result, near)
        with b.only_if(is_far, is_rare=True):
            self.write(result, self.read(type, self._copied_by_lane(node, pointer), b.depth))
        return self.read(type, result, b.depth)

    def _copied_by_lane(self, node: Node, pointer: Value) -> Value:
        """Memory that holds the active lanes. A loop keeps the code for edges short."""
        b, type, mask = self.b, in_memory(node.type), mask_of(node)
        offsets, copy = self._spilled(self(node.args[1])), self.scratch(type)
        count = self.count_of(mask) if mask else constant(INDEX, type.lanes)
        with b.counting(constant(INDEX, 0), count, written=-1) as i:
            place = b.advance(pointer, type.element, self._element(offsets, node.args[1].type, i))
            self.write(b.advance(copy, type.element, i), self.read(type.element, place, b.depth))
        return copy

    def _places(self, access: Node, pointer: Value) -> list[Value]:
        b, offsets, element = self.b, access.args[1], in_memory(access.type).element
        lanes = range(offsets.type.lanes)
        if offsets.op is Op.LANES:
            return [b.advance(pointer, element, step) for step in offsets.payload]
        if is_evenly_spaced(offsets):
            stride = self(offsets.args[1].args[0])
            return [b.advance(pointer, element, b.binary("mul", stride, lane)) for lane in lanes]
        return [b.advance(pointer, element, each) for each in self._scalars(offsets)]

    def _places_read(self, gather: Node, pointer: Value) -> list[Value]:
        """Offsets that come straight from memory are quicker to load singly than to take apart."""
        b, offsets = self.b, gather.args[1]
        source = offsets.args[0] if offsets.op is Op.CAST else offsets
        is_widened = source.type.is_integer and 1 < source.type.bits < offsets.type.bits
        if source.op is not Op.LOAD or mask_of(source) or not is_widened:
            return []
        first, type = self.address(source.payload, source.args[0]), source.type.element
        depth = b.depth_for_read(source.payload.bit, first)
        steps = (
            self.read(type, b.advance(first, type, i), depth) for i in range(source.type.lanes)
        )
        return [
            b.advance(pointer, in_memory(gather.type).element, b.resize(s, INDEX)) for s in steps
        ]

    def _scalars(self, offsets: Node) -> list[Value]:
        """Taking a word out of a vector is slow, so each holds as many offsets as will fit."""
        if offsets.op is Op.SHUFFLE and len(offsets.args) == 1:
            scalars = self._scalars(offsets.args[0])
            return [scalars[lane] for lane in offsets.payload]
        b, count, vector = self.b, offsets.type.lanes, self(offsets)
        fitting = (t for t in (U8, U16) if offsets.low >= 0 and offsets.high <= t.max)
        unit = next(fitting, offsets.type.element)
        if count * unit.bits % 64 or self.target.arch is TargetArch.ARM:
            return [b.lane(vector, lane) for lane in range(count)]
        words = b.convert(
            "bitcast", b.resize(vector, unit), U64.with_lanes(count * unit.bits // 64)
        )
        scalars = []
        for position in range(count):
            word, shift = divmod(position * unit.bits, 64)
            whole = b.lane(words, word) if words.type.lanes > 1 else words
            # Without this barrier LLVM would go back to the vector for each offset.
            whole = b.pure(U64, f'call i64 asm "", "=r,0"({whole})', whole)
            scalars.append(b.resize(b.resize(b.binary("lshr", whole, shift), unit), INDEX))
        return scalars

    def _spilled(self, vector: Value) -> Value:
        memory = self.b.allocate(vector.type.lanes * vector.type.bytes, 64)
        self.write(memory, vector)
        return memory

    def _element(self, memory: Value, type: Type, lane: Value) -> Value:
        return self.read(type.element, self.b.advance(memory, type.element, lane), self.b.depth)
