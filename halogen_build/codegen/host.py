"""Emits a function for the host processor: a pipeline's body, or one of its tasks."""

from __future__ import annotations

from halogen_build.codegen.gathers import VectorMemory
from halogen_build.codegen.globals import Globals
from halogen_build.codegen.statements import Statements
from halogen_build.codegen.text import Value, constant, llvm_type, quoted
from halogen_build.ir import statements as s
from halogen_build.ir.node import READS_MEMORY, Node, Storage, Symbol, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import HANDLE, I32, I64, INDEX, U8, Type
from halogen_build.lower.machine import PADDING_BYTES
from halogen_build.support.target import Target

# A function keeps this much on the stack, and arrays past it go to the heap.
_STACK_BUDGET = 320 << 10
_ALWAYS_ON_STACK = 512
_FEWEST_CROWDED_SUMS = 6
_SMALL_TILE = 32 << 10
_FRAME_FIELDS = 4  # Of halogen_frame.


class _TaskValues(VectorMemory):
    """A task reads from its closure every scalar that does not depend on the task."""

    def __init__(self, parent: VectorMemory, bound_inside: int) -> None:
        super().__init__(parent.module, parent.target)
        self._parent = parent
        self._inside = bound_inside | READS_MEMORY
        self.captured: list[Value] = []

    def _is_outside(self, node: Node) -> bool:
        is_constant = node.op in (Op.CONST, Op.STRING, Op.WORDS)
        return not (node.depends & self._inside or node.type.lanes > 1 or is_constant)

    def is_emitted_whole(self, node: Node) -> bool:
        return self._is_outside(node) or super().is_emitted_whole(node)

    def compute(self, node: Node) -> Value:
        return (
            self._capture(self._parent(node)) if self._is_outside(node) else super().compute(node)
        )

    def from_outside(self, symbol: Symbol) -> Value:
        return self.b.remember(symbol, self._capture(self._parent.symbol(symbol)))

    def _capture(self, value: Value) -> Value:
        if not value.name.startswith("%"):
            return value._replace(depth=0)
        self.captured.append(value)
        place = f"getelementptr i64, ptr %closure, i64 {len(self.captured) - 1}"
        name = self.b.effect(HANDLE, place, 0).name
        return self.b.effect(value.type, f"load {llvm_type(value.type)}, ptr {name}, align 8", 0)


class HostFunction(Statements):
    value: VectorMemory

    def __init__(self, values: VectorMemory, metadata: Value, user_context: Value) -> None:
        super().__init__(values)
        self._metadata = metadata
        self._stack_left = _STACK_BUDGET
        self._memory: dict[Storage, Value] = {}  # Each array's alloca or heap block.
        self._frame = self.b.allocate(8 * _FRAME_FIELDS)
        null = constant(HANDLE, 0)
        for position, field in enumerate((user_context, metadata, null, null)):
            values.write(self.b.advance(self._frame, HANDLE, position), field)

    @staticmethod
    def of_pipeline(
        module: Globals, target: Target, argv: Symbol, metadata: str, has_user_context: bool
    ) -> HostFunction:
        values = VectorMemory(module, target)
        values.bind(argv, Value(HANDLE, "%argv"))
        user_context = constant(HANDLE, 0)
        if has_user_context:
            user_context = values.read(HANDLE, values.read(HANDLE, values.symbol(argv), 0), 0)
        return HostFunction(values, Value(HANDLE, f"@{quoted(metadata)}"), user_context)

    def define(self, signature: str, body: s.Block) -> None:
        self.block(body)
        text = f"define internal i32 {signature} #0 {{\n{self.b.text()}\nret i32 0\n}}"
        self.value.module.definitions.append(text)

    def statement(self, statement: s.Statement) -> None:
        b = self.b
        if isinstance(statement, s.For) and statement.style is s.LoopStyle.PARALLEL:
            extent = self.value(statement.extent)
            name = statement.label or statement.symbol.name
            task, closure = self._task(name, statement.body, statement.symbol)
            self._try(self._runtime(I32, "halogen_parallel_for", task, extent, closure))
        elif isinstance(statement, s.Spawn):
            task, closure = self._task(statement.job.name, statement.body, None)
            self._runtime(None, "halogen_spawn", self.value.symbol(statement.job), task, closure)
        elif isinstance(statement, s.Join):
            self._try(self._runtime(I32, "halogen_join", self.value.symbol(statement.job)))
            self._note_writes((statement,))
        elif isinstance(statement, s.Allocate):
            self._allocate(statement)
        elif isinstance(statement, s.Free):
            self._free(statement.storage)
        elif isinstance(statement, s.Check):
            self._check(statement)
        elif isinstance(statement, s.Call):
            self._call(statement)
        elif isinstance(statement, s.Prefetch):
            is_write, keep, is_data = (constant(I32, each) for each in (0, 3, 1))
            b.line(
                b.call_text(
                    None,
                    "llvm.prefetch.p0",
                    [self.value(statement.address), is_write, keep, is_data],
                )
            )
        elif isinstance(statement, s.Signal):
            value, address = self.value(statement.value), self.value(statement.address)
            b.line(f"store atomic volatile {value}, {address} monotonic, align 4")
        elif isinstance(statement, s.Return):
            b.line(f"ret i32 0\n{b.fresh('unreachable')}:")
        else:
            super().statement(statement)

    def loop_body(self, loop: s.For, body: s.Block) -> None:
        """LLVM would load the operands of a whole block of sums first, and spill the sums."""
        stores = [each for each in body if isinstance(each, s.Store)]
        is_crowded = self.value.target.vector_bytes == 32 and len(stores) >= _FEWEST_CROWDED_SUMS
        for statement in body:
            self.statement(statement)
            if is_crowded and loop.carries_dependence and isinstance(statement, s.Store):
                self._keep_in_order(statement.targets[-1])

    def _keep_in_order(self, place: Node) -> None:
        """No later load comes before the value that was just stored here."""
        if place.op is Op.LOAD and place.type.lanes * place.type.bytes == 32 and not mask_of(place):
            self.b.line(
                f'call void asm sideeffect "", "x"({self.value.for_memory(self.value(place))})'
            )

    def contended_store(self, store: s.Store) -> None:
        if len(store.targets) == 1:
            super().contended_store(store)
            return
        b, first = self.b, store.targets[0]
        place = self.value.address(first.payload, first.args[0])
        b.line(b.call_text(None, "halogen_lock", [place]))
        self._note_writes((store,))
        self.store(store)
        b.line(b.call_text(None, "halogen_unlock", [place]))

    def _runtime(self, result: Type | None, function: str, *arguments: Value) -> Value:
        text = self.b.call_text(result, function, [self._frame, *arguments])
        if result:
            return self.b.effect(result, text)
        self.b.line(text)
        return constant(I32, 0)

    def _leave(self, code: Value) -> None:
        self._runtime(None, "halogen_unwind")
        self.b.line(f"ret {code}\n{self.b.fresh('unreachable')}:")

    def _fail(self, code: Value, message: str, details: list[Value]) -> None:
        text, words = self.value.module.string(message), self.value.words(details)
        self._leave(self._runtime(I32, "halogen_fail", self.b.resize(code, I64), text, words))

    def _try(self, code: Value, message: str = "") -> None:
        with self.b.only_if(self.b.binary("icmp ne", code, 0), is_rare=True):
            self._fail(code, message, [code]) if message else self._leave(code)

    def _check(self, check: s.Check) -> None:
        with self.b.only_if(self.b.binary("xor", self.value(check.condition), 1), is_rare=True):
            self._fail(constant(I32, check.code), check.message, [*map(self.value, check.details)])

    def _call(self, call: s.Call) -> None:
        b = self.b
        arguments = [self._frame] * call.takes_frame + [
            self._as_c_argument(a) for a in call.arguments
        ]
        if call.result:
            arguments.append(b.allocate(8))
        text = b.call_text(I32 if call.can_fail else None, quoted(call.function), arguments)
        self._try(b.effect(I32, text), call.failure) if call.can_fail else b.line(text)
        self._note_writes((call,))
        if call.result:
            self.value.bind(call.result, self.value.read(call.result.type, arguments[-1], b.depth))

    def _as_c_argument(self, node: Node) -> Value:
        """C compilers may count on a narrow integer having been extended."""
        is_narrow = node.type.is_integer and node.type.bits < 32
        return self.b.resize(self.value(node), I32) if is_narrow else self.value(node)

    def _allocate(self, allocation: s.Allocate) -> None:
        b, storage = self.b, allocation.storage
        size = (allocation.size.constant or 0) * storage.type.bytes
        if allocation.on_stack and (size <= _ALWAYS_ON_STACK or size <= self._stack_left):
            self._stack_left -= size + 2 * PADDING_BYTES
            memory = b.allocate(size + 2 * PADDING_BYTES, 64)
            b.line(b.call_text(None, "llvm.lifetime.start.p0", [memory]))
            pointer = b.advance(memory, U8, PADDING_BYTES)
            self.value.on_stack.add(storage)
            self._memory[storage] = memory
        else:
            memory, self._memory[storage] = self._acquire(allocation)
            pointer = b.advance(memory, U8, PADDING_BYTES)
            self.value.on_stack.discard(storage)
        self.value.private.add(storage)
        self.value.bind(storage, pointer)

    def _acquire(self, allocation: s.Allocate) -> tuple[Value, Value]:
        """The padded memory, and the block to release. Inside a loop, a size that turns out to be
        small uses the stack."""
        b, storage = self.b, allocation.storage
        used = b.binary("mul", self.value(allocation.size), storage.type.bytes)
        place, name = b.allocate(8), self.value.module.string(storage.name)
        padded = b.binary("add", used, 2 * PADDING_BYTES)

        def acquire() -> None:
            self._try(self._runtime(I32, "halogen_acquire", padded, name, place))

        may_be_small = allocation.size.low * storage.type.bytes <= _SMALL_TILE
        is_repeated = b.is_in_loop or isinstance(self.value, _TaskValues)
        has_room = self._stack_left > _STACK_BUDGET // 2
        if (
            not (may_be_small and has_room and is_repeated)
            or allocation.memory is s.MemoryType.Heap
        ):
            acquire()
            return (block := self.value.read(HANDLE, place, b.depth)), block
        self._stack_left -= _SMALL_TILE
        is_large = b.binary("icmp ugt", padded, _SMALL_TILE)
        self.value.write(place, constant(HANDLE, 0))
        with b.only_if(is_large):
            acquire()
        block = self.value.read(HANDLE, place, b.depth)
        return b.select(is_large, block, b.allocate(_SMALL_TILE, 64)), block

    def _free(self, storage: Storage) -> None:
        if storage in self.value.on_stack:
            self.b.line(self.b.call_text(None, "llvm.lifetime.end.p0", [self._memory[storage]]))
        else:
            self._runtime(None, "halogen_release", self._memory[storage])

    def _task(self, name: str, body: s.Block, counter: Symbol | None) -> tuple[Value, Value]:
        """Defines a halide_task_t, and gives its address and its closure."""
        values = _TaskValues(self.value, s.bound_in(body) | (counter.bit if counter else 0))
        task = HostFunction(values, self._metadata, Value(HANDLE, "%context"))
        if counter:
            values.bind(counter, values.b.resize(Value(I32, "%index"), INDEX))
        function = Value(HANDLE, self.value.module.name(name))
        task.define(f"{function.name}(ptr %context, i32 %index, ptr %closure)", body)
        closure = self.b.allocate(8 * len(values.captured))
        for position, value in enumerate(values.captured):
            self.b.line(f"store {value}, {self.b.advance(closure, I64, position)}, align 8")
        self._note_writes(body)
        if not counter:
            self.value.private -= set(s.written_in(body))
        return function, closure
