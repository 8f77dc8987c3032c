"""Draws expressions and coordinates, as Python text.

Floats only ever hold small whole numbers, so every operation on them is exact. Results can then be
compared for equality, however a schedule regroups a sum or fuses a multiply.
"""

import math
from itertools import product
from typing import NamedTuple

INTEGER_TYPES = ("u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64")
FLOAT_TYPES = ("f32", "f64")
# Funcs hold these, made from an i8, but nothing is computed in them.
STORED_TYPES = {
    "bool": "({} % 3 == 0)",
    "f16": "hl.cast(hl.Float(16), {})",
    "bf16": "hl.cast(hl.BFloat(16), {})",
}
PARAMS = ("p0", "p1")  # int32, from 0 to 4
_TYPE_WEIGHTS = (5, 1, 3, 3, 2, 7, 1, 1, 5, 1)


class Source(NamedTuple):
    """A Func or an image that expressions may read."""

    name: str
    dimensions: int
    types: tuple[str, ...]


def pick(random, weights):
    """One key of a mapping from choices to their weights."""
    return random.choices(list(weights), list(weights.values()))[0]


def draw_type(random):
    return random.choices(INTEGER_TYPES + FLOAT_TYPES, _TYPE_WEIGHTS)[0]


def hl_type(type):
    return f"hl.{ {'u': 'UInt', 'i': 'Int', 'f': 'Float'}[type[0]] }({type[1:]})"


def plus(text, offset):
    return f"{text} {'+-'[offset < 0]} {abs(offset)}" if offset else text


def subscript(name, coordinates):
    return f"{name}[{', '.join(coordinates) or '()'}]"


def assignment(name, site, values):
    right = values[0] if len(values) == 1 else f"({', '.join(values)})"
    return f"{subscript(name, site)} = {right}"


def converted(text, given, wanted):
    if given in STORED_TYPES:
        text, given = f"hl.i8({text})", "i8"
    if given == wanted:
        return text
    if wanted in FLOAT_TYPES and given not in (*FLOAT_TYPES, "u8", "i8"):
        text = f"hl.i8({text})"
    elif given in FLOAT_TYPES and wanted in INTEGER_TYPES:
        text = f"hl.i32({text})"
    return f"hl.{wanted}({text})"


def limited(text, type, limit=4000):
    return f"hl.clamp({text}, -{limit}, {limit})" if type in FLOAT_TYPES else text


class Expressions:
    """Expressions over some pure Vars and RVars, which read some sources."""

    def __init__(self, random, sources, variables, rvars=()):
        self.random = random
        self.sources = sources
        self.variables = list(variables)
        self.rvars = list(rvars)

    def value(self, type, depth=2):
        if depth == 0 or self.random.random() < 0.15:
            return self._leaf(type)
        a, b = self.value(type, depth - 1), self.value(type, depth - 1)
        forms = {
            f"({a} + {b})": 8,
            f"({a} - {b})": 5,
            f"hl.min({a}, {b})": 1,
            f"hl.max({a}, {b})": 1,
            None: 2,
        }
        forms |= self._float_forms(a, b) if type in FLOAT_TYPES else self._integer_forms(type, a, b)
        return pick(self.random, forms) or f"hl.select({self.condition()}, {a}, {b})"

    def _float_forms(self, a, b):
        return {
            f"(hl.clamp({a}, -99, 99) * hl.clamp({b}, -99, 99))": 2,
            f"(hl.floor({a} / 4) + {b})": 1,
            f"(hl.abs({a}) - {b})": 1,
        }

    def _integer_forms(self, type, a, b):
        small = self.random.choice([2, 3, 4, 5, 7, 8, 16])
        forms = {
            f"({a} * {small} + {b})": 5,
            f"({a} * {b})": 1,
            f"({a} ^ {b})": 2,
            f"({a} / {small} + {b})": 2,
            f"({a} % {small} + {b})": 1,
            f"(({a} >> {small % 7}) - {b})": 1,
            f"({a} / {b})": 0.3,
            f"hl.{type}(hl.absd({a}, {b}))": 0.5,
            f"hl.saturating_add({a}, {b})": 0.5,
            f"hl.mux({self._variable()} % 2, [{a}, {b}])": 0.5,
        }
        if not type.endswith("64"):
            forms[f"hl.{type}_sat(hl.widening_add({a}, {b}) * 3 / 4)"] = 1
        return forms

    def condition(self):
        random = self.random
        comparison = random.choice(["<", "<=", ">", ">=", "==", "!="])
        kind = pick(random, {"limit": 4, "period": 2, "pair": 2, "param": 2, "data": 3, "both": 1})
        if kind == "both":
            return f"({self.condition()}) {random.choice('&|')} ({self.condition()})"
        if kind == "data":
            return f"{self.read('u8')} % 4 {comparison} {random.randint(1, 2)}"
        if kind == "period":
            return f"{self._variable()} % {random.randint(2, 4)} {comparison} 1"
        if kind == "pair":
            return f"{self._variable()} {comparison} {plus(self._variable(), self._offset())}"
        left = random.choice(PARAMS) if kind == "param" else self._variable()
        return f"{left} {comparison} {random.randint(0, 3 if kind == 'param' else 9)}"

    def read(self, type, source=None, may_look_up=True):
        if source is None and not self.sources:
            return self._coordinate_value(type)
        # The latest sources are the likeliest, which makes pipelines deep.
        weights = [2**age for age in range(len(self.sources))]
        source = source or self.random.choices(self.sources, weights)[0]
        axes = (self.variables + [None] * source.dimensions)[: source.dimensions]
        if self.random.random() < 0.08:
            self.random.shuffle(axes)
        coordinates = [self._coordinate(at, axis, may_look_up) for at, axis in enumerate(axes)]
        element = self.random.randrange(len(source.types))
        text = subscript(source.name, coordinates) + f"[{element}]" * (len(source.types) > 1)
        return converted(text, source.types[element], type)

    def stencil(self, type, taps=None):
        """Reads of one source at neighbouring points, which is what sliding windows are for."""
        source = (
            self.sources[-1] if self.random.random() < 0.7 else self.random.choice(self.sources)
        )
        axes = (self.variables + ["0"] * source.dimensions)[: source.dimensions]
        shapes = {
            "{}": 16,
            "2 * {}": 1.5,
            "3 * {}": 0.5,
            "4 * {}": 0.3,
            "{} // 2": 1.5,
            "7 - {}": 1,
        }
        axes = [pick(self.random, shapes).format(axis) for axis in axes]
        moving = [self.random.random() < 0.7 for _ in axes]
        count, taps = taps or pick(self.random, {2: 4, 3: 4, 5: 1}), []
        for _ in range(count):
            site = [plus(a, self._offset() * moves) for a, moves in zip(axes, moving, strict=True)]
            taps.append(converted(self._first(source, site), source.types[0], type))
        return f"({' - '.join(taps[:2])} * 2{''.join(f' + {tap}' for tap in taps[2:])})"

    def window(self, type):
        """A small filter with separable weights, computed in a wide type as image filters are."""
        random, source = self.random, self.sources[-1]
        axes = (self.variables + ["0"] * source.dimensions)[: source.dimensions]
        wide = type if type in FLOAT_TYPES else random.choice(["i32", "i32", "u16", "i16", "u32"])
        weights = [random.choice([[1, 1], [1, 2, 1], [1, 1, 1], [1, 0, 3], [1]]) for _ in axes[:2]]
        taps = []
        for steps in product(*map(enumerate, weights)):
            site = [plus(axis, step - 1) for axis, (step, _) in zip(axes, steps, strict=False)]
            text = converted(self._first(source, site + axes[2:]), source.types[0], wide)
            if weight := math.prod(each for _, each in steps):
                taps.append(f"{text} * {weight}")
        total = f"({' + '.join(taps)})"
        if type in FLOAT_TYPES:
            return total
        endings = [
            "{}",
            "({} / 9)",
            "(({} + 8) >> 4)",
            "hl.min({}, {}(255))",
            "hl.max({} / 4, {}(3))",
        ]
        return converted(random.choice(endings).format(total, f"hl.{wide}"), wide, type)

    def interpolation(self, type):
        """Reads of two neighbours, at a place in one dimension that depends on data."""
        source = self.random.choice(self.sources)
        axes = (self.variables + ["0"] * source.dimensions)[: source.dimensions]
        place, d = self.look_up(), self.random.randrange(len(axes) or 1)
        sites = ([*axes[:d], plus(place, k), *axes[d + 1 :]][: len(axes)] for k in (0, 1))
        a, b = (converted(self._first(source, site), source.types[0], type) for site in sites)
        return f"({a} * 3 - {b})"

    def pointwise(self, type):
        sources = [each for each in self.sources if each.dimensions == len(self.variables)]
        taps = [converted(self._first(s, self.variables), s.types[0], type) for s in sources[-2:]]
        return f"({' - '.join(taps)} * 3 + {self._coordinate_value(type)})"

    def own_point(self, type):
        source = self.sources[-1]
        return converted(self._first(source, self.variables), source.types[0], type)

    @staticmethod
    def _first(source, site):
        return subscript(source.name, site) + "[0]" * (len(source.types) > 1)

    def look_up(self):
        """A coordinate that depends on data."""
        type = self.random.choice(["u8", "i32", "i16"])
        data = self.read(type, may_look_up=False)
        forms = {
            f"hl.clamp(hl.i32({data}) / 4, {self.random.randint(-3, 1)}, 7)": 2,
            f"hl.i32({data}) % {self.random.randint(2, 9)}": 2,
            f"hl.i32(hl.u8({data}) / 32)": 1,
            f"hl.i32({data} & 7)": 1,
        }
        return pick(self.random, forms)

    def _leaf(self, type):
        kind = pick(self.random, {"read": 12, "coordinate": 2, "constant": 1, "param": 1})
        if kind == "read":
            return self.read(type)
        if kind == "coordinate":
            return self._coordinate_value(type)
        if kind == "param":
            return converted(self.random.choice(PARAMS), "i32", type)
        return f"hl.{type}({self.random.randint(0, 100)})"

    def _coordinate_value(self, type):
        terms = [f"{v} * {self.random.randint(1, 13)}" for v in self.variables + self.rvars]
        if len(terms) > 1 and self.random.random() < 0.5:
            terms.append(f"{self._variable()} * {self._variable()}")
        return converted(f"({' + '.join(terms or ['p0'])})", "i32", type)

    def _variable(self):
        return self.random.choice(self.variables + self.rvars or PARAMS)

    def _offset(self):
        return self.random.choice([-3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 3])

    def _coordinate(self, position, axis, may_look_up):
        random = self.random
        if self.rvars and (axis is None or random.random() < 0.6):
            rvar = self.rvars[position % len(self.rvars)]
            forms = {f"({axis} + {rvar})": 8, f"({axis} - {rvar})": 1, rvar: 2}
            axis = pick(random, forms) if axis else rvar
        if axis is None:
            axis = random.choice([*self.variables, "p0", "1"])
        moved, limit = plus(axis, self._offset()), random.randint(2, 9)
        forms = {
            axis: 30,
            moved: 30,
            plus(f"2 * {axis}", self._offset()): 4,
            f"({moved}) // {random.choice([2, 2, 3, 4])}": 5,
            f"hl.i32(hl.floor(hl.f32({axis}) * {random.choice([0.375, 0.75, 1.5])} + 0.25))": 2,
            f"{limit} - {axis}": 4,
            f"{axis} % {limit}": 1,
            f"{axis} + {random.choice(PARAMS)}": 2,
            f"{axis} * (p1 - 2)": 0.5,
            f"{axis} + {self._variable()}": 1,
            f"hl.clamp({moved}, {random.randint(-2, 2)}, {limit + random.choice([0, 12])})": 3,
            f"hl.max({moved}, p0)": 1,
            f"hl.select({self._variable()} < {limit}, {moved}, {limit} - {axis})": 1,
            str(self._offset()): 2,
            None: 2 * may_look_up,
        }
        return pick(random, forms) or self.look_up()
