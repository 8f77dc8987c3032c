"""Keeps each array current on the side that is about to use it.

Every buffer, and every array that a kernel touches, gets a mirror: the runtime's record of its copy
on the device and of which side is newer. The calls that are added here say only which side needs
the array next, and the runtime copies when it must.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node, Storage, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    Call,
    For,
    Free,
    Join,
    LoopStyle,
    Spawn,
    Statement,
    walk,
    with_blocks,
    with_values,
    written_in,
)
from halogen_build.ir.types import HANDLE
from halogen_build.lower.gpu.kernels import LAUNCH
from halogen_build.lower.plan import Buffer
from halogen_build.lower.planning import Plan
from halogen_build.support.errors import HalideError

# An array, and whether the side that uses it is the device.
_Use = tuple[Storage, bool]


def with_copies(plan: Plan, nest: Block) -> Block:
    return _Copies(plan, nest).around(nest)


def _is_launch(statement: Statement) -> bool:
    return isinstance(statement, Call) and statement.function == LAUNCH


def _touched(block: Block, on_device: bool) -> int:
    statements = (each for each in walk(block) if _is_launch(each) == on_device)
    return depends_of(value for statement in statements for value in statement.values())


class _Copies:
    def __init__(self, plan: Plan, nest: Block) -> None:
        self._plan = plan
        self._graph = plan.context.graph
        self._on_host, self._on_device = (_touched(nest, side) for side in (False, True))
        self._mirrors: dict[Storage, Node] = {}  # Of the arrays that are in scope.
        buffers = plan.arguments.buffers.values()
        allocated = (each.storage for each in walk(nest) if isinstance(each, Allocate))
        outputs = (buffer.storage for buffer in buffers if buffer.parameter.is_output)
        changing = self._on_device & sum({storage.bit for storage in (*allocated, *outputs)})
        # These run at once. A launch does not wait, so the two sides overlap without a job.
        self._jobs_in_line = {
            each.job
            for each in walk(nest)
            if isinstance(each, Spawn)
            if _touched(each.body, True) or _touched(each.body, False) & changing
        }

    def around(self, nest: Block) -> Block:
        graph, arguments = self._graph, self._plan.arguments
        before, deliveries = [], []
        for parameter, buffer in arguments.buffers.items():
            storage = buffer.storage
            if parameter in arguments.positions:
                is_blank = graph.index(self._is_overwritten(buffer))
                before.append(
                    self._mirror("buffer", storage, arguments.pointer(parameter), is_blank)
                )
            elif storage.bit & self._on_device:
                size = graph.index(len(arguments.constants[storage]))
                before.append(
                    self._mirror("memory", storage, graph.address(storage), size, graph.zero)
                )
            if parameter.is_output:
                deliveries.append(
                    Call("halogen_cuda_deliver", (self._mirrors[storage],), can_fail=True)
                )
        body = self._block(nest, {})
        return (*before, *body, *deliveries, *map(self._release, list(self._mirrors)))

    def _is_overwritten(self, buffer: Buffer) -> bool:
        """An output that is partly undef keeps some of what the caller left in it."""
        for output in self._plan.outputs:
            if buffer in output.buffers and output.stages:
                first, index = output.stages[0], output.buffers.index(buffer)
                is_written = any(write.index == index for write in first.writes)
                return (
                    is_written and first.predicate is self._graph.true and output not in first.reads
                )
        return False

    def _mirror(self, kind: str, storage: Storage, *arguments: Node) -> Call:
        graph = self._graph
        mirror = graph.new_symbol(f"{storage.name}.mirror", HANDLE)
        self._mirrors[storage] = graph.symbol(mirror)
        arguments += (graph.string(storage.name),)
        return Call(f"halogen_cuda_mirror_{kind}", arguments, can_fail=True, result=mirror)

    def _release(self, storage: Storage) -> Call:
        return Call("halogen_cuda_release", (self._mirrors.pop(storage),))

    def _block(self, block: Block, ready: Mapping[_Use, Node]) -> Block:
        """`ready` has the uses that were prepared outside, each with the array's address."""
        return tuple(each for statement in block for each in self._statement(statement, ready))

    def _statement(self, statement: Statement, ready: Mapping[_Use, Node]) -> Block:
        graph = self._graph
        if isinstance(statement, Allocate) and statement.storage.bit & self._on_device:
            storage = statement.storage
            is_on_host = bool(storage.bit & self._on_host)
            host = graph.address(storage) if is_on_host else graph.const(HANDLE, 0)
            size = graph.mul(statement.size, storage.type.bytes)
            return (
                *[statement] * is_on_host,
                self._mirror("memory", storage, host, size, graph.index(1)),
            )
        if isinstance(statement, Free) and statement.storage in self._mirrors:
            return (
                self._release(statement.storage),
                *[statement] * bool(statement.storage.bit & self._on_host),
            )
        if isinstance(statement, Join):
            return () if statement.job in self._jobs_in_line else (statement,)
        if isinstance(statement, Spawn) and statement.job in self._jobs_in_line:
            return self._block(statement.body, ready)

        # Mirrors are not for several threads, and a loop on the host need not ask each time round.
        is_whole = isinstance(statement, Spawn) or (
            isinstance(statement, For)
            and (statement.style is LoopStyle.PARALLEL or not _touched(statement.body, True))
        )
        uses = self._uses(statement if is_whole else with_blocks(statement, lambda _: ()))
        if isinstance(statement, For):
            _refuse_sharing_between_sides(statement, uses)
        calls, ready = [], dict(ready)
        # Reads come first, since an input that is also an output must not be taken as blank.
        for use in sorted((use for use in uses if use not in ready), key=uses.__getitem__):
            calls.append(call := self._use(*use, writes=uses[use]))
            ready[use] = graph.symbol(call.result) if call.result else graph.address(use[0])
        if isinstance(statement, Call) and _is_launch(statement):
            return (*calls, replace(self._on_device_addresses(statement, ready), writes=()))
        inherited = ready if is_whole else {use: ready[use] for use in ready if use not in uses}
        return (*calls, with_blocks(statement, lambda inner: self._block(inner, inherited)))

    def _uses(self, statement: Statement) -> dict[_Use, bool]:
        """Whether each is a write."""
        uses: dict[_Use, bool] = {}
        for each in walk((statement,)):
            touched = depends_of(each.values())
            written = () if each.blocks() else written_in((each,))
            for storage in self._mirrors:
                if storage.bit & touched or storage in written:
                    use = storage, _is_launch(each)
                    uses[use] = uses.get(use, False) or storage in written
        return uses

    def _use(self, storage: Storage, on_device: bool, writes: bool) -> Call:
        graph = self._graph
        arguments = self._mirrors[storage], graph.index(writes)
        if not on_device:
            return Call("halogen_cuda_use_on_host", arguments, can_fail=True, writes=(storage,))
        address = graph.new_symbol(f"{storage.name}.device", HANDLE)
        return Call("halogen_cuda_use_on_device", arguments, can_fail=True, result=address)

    def _on_device_addresses(self, launch: Call, ready: Mapping[_Use, Node]) -> Call:
        def change(node: Node) -> Node:
            return ready.get((node.payload, True), node) if node.op is Op.ADDRESS else node

        mask = sum(storage.bit for storage in self._mirrors)
        changed = with_values(launch, Rewriter(self._graph, change, mask))
        assert isinstance(changed, Call)
        return changed


def _refuse_sharing_between_sides(loop: For, uses: Mapping[_Use, bool]) -> None:
    for (storage, on_device), writes in uses.items():
        if writes and (storage, not on_device) in uses:
            raise HalideError(
                f"{storage.name} is changed inside the parallel loop {loop.symbol.name}, where "
                "both the CPU and the GPU use it.",
                loop.location,
                "Make the loop serial, or run all of its stages on one side.",
            )
