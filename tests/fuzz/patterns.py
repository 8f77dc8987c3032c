"""Draws the patterns that have passes of their own, and that other cases seldom hit upon: folds,
scans and histograms of long rows, transposes, interleaved channels and blocks of registers."""

from dataclasses import replace

from tests.fuzz.algorithms import VARIABLES, AlgorithmDrawer
from tests.fuzz.draw import draw_case
from tests.fuzz.expressions import (
    FLOAT_TYPES,
    Expressions,
    Source,
    assignment,
    draw_type,
    limited,
    pick,
    plus,
)
from tests.fuzz.loops import LoopDrawer
from tests.fuzz.schedules import ScheduleDrawer
from tests.fuzz.updates import Updates


class _AlongRows(Expressions):
    def _coordinate(self, position, axis, may_look_up):
        if position == 0:
            forms = {"{}": 10, "2 * {}": 1, "-{}": 1, "{} // 2": 1}
            return plus(pick(self.random, forms).format(self.rvars[0]), self._offset())
        return self.random.choice([*self.rvars[1:], *self.variables[-1:]] or ["1"])


class _RowUpdates(Updates):
    def draw(self, domain, widths):
        random = self.random
        kind = pick(random, {self._total: 4, self._running: 2, self._scan: 1, self._histogram: 2})
        ranges = [f"({random.choice(['0', '1', '-p1'])}, {random.choice([*widths * 4, '70'])})"]
        if kind == self._histogram or (kind == self._total and random.random() < 0.5):
            ranges.append(f"({random.choice(['0', '-2'])}, {random.choice(['2', '12', 'p0'])})")
        self.rvars = [f"{domain}.{axis}" for axis in "xy"[: len(ranges)]]
        lines = [f'{domain} = hl.RDom([{", ".join(ranges)}], "{domain}")']
        site, values = kind()
        if random.random() < 0.25:
            triangle = f"{self.rvars[-1]} * 9 < {self.rvars[0]}"
            condition = random.choice([triangle, self._expressions(site).condition()])
            lines.append(f"{domain}.where({condition})")
        return [*lines, assignment(self.func.name, site, values)]

    def _expressions(self, site):
        pure = super()._expressions(site).variables
        return _AlongRows(self.random, self.sources, pure, self.rvars)

    def _combined(self, site, read, is_in_place=False):
        values = []
        for old, own, type in zip(self._old(read), self._old(site), self.func.types, strict=True):
            forms = {"{} + {}": 9, "{} - {}": 1, "hl.min({}, {})": 1, "hl.max({1}, {0})": 1}
            if type in FLOAT_TYPES:
                forms["hl.max({}, {})"] = 20
            else:
                forms |= {"{} ^ {}": 1, "{} | {}": 0.5, "{} & {}": 0.5, "{} * ({} | 1)": 0.5}
            new = f"({self._expressions(site).read(type)} + {self._new(site, type)})"
            values.append(
                pick(self.random, forms).format(
                    old, limited(own if is_in_place else new, type, 255)
                )
            )
        return values

    def _total(self):
        first = self.random.choice([self.variables[0], "p0", *self.rvars[1:] * 2])
        site = [first, *self.variables[1:]]
        return site, self._combined(site, site)

    def _running(self):
        site, previous = ([plus(self.rvars[0], k), *self.variables[1:]] for k in (0, -1))
        return site, self._combined(site, previous, self.random.random() < 0.7)

    def _histogram(self):
        site = [
            _AlongRows(self.random, self.sources, [], self.rvars).look_up(),
            *self.variables[1:],
        ]
        return site, self._combined(site, site)


class _PatternDrawer(AlgorithmDrawer):
    def __init__(self, random):
        super().__init__(random)
        self.pattern = pick(random, {"rows": 6, "transpose": 1.5, "channels": 1.5, "stencil": 2})
        self.is_everyday, self.is_pointwise = True, False
        self.dimensions = 3 if self.pattern == "channels" else 2

    def draw(self):
        random = self.random
        self._image("in0", is_interleaved=self.pattern == "channels")
        func = self._pattern("f0", has_updates=self.pattern == "rows")
        if self.pattern == "stencil" or random.random() < 0.6:
            func = self._pattern("f1", has_updates=False)
        if self.pattern == "channels":
            self._interleave(func.name, ".output_buffer()", self.channels["in0"])
        return self._algorithm([func])

    def _rank(self, least=0):
        return self.dimensions

    def _pattern(self, name, has_updates):
        random, variables = self.random, VARIABLES[: self.dimensions]
        count = 1 + (has_updates and random.random() < 0.15)
        types = [draw_type(random) if random.random() < 0.85 else "f32" for _ in range(count)]
        func = Source(name, self.dimensions, tuple(types))
        values = [limited(self._value(type, variables), type) for type in types]
        self.lines += [f'{name} = hl.Func("{name}")', assignment(name, variables, values)]
        if has_updates:
            updates = _RowUpdates(random, func, variables, self.sources)
            widths = [f"{each}.width()" for each in self.bounded]
            self.lines += updates.draw(self._domain(), widths or ["p0 * 37"])
        self.sources.append(func)
        return func

    def _value(self, type, variables):
        random, source = self.random, self.sources[-1]
        if self.pattern == "stencil":
            row = random.choice(["y", "hl.i32(hl.floor(hl.f32(y) * 0.75 + 0.25))"])
            return Expressions(random, [source], ["x", row]).stencil(type)
        order = variables[::-1] if self.pattern == "transpose" else variables
        read = Expressions(random, [source], order).own_point(type)
        return random.choice([read, f"{read} * 3 - hl.{type}({variables[-1]})"])


class _PatternLoops(LoopDrawer):
    def draw(self):
        random, names = self.random, [loop.name for loop in self._loops()]
        if names == ["x", "y"] and self.copies == 1 and random.random() < 0.5:
            self._draw_block()
        elif names == ["x", "y", "c"] and random.random() < 0.7:
            self._attempt("reorder", "c", "x", "y")
        elif random.random() < 0.3:
            super().draw()

    def _draw_block(self):
        random, declare = self.random, self.bench.declare
        inner = [declare(name) for name in ("xi", "yi")]
        sizes = random.choice([4, 8, 12, 16]), random.choice([2, 3, 4, 8])
        self._attempt("tile", "x", "y", *inner, *sizes)
        self._attempt("vectorize", inner[0], random.choice([4, sizes[0]]))
        self._attempt("unroll", inner[0])
        self._attempt("unroll", inner[1])
        if random.random() < 0.3:
            self._attempt("parallel", "y")


class _PatternSchedule(ScheduleDrawer):
    def _draw_rfactors(self, function):
        if self.random.random() < 0.3:
            super()._draw_rfactors(function)

    def _loop_drawer(self, stage, path, copies):
        return _PatternLoops(self.random, self.bench, stage, copies)


def draw_pattern_case(seed, **options):
    case = draw_case(seed, _PatternSchedule, algorithm_drawer=_PatternDrawer, **options)
    return replace(case, is_literal=False)
