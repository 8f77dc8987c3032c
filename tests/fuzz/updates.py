"""Draws update definitions, as Python text."""

from tests.fuzz.expressions import (
    FLOAT_TYPES,
    Expressions,
    assignment,
    converted,
    hl_type,
    limited,
    pick,
    plus,
    subscript,
)


def draw_domain(random, name, dimensions, widths):
    """The line that makes an RDom, and its RVars. Some extents are only known at run time."""
    ranges = []
    for _ in range(dimensions):
        extents = {str(random.randint(1, 5)): 8, "p0": 1, "p1 + 1": 1, "p0 - 1": 0.3}
        if dimensions == 1:
            extents |= {str(random.choice([7, 8, 12, 16, 19])): 5, **dict.fromkeys(widths, 2)}
        low = pick(random, {"0": 5, "-1": 2, "1": 1, "-2": 1, "-p1": 1})
        ranges.append(f"({low}, {pick(random, extents)})")
    rvars = [f"{name}.{axis}" for axis in "xyz"[:dimensions]]
    return f'{name} = hl.RDom([{", ".join(ranges)}], "{name}")', rvars


class Updates:
    """Updates of one Func. Each kind returns a site and the new values there."""

    def __init__(self, random, func, variables, sources):
        self.random = random
        self.func = func
        self.variables = variables
        self.sources = sources

    def draw(self, domain, widths):
        random, func = self.random, self.func
        kinds = {self._pointwise: 2, self._fold: 7, self._ordered: 1}
        if func.dimensions:
            kinds |= {self._scan: 3, self._histogram: 2, self._strided: 3, self._one_row: 1}
        if len(func.types) > 1:
            kinds |= {self._selection: 6, self._complex_product: 1}
        elif func.dimensions:
            kinds[self._swap] = 0.5
        kind, lines, self.rvars = pick(random, kinds), [], []
        if kind not in (self._pointwise, self._one_row):
            line, self.rvars = draw_domain(
                random, domain, pick(random, {1: 6, 2: 4, 3: 0.4}), widths
            )
            lines.append(line)
        site, values = kind()
        if self.rvars and not any(rvar in "".join([*site, *values]) for rvar in self.rvars):
            lines.clear()
        elif self.rvars and random.random() < 0.25:
            lines.append(f"{domain}.where({self._expressions(site).condition()})")
        return [*lines, assignment(func.name, site, values)]

    def _expressions(self, site):
        pure = [v for v, coordinate in zip(self.variables, site, strict=True) if v == coordinate]
        return Expressions(self.random, self.sources, pure, self.rvars)

    def _old(self, site):
        text = subscript(self.func.name, site)
        count = len(self.func.types)
        return [f"{text}[{element}]" for element in range(count)] if count > 1 else [text]

    def _new(self, site, type):
        return limited(self._expressions(site).value(type, self.random.randint(0, 1)), type, 255)

    def _site_with(self, *coordinates):
        site = list(self.variables)
        positions = self.random.sample(range(len(site)), min(len(site), len(coordinates)))
        for position, coordinate in zip(positions, coordinates, strict=False):
            site[position] = coordinate
        return site, positions

    def _folded(self, site):
        values = []
        for old, type in zip(self._old(site), self.func.types, strict=True):
            new = self._new(site, type)
            forms = {f"{old} + {new}": 8, f"{old} - {new}": 1}
            forms |= {f"hl.min({old}, {new})": 1, f"hl.max({new}, {old})": 1}
            forms[f"hl.select({self._expressions(site).condition()}, {old} + {new}, {old})"] = 1
            forms[f"hl.select({new} < {old}, {new}, {old})"] = 0.5
            undef = f"hl.undef({hl_type(type)})"
            forms[f"hl.select({self._expressions(site).condition()}, {old} + {new}, {undef})"] = 0.4
            if type not in FLOAT_TYPES:
                forms |= {f"{old} * ({new} | 1)": 1, f"{old} ^ {new}": 1, f"{old} | {new}": 0.5}
                forms |= {f"{old} & {new}": 0.3, f"hl.saturating_add({old}, {new})": 0.5}
            values.append(pick(self.random, forms))
        return values

    def _mixed(self, site, *sites_read):
        """Values that depend on the order of the steps, and on the other elements of the tuple."""
        values = []
        for type in self.func.types:
            terms = [self._new(site, type)]
            for read in sites_read:
                element = self.random.randrange(len(self.func.types))
                terms.append(converted(self._old(read)[element], self.func.types[element], type))
            values.append(limited(f"{' + '.join(terms)} * {self.random.choice([1, 3])}", type))
        return values

    def _pointwise(self):
        return self.variables, self._mixed(self.variables, self.variables)

    _ordered = _pointwise

    def _fold(self):
        return self.variables, self._folded(self.variables)

    def _scan(self):
        backwards = self.random.random() < 0.3
        site, positions = self._site_with(*(f"6 - {r}" if backwards else r for r in self.rvars))
        previous = list(site)
        position = self.random.choice(positions)
        previous[position] = plus(site[position], 1 if backwards else -1)
        return site, self._mixed(site, previous, *[site] * self.random.randint(0, 1))

    def _histogram(self):
        site, _ = self._site_with(Expressions(self.random, self.sources, [], self.rvars).look_up())
        return site, self._folded(site)

    def _strided(self):
        """Sites and reads that may or may not collide, to try the dependence analysis."""
        random = self.random

        def coordinate(rvar):
            forms = {rvar: 6, f"2 * {rvar}": 2, f"-{rvar}": 1, f"{rvar} / 2": 1}
            forms[f"{self.rvars[0]} + {random.randint(1, 5)} * {self.rvars[-1]}"] = 2
            return plus(pick(random, forms), random.choice([0, 0, 0, 1, -1, 6]))

        site, positions = self._site_with(*map(coordinate, self.rvars))
        if random.random() < 0.6:
            return site, self._folded(site)
        read = list(site)
        position = random.choice(positions)
        moved = plus(site[position], random.choice([1, -1, 2, 20]))
        read[position] = random.choice([moved, coordinate(random.choice(self.rvars))])
        return site, self._mixed(site, read)

    def _one_row(self):
        site, (position,) = self._site_with(self.random.choice(["0", "2", "p0"]))
        read = [*site[:position], "1", *site[position + 1 :]]
        return site, self._mixed(site, read)

    def _selection(self):
        """An argmin or argmax. Its keys are few, so there are many ties."""
        random, site = self.random, self.variables
        old, types = self._old(site), self.func.types
        key = f"hl.{types[0]}({self._expressions(site).read('u8')} % 5)"
        comparison = random.choice(["<", "<=", ">", ">="])
        wins = f"{key} {comparison} {old[0]}"
        extreme = f"hl.{'min' if '<' in comparison else 'max'}({old[0]}, {key})"
        values = [random.choice([extreme, f"hl.select({wins}, {key}, {old[0]})"])]
        place = f"({self.rvars[0]} + 9 * {self.rvars[-1]})"
        for follower, type in zip(old[1:], types[1:], strict=True):
            values.append(f"hl.select({wins}, {converted(place, 'i32', type)}, {follower})")
        return site, values

    def _complex_product(self):
        site, types = self.variables, self.func.types
        values = self._folded(site)
        if types[0] == types[1] and types[0] not in FLOAT_TYPES:
            (a, b), (c, d) = self._old(site)[:2], (self._new(site, types[0]) for _ in range(2))
            values[:2] = f"{a} * {c} - {b} * {d}", f"{a} * {d} + {b} * {c}"
        return site, values

    def _swap(self):
        rvar = self.rvars[0]
        site, (position,) = self._site_with(f"hl.scatter([{rvar}, 5 - {rvar}])")
        read = [*site[:position], f"hl.gather([5 - {rvar}, {rvar}])", *site[position + 1 :]]
        return site, self._mixed(site, read)
