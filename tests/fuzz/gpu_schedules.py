"""Draws schedules that put most stages on the GPU, and leave some on the CPU."""

import math
from dataclasses import replace

from halogen_build.pipeline.schedule import LoopStyle
from tests.fuzz.draw import draw_case, local_targets
from tests.fuzz.expressions import pick
from tests.fuzz.loops import LoopDrawer, constant_extents
from tests.fuzz.schedules import ScheduleDrawer
from tests.fuzz.storage import StorageDrawer

_IN_ORDER = LoopStyle.SERIAL, LoopStyle.UNROLLED
_ON_THE_HOST = "async_", "ring_buffer", "memoize", "trace_loads", "trace_stores"
_MOST_THREADS = 64


def draw_gpu_case(seed):
    case = draw_case(seed, GpuScheduleDrawer)
    return replace(case, target=f"{local_targets()[seed % 2 - 1]}-cuda")


def _has(path, *styles):
    return any(place.style in styles for place in path)


class GpuScheduleDrawer(ScheduleDrawer):
    def _storage_drawer(self, function):
        return _GpuStorageDrawer(self.random, self.bench, function, self.boxes.get(function))

    def _draw_path(self, function, legal):
        blocks = [d + 1 for d, place in enumerate(legal) if place.style is LoopStyle.GPU_BLOCK]
        if blocks and self._can_name(legal[blocks[-1] - 1]) and self.random.random() < 0.4:
            return legal[: blocks[-1]]
        path = super()._draw_path(function, legal)
        # Each block repeats what is computed outside its own loop, which is slow to simulate.
        is_between = path and blocks and blocks[0] <= len(path) < blocks[-1]
        if is_between and self._can_name(legal[blocks[-1] - 1]):
            is_small = len(function.args) < 3 and len(blocks) == 2
            return path if is_small else legal[: blocks[-1]]
        return path

    def _loop_drawer(self, stage, path, copies):
        is_inlined = self.bench.value(stage.partition(".")[0]).function not in self.computed_at
        if is_inlined or _has(path, LoopStyle.GPU_BLOCK):
            drawer = _KernelLoopDrawer(self.random, self.bench, stage, copies)
            is_in_thread = _has(path, LoopStyle.GPU_THREAD)
            chance = 0.2 if is_in_thread else 0.85
            if is_inlined or _has(path, LoopStyle.VECTORIZED, LoopStyle.GPU_LANE):
                chance = 0
            drawer.has_threads = self.random.random() < chance
            drawer.most_threads = 4 if is_in_thread else _MOST_THREADS
            return drawer
        if _has(path, LoopStyle.VECTORIZED) or self.random.random() < 0.2:
            return LoopDrawer(self.random, self.bench, stage, copies)
        return _GridDrawer(self.random, self.bench, stage, copies)

    def _partner(self, function, legal):
        """Stages that share only some of their block loops are refused, so few share any."""
        partner = super()._partner(function, legal)
        lines = self.pure_lines.get(partner, [])
        is_grid = any(word in line for line in lines for word in ("gpu_blocks", "gpu_tile"))
        return None if is_grid and self.random.random() < 0.6 else partner

    def _draw_prefetch(self, stage, function, definition):
        """Kernels have none."""


class _GpuStorageDrawer(StorageDrawer):
    def draw(self, path, is_output, may_move):
        self.is_in_kernel = _has(path, LoopStyle.GPU_BLOCK)
        super().draw(path, is_output, may_move)
        if self.is_in_kernel and self.random.random() < 0.12:
            memory = pick(self.random, {"GPUShared": 2, "Heap": 1})
            self._call("store_in", f"hl.MemoryType.{memory}")

    def _call(self, directive, *arguments):
        is_tracing = directive.startswith("trace")
        if not is_tracing and not (self.is_in_kernel and directive in _ON_THE_HOST):
            super()._call(directive, *arguments)


class _KernelLoopDrawer(LoopDrawer):
    """For a stage inside a kernel."""

    has_threads = True
    most_threads = _MOST_THREADS

    def draw(self):
        if self._carries() and self.random.random() < 0.4:
            self._attempt("atomic")
        shapes = {self.split: 6, self._tile: 2, self.reorder: 4, self.fuse: 2}
        for _ in range(pick(self.random, {0: 5, 1: 3, 2: 2, 3: 1})):
            if self._loops():
                pick(self.random, shapes)()
        if self.random.random() < 0.3 and (free := self._free_loops()):
            self._style_short_loop("vectorize", free[0], [2, 3, 4, 4], 8 // self.copies)
        self._draw_grid()
        for move, chance in ((self._unroll, 0.25), (self._partition, 0.03)):
            if self._loops() and self.random.random() < chance:
                move()

    def _draw_grid(self):
        if self.has_threads:
            self._draw_threads(self._free_loops())

    def _draw_threads(self, free):
        """Returns the outer parts of the loops that it splits."""
        random, room, outers = self.random, self.most_threads, []
        chosen = free[:3] if random.random() < 0.7 else random.sample(free, min(len(free), 3))
        chosen = chosen[: pick(random, {1: 3, 2: 5, 3: 1})]
        for loop in sorted(chosen, key=free.index):
            name, extent = self._spell(loop), constant_extents(self.schedule).get(loop.name)
            is_whole = extent <= room if extent else self._may_be_whole()
            if not is_whole:
                extent = random.choice([n for n in (1, 2, 3, 4, 4, 5, 8, 8, 16) if n <= room])
                outer, inner = (self._new_name(loop, part, loop.is_reduction) for part in "bt")
                factor = "p0 + 1" if random.random() < 0.04 else extent
                if not self._attempt("split", name, outer, inner, factor, *self._tail(loop)):
                    continue
                name = inner
                outers.append(outer)
            is_lanes = loop is free[0] and (extent or math.inf) <= 32 and random.random() < 0.1
            self._attempt("gpu_lanes" if is_lanes else "gpu_threads", name)
            room //= min(extent or 8, room)
        return outers

    def _may_be_whole(self):
        return self.most_threads > 4 and self.random.random() < 0.7

    def _free_loops(self):
        """The serial loops outside any vectorized one that may run in any order."""
        styles = [loop.style for loop in self.schedule.loops]
        return [
            loop
            for loop in self._loops()
            if self.schedule.is_atomic or not loop.carries_dependence
            if LoopStyle.VECTORIZED not in styles[self.schedule.loops.index(loop) :]
        ]


class _GridDrawer(_KernelLoopDrawer):
    """For a stage that starts a kernel."""

    def _may_be_whole(self):
        return self.random.random() < 0.1

    def _draw_grid(self):
        random, free = self.random, self._free_loops()
        if not free or random.random() < 0.04:
            self._attempt("gpu_single_thread")
            return
        if random.random() < 0.3 and self._draw_gpu_tile(free):
            return
        if random.random() < 0.93:
            self._draw_threads(free)
        loops = self.bench.loops_of(self.stage)
        blocks = self._free_loops()[-3:] if random.random() < 0.6 else self._free_loops()[:2]
        inner = [loop for loop in loops if loop.style not in _IN_ORDER]
        if blocks and inner and loops.index(blocks[0]) < loops.index(inner[-1]):
            self._attempt("reorder", *map(self._spell, [*inner, *blocks]))
        if not blocks:
            outer, rest = self.bench.declare("gb"), self.bench.declare("gt")
            self._attempt("split", "hl.Var.outermost()", outer, rest, 1)
            self._attempt("gpu_blocks", outer)
        for loop in blocks:
            self._attempt("gpu_blocks", self._spell(loop))
        outside = [loop for loop in self._free_loops() if loop is self.schedule.loops[-2]]
        if blocks and outside and random.random() < 0.3:
            self._parallel(outside[0])

    def _draw_gpu_tile(self, free):
        loops = free[: self.random.randint(1, 3)]
        names = [[self._new_name(loop, part, loop.is_reduction) for loop in loops] for part in "bt"]
        sizes = [self.random.choice([2, 3, 4, 8][: 5 - len(loops)]) for _ in loops]
        return self._attempt("gpu_tile", *map(self._spell, loops), *names[0], *names[1], *sizes)
