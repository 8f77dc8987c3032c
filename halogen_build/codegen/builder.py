"""The text of one function, as a stack of open scopes.

A pure instruction goes just before the outermost loop that none of its operands is defined in, and
is made only once. That is hoisting and common-subexpression elimination in one step.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from halogen_build.codegen.text import Value, constant, constants, llvm_type, suffix
from halogen_build.ir.types import BOOL, HANDLE, I32, I64, Kind, Type

_RARELY = ', !prof !{!"branch_weights", i32 1, i32 2000}'


@dataclass(slots=True)
class _Scope:
    is_loop: bool  # It may run many times.
    is_conditional: bool  # It may not run at all.
    written: int  # The bits of the arrays that a loop changes.
    lines: list[str] = field(default_factory=list)
    keys: list[Hashable] = field(default_factory=list)


class Builder:
    def __init__(self, declarations: dict[str, str]) -> None:
        self._declarations = declarations
        self._scopes = [_Scope(False, False, 0)]
        self._allocations: list[str] = []
        self._count = 0
        # Values by instruction, and by whatever else callers keep here, while their scope is open.
        self.known: dict[Hashable, Value] = {}

    @property
    def depth(self) -> int:
        return len(self._scopes) - 1

    @property
    def is_in_loop(self) -> bool:
        return any(scope.is_loop for scope in self._scopes)

    def text(self) -> str:
        return "\n".join(["start:", *self._allocations, *self._scopes[0].lines])

    def fresh(self, stem: str = "v") -> str:
        self._count += 1
        return f"{stem}{self._count}"

    def line(self, text: str) -> None:
        self._scopes[-1].lines.append(text)

    def start_block(self, label: str) -> None:
        """Falls through into a new basic block."""
        self.line(f"br label %{label}\n{label}:")

    @contextmanager
    def scope(
        self, is_loop: bool = False, is_conditional: bool = False, written: int = 0
    ) -> Iterator[None]:
        """Its lines follow whatever is hoisted out of it, so it must hold whole basic blocks."""
        scope = _Scope(is_loop, is_conditional, written)
        self._scopes.append(scope)
        yield
        self._scopes.pop()
        self._scopes[-1].lines += scope.lines
        for key in scope.keys:
            self.known.pop(key, None)

    @contextmanager
    def only_if(self, condition: Value, is_rare: bool = False) -> Iterator[None]:
        then, done = self.fresh("then"), self.fresh("done")
        weights = _RARELY if is_rare else ""
        with self.scope(is_conditional=True):
            self.line(f"br {condition}, label %{then}, label %{done}{weights}\n{then}:")
            yield
            self.start_block(done)

    def unless(
        self, is_rare: Callable[[], Value], usual: Value, rare: Callable[[], Value]
    ) -> Value:
        """A branch between pure values. It goes where `usual` is, and so leaves the same loops."""
        inner, self._scopes = self._scopes[usual.depth + 1 :], self._scopes[: usual.depth + 1]
        before, then, computed, done = map(self.fresh, ("before", "then", "computed", "done"))
        condition = is_rare()
        with self.scope(is_conditional=True):
            self.start_block(before)
            self.line(f"br {condition}, label %{then}, label %{done}{_RARELY}\n{then}:")
            value = rare()
            self.start_block(computed)
            self.start_block(done)
        choices = f"[{usual.name}, %{before}], [{value.name}, %{computed}]"
        result = self.effect(usual.type, f"phi {llvm_type(usual.type)} {choices}")
        self._scopes += inner
        return result

    @contextmanager
    def counting(self, first: Value, end: Value, written: int, label: str = "") -> Iterator[Value]:
        """A loop that runs at least once."""
        before, top, bottom, after = map(self.fresh, ("before", f"{label}loop", "next", "after"))
        with self.scope(is_loop=True, written=written):
            counter = Value(first.type, f"%{self.fresh('i')}", self.depth)
            self.start_block(before)
            self.start_block(top)
            self.line(
                f"{counter.name} = phi i64 [{first.name}, %{before}], "
                f"[{counter.name}.next, %{bottom}]"
            )
            yield counter
            self.start_block(bottom)
            self.line(f"{counter.name}.next = add nsw {counter}, 1")
            again = self.effect(BOOL, f"icmp ne i64 {counter.name}.next, {end.name}")
            self.line(f"br {again}, label %{top}, label %{after}\n{after}:")

    def remember(self, key: Hashable, value: Value) -> Value:
        self.known[key] = value
        self._scopes[value.depth].keys.append(key)
        return value

    def effect(self, type: Type, text: str, depth: int | None = None) -> Value:
        """An instruction that stays where it is put."""
        depth = self.depth if depth is None else depth
        name = f"%{self.fresh()}"
        self._scopes[depth].lines.append(f"{name} = {text}")
        return Value(type, name, depth)

    def pure(self, type: Type, text: str, *operands: Value) -> Value:
        """An instruction that may run anywhere, even where its result is not needed."""
        scopes, depth = self._scopes, max([each.depth for each in operands], default=0)
        if found := self.known.get(text):
            # An operand may be an outer value that stands for a load or a symbol only in here.
            return Value(type, found.name, max(found.depth, depth))
        while depth + 1 < len(scopes) and not scopes[depth + 1].is_loop:
            depth += 1
        return self.remember(text, self.effect(type, text, depth))

    def depth_for_read(self, array_bits: int, *operands: Value) -> int:
        """A read leaves only loops that do not change its array, and never leaves a branch."""
        depth, lowest = self.depth, max(each.depth for each in operands)
        while depth > lowest:
            scope = self._scopes[depth]
            if scope.is_conditional or scope.written & array_bits:
                break
            depth -= 1
        return depth

    def allocate(self, size: int, alignment: int = 8) -> Value:
        name = f"%{self.fresh('memory')}"
        self._allocations.append(f"{name} = alloca [{size} x i8], align {alignment}")
        return Value(HANDLE, name)

    def call_text(self, result: Type | None, function: str, arguments: Sequence[Value]) -> str:
        """Declares a function, whose name is as LLVM spells it, and gives a call of it."""
        returned = llvm_type(result) if result else "void"
        if function not in self._declarations:
            types = ", ".join(llvm_type(each.type) for each in arguments)
            self._declarations[function] = f"declare {returned} @{function}({types})"
        return f"call {returned} @{function}({', '.join(map(str, arguments))})"

    def intrinsic(self, type: Type, name: str, *arguments: Value) -> Value:
        """A pure intrinsic, by its whole name."""
        return self.pure(type, self.call_text(type, f"llvm.{name}", arguments), *arguments)

    def overloaded(self, name: str, *arguments: Value) -> Value:
        """A pure intrinsic whose result has the type of its first argument."""
        type = arguments[0].type
        return self.intrinsic(type, f"{name}.{suffix(type)}", *arguments)

    def binary(self, operation: str, a: Value, b: Value | float) -> Value:
        b = b if isinstance(b, Value) else constant(a.type, b)
        type = BOOL.with_lanes(a.type.lanes) if operation[1:4] == "cmp" else a.type
        return self.pure(type, f"{operation} {a}, {b.name}", a, b)

    def select(self, condition: Value, a: Value, b: Value | float) -> Value:
        b = b if isinstance(b, Value) else constant(a.type, b)
        return self.pure(a.type, f"select {condition}, {a}, {b}", condition, a, b)

    def convert(self, operation: str, value: Value, type: Type) -> Value:
        if llvm_type(type) == llvm_type(value.type):
            return value._replace(type=type)
        return self.pure(type, f"{operation} {value} to {llvm_type(type)}", value)

    def resize(self, value: Value, element: Type) -> Value:
        """An integer with the same low bits."""
        extend = "sext" if value.type.is_signed else "zext"
        operation = "trunc" if element.bits < value.type.bits else extend
        return self.convert(operation, value, element.with_lanes(value.type.lanes))

    def as_bits(self, value: Value) -> Value:
        operation = "ptrtoint" if value.type.kind is Kind.HANDLE else "bitcast"
        return self.convert(operation, value, value.type.with_kind(Kind.UINT))

    def lane(self, vector: Value, position: int) -> Value:
        return self.pure(vector.type.element, f"extractelement {vector}, i32 {position}", vector)

    def pack(self, lanes: Sequence[Value]) -> Value:
        vector = Value(lanes[0].type.with_lanes(len(lanes)), "poison")
        for position, lane in enumerate(lanes):
            vector = self.pure(
                vector.type, f"insertelement {vector}, {lane}, i32 {position}", vector, lane
            )
        return vector

    def broadcast(self, value: Value, lanes: int) -> Value:
        type = value.type.with_lanes(lanes)
        if not value.name.startswith("%"):
            return Value(type, f"splat ({value})")
        first = self.pure(type, f"insertelement {llvm_type(type)} poison, {value}, i32 0", value)
        text = f"shufflevector {first}, {llvm_type(type)} poison, <{lanes} x i32> zeroinitializer"
        return self.pure(type, text, first)

    def shuffle(self, vectors: Sequence[Value], positions: Sequence[int | None]) -> Value:
        """The vectors have one type, and their lanes are numbered in sequence."""
        lanes = vectors[0].type.lanes
        if len(vectors) > 2:
            padded = [*vectors, Value(vectors[0].type, "poison")]
            pairs = [padded[i : i + 2] for i in range(0, len(vectors), 2)]
            return self.shuffle([self.shuffle(pair, range(2 * lanes)) for pair in pairs], positions)
        if list(positions) == list(range(lanes)):
            return vectors[0]
        if len(positions) == 1 and positions[0] is not None:
            return self.lane(vectors[positions[0] // lanes], positions[0] % lanes)
        a, b = (*vectors, Value(vectors[0].type, "poison"))[:2]
        text = f"shufflevector {a}, {b}, {constants(I32, positions)}"
        return self.pure(a.type.with_lanes(len(positions)), text, a, b)

    def advance(self, pointer: Value, element: Type, offset: Value | int) -> Value:
        """A vector of offsets gives a vector of pointers."""
        if offset == 0:
            return pointer
        offset = offset if isinstance(offset, Value) else constant(I64, offset)
        text = f"getelementptr {llvm_type(element)}, {pointer}, {offset}"
        return self.pure(HANDLE.with_lanes(offset.type.lanes), text, pointer, offset)
