"""The statement tree. A symbol that a statement binds is in scope for the rest of its block."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from enum import IntEnum

from halogen_build.ir.choices import LoopStyle as LoopStyle
from halogen_build.ir.choices import MemoryType as MemoryType
from halogen_build.ir.choices import Partition as Partition
from halogen_build.ir.node import Node, Storage, Symbol, storage_of
from halogen_build.support.errors import Location


class ErrorCode(IntEnum):
    """The values of halide_error_code_t that generated code returns by itself."""

    GENERIC = -1
    EXPLICIT_BOUNDS_TOO_SMALL = -2
    ACCESS_OUT_OF_BOUNDS = -4
    ALLOCATION_TOO_LARGE = -5
    EXTENTS_TOO_LARGE = -6
    CONSTRAINT_VIOLATED = -8
    PARAM_TOO_SMALL = -9
    PARAM_TOO_LARGE = -10
    UNALIGNED_HOST_POINTER = -24
    FOLD_FACTOR_TOO_SMALL = -26
    REQUIREMENT_FAILED = -27
    SPECIALIZE_FAIL = -31
    HOST_IS_NULL = -34
    STORAGE_BOUND_TOO_SMALL = -45
    SPLIT_FACTOR_NOT_POSITIVE = -46


class Statement:
    """Subclasses name the fields that hold values and blocks, so that passes can walk any."""

    VALUES: tuple[str, ...] = ()  # Each holds a Node or a tuple of them.
    BLOCKS: tuple[str, ...] = ()

    def values(self) -> list[Node]:
        found: list[Node] = []
        for name in self.VALUES:
            value = getattr(self, name)
            found.extend(value) if isinstance(value, tuple) else found.append(value)
        return found

    def blocks(self) -> list[Block]:
        return [getattr(self, name) for name in self.BLOCKS]

    def binds(self) -> Symbol | None:
        return None


Block = tuple[Statement, ...]


@dataclass(eq=False)
class Store(Statement):
    """Computes every value, and then writes each to the place that its target would load from."""

    targets: tuple[Node, ...]
    sources: tuple[Node, ...]
    name: str = ""
    may_regroup: bool = False  # atomic(): iterations that share a target may be combined.
    is_contended: bool = False  # Other threads update the same targets.
    # Its site is its stage's Vars, so it reads its Func only there, and no copy of it shares it.
    is_pointwise: bool = False
    is_scan: bool = False  # Its stage moves along one RVar, and writes no place twice.
    stage: object = None  # The Stage whose values it writes, for explanations.

    VALUES = ("targets", "sources")


@dataclass(eq=False)
class For(Statement):
    """Runs its body for 0 <= symbol < extent.

    After partitioning, the iterations from interior_range[0] up to but not including
    interior_range[1] run `interior` instead: a simpler body with the same effect.
    """

    symbol: Symbol
    extent: Node
    body: Block
    style: LoopStyle = LoopStyle.SERIAL
    partition: Partition = Partition.Auto
    location: Location | None = None
    carries_dependence: bool = False
    interior_range: tuple[Node, ...] = ()
    interior: Block = ()
    label: str = ""  # Names its code in the assembly, for explanations.

    VALUES = ("extent", "interior_range")
    BLOCKS = ("body", "interior")

    def binds(self) -> Symbol:
        return self.symbol


@dataclass(eq=False)
class If(Statement):
    condition: Node
    then: Block
    otherwise: Block = ()
    is_guard: bool = False  # The condition fails only near an edge.

    VALUES = ("condition",)
    BLOCKS = ("then", "otherwise")


@dataclass(eq=False)
class Produce(Statement):
    """Names the Func that a block computes. It has no effect of its own."""

    name: str
    body: Block

    BLOCKS = ("body",)


@dataclass(eq=False)
class Let(Statement):
    """Binds a symbol to what a value is at this moment."""

    symbol: Symbol
    value: Node

    VALUES = ("value",)

    def binds(self) -> Symbol:
        return self.symbol


@dataclass(eq=False)
class Allocate(Statement):
    storage: Storage
    size: Node  # In elements.
    on_stack: bool
    memory: MemoryType = MemoryType.Auto
    location: Location | None = None  # Of store_in, or else of the directive that placed it.

    VALUES = ("size",)

    def binds(self) -> Symbol:
        return self.storage


@dataclass(eq=False)
class Free(Statement):
    storage: Storage


@dataclass(eq=False)
class Check(Statement):
    """Unless the condition holds, reports a message in halogen_fail's format and fails."""

    condition: Node
    code: ErrorCode
    message: str
    details: tuple[Node, ...] = ()

    VALUES = ("condition", "details")


@dataclass(eq=False)
class Call(Statement):
    """Calls a C function: one of the runtime's, or an extern stage."""

    function: str
    arguments: tuple[Node, ...]
    can_fail: bool = False  # It returns an int, and the pipeline fails with any but 0.
    failure: str = ""  # The message for a function that does not report its own failure.
    takes_frame: bool = True
    result: Symbol | None = None  # Bound to the word that a last, added argument points at.
    writes: tuple[Storage, ...] = ()

    VALUES = ("arguments",)

    def binds(self) -> Symbol | None:
        return self.result


@dataclass(eq=False)
class Spawn(Statement):
    """Starts a block that may run beside what follows, until the Join of the same job."""

    job: Storage
    body: Block
    location: Location | None = None

    BLOCKS = ("body",)


@dataclass(eq=False)
class Join(Statement):
    job: Storage
    writes: tuple[Storage, ...]


@dataclass(eq=False)
class Prefetch(Statement):
    address: Node

    VALUES = ("address",)


@dataclass(eq=False)
class Signal(Statement):
    """Writes an int32 that another thread may be reading, so it is never moved or left out."""

    address: Node
    value: Node

    VALUES = ("address", "value")


@dataclass(eq=False)
class Return(Statement):
    """Leaves the pipeline early, with success."""


@dataclass(eq=False)
class Kernel:
    """What each thread of a GPU's grid runs."""

    name: str
    blocks: list[Symbol]  # The block's position, x first.
    thread: Symbol  # A block has thread.high + 1 threads.
    shared: Storage  # The bytes of the block's shared memory.
    body: Block
    parameters: list[Symbol] = field(default_factory=list)
    written: list[Storage] = field(default_factory=list)  # Of the parameters.

    def symbols(self) -> list[Symbol]:
        return [*self.blocks, self.thread, self.shared, *self.parameters]


@dataclass(eq=False)
class Module:
    name: str
    argv: Symbol
    body: Block
    constants: dict[Storage, bytes] = field(default_factory=dict)
    has_user_context: bool = False  # It is the first argument.
    kernels: list[Kernel] = field(default_factory=list)
    device_code: Storage | None = None  # The constant that is to hold the kernels' PTX.


def walk(block: Block) -> Iterator[Statement]:
    """Every statement in a block, each before those inside it."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(statement.blocks()):
            pending.extend(reversed(inner))


def all_values(block: Block) -> list[Node]:
    return [value for statement in walk(block) for value in statement.values()]


def bound_in(block: Block) -> int:
    """The bits of the symbols that statements in a block bind."""
    mask = 0
    for statement in walk(block):
        if symbol := statement.binds():
            mask |= symbol.bit
    return mask


def written_in(block: Block) -> list[Storage]:
    """The arrays that a block may change."""
    written: dict[Storage, None] = {}
    for statement in walk(block):
        if isinstance(statement, Store):
            written.update(dict.fromkeys(map(storage_of, statement.targets)))
        elif isinstance(statement, Call | Join):
            written.update(dict.fromkeys(statement.writes))
    return list(written)


def with_blocks(statement: Statement, change: Callable[[Block], Block]) -> Statement:
    """A copy of the statement with each block directly inside it changed."""
    changed = {name: change(getattr(statement, name)) for name in statement.BLOCKS}
    return replace(statement, **changed) if changed else statement  # type: ignore[type-var]


def with_values(statement: Statement, change: Callable[[Node], Node]) -> Statement:
    """A copy of the statement with its own values changed, but not those of its blocks."""
    changed: dict[str, object] = {}
    for name in statement.VALUES:
        value = getattr(statement, name)
        changed[name] = tuple(map(change, value)) if isinstance(value, tuple) else change(value)
    return replace(statement, **changed) if changed else statement  # type: ignore[type-var]


def transform(block: Block, change: Callable[[Statement], Block]) -> Block:
    """Replaces each statement, inner ones first, by the statements that `change` gives for it."""
    result: list[Statement] = []
    for statement in block:
        result.extend(change(with_blocks(statement, lambda inner: transform(inner, change))))
    return tuple(result)
