"""A Module's kernels as LLVM text for the NVPTX back end.

Pointers are generic. LLVM follows each back to a parameter or to shared memory, and picks the
instruction for that space.
"""

from __future__ import annotations

import math
from dataclasses import replace

from halogen_build.algebra.linear import terms_of
from halogen_build.codegen.globals import Globals
from halogen_build.codegen.statements import Statements
from halogen_build.codegen.text import Value, constant, in_memory, llvm_type
from halogen_build.codegen.values import Values
from halogen_build.ir import statements as s
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, F64, HANDLE, I32, INDEX, Type
from halogen_build.lower.gpu.barriers import is_barrier
from halogen_build.lower.gpu.kernels import arithmetic_of
from halogen_build.lower.gpu.memory import VECTOR_BYTES
from halogen_build.support.target import Target, TargetFeature

# So many threads cannot run short of registers, even if each takes the most that it can.
_NEVER_SHORT = 256


def kernels_text(module: s.Module, target: Target) -> str:
    shared = Globals(module.name, {})
    shared.definitions.append(
        f"@shared = external addrspace(3) global [0 x i8], align {VECTOR_BYTES}"
    )
    for kernel in module.kernels:
        _KernelFunction(_KernelValues(shared, arithmetic_of(target), kernel), kernel).define()
    return shared.text()


class _KernelValues(Values):
    """Tells LLVM all that is known of each access's alignment, so that it can join neighbours."""

    def __init__(self, module: Globals, target: Target, kernel: s.Kernel) -> None:
        super().__init__(module, target)
        self._parameters = sum(symbol.bit for symbol in kernel.parameters)
        self._fixed = sum(symbol.bit for symbol in kernel.symbols())
        self._known_alignment = 0

    def compute(self, node: Node) -> Value:
        is_product = node.op is Op.MUL and node.type is INDEX
        if not is_product or not all(I32.min <= a.low and a.high <= I32.max for a in node.args):
            return super().compute(node)
        # LLVM would extend a factor that is not negative with zeros, and miss this instruction.
        a, b = (self.b.resize(self(arg), I32) for arg in node.args)
        text = f'call i64 asm "mul.wide.s32 $0, $1, $2;", "=l,r,r"({a}, {b})'
        return self.b.pure(INDEX, f"{text} nounwind willreturn memory(none)", a, b)

    def address(self, storage: Storage, offset: Node) -> Value:
        """Adds the thread's part, then parameters, then what loops change, and last the constant.
        The rows of a stencil then share the first, and its columns all but the last."""

        def rank(term: tuple[Node, int]) -> tuple[int, bool]:
            atom = term[0]
            depth = self(atom).depth + 1 if atom.depends & ~self._fixed else 0
            return depth, not atom.depends & ~self._parameters

        b, element, pointer = self.b, in_memory(storage.type), self.symbol(storage)
        terms, constant = terms_of(offset)
        for atom, scale in sorted(terms.items(), key=rank):
            pointer = b.advance(pointer, element, b.binary("mul", self(atom), scale))
        return b.advance(pointer, element, constant)

    def load(self, node: Node) -> Value:
        pointer = self.address(node.payload, node.args[0])
        self._known_alignment = _alignment(node)
        return self.read(node.type, pointer, self.b.depth_for_read(node.payload.bit, pointer))

    def store(self, target: Node, value: Value) -> None:
        pointer = self.address(target.payload, target.args[0])
        self._known_alignment = _alignment(target)
        self.write(pointer, value)

    def alignment(self, type: Type) -> int:
        return self._known_alignment


def _alignment(access: Node) -> int:
    terms, offset = terms_of(access.args[0])
    size = in_memory(access.type).bytes
    return math.gcd(access.payload.alignment or size, size * math.gcd(offset, *terms.values()))


class _EndOfVersion(s.Statement):
    """Stops LLVM from merging the last stores of two branches, which would split a vector."""


class _KernelFunction(Statements):
    def __init__(self, values: Values, kernel: s.Kernel) -> None:
        super().__init__(values)
        self._kernel = kernel

    def define(self) -> None:
        b, kernel = self.b, self._kernel
        has_barriers = any(map(is_barrier, s.walk(kernel.body)))
        parameters = []
        for position, symbol in enumerate(kernel.parameters):
            value = Value(HANDLE if isinstance(symbol, Storage) else symbol.type, f"%p{position}")
            self.value.bind(symbol, value)
            attributes = ""
            if isinstance(symbol, Storage):
                # LLVM would take a barrier not to touch an array that it knows has no alias.
                written = "" if has_barriers else "noalias"
                attributes = written if symbol in kernel.written else "noalias readonly"
            parameters.append(f"{llvm_type(value.type)} {attributes} {value.name}")
        registers = ["tid.x", "ctaid.x", "ctaid.y", "ctaid.z"]
        for symbol, register in zip((kernel.thread, *kernel.blocks), registers, strict=False):
            read = b.call_text(I32, f"llvm.nvvm.read.ptx.sreg.{register}", [])
            read = read.replace("call", f"call range(i32 0, {symbol.high + 1})", 1)
            self.value.bind(symbol, b.resize(b.effect(I32, read), INDEX))
        shared = b.effect(HANDLE, "addrspacecast ptr addrspace(3) @shared to ptr")
        self.value.bind(kernel.shared, shared)
        self.block(kernel.body)
        # Told the size of a small block, ptxas may spill registers to fit one more on a processor.
        limit = f'"nvvm.maxntid"="{kernel.thread.high + 1}"' * (kernel.thread.high >= _NEVER_SHORT)
        self.value.module.definitions.append(
            f"define ptx_kernel void @{kernel.name}({', '.join(parameters)}) convergent nounwind "
            f'"no-builtins" {limit} {{\n{b.text()}\nret void\n}}'
        )

    def statement(self, statement: s.Statement) -> None:
        b = self.b
        if isinstance(statement, s.Allocate):
            size = statement.size.constant * in_memory(statement.storage.type).bytes
            self.value.bind(statement.storage, b.allocate(size))
        elif isinstance(statement, s.Call):
            self._call(statement)
            self._note_writes((statement,))
        elif isinstance(statement, s.If) and statement.otherwise:
            super().statement(replace(statement, then=(*statement.then, _EndOfVersion())))
        elif isinstance(statement, _EndOfVersion):
            b.line('call void asm sideeffect "", ""()')
        elif isinstance(statement, s.Return):
            b.line(f"ret void\n{b.fresh('unreachable')}:")
        else:
            super().statement(statement)

    def _call(self, call: s.Call) -> None:
        b = self.b
        if is_barrier(call):
            wait = "llvm.nvvm.barrier.cta.sync.aligned.all"
            b.line(b.call_text(None, wait, [constant(I32, 0)]))
            return
        assert call.result
        word, number = map(self.value, call.arguments)
        outcome = b.effect(INDEX, f"cmpxchg {word}, i64 0, {number} monotonic monotonic")
        self.value.bind(call.result, b.effect(INDEX, f"extractvalue {{i64, i1}} {outcome.name}, 0"))

    def contended_store(self, store: s.Store) -> None:
        (target,), (source,) = store.targets, store.sources
        others = [arg for arg in source.args if arg is not target]
        # The instruction for float32 takes subnormal values for zero.
        is_exact = self.value.target.has_feature(TargetFeature.StrictFloat)
        is_sum = source.op is Op.ADD and target.type in (F32, F64) and len(others) == 1
        if is_exact or not is_sum or others[0].depends & target.payload.bit:
            super().contended_store(store)
            return
        pointer = self.value.address(target.payload, target.args[0])
        self.b.effect(target.type, f"atomicrmw fadd {pointer}, {self.value(others[0])} monotonic")
        self.value.note_write(target.payload)
