"""Draws where one Func is computed and stored, over what region, and in what layout."""

from halogen_build.pipeline.schedule import OUTERMOST, LoopStyle
from tests.fuzz.expressions import pick


class StorageDrawer:
    """`box` holds all that is needed of the Func in any run, if that is known."""

    def __init__(self, random, bench, function, box):
        self.random = random
        self.bench = bench
        self.function = function
        self.box = box

    def draw(self, path, is_output, may_move):
        random = self.random
        if self.function.args and random.random() < 0.12:
            self._draw_bound(is_inner=bool(path))
        if random.random() < 0.02:
            self._call(random.choice(["trace_loads", "trace_stores", "trace_realizations"]))
        if is_output:
            return
        self._place("compute", path)
        stored = self._outside(path) if random.random() < 0.5 else path
        if len(stored) < len(path):
            self._place("store", stored)
        hoisted = self._outside(stored) if random.random() < 0.15 else stored
        if len(hoisted) < len(stored):
            self._place("hoist", hoisted)
        if self.function.args:
            self._draw_layout(slides=len(stored) < len(path))
        if may_move and all(place.style is not LoopStyle.VECTORIZED for place in path):
            self._draw_timing(len(stored) == len(path), len(hoisted) < len(stored))

    def _draw_timing(self, is_stored_in_place, is_hoisted):
        random = self.random
        if random.random() < (0.4 if is_hoisted else 0.07):
            self._call("async_")
            if is_hoisted and random.random() < 0.7:
                self._call("ring_buffer", random.randint(1, 3))
        elif is_stored_in_place and not is_hoisted and random.random() < 0.08:
            self._call("memoize")

    def _draw_bound(self, is_inner):
        random = self.random
        position = random.randrange(len(self.function.args))
        var = self._var(position)
        kind = pick(random, {"bound": 2, "bound_extent": 1, "align_bounds": 2, "align_extent": 1})
        if kind.startswith("align"):
            remainder = [random.randint(0, 3)] * (kind == "align_bounds" and random.random() < 0.4)
            self._call(kind, var, random.choice([2, 3, 4, 8]), *remainder)
        elif self.box:
            first, last = self.box[position]
            first, last = first - random.randint(0, 2), last + random.randint(0, 2)
            if last - first < (40 if is_inner else 200):
                self._call(kind, var, *[first] * (kind == "bound"), last - first + 1)

    def _draw_layout(self, slides):
        random, count = self.random, len(self.function.args)
        position = random.randrange(count)
        if slides and random.random() < 0.25:
            folded = self._var(count - 1 if random.random() < 0.7 else position)
            self._call("fold_storage", folded, random.choice([4, 7, 8, 12, 16, 32, 64]))
        elif self.box and random.random() < 0.04:
            first, last = self.box[position]
            self._call("bound_storage", self._var(position), last - first + random.randint(1, 4))
        if count > 1 and random.random() < 0.15:
            self._call("reorder_storage", *map(self._var, random.sample(range(count), count)))
        if random.random() < 0.1:
            self._call("align_storage", self._var(position), random.choice([2, 3, 8, 16]))
        if random.random() < 0.1:
            memory = pick(random, {"Heap": 5, "Stack": 4, "Auto": 1, "Register": 0.5})
            self._call("store_in", f"hl.MemoryType.{memory}")

    def _outside(self, path):
        """A shorter path. It seldom leaves a concurrent loop, which would be a race."""
        depths = []
        for depth in reversed(range(len(path))):
            is_serial = path[depth].style in (LoopStyle.SERIAL, LoopStyle.UNROLLED)
            if not is_serial and self.random.random() < 0.97:
                break
            is_dull = depth and path[depth - 1].loop == OUTERMOST and self.random.random() < 0.9
            if depth == 0 or (self._level(path[depth - 1]) and not is_dull):
                depths.append(depth)
        return path[: self.random.choice(depths or [len(path)])]

    def _level(self, place):
        owner = self.bench.name_of(place.function)
        loop = "hl.Var.outermost()" if place.loop == OUTERMOST else self.bench.spelling(place.loop)
        return owner and loop and f"{owner}, {loop}"

    def _place(self, verb, path):
        if not path:
            self._call("hoist_storage_root" if verb == "hoist" else f"{verb}_root")
            return
        level = self._level(path[-1])
        level = f"hl.LoopLevel({level})" if self.random.random() < 0.05 else level
        self._call("hoist_storage" if verb == "hoist" else f"{verb}_at", level)

    def _var(self, position):
        return self.bench.spelling(self.function.args[position])

    def _call(self, directive, *arguments):
        name = self.bench.name_of(self.function)
        self.bench.run(f"{name}.{directive}({', '.join(map(str, arguments))})")
