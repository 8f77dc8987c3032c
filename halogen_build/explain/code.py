"""Reads the finished code: the loops that compute each stage, and the kernels."""

from __future__ import annotations

import math
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from halogen_build.explain import report
from halogen_build.explain.assembly import Assembly
from halogen_build.explain.lowered import (
    Lowered,
    key_of,
    shown_name,
    stage_of,
    stores_in,
)
from halogen_build.explain.tally import Tally, launch_shape
from halogen_build.ir.node import Node, Storage, Symbol, reads_in, storage_of
from halogen_build.ir.statements import (
    Allocate,
    Block,
    For,
    Kernel,
    Let,
    LoopStyle,
    Module,
    Prefetch,
    Statement,
    Store,
    walk,
)
from halogen_build.lower.plan import Func, Stage

SHARED, GLOBAL = "shared memory", "device memory"
PRIVATE, DIVIDED = "in each thread", "divided among threads"


@dataclass(eq=False)
class Loop:
    """One body of a loop, without the loops inside it."""

    statement: For
    around: tuple[For, ...]  # Outermost first, and ending with itself.
    facts: report.InnerLoop
    stores: dict[Stage, list[Store]] = field(default_factory=dict)
    prefetches: int = 0

    @property
    def work(self) -> int:
        return (self.facts.iterations or 0) * (self.facts.instructions or 0)

    def values(self, stage: Stage) -> list[Node]:
        """Those of a stage that change from one iteration to the next, and that read memory."""
        return [node for node in self._reads(stage) if node.depends & self.statement.symbol.bit]

    def is_vector(self, stage: Stage) -> bool:
        return any(node.type.lanes > 1 for node in self._reads(stage))

    def lanes(self, stage: Stage, width: int | None) -> int:
        """`width` is that of its vectorized loop, whose vectors may since have been split."""
        stored = max(each.type.lanes for store in self.stores[stage] for each in store.targets)
        return (width or stored) if self.is_vector(stage) else 1

    def _reads(self, stage: Stage) -> list[Node]:
        return reads_in(value for store in self.stores[stage] for value in store.values())


@dataclass(eq=False)
class Launch:
    facts: report.Kernel
    stage: Stage  # The one whose loops make the grid.
    memory: dict[Func, str]  # Where each Func that it computes is kept.


class Code:
    def __init__(self, lowered: Lowered, module: Module, host: str, device: str) -> None:
        """The module's loops were labelled before the two kinds of assembly were made of it."""
        self.tally = Tally(lowered.sizes.values, module.body)
        self.loops = [loop for loop in self._loops_in(module.body, ()) if loop.stores]
        assembly, widths = Assembly(host), lowered.row_widths | lowered.widths
        for loop in self.loops:
            facts = loop.facts
            facts.stages = list(dict.fromkeys(stage.name for stage in loop.stores))
            facts.lanes = max(loop.lanes(each, widths.get(key_of(each))) for each in loop.stores)
            if listing := assembly.of_loop(loop.statement, facts.part):
                facts.instructions, facts.spills = listing.instructions, listing.spills
                facts.assembly = "\n".join(listing.lines)
        total = sum(loop.work for loop in self.loops)
        if total and all(loop.facts.iterations is not None for loop in self.loops):
            for loop in self.loops:
                loop.facts.share = loop.work / total
        self.launches = list(self._launches(lowered, module, Assembly(device)))

    def _loops_in(self, block: Block, around: tuple[For, ...]) -> Iterator[Loop]:
        for statement in _outside_loops(block):
            if not isinstance(statement, For):
                continue
            for is_interior, body in ((True, statement.interior), (False, statement.body)):
                if body:
                    yield self._loop(statement, is_interior, body, (*around, statement))
                    yield from self._loops_in(body, (*around, statement))

    def _loop(
        self, statement: For, is_interior: bool, body: Block, around: tuple[For, ...]
    ) -> Loop:
        part = "interior" if is_interior else "border" if statement.interior else ""
        part = "task" if statement.style is LoopStyle.PARALLEL else part
        iterations = self.tally.iterations[statement, is_interior]
        name = shown_name(statement.symbol.name)
        loop = Loop(statement, around, report.InnerLoop(name, part, [], iterations, 1))
        own = list(_outside_loops(body))
        # What a branch leaves out at these sizes says nothing of a loop that does run.
        for each in own if not iterations else (s for s in own if self.tally.runs[s] != 0):
            if isinstance(each, Store) and (stage := stage_of(each)):
                loop.stores.setdefault(stage, []).append(each)
            loop.prefetches += isinstance(each, Prefetch)
        return loop

    def _launches(self, lowered: Lowered, module: Module, assembly: Assembly) -> Iterator[Launch]:
        calls = {s.values()[1].payload: s for s in walk(module.body) if launch_shape(s)}
        for kernel in module.kernels:
            stores, call = list(stores_in(kernel.body)), calls.get(kernel.name)
            if not stores or not call:
                continue
            *grid, _, shared_bytes = (self.tally.largest[each] for each in launch_shape(call))
            blocks = None if None in grid else math.prod(each or 0 for each in grid)
            listing = assembly.functions[kernel.name]
            facts = report.Kernel(
                kernel.name,
                self.tally.runs[call],
                blocks,
                kernel.thread.high + 1,
                shared_bytes,
                listing.instructions,
                "\n".join(listing.lines),
            )
            spaces = _spaces(kernel, lowered.owners)
            arrays = {stage.func: storage_of(store.targets[0]) for store, stage in stores}
            memory = {func: spaces.get(array, GLOBAL) for func, array in arrays.items()}
            yield Launch(facts, stores[-1][1], memory)


def _outside_loops(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        if not isinstance(statement, For):
            for inner in statement.blocks():
                yield from _outside_loops(inner)


def _spaces(kernel: Kernel, scheduled: Container[Storage]) -> dict[Symbol, str]:
    spaces: dict[Symbol, str] = {kernel.shared: SHARED}
    for statement in kernel.body:
        if isinstance(statement, Allocate):
            spaces[statement.storage] = PRIVATE if statement.storage in scheduled else DIVIDED
        elif isinstance(statement, Let) and isinstance(statement.symbol, Storage):
            spaces[statement.symbol] = spaces.get(statement.value.payload, GLOBAL)
    return spaces
