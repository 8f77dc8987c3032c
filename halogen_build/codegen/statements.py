"""Emits the statements that mean the same on any processor: stores, serial loops and branches."""

from __future__ import annotations

from halogen_build.codegen.builder import Builder
from halogen_build.codegen.text import Value, constant, in_memory, llvm_type
from halogen_build.codegen.values import Values
from halogen_build.ir import statements as s
from halogen_build.ir.node import READS_MEMORY, Node, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, INDEX, Kind
from halogen_build.support.errors import InternalError

_ATOMIC_OPERATIONS = (Op.ADD, Op.AND, Op.OR, Op.XOR, Op.MIN, Op.MAX)


class Statements:
    """A subclass for each kind of processor handles the other statements."""

    def __init__(self, values: Values) -> None:
        self.value = values
        self.b: Builder = values.b

    def block(self, block: s.Block) -> None:
        for statement in block:
            self.statement(statement)

    def statement(self, statement: s.Statement) -> None:
        if isinstance(statement, s.Store):
            self.contended_store(statement) if statement.is_contended else self.store(statement)
        elif isinstance(statement, s.For) and statement.style is s.LoopStyle.SERIAL:
            self._loop(statement)
        elif isinstance(statement, s.If):
            self._branch(statement)
        elif isinstance(statement, s.Produce):
            self.block(statement.body)
        elif isinstance(statement, s.Let):
            self.value.bind(statement.symbol, self.value(statement.value))
        else:
            raise InternalError(f"There is no code for a {type(statement).__name__} here.")

    def store(self, store: s.Store) -> None:
        if len(store.sources) > 1:
            self.value.interleave(store.sources)
        values = [self.value(source) for source in store.sources]
        # Places too are found before anything is written, since they may read the targets.
        for operand in (arg for target in store.targets for arg in target.args):
            if operand.depends & READS_MEMORY:
                self.value(operand)
        for target, value in zip(store.targets, values, strict=True):
            self.value.store(target, value)
        for target in store.targets:
            self.value.note_write(target.payload)
        target = store.targets[-1]
        is_plain = target.op is Op.LOAD and not mask_of(target) and not store.is_contended
        if is_plain and not target.args[0].depends & target.payload.bit:
            self.value.assume(target, values[-1]._replace(depth=self.b.depth))

    def contended_store(self, store: s.Store) -> None:
        """One value is updated atomically. Several need a lock, which a subclass must provide."""
        (target,), (source,) = store.targets, store.sources
        type, storage = target.type, target.payload
        pointer = self.value.address(storage, target.args[0])
        others = [arg for arg in source.args if arg is not target]
        is_direct = type.is_integer and not type.is_bool and source.op in _ATOMIC_OPERATIONS
        if is_direct and len(others) == 1 and not others[0].depends & storage.bit:
            name = source.op.name.lower()
            name = f"u{name}" if source.op in (Op.MIN, Op.MAX) and not type.is_signed else name
            self.b.effect(type, f"atomicrmw {name} {pointer}, {self.value(others[0])} monotonic")
        else:
            self._compare_and_swap(pointer, target, source)
        self.value.note_write(storage)

    def _compare_and_swap(self, pointer: Value, target: Node, source: Node) -> None:
        b, stored = self.b, in_memory(target.type)
        bits = stored.with_kind(Kind.UINT)
        again, done = b.fresh("again"), b.fresh("done")
        self.value.note_write(target.payload)
        with b.scope(is_loop=True, written=target.payload.bit):
            b.start_block(again)
            old = b.effect(
                bits, f"load atomic {llvm_type(bits)}, {pointer} monotonic, align {bits.bytes}"
            )
            self.value.assume(
                target, self.value.from_memory(b.convert("bitcast", old, stored), target.type)
            )
            new = b.as_bits(self.value.for_memory(self.value(source)))
            outcome = b.effect(bits, f"cmpxchg weak {pointer}, {old}, {new} monotonic monotonic")
            succeeded = b.effect(BOOL, f"extractvalue {{{llvm_type(bits)}, i1}} {outcome.name}, 1")
            b.line(f"br {succeeded}, label %{done}, label %{again}\n{done}:")

    def _branch(self, branch: s.If) -> None:
        b, condition = self.b, self.value(branch.condition)
        then, otherwise, done = map(b.fresh, ("then", "else", "done"))
        with b.scope(is_conditional=True):
            b.line(f"br {condition}, label %{then}, label %{otherwise}\n{then}:")
            with b.scope(is_conditional=True):
                self.block(branch.then)
            b.line(f"br label %{done}\n{otherwise}:")
            with b.scope(is_conditional=True):
                self.block(branch.otherwise)
            b.start_block(done)

    def _note_writes(self, block: s.Block) -> int:
        written = s.written_in(block)
        for storage in written:
            self.value.note_write(storage)
        return sum(storage.bit for storage in written)

    def _iterate(self, loop: s.For, body: s.Block, first: Value, end: Value, written: int) -> None:
        with self.b.counting(first, end, written, loop.label) as counter:
            self.value.bind(loop.symbol, counter)
            self.loop_body(loop, body)

    def loop_body(self, loop: s.For, body: s.Block) -> None:
        self.block(body)

    def _loop(self, loop: s.For) -> None:
        b, zero, extent = self.b, constant(INDEX, 0), self.value(loop.extent)
        limits = [self.value(each) for each in loop.interior_range]
        written = self._note_writes(loop.body + loop.interior)
        if limits:
            self._partitioned_loop(loop, extent, limits[0], limits[1], written)
        elif loop.extent.low > 0:
            self._iterate(loop, loop.body, zero, extent, written)
        else:
            with b.only_if(b.binary("icmp sgt", extent, 0)):
                self._iterate(loop, loop.body, zero, extent, written)

    def _partitioned_loop(
        self, loop: s.For, extent: Value, first: Value, end: Value, written: int
    ) -> None:
        """One loop runs the border. On reaching the interior it runs all of that, and skips it."""
        b = self.b
        first = b.select(b.binary("icmp slt", first, end), first, -1)
        before, top, border, bottom, after = map(
            b.fresh, ("before", f"{loop.label}edges", f"{loop.label}border", "next", "after")
        )
        with b.scope(is_loop=True, is_conditional=True, written=written):
            reached = Value(INDEX, f"%{b.fresh('i')}", b.depth)
            b.start_block(before)
            b.start_block(top)
            b.line(f"{reached.name} = phi i64 [0, %{before}], [{reached.name}.next, %{bottom}]")
            is_at_interior = b.binary("icmp eq", reached, first)
            with b.only_if(is_at_interior):
                self._iterate(loop, loop.interior, first, end, written)
            counter = b.select(is_at_interior, end, reached)
            is_left = b.binary("icmp slt", counter, extent)
            b.line(f"br {is_left}, label %{border}, label %{after}\n{border}:")
            with b.scope(is_conditional=True):
                self.value.bind(loop.symbol, counter)
                self.block(loop.body)
            b.start_block(bottom)
            b.line(f"{reached.name}.next = add nsw {counter}, 1\nbr label %{top}\n{after}:")
