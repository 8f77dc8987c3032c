"""Draws the loop directives of one stage. A few of them are illegal on purpose."""

import math

from halogen_build.ir.ops import Op
from halogen_build.pipeline.schedule import LoopStyle, Rename, Split
from tests.fuzz.expressions import pick

_PURE_TAILS = {
    None: 40,
    "GuardWithIf": 5,
    "Predicate": 1,
    "RoundUp": 3,
    "ShiftInwards": 3,
    "PredicateLoads": 1,
    "PredicateStores": 1,
    "ShiftInwardsAndBlend": 1,
    "RoundUpAndBlend": 1,
}
_REDUCTION_TAILS = {None: 20, "GuardWithIf": 4, "Predicate": 1, "RoundUp": 0.2}
_MOST_COPIES = 8
_MOST_LANES = 64


def constant_extents(schedule):
    """For each loop that is the inner half of a split, the most iterations that it can have."""
    extents = {}
    for step in schedule.transforms:
        if isinstance(step, Split):
            whole = extents.pop(step.old, None)
            if step.factor.op is Op.CONST:
                extents[step.inner] = step.factor.payload
                if whole:
                    extents[step.outer] = -(-whole // step.factor.payload)
        elif isinstance(step, Rename):
            if step.old in extents:
                extents[step.new] = extents.pop(step.old)
        else:
            both = [extents.pop(name, 0) for name in (step.inner, step.outer)]
            if all(both):
                extents[step.fused] = math.prod(both)
    return extents


def style_size(schedule, style):
    extents = constant_extents(schedule)
    return math.prod(extents.get(loop.name, 1) for loop in schedule.loops if loop.style is style)


class LoopDrawer:
    """`copies` is how many times the loops around the stage are unrolled, or their lanes."""

    def __init__(self, random, bench, stage, copies=1):
        self.random = random
        self.bench = bench
        self.stage = stage
        self.schedule = bench.schedule_of(stage)
        self.copies = copies

    def draw(self):
        random = self.random
        if any(loop.carries_dependence for loop in self.schedule.loops) and random.random() < 0.25:
            self._attempt("atomic")
        elif random.random() < 0.02 and not self._carries():
            self._attempt("allow_race_conditions")
        if random.random() < (0.95 if self.bench.is_everyday else 0.3):
            self._draw_usual()
            return
        shapes = {self.split: 6, self._tile: 2, self.reorder: 4, self.fuse: 2, self._rename: 0.4}
        styles = {self._vectorize: 6, self._unroll: 2, self._parallel: 2, self._partition: 1}
        for moves, count in ((shapes, random.randint(0, 3)), (styles, random.randint(0, 3))):
            for _ in range(count):
                if self._loops():
                    pick(random, moves)()
        if self._loops() and random.random() < 0.03:
            self._attempt("serial", self._spell(random.choice(self._loops())))

    def _draw_usual(self):
        """The shapes that people write: tiles or strips, vectors inside and threads outside."""
        random = self.random
        if not (pure := [loop for loop in self._loops() if not loop.is_reduction]):
            if self._loops():
                self._vectorize()
            return
        if [loop.name for loop in pure] == ["x", "y", "c"] and random.random() < 0.5:
            self._attempt("reorder", "c", "x", "y")
            if self._has_few_channels():
                self._attempt("unroll", "c")
            pure = pure[:2]
        shape = pick(random, {"tiles": 3, "strips": 3, "rows": 4})
        if shape == "tiles" and len(pure) > 1:
            self._tile(*pure[:2])
        elif shape == "strips":
            self.split(pure[-1])
        pure = [loop for loop in self._loops() if not loop.is_reduction]
        pure = pure[1:] if len(pure) > 1 and pure[0].name == "c" else pure
        if len(pure) > 1 and random.random() < 0.1:
            self._style_short_loop("unroll", pure[1], [2, 3, 4], _MOST_COPIES // self.copies)
            pure = [loop for loop in self._loops() if not loop.is_reduction]
        if random.random() < 0.85:
            self._vectorize(pure[0])
        if random.random() < 0.3 and len(pure) > 1:
            self._parallel(pure[-1])

    def _has_few_channels(self):
        """Whether the stage is of an interleaved output."""
        return any(
            f"{self.stage.partition('.')[0]}.output_buffer().dim(2)" in line
            for line in self.bench.algorithm
        )

    def split(self, loop=None):
        loop = loop or self.random.choice(self._loops())
        outer, inner = self._halves(loop)
        self._attempt("split", self._spell(loop), outer, inner, self._factor(), *self._tail(loop))

    def _tile(self, *loops):
        if len(self._loops()) < 2:
            return
        loops = loops or self.random.sample(self._loops(), 2)
        outers, inners = zip(*map(self._halves, loops), strict=True)
        tail = self._tail(max(loops, key=lambda loop: loop.is_reduction))
        sizes = self._factor(), self._factor()
        self._attempt("tile", *map(self._spell, loops), *outers, *inners, *sizes, *tail)

    def reorder(self):
        if len(loops := self._loops()) > 1:
            chosen = self.random.sample(loops, self.random.randint(2, len(loops)))
            self._attempt("reorder", *map(self._spell, chosen))

    def fuse(self):
        if len(loops := self._loops()) < 2:
            return
        at = self.random.randrange(len(loops) - 1)
        pair = loops[at : at + 2] if self.random.random() < 0.8 else self.random.sample(loops, 2)
        fused = self._new_name(pair[0], "f", any(loop.is_reduction for loop in pair))
        self._attempt("fuse", *map(self._spell, pair), fused)

    def _rename(self):
        loop = self.random.choice(self._loops())
        self._attempt("rename", self._spell(loop), self._new_name(loop, "n", loop.is_reduction))

    def _vectorize(self, loop=None):
        free = self._concurrent_loops()
        lanes = style_size(self.schedule, LoopStyle.VECTORIZED)
        if not free or (lanes > 1 and self.random.random() < 0.7):
            return
        loop = loop or (free[0] if self.random.random() < 0.75 else self.random.choice(free))
        widths = [2, 3, 4, 4, 4, 5, 8, 8, 8, 16, 16, 32]
        self._style_short_loop("vectorize", loop, widths, _MOST_LANES // lanes // self.copies)

    def _unroll(self):
        room = _MOST_COPIES // style_size(self.schedule, LoopStyle.UNROLLED) // self.copies
        self._style_short_loop("unroll", self.random.choice(self._loops()), [2, 2, 3, 4], room)

    def _style_short_loop(self, directive, loop, widths, room):
        extent = constant_extents(self.schedule).get(loop.name, math.inf)
        if loop.style is not LoopStyle.SERIAL:
            return
        if extent <= room and self.random.random() < 0.6:
            self._attempt(directive, self._spell(loop))
        elif widths := [width for width in widths if width <= room]:
            width = self.random.choice(widths)
            self._attempt(directive, self._spell(loop), width, *self._tail(loop))

    def _parallel(self, loop=None):
        styles = [each.style for each in self.schedule.loops]
        free = [
            each
            for each in self._concurrent_loops()
            if LoopStyle.VECTORIZED not in styles[self.schedule.loops.index(each) :]
        ]
        if loop or free:
            loop = loop or (free[-1] if self.random.random() < 0.7 else self.random.choice(free))
            task = [self._factor(), *self._tail(loop)] if self.random.random() < 0.3 else []
            self._attempt("parallel", self._spell(loop), *task)

    def _partition(self):
        loop = self._spell(self.random.choice(self._loops()))
        calls = [
            ("never_partition", f"[{loop}]"),
            ("always_partition", f"[{loop}]"),
            ("partition", loop, f"hl.Partition.{self.random.choice(['Auto', 'Never', 'Always'])}"),
            ("never_partition_all",),
            ("always_partition_all",),
        ]
        self._attempt(*self.random.choice(calls))

    def _attempt(self, directive, *arguments):
        return self.bench.attempt(self.stage, directive, *arguments)

    def _loops(self):
        """Loops with a style are left alone: splitting one would pass that on to both halves."""
        return [each for each in self.bench.loops_of(self.stage) if each.style is LoopStyle.SERIAL]

    def _carries(self):
        return any(loop.carries_dependence for loop in self.schedule.loops)

    def _concurrent_loops(self):
        is_daring = self.schedule.is_atomic or self.random.random() < 0.1
        return [loop for loop in self._loops() if is_daring or not loop.carries_dependence]

    def _spell(self, loop):
        return self.bench.spelling(loop.name)

    def _new_name(self, loop, suffix, is_reduction):
        name = loop.name.replace(".", "").replace("_", "v") + suffix
        while any(each.name == name for each in self.schedule.loops):
            name += suffix
        return self.bench.declare(name, is_reduction)

    def _halves(self, loop):
        outer, inner = (self._new_name(loop, suffix, loop.is_reduction) for suffix in "oi")
        kept = pick(self.random, {"neither": 8, "outer": 2, "inner": 1})
        name = self._spell(loop)
        return name if kept == "outer" else outer, name if kept == "inner" else inner

    def _factor(self):
        return self.random.choice([1, 2, 2, 3, 3, 4, 4, 4, 5, 7, 8, 8, 8, 16, 16, 32, "p0 + 1"])

    def _tail(self, loop):
        tail = pick(self.random, _REDUCTION_TAILS if loop.is_reduction else _PURE_TAILS)
        return [f"hl.TailStrategy.{tail}"] if tail else []
