"""Checks inside a kernel. The first thread to fail leaves a record, which the host then reports.

A thread that has failed does nothing more, and its block stops at the next barrier, so that no
other thread goes on with values that were never computed.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from halogen_build.algebra.rewrite import guarded
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    Call,
    Check,
    For,
    Free,
    If,
    Return,
    Statement,
    Store,
    transform,
    walk,
    with_blocks,
)
from halogen_build.ir.types import I64, INDEX, U32, Type
from halogen_build.lower.context import Context
from halogen_build.lower.gpu.barriers import is_barrier

# Writes its second argument to the word at its first if that is 0, and gives what the word was.
CLAIM = "claim"


def without_proved_checks(context: Context, body: Block) -> Block:
    def holds(condition: Node) -> bool:
        if condition.op is Op.OR:
            return any(map(holds, condition.args))
        is_gap = condition.op is Op.LE and condition.args[0].type is INDEX
        return is_gap and context.prover.is_at_most(*condition.args)

    return transform(body, lambda s: () if isinstance(s, Check) and holds(s.condition) else (s,))


def has_checks(block: Block) -> bool:
    return any(isinstance(statement, Check) for statement in walk(block))


class Failures:
    def __init__(self, context: Context) -> None:
        self._graph = graph = context.graph
        self._checks: dict[tuple[object, ...], Check] = {}
        # The number of the check that failed, and then the details for its message.
        self._record = graph.new_storage("failure", I64)
        self.of_thread = graph.new_storage("thread.has_failed", U32)
        self.of_block = graph.new_storage("block.has_failed", U32)
        self.of_thread.size = self.of_block.size = 1

    def _set(self, storage: Storage, value: int) -> Store:
        return Store((self._graph.load(storage, 0),), (self._graph.const(storage.type, value),))

    def in_kernel(self, body: Block, barrier: Statement) -> Block:
        start = self._set(self.of_thread, 0), self._set(self.of_block, 0), barrier
        return start + self._block(body, barrier)

    def _block(self, block: Block, barrier: Statement, may_have_failed: bool = False) -> Block:
        graph = self._graph
        is_well = graph.eq(graph.load(self.of_thread, 0), 0)
        result: Block = ()
        for statement in block:
            waits = any(map(is_barrier, walk((statement,))))
            changed: Block
            if is_barrier(statement):
                # The second barrier keeps a later failure from being seen by only some threads.
                stop = If(graph.lt(0, graph.load(self.of_block, 0)), (Return(),))
                changed = barrier, stop, barrier
            elif isinstance(statement, Check):
                changed = (If(graph.negation(statement.condition), self._fail(statement)),)
            else:
                repeats = isinstance(statement, For) and has_checks(statement.body)
                inherited = repeats or (may_have_failed and waits)
                inner = partial(self._block, barrier=barrier, may_have_failed=inherited)
                changed = (with_blocks(statement, inner),)
            result += guarded(graph, is_well, changed) if may_have_failed and not waits else changed
            may_have_failed = has_checks((statement,)) or (
                may_have_failed and not is_barrier(statement)
            )
        return result

    def _fail(self, check: Check) -> Block:
        graph = self._graph
        key = (check.code, check.message, *(each.type for each in check.details))
        self._checks.setdefault(key, check)
        number = graph.index(list(self._checks).index(key) + 1)
        earlier = graph.new_symbol("earlier_failure")
        arguments = graph.address(self._record), number
        claim = Call(CLAIM, arguments, takes_frame=False, result=earlier, writes=(self._record,))
        details = [
            Store((graph.load(self._record, position),), (self._converted(detail, I64),))
            for position, detail in enumerate(check.details, 1)
        ]
        describe = guarded(graph, graph.eq(graph.symbol(earlier), 0), tuple(details))
        return claim, *describe, self._set(self.of_thread, 1), self._set(self.of_block, 1)

    def _converted(self, value: Node, type: Type) -> Node:
        """A detail is an integer, a float64 or a pointer."""
        if value.type.is_integer and type.is_integer:
            return self._graph.cast(type, value)
        return self._graph.make(Op.REINTERPRET, type, (value,))

    def around_launch(self, launch: Block) -> Block:
        graph, record = self._graph, self._record
        record.size = 1 + max(len(check.details) for check in self._checks.values())
        reports = [
            replace(
                check,
                condition=graph.negation(graph.eq(graph.load(record, 0), number)),
                details=tuple(
                    self._converted(graph.load(record, position), detail.type)
                    for position, detail in enumerate(check.details, 1)
                ),
            )
            for number, check in enumerate(self._checks.values(), 1)
        ]
        allocate = Allocate(record, graph.index(record.size), on_stack=True)
        return allocate, self._set(record, 0), *launch, *reports, Free(record)
