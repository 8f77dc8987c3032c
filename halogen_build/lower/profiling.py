"""Under the target feature profile, tells the runtime which Func each task is computing.

It runs after every other pass, so the loops that it measures are those of a build without it.

    produce g:                  root(g); slot = g
        parallel y:             slot = waiting; parallel y: mine = claim(g)
            produce f: ...          mine = f; ...; mine = g
            ...                     ...; mine = free
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from halogen_build.ir import statements as s
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.types import HANDLE, I32
from halogen_build.lower.planning import Plan
from halogen_build.pipeline.function import Function
from halogen_build.support.errors import HalideError
from halogen_build.support.target import TargetFeature

_OVERHEAD = 0  # The row for what lies between the Funcs at the root.
_WAITING, _FREE = -1, -2  # What a slot holds in place of a row.


@dataclass
class _Row:
    """halogen_profile_row, in halogen_abi.h."""

    name: str
    root: int  # The row whose time on the clock it has a share of.
    remark: str = ""  # Why it has no time of its own.
    stack_bytes: int = 0


class _Place(NamedTuple):
    slot: Node
    row: int
    is_root: bool


def with_profiler(plan: Plan, module: s.Module) -> s.Block:
    if not plan.context.target.has_feature(TargetFeature.Profile):
        return module.body
    if module.kernels:
        raise HalideError(
            "The feature profile cannot time a pipeline that has GPU kernels.",
            hint="Leave it out of the target, and use a CUDA profiler such as nsys.",
        )
    # Bounds queries and empty outputs return early, and do not count as runs.
    returns = (
        position
        for position, statement in enumerate(module.body, 1)
        if any(isinstance(each, s.Return) for each in s.walk((statement,)))
    )
    start = max(returns, default=0)
    return module.body[:start] + _Profiler(plan, module.body[start:]).statements()


class _Profiler:
    def __init__(self, plan: Plan, body: s.Block) -> None:
        self._plan, self._body = plan, body
        self._graph = plan.context.graph
        self._run = self._graph.symbol(self._graph.new_symbol("profile", HANDLE))
        self._rows = [_Row("overhead", _OVERHEAD)]
        self._numbers: dict[tuple[str, int | None], int] = {}
        self._heap_bytes: dict[Storage, tuple[int, Node]] = {}
        self._stack_bytes: dict[tuple[int, str], int] = {}
        # Funcs that overlap in time cannot each be given a stretch of the clock.
        self._has_clock = not any(isinstance(each, s.Spawn) for each in _outside_funcs(body))
        self._owners = {
            name: func.name
            for func in plan.funcs
            for name in (func.name, *(f"{func.name}.{i}" for i in range(len(func.types))))
        }

    def statements(self) -> s.Block:
        graph = self._graph
        self._find_rows(self._body, None)
        self._add_fused_rows()
        body = self._task(self._body, _OVERHEAD, is_root=self._has_clock)
        for (row, _), size in self._stack_bytes.items():
            self._rows[row].stack_bytes += size
        described = [
            each
            for row in self._rows
            for each in (
                *map(graph.string, (row.name, row.remark)),
                *map(graph.index, (row.root, row.stack_bytes)),
            )
        ]
        arguments = graph.words(described), graph.index(len(self._rows))
        begin = s.Call("halogen_profile_begin", arguments, can_fail=True, result=self._run.payload)
        return (begin, *body, s.Call("halogen_profile_end", (self._run,)))

    def _find_rows(self, block: s.Block, root: int | None) -> None:
        for statement in block:
            inner_root = root
            if isinstance(statement, s.Produce):
                timed = _innermost(statement)
                row = self._row(timed.name, root)
                if timed is statement:
                    inner_root = self._rows[row].root
                else:
                    joined = self._rows[self._row(statement.name, root)]
                    joined.remark = f"computed with {timed.name}"
            for inner in statement.blocks():
                self._find_rows(inner, inner_root)

    def _row(self, name: str, root: int | None) -> int:
        """An inline reduction has a row under each Func at the root that uses it."""
        root = root if self._has_clock else _OVERHEAD
        if (name, root) not in self._numbers:
            number = self._numbers[name, root] = len(self._rows)
            self._rows.append(_Row(name, number if root is None else root))
        return self._numbers[name, root]

    def _add_fused_rows(self) -> None:
        calls, stored = self._plan.calls, {func.function for func in self._plan.funcs}
        hosts: dict[Function, dict[str, None]] = {function: {} for function in calls.order}
        for function in reversed(calls.order):
            for callee in calls.callees[function]:
                hosts[callee] |= {function.name: None} if function in stored else hosts[function]
            placement = function.schedule.compute
            if function not in stored and placement and not placement.level.is_inlined:
                remark = f"fused into {', '.join(hosts[function])}"
                self._rows.append(_Row(function.name, len(self._rows), remark))

    def _task(self, block: s.Block, row: int, is_root: bool = False) -> s.Block:
        slot = self._graph.symbol(self._graph.new_symbol("profile.slot", HANDLE))
        claim = replace(self._call("claim", row), result=slot.payload)
        place = _Place(slot, row, is_root)
        return (claim, *self._block(block, place), self._signal(place, _FREE))

    def _block(self, block: s.Block, place: _Place) -> s.Block:
        return tuple(each for statement in block for each in self._statement(statement, place))

    def _statement(self, statement: s.Statement, place: _Place) -> s.Block:
        if isinstance(statement, s.Produce) and _innermost(statement) is statement:
            row = self._row(statement.name, None if place.is_root else self._rows[place.row].root)
            body = self._block(statement.body, _Place(place.slot, row, is_root=False))
            before, after = self._switch(place, row), self._switch(place, place.row)
            return (*before, replace(statement, body=body), *after)
        if isinstance(statement, s.Spawn):
            return (replace(statement, body=self._task(statement.body, place.row)),)
        if isinstance(statement, s.For) and statement.style is s.LoopStyle.PARALLEL:
            loop = replace(statement, body=self._task(statement.body, place.row))
            return self._waiting(place, loop)
        if isinstance(statement, s.Join):
            return self._waiting(place, statement)
        if isinstance(statement, s.Allocate):
            return (statement, *self._allocated(statement, place))
        if isinstance(statement, s.Free) and statement.storage in self._heap_bytes:
            row, size = self._heap_bytes[statement.storage]
            return self._call("heap", row, self._graph.sub(self._graph.zero, size)), statement
        return (s.with_blocks(statement, lambda inner: self._block(inner, place)),)

    def _allocated(self, allocation: s.Allocate, place: _Place) -> s.Block:
        graph, storage = self._graph, allocation.storage
        self._heap_bytes.pop(storage, None)
        name, root = self._owners.get(storage.name), self._rows[place.row].root
        rows = [number for (each, _), number in self._numbers.items() if each == name]
        if not rows:  # Such as the descriptor for an extern stage.
            return ()
        row = next((each for each in rows if self._rows[each].root == root), rows[0])
        size = graph.mul(allocation.size, storage.type.bytes)
        if allocation.on_stack:
            key = row, storage.name
            self._stack_bytes[key] = max(self._stack_bytes.get(key, 0), size.constant or 0)
            return ()
        kept = graph.symbol(graph.new_symbol(f"{storage.name}.bytes", low=0, high=size.high))
        self._heap_bytes[storage] = row, kept
        return s.Let(kept.payload, size), self._call("heap", row, kept)

    def _switch(self, place: _Place, row: int) -> s.Block:
        signal = self._signal(place, row)
        return (self._call("root", row), signal) if place.is_root else (signal,)

    def _waiting(self, place: _Place, statement: s.Statement) -> s.Block:
        return self._signal(place, _WAITING), statement, self._signal(place, place.row)

    def _signal(self, place: _Place, value: int) -> s.Signal:
        return s.Signal(place.slot, self._graph.const(I32, value))

    def _call(self, function: str, row: int, *others: Node) -> s.Call:
        arguments = self._run, self._graph.index(row), *others
        return s.Call(f"halogen_profile_{function}", arguments, takes_frame=False)


def _innermost(produce: s.Produce) -> s.Produce:
    """Funcs that compute_with joins are nested around the loops that they share."""
    inside = [each for each in produce.body if not isinstance(each, s.Call)]
    if len(inside) == 1 and isinstance(inside[0], s.Produce):
        return _innermost(inside[0])
    return produce


def _outside_funcs(block: s.Block) -> list[s.Statement]:
    others = [statement for statement in block if not isinstance(statement, s.Produce)]
    inner = (each for statement in others for each in statement.blocks())
    return others + [statement for each in inner for statement in _outside_funcs(each)]
