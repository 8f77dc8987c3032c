"""What the compiler did to each stage: from its record, and from the code before and after."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from halogen_build.explain.code import GLOBAL, SHARED, Code
from halogen_build.explain.funcs import Described
from halogen_build.explain.lowered import Lowered, grouped, key_of, stores_in
from halogen_build.explain.report import Change, Kernel
from halogen_build.ir.node import Node, reads_in, storage_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Allocate, Block, Store, walk
from halogen_build.ir.types import INDEX
from halogen_build.lower.integers.selection import select_instructions
from halogen_build.lower.plan import Func, Stage
from halogen_build.lower.record import Record
from halogen_build.lower.vector.accumulators import keep_accumulators_in_registers
from halogen_build.lower.vector.histograms import spread_histograms
from halogen_build.lower.vector.narrowing import narrowed
from halogen_build.lower.vector.outer_sums import jam_outer_reductions
from halogen_build.lower.vector.packing import pack_coordinates
from halogen_build.lower.vector.partials import defer_reductions
from halogen_build.lower.vector.planes import with_planes_selected
from halogen_build.lower.vector.recurrences import forward_recurrences
from halogen_build.lower.vector.reductions import vectorize_reductions
from halogen_build.lower.vector.vectorize import vectorize_loops
from halogen_build.support.wording import counted, listed

Notes = Iterator[tuple[str, str]]  # A mechanism, and what it did.

_REWRITING_PASSES: dict[object, tuple[str, str]] = {
    spread_histograms: ("histogram", "Counts neighbours in separate copies of its bins."),
    jam_outer_reductions: ("outer sums", "Takes four steps in each pass over a row."),
    forward_recurrences: ("recurrence", "Keeps what its last steps wrote in registers."),
    vectorize_reductions: ("rows", "Takes a vector of its steps at once, with the same result."),
    pack_coordinates: ("packing", "Computes the coordinates of its unrolled copies as one vector."),
    defer_reductions: ("partial results", "Keeps a result in each lane, and combines them last."),
    select_instructions: ("selection", "Uses this processor's own narrow integer instructions."),
}


def note_changes(described: Described, scheduled: Lowered, compiled: Lowered, code: Code) -> None:
    reader = _Reader(scheduled, compiled, code)

    def note(func: Func, name: str, notes: Notes) -> None:
        changes = described[func.function].changes
        for mechanism, text in notes:
            if (change := Change(mechanism, name, text)) not in changes:
                changes.append(change)

    for func, stage in compiled.record.fused.items():
        text = f"Kept in registers inside {stage.name}, and never stored."
        note(func, func.name, iter([("fusion", text)]))
    for func in compiled.record.plan.funcs:
        note(func, func.name, reader.of_storage(func))
        for stage in func.stages:
            note(func, stage.name, reader.of_stage(stage))
    for launch in (each for each in code.launches if each.facts.launches != 0):
        note(launch.stage.func, launch.stage.name, _of_kernel(launch.facts))
        for func, memory in launch.memory.items():
            if memory != GLOBAL:
                place = "in the block's shared memory" if memory == SHARED else memory
                text = f"Computed by {launch.facts.name}, and kept {place}."
                note(func, func.name, iter([("placement", text)]))


def _of_kernel(kernel: Kernel) -> Notes:
    if wide := len(re.findall(r"\b(?:ld|st)\.\S*\.v\d", kernel.assembly)):
        yield "vectors", f"{wide} of its kernel's loads and stores move several elements at once."
    if barriers := len(re.findall(r"\bbar(?:rier)?\.sync", kernel.assembly)):
        yield "barriers", f"Its kernel has {counted(barriers, 'barrier')}, over all its versions."


class _Reader:
    def __init__(self, scheduled: Lowered, compiled: Lowered, code: Code) -> None:
        self._record = record = compiled.record
        self._number = compiled.sizes.values.number
        self._as_written = {key_of(s): s for f in scheduled.record.plan.funcs for s in f.stages}
        self._lanes_written = scheduled.widths
        self._lanes = compiled.widths
        self._changed = {run: _stages_changed_by(run, record) for run in _REWRITING_PASSES}
        self._layouts = {func: (layout, slides) for func, layout, slides in record.layouts}
        self._vectorized = _stores_by_stage(record.after[vectorize_loops])
        self._accumulating = _stores_by_stage(record.after[keep_accumulators_in_registers])
        self._accumulators = _arrays_of(record.after[keep_accumulators_in_registers])
        self._accumulators -= _arrays_of(record.after[vectorize_loops])
        self._loops = grouped((stage, loop) for loop in code.loops for stage in loop.stores)
        self._fused = grouped((stage, func.name) for func, stage in reversed(record.fused.items()))

    def of_storage(self, func: Func) -> Notes:
        layout, slides = self._layouts.get(func, (None, []))
        for loop, dimension, _ in slides:
            if dimension is None:
                yield "sliding", f"Computed only in the first iteration of {loop.label}."
            else:
                along = func.function.args[dimension]
                yield (
                    "sliding",
                    f"Each iteration of {loop.label} computes only what is new along {along}.",
                )
        for dimension, fold in layout.folds.items() if layout else ():
            size, along = self._number(fold), func.function.args[dimension]
            yield (
                "folding",
                f"Its storage wraps around along {along}{f', every {size}' if size else ''}.",
            )

    def of_stage(self, stage: Stage) -> Notes:
        if names := self._fused[stage]:
            yield "fusion", f"Computes {listed(names)} in registers."
        yield from self._sums(stage)
        yield from self._widths(stage)
        yield from self._sweep(stage)
        yield from self._accesses(stage)
        yield from (_REWRITING_PASSES[run] for run, s in self._changed.items() if stage in s)
        yield from self._borders(stage)

    def _sums(self, stage: Stage) -> Notes:
        first = stage.func.stages[0]
        if stage.opening:
            yield "merging", "Stores each starting value just before its sum, in the same pass."
        elif stage.index == 1 and self._as_written[key_of(first)].writes and not first.writes:
            reductions = self._as_written[key_of(stage)].reductions
            steps = math.prod(each.extent.constant or 0 for each in reductions)
            unrolled = f", with the sum's {steps} steps unrolled" if steps > 1 else ""
            yield "merging", f"Takes in the first definition, so the two are one pass{unrolled}."
        targets = {t for store in self._accumulating[stage] for t in store.targets}
        if kept := [each for each in targets if storage_of(each) in self._accumulators]:
            lanes = max(each.type.lanes for each in kept)
            what = f"vectors of {lanes} running values" if lanes > 1 else "the running value"
            yield "accumulators", f"Keeps {what} in registers, and stores once after the reduction."

    def _widths(self, stage: Stage) -> Notes:
        written, lanes = self._lanes_written.get(key_of(stage)), self._lanes.get(key_of(stage))
        values = reads_in(value for store in self._vectorized[stage] for value in store.values())
        is_vector = any(node.type.lanes > 1 for node in values)
        if lanes and is_vector and lanes != written:
            change = f"where the schedule has {written}" if written else "though none is scheduled"
            yield "widening", f"Uses vectors of {lanes} lanes, {change}."
        before, after = self._record.rewrites.get((narrowed, stage), ([], []))
        if (saved := _wide_operations(before) - _wide_operations(after)) > 0:
            yield "narrowing", f"Does {counted(saved, 'wide integer operation')} in 16 bits."

    def _sweep(self, stage: Stage) -> Notes:
        if stage not in self._record.sweeps:
            return
        _, area, kernel = self._record.sweeps[stage]
        channels = [each for each in area.channels.items() if each[0] not in kernel.looped]
        together = [f"{size} values of {name}" for name, size in channels if size > 1]
        together += [f"{len(kernel.rows)} values of {area.down}"] * (len(kernel.rows) > 1)
        if together:
            yield "jamming", f"Computes {listed(together)} in one pass along {area.across}."
        if carried := len(kernel.carry.carried):
            kept = f"Keeps {counted(carried, 'vector')} for the next step along {area.across}"
            yield (
                "carrying",
                f"{kept}, and shifts neighbours out of {'them' if carried > 1 else 'it'}.",
            )
        if [write.value for write in kernel.rows[0][: len(stage.writes)]] != stage.values():
            yield "regrouping", "Adds up its integer window by columns, which neighbours share."

    def _accesses(self, stage: Stage) -> Notes:
        before, after = self._record.rewrites.get((with_planes_selected, stage), ([], []))
        if before != after:
            old = set(reads_in(before))
            names = [
                n.payload[0].name for n in reads_in(after) if n.op is Op.ACCESS and n not in old
            ]
            source = f" of {listed(names)}" if names else ""
            yield (
                "planes",
                f"Loads each plane{source} that a subscript could pick, and blends them.",
            )
        nodes = [node for loop in self._loops[stage] for node in loop.values(stage)]
        gathers = [node for node in nodes if node.op is Op.GATHER]
        vectors = reads_in(value for store in self._vectorized[stage] for value in store.values())
        strided = {node.payload: None for node in vectors if node.op is Op.STRIDED}
        scattered = {storage_of(node) for node in gathers}
        if dense := [f"{s.name} (stride {step})" for s, step in strided if s not in scattered]:
            yield "strides", f"Uses dense loads or stores and shuffles for {listed(dense)}."
        tables = [n.args[1] for n in nodes if n.op is Op.PERMUTE and reads_in(n.args[:1])]
        if names := [storage_of(each).name for each in tables if each.op is Op.LOAD]:
            yield "tables", f"Looks {listed(names)} up in registers, with no gather."
        if names := [storage_of(n).name for n in gathers if n.type.lanes > n.args[1].type.lanes]:
            yield "pairs", f"Gathers neighbouring elements of {listed(names)} with one load."

    def _borders(self, stage: Stage) -> Notes:
        if stage in self._record.overlapping:
            yield (
                "overlapping",
                "Moves a last, partial vector or block inwards, so that it is whole.",
            )
        loops = self._loops[stage]
        for name in dict.fromkeys(
            each.facts.name for each in loops if each.facts.part == "interior"
        ):
            yield "partitioning", f"{name} has an interior, free of the tests that edges need."
        if most := max((loop.prefetches for loop in loops), default=0):
            yield "prefetching", f"Its loop makes {counted(most, 'prefetch request')} an iteration."


def _wide_operations(values: list[Node]) -> int:
    integers = (n for n in reads_in(values) if n.type.is_integer and n.type is not INDEX)
    return sum(n.type.bits > 16 and n.op not in (Op.ACCESS, Op.CAST) for n in integers)


def _stores_by_stage(block: Block) -> dict[Stage, list[Store]]:
    return grouped((stage, store) for store, stage in stores_in(block))


def _stages_changed_by(run: object, record: Record) -> set[Stage]:
    def values(block: Block) -> set[tuple[Stage, Node]]:
        return {(stage, value) for store, stage in stores_in(block) for value in store.values()}

    passes = list(record.after)
    before = record.after[passes[passes.index(run) - 1]]
    return {stage for stage, _ in values(record.after[run]) - values(before)}


def _arrays_of(block: Block) -> set[object]:
    return {each.storage for each in walk(block) if isinstance(each, Allocate)}
