"""Draws the schedule of a whole pipeline: mostly legal, and often deeply nested."""

from itertools import takewhile
from typing import NamedTuple

from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.schedule import OUTERMOST, LoopStyle
from tests.fuzz.expressions import pick
from tests.fuzz.loops import LoopDrawer, constant_extents
from tests.fuzz.storage import StorageDrawer


class Place(NamedTuple):
    """A loop that is around a read. A path is a list of these, outermost first."""

    function: Function
    loop: str
    style: LoopStyle
    copies: int  # How many times over it makes the compiler write out what is inside it.


def _read_functions(function, definition):
    calls = [term.payload[0] for term in postorder(definition.terms()) if term.op is Op.CALL]
    found = []
    for called in dict.fromkeys(calls):
        while called is not function and function not in called.schedule.wrappers.values():
            wrapper = called.schedule.wrappers.get(function) or called.schedule.wrappers.get(None)
            if wrapper is None:
                break
            called = wrapper
        found += [called] * (called is not function)
    return found


def _producers(function):
    reads = [_read_functions(function, definition) for definition in function.definitions]
    return list(dict.fromkeys(each for group in reads for each in group))


def _upstream(functions):
    """These and all that they depend on, producers first."""
    order = []

    def visit(function):
        if function not in order:
            for producer in _producers(function):
                visit(producer)
            order.append(function)

    for function in functions:
        visit(function)
    return order


def _branches(schedule):
    nested = [_branches(s.schedule) for s in schedule.specializations if s.failure is None]
    return [schedule, *(each for group in nested for each in group)]


def _shared(paths):
    """The loops that are on every path, each with the most demanding style that it has."""
    shared = []
    for place in paths[0]:
        matches = [[other for other in path if other[:2] == place[:2]] for path in paths]
        if all(matches):
            ranked = [m[0] for m in matches if m[0].style is not LoopStyle.SERIAL] or [place]
            shared.append(max(ranked, key=lambda each: each.style is not LoopStyle.UNROLLED))
    return shared


class ScheduleDrawer:
    def __init__(self, random, bench, algorithm, boxes):
        self.random = random
        self.bench = bench
        self.algorithm = algorithm
        self.boxes = boxes
        self.outputs = [bench.value(output.name).function for output in algorithm.outputs]
        self.reads = {}  # For each Func, the path to each place where it is read.
        self.computed_at = {}
        self.pure_lines = {}
        self.prefetches = []  # They are drawn last, when it is known what is in memory.

    def draw(self):
        for function in _upstream(self.outputs):
            self._draw_rfactors(function)
        for function in _upstream(self.outputs):
            if self.random.random() < 0.1:
                self._draw_wrapper(function)
        for function in reversed(_upstream(self.outputs)):
            self._draw_func(function)
        for prefetch in self.prefetches:
            self._draw_prefetch(*prefetch)

    def _draw_rfactors(self, function):
        random, bench, name = self.random, self.bench, self.bench.name_of(function)
        for index, definition in enumerate(function.definitions[1:] if name else []):
            stage = f"{name}.update({index})"
            if not definition.variables or random.random() > 0.4:
                continue
            if random.random() < 0.15:
                branch = f"{stage}.specialize(p1 > 1)"
                bench.run(branch)
                stage = random.choice([stage, branch])
            loops = LoopDrawer(random, bench, stage)
            for _ in range(random.randint(0, 2)):
                pick(random, {loops.split: 6, loops.fuse: 1, loops.reorder: 1})()
            rvars = [loop.name for loop in bench.loops_of(stage) if loop.is_reduction]
            kept = random.sample(rvars, min(len(rvars), pick(random, {1: 5, 2: 1})))
            pairs = [f"({rvar}, {bench.declare(bench.unused('u'))})" for rvar in kept]
            partial = bench.unused(f"{name}_part")
            if bench.attempt(stage, "rfactor", f"[{', '.join(pairs)}]", result=partial):
                self._draw_rfactors(bench.value(partial).function)

    def _draw_wrapper(self, function):
        random, bench = self.random, self.bench
        images = [
            i.name for i in self.algorithm.images if bench.value(i.name).func.function is function
        ]
        name = bench.name_of(function) or next(iter(images), None)
        readers = [f for f in _upstream(self.outputs) if function in _producers(f)]
        readers = [reader for reader in map(bench.name_of, readers) if reader]
        if not name or not readers or function in self.outputs:
            return
        chosen = ", ".join(random.sample(readers, random.randint(1, len(readers))))
        calls = ["in_()", f"in_([{chosen}])", *[f"clone_in([{chosen}])"] * (not images)]
        bench.run(f"{bench.unused(f'{name}_copy')} = {name}.{random.choice(calls)}")

    def _draw_func(self, function):
        name = self.bench.name_of(function)
        reads = self.reads.get(function, [])
        is_output = function in self.outputs
        legal = [] if is_output else _shared(reads)
        storage = self._storage_drawer(function)
        partner = name and self._partner(function, legal)
        if partner:
            path = self.computed_at[partner]
        else:
            path = [] if is_output else self._draw_path(function, legal) if name else None
        if path is not None:
            self.computed_at[function] = path
            storage.draw(path, is_output, may_move=not partner)
        if partner:
            self._draw_compute_with(function, partner)
        if path is not None or (name and len(function.definitions) > 1):
            self._draw_stages(function, path or [], first=bool(partner) or path is None)
        if partner:
            self._join_updates(function, partner)
        for around in reads if path is None else [path]:
            self._note_reads(function, around, has_loops=path is not None)

    def _storage_drawer(self, function):
        return StorageDrawer(self.random, self.bench, function, self.boxes.get(function))

    def _loop_drawer(self, stage, path, copies):
        return LoopDrawer(self.random, self.bench, stage, copies)

    def _draw_path(self, function, legal):
        """The loops that the Func is computed inside, or None if it is inlined."""
        random = self.random
        depths = [
            depth + 1
            for depth, place in enumerate(legal)
            if self._can_name(place)
            and (
                random.random() < 0.1
                or all(p.style is not LoopStyle.VECTORIZED for p in legal[: depth + 1])
            )
        ]
        is_plain = len(function.definitions) == 1
        kind = pick(random, {"inline": 3 if is_plain else 1, "root": 3, "at": 9 * bool(depths)})
        return {"inline": None, "root": []}.get(kind, legal[: random.choice(depths or [0])])

    def _can_name(self, place):
        has_spelling = place.loop == OUTERMOST or self.bench.spelling(place.loop)
        is_drawn = place.loop != OUTERMOST or self.random.random() < 0.06
        return self.bench.name_of(place.function) and has_spelling and is_drawn

    def _partner(self, function, legal):
        """A Func that has been placed already, and whose loops this one could share."""
        for other, path in self.computed_at.items():
            is_alike = other.args == function.args and function.args and other in self.pure_lines
            fits = all(place[:2] in [each[:2] for each in legal] for place in path)
            if not is_alike or not fits or function in _upstream([other]):
                continue
            if self.random.random() < 0.6 and not other.schedule.is_async:
                return other
        return None

    def _draw_compute_with(self, function, partner):
        random, bench = self.random, self.bench
        name, other = bench.name_of(function), bench.name_of(partner)
        for line in self.pure_lines.pop(partner):
            bench.run(name + line.removeprefix(other))
        loop = bench.spelling(random.choice(bench.loops_of(name) or [None]).name)
        strategy = random.choice(["Auto", "Auto", "AlignStart", "AlignEnd", "NoAlign"])
        bench.attempt(name, "compute_with", other, loop, f"hl.LoopAlignStrategy.{strategy}")

    def _join_updates(self, function, partner):
        """Their first updates share as many outer loops as happen to be alike."""
        if min(len(function.definitions), len(partner.definitions)) < 2:
            return
        stages = [f"{self.bench.name_of(each)}.update(0)" for each in (function, partner)]
        schedules = [self.bench.schedule_of(stage) for stage in stages]
        pairs = zip(*(each.loops[-2::-1] for each in schedules), strict=False)
        alike = takewhile(lambda p: (p[0].name, p[0].style) == (p[1].name, p[1].style), pairs)
        names = list(filter(None, (self.bench.spelling(loop.name) for loop, _ in alike)))
        if names and not any(each.specializations for each in schedules):
            self.bench.attempt(stages[0], "compute_with", stages[1], self.random.choice(names))

    def _draw_stages(self, function, path, first):
        bench, name = self.bench, self.bench.name_of(function)
        copies = 1
        for place in path:
            copies *= place.copies
        for index in range(first, len(function.definitions)):
            stage = f"{name}.update({index - 1})" if index else name
            start = len(bench.lines)
            if self.random.random() < 0.05:
                self._draw_specializations(stage, path, copies)
            if self.random.random() < 0.85:
                self._loop_drawer(stage, path, copies).draw()
            if self.random.random() < 0.06:
                self.prefetches.append((stage, function, function.definitions[index]))
            lines = [line for line in bench.lines[start:] if line.startswith(f"{name}.")]
            is_shareable = not any("specialize" in line for line in lines)
            if index == 0 and is_shareable and bench.loops_of(name):
                self.pure_lines[function] = lines

    def _draw_specializations(self, stage, path, copies):
        random, bench = self.random, self.bench
        conditions = ["p0 > 1", "p0 == 2", "p1 != 0", "(p0 < 3) & (p1 > 1)", "p1 % 2 == 0"]
        conditions += [f"{image}.width() >= 8" for image in self.algorithm.bounded]
        for condition in random.sample(conditions, pick(random, {1: 4, 2: 1})):
            branch = f"{stage}.specialize({condition})"
            bench.run(branch)
            if stage.count("specialize") < 2 and random.random() < 0.2:
                self._draw_specializations(branch, path, copies)
            self._loop_drawer(branch, path, copies).draw()
        if random.random() < 0.15:
            bench.run(f"{stage}.specialize(p0 >= 0)")
            bench.run(f'{stage}.specialize_fail("p0 is negative")')

    def _draw_prefetch(self, stage, function, definition):
        random, bench = self.random, self.bench
        read = _read_functions(function, definition)
        for each in read:
            read += _producers(each) * (each not in self.computed_at)
        sources = [image.name for image in self.algorithm.images]
        sources = [s for s in sources if bench.value(s).func.function in read]
        ready = [each for each in read if self.computed_at.get(each) == []]
        sources += filter(None, map(bench.name_of, ready))
        loops = bench.loops_of(stage)
        if sources and loops:
            at = random.randrange(len(loops))
            named = [bench.spelling(loop.name) for loop in (loops[at], random.choice(loops[at:]))]
            strategy = random.choice(["Clamp", "GuardWithIf", "NonFaulting"])
            options = random.randint(1, 8), f"hl.PrefetchBoundStrategy.{strategy}"
            bench.attempt(stage, "prefetch", random.choice(sources), *named, *options)

    def _note_reads(self, function, around, has_loops):
        for definition in function.definitions:
            for schedule in _branches(definition.schedule):
                path = around + self._places(function, schedule) * has_loops
                for producer in _read_functions(function, definition):
                    self.reads.setdefault(producer, []).append(path)

    @staticmethod
    def _places(function, schedule):
        extents, places = constant_extents(schedule), []
        shared = schedule.compute_with and schedule.compute_with.level
        for loop in reversed(schedule.loops):
            is_copied = loop.style in (LoopStyle.UNROLLED, LoopStyle.VECTORIZED)
            copies = extents.get(loop.name, 1) if is_copied else 1
            places.append(
                Place(shared.function if shared else function, loop.name, loop.style, copies)
            )
            if shared and loop.name == shared.loop:
                shared = None
        return places
