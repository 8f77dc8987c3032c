"""Pure values, and the symbols that they are computed from."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from halogen_build.ir.ops import Op
from halogen_build.ir.types import Type
from halogen_build.ir.walk import postorder

# Set in Node.depends by every read of memory. Each Symbol has one of the other bits.
READS_MEMORY = 1


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """A pure value. Only a Graph makes one, so equal nodes are the same object."""

    op: Op
    type: Type
    args: tuple[Node, ...]
    payload: Any
    serial: int  # Creation order within this compilation, and our only sort key.
    depends: int  # The bits of every Symbol that this value depends on.
    low: int  # An integer value is never outside [low, high], in any lane.
    high: int

    @property
    def constant(self) -> Any:
        """The int or float in every lane, or None if that is not known."""
        if self.op is Op.CONST:
            return self.payload
        return self.args[0].constant if self.op is Op.BROADCAST else None


@dataclass(slots=True, eq=False, repr=False)
class Symbol:
    """A value that a statement binds. The name is for printing only."""

    name: str
    type: Type
    bit: int
    low: int
    high: int


@dataclass(slots=True, eq=False, repr=False)
class Storage(Symbol):
    """The address of an array. Its type and range are those of the elements."""

    # For a caller's buffer, the offsets of its lowest element and just past its highest.
    # Ours are padded instead.
    begin: Node | None = None
    end: Node | None = None
    is_read_only: bool = False
    # The number of elements, where it is a constant.
    size: int | None = None
    alignment: int = 0  # In bytes, where a kernel knows more than the size of an element says.


def depends_of(nodes: Iterable[Node]) -> int:
    mask = 0
    for node in nodes:
        mask |= node.depends
    return mask


def reads_in(values: Iterable[Node]) -> list[Node]:
    """The parts of some values that depend on memory, each after its operands."""
    return list(postorder(values, lambda node: not node.depends & READS_MEMORY))


def storage_of(access: Node) -> Storage:
    """The array that a LOAD, STRIDED or GATHER touches."""
    storage: Storage = access.payload[0] if access.op is Op.STRIDED else access.payload
    return storage


def mask_of(access: Node) -> Node | None:
    """The lanes that a LOAD, STRIDED or GATHER touches, or None for all of them."""
    position = 2 if access.op is Op.GATHER else 1
    return access.args[position] if len(access.args) > position else None
