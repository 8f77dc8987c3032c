"""Finds what is likely to cost time, in the code that runs most, and says what would help."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from halogen_build.analysis.calls import branches_of
from halogen_build.explain.code import Code, Loop
from halogen_build.explain.funcs import Described
from halogen_build.explain.kernel_advice import kernel_findings
from halogen_build.explain.lowered import Lowered, grouped
from halogen_build.explain.report import Finding
from halogen_build.explain.wording import factor_text, share_text
from halogen_build.ir.node import READS_MEMORY, Node, storage_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For, LoopStyle
from halogen_build.ir.walk import postorder
from halogen_build.lower.plan import Func, Stage
from halogen_build.lower.vector.lanes import is_evenly_spaced
from halogen_build.pipeline.function import Function
from halogen_build.support.errors import Location
from halogen_build.support.wording import bytes_text, counted, listed

# Code that takes less than this of a call's instructions, or fewer than this, is left in peace.
_LEAST_SHARE = 0.05
_LEAST_WORK = 10_000
_WORK_FOR_THREADS = 1_000_000
_FEWEST_TASKS = 8
_MOST_SPILLS = 0.25
_MOST_RECOMPUTATION = 2
_MOST_INLINED_RECOMPUTATION = 8
_COSTLY_OPERATIONS = 24
_LARGE_BYTES = 16 << 20
_MANY_ALLOCATIONS = 10_000


class Advice:
    def __init__(self, described: Described, compiled: Lowered, code: Code) -> None:
        self._described = described
        self._compiled = compiled
        self._record = compiled.record
        self._code = code
        self._order = {func: i for i, func in enumerate(compiled.record.plan.funcs)}
        self._has_gpu = compiled.record.plan.context.target.has_gpu_feature()
        running = (loop for loop in code.loops if loop.facts.iterations != 0)
        self._loops = grouped((stage, loop) for loop in running for stage in loop.stores)
        # Among many stages that are alike, none has a large share.
        self._least_share = min(_LEAST_SHARE, 0.5 / max(len(self._loops), 1))

    def findings(self) -> list[Finding]:
        """Those about the busiest Funcs come first."""
        found = [*self._threads(), *self._inlined()]
        for stage, loops in self._loops.items():
            found += [*self._scalar(stage, loops), *self._gathers(stage, loops)]
            found += self._spills(stage, loops)
        for func in self._record.plan.funcs:
            found += self._storage(func)
        found += kernel_findings(self._described, self._compiled, self._code)
        shares = [entry.share for entry in self._described.values()]
        distinct: dict[tuple[int, str], Finding] = {}
        for each in found:
            distinct.setdefault((each.func, each.message), each)
        return sorted(distinct.values(), key=lambda each: -shares[each.func])

    def _matters(self, loops: list[Loop], least_work: int = _LEAST_WORK) -> bool:
        if any(loop.facts.iterations is None for loop in loops):
            return True
        shares = [loop.facts.share for loop in loops]
        is_busy = None in shares or sum(share or 0 for share in shares) >= self._least_share
        return is_busy and sum(loop.work for loop in loops) >= least_work

    def _finding(
        self, kind: str, function: Function, where: Location | None, message: str, hint: str
    ) -> Finding:
        entry = self._described[function]
        return Finding(kind, entry.id, where or entry.where, message, hint)

    def _about(self, kind: str, stage: Stage, message: str, hint: str) -> Finding:
        return self._finding(kind, stage.func.function, stage.location, message, hint)

    def _scalar(self, stage: Stage, loops: list[Loop]) -> Iterator[Finding]:
        scalar = [loop for loop in loops if not loop.is_vector(stage)]
        if not self._matters(scalar):
            return
        scheduled = [loop for branch in branches_of(stage.schedule) for loop in branch.loops]
        if any(each.depends & READS_MEMORY for write in stage.writes for each in write.site):
            hint = (
                "Data chooses where it writes, so two lanes could clash. That is usual in a "
                "histogram. rfactor gives each task its own copy, and subscripts that take "
                "arithmetic can be computed first in a vectorized Func."
            )
        elif stage.effects:
            hint = "Its print or require runs for one point at a time. Take that out of the loop."
        elif any(loop.style is LoopStyle.VECTORIZED for loop in scheduled):
            hint = (
                "It is scheduled as vectorized, but its lanes cannot run together: they update one "
                "place, are traced, or hold a loop whose length differs. Vectorize a pure Var."
            )
        elif any(loop.carries_dependence for loop in scheduled):
            hint = (
                "Each step needs the one before. Reorder a pure Var inside the reduction and "
                "vectorize it, or make one with rfactor."
            )
        else:
            hint = (
                f"Call vectorize on the innermost Var of {stage.name}, or compute it at an outer "
                "loop so that it has a row to fill a vector with."
            )
        message = f"{stage.name} computes one value at a time{_weight(scalar)}."
        yield self._about("scalar_loop", stage, message, hint)

    def _gathers(self, stage: Stage, loops: list[Loop]) -> Iterator[Finding]:
        names: dict[str, list[str]] = defaultdict(list)
        places: dict[str, dict[Loop, None]] = defaultdict(dict)
        for loop in loops:
            written = {target for store in loop.stores[stage] for target in store.targets}
            for node in loop.values(stage):
                if node.op is Op.GATHER:
                    kind = "scatter" if node in written else _kind_of_gather(node)
                    names[kind].append(storage_of(node).name)
                    places[kind][loop] = None
        for kind, found in places.items():
            if self._matters(list(found)):
                verb, cause, hint = _GATHERS[kind]
                message = f"{stage.name} {verb} {listed(names[kind])} one lane at a time, {cause}"
                name = "scatter" if kind == "scatter" else "gather"
                yield self._about(name, stage, f"{message}{_weight(list(found))}.", hint)

    def _spills(self, stage: Stage, loops: list[Loop]) -> Iterator[Finding]:
        crowded = [
            loop
            for loop in loops
            if loop.facts.spills > _MOST_SPILLS * (loop.facts.instructions or 0)
            and stage is next(reversed(loop.stores))
        ]
        if self._matters(crowded):
            facts = max(crowded, key=lambda loop: loop.work).facts
            message = (
                f"{stage.name} runs short of registers: {facts.spills} of the {facts.instructions} "
                f"instructions in {facts.name} spill or reload one."
            )
            hint = "Unroll less, use narrower vectors, or store a Func that is inlined into it."
            yield self._about("spills", stage, message, hint)

    def _threads(self) -> Iterator[Finding]:
        def outermost_task(loop: Loop) -> For | None:
            return next((each for each in loop.around if each.style is LoopStyle.PARALLEL), None)

        running = [loop for loop in self._code.loops if loop.facts.iterations]
        groups = grouped((outermost_task(loop) or loop.around[0].symbol, loop) for loop in running)
        for loops in groups.values():
            stages = [stage for loop in loops for stage in loop.stores]
            stage = max(stages, key=lambda each: (self._order[each.func], each.index))
            if not self._matters(loops, _WORK_FOR_THREADS):
                continue
            if self._has_gpu:
                message = f"{stage.func.name} runs on the CPU, though the target has a GPU."
                hint = "Give it gpu_tile, or else its data is copied between the two."
                yield self._about("on_the_host", stage, message, hint)
            elif task := outermost_task(loops[0]):
                yield from self._tasks(stage, task, loops)
            else:
                hint = "Call parallel on its outermost Var."
                if not stage.pure:
                    hint = "It has no pure Var to share out. If it is a sum, make one with rfactor."
                message = f"{stage.name} runs on one thread{_weight(loops)}."
                yield self._about("one_thread", stage, message, hint)

    def _tasks(self, stage: Stage, outermost: For, loops: list[Loop]) -> Iterator[Finding]:
        tally = self._code.tally
        nested = {each for loop in loops for each in loop.around if each.style is outermost.style}
        most = max(tally.iterations[each, False] or 0 for each in nested)
        entries = tally.runs[outermost]
        if entries and (tasks := round(most / entries)) < _FEWEST_TASKS:
            message = (
                f"{outermost.symbol.name} has only {counted(tasks, 'task')}, so "
                f"{stage.name} can use no more than {counted(tasks, 'core')}."
            )
            hint = "Split by a smaller factor, or fuse the loop with the next before parallel."
            yield self._finding("few_tasks", stage.func.function, outermost.location, message, hint)

    def _storage(self, func: Func) -> Iterator[Finding]:
        entry, found = self._described[func.function], []
        factor, size = entry.recomputation or 0, entry.bytes or 0
        loops = [loop for stage in func.stages for loop in self._loops.get(stage, ())]
        if factor >= _MOST_RECOMPUTATION and self._matters(loops):
            message = f"{func.name} is computed {factor_text(factor)} over, {entry.computed}."
            hint = (
                "Use larger tiles or compute it further out. With store_at outside a serial loop, "
                "each iteration reuses what the last one computed."
            )
            found.append(("recomputation", message, hint))
        if entry.memory == "heap" and size >= _LARGE_BYTES:
            message = f"{func.name} takes {bytes_text(size)}, which is more than a core's caches."
            hint = "If its consumer reads only nearby values, compute_at a tile or a strip of that."
            found.append(("large_storage", message, hint))
        if entry.memory == "heap" and (entry.allocations or 0) >= _MANY_ALLOCATIONS:
            message = f"{func.name} is allocated on the heap {entry.allocations:,} times in a call."
            hint = "Call hoist_storage with an outer loop, or fix its size with bound_extent."
            found.append(("allocations", message, hint))
        for kind, message, hint in found:
            yield self._finding(kind, func.function, entry.placed_by, message, hint)

    def _inlined(self) -> Iterator[Finding]:
        """Carrying may have shared what the bound counts, so stages with it are not blamed."""
        sweeps = self._record.sweeps
        for stage, loops in self._loops.items():
            if (stage in sweeps and sweeps[stage].kernel.carry.carried) or not self._matters(loops):
                continue
            for function in dict.fromkeys(each for each, _ in self._record.inlined.get(stage, ())):
                factor = self._described[function].recomputation if _is_costly(function) else None
                if factor and factor >= _MOST_INLINED_RECOMPUTATION:
                    times = factor_text(factor)
                    message = f"{function.name} is inlined and computed up to {times} over."
                    hint = f"Store it with {function.name}.compute_at or compute_root."
                    yield self._finding("recomputation", function, None, message, hint)


_GATHERS = {
    "data": (
        "gathers from",
        "at places that data chooses",
        "Look each value up once and store it, or put arithmetic in place of a table. A table or "
        "a choice of planes needs no gather if clamp shows that it is small.",
    ),
    "stride": (
        "gathers from",
        "as its lanes are far apart in memory",
        "Vectorize along the dimension that is dense, change that with reorder_storage, or give "
        "the buffer a constant stride with set_stride or specialize.",
    ),
    "computed": (
        "gathers from",
        "at coordinates that are not evenly spaced",
        "Vectorize along a Var that those coordinates do not depend on, transposing first if need "
        "be. A constant scale or a whole-number step gives dense loads.",
    ),
    "scatter": (
        "writes",
        "as its lanes are not neighbours in memory",
        "Vectorize along the dimension that is dense. For interleaved channels, set_stride, then "
        "bound and unroll the channel inside the vector.",
    ),
}


def _kind_of_gather(gather: Node) -> str:
    offsets = gather.args[1]
    if is_evenly_spaced(offsets):
        return "stride"
    return "data" if offsets.depends & READS_MEMORY else "computed"


def _is_costly(function: Function) -> bool:
    terms = postorder(function.definitions[0].terms(), lambda term: term.op in (Op.CALL, Op.READ))
    operations = [term.op for term in terms if term.args]
    return Op.MATH in operations or len(operations) >= _COSTLY_OPERATIONS


def _weight(loops: list[Loop]) -> str:
    share = sum(loop.facts.share or 0 for loop in loops)
    return f". Those loops run {share_text(share)} of the instructions" if share else ""
