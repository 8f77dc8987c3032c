"""Draws unscheduled pipelines, as lines of Python."""

from typing import NamedTuple

from tests.fuzz.expressions import (
    FLOAT_TYPES,
    STORED_TYPES,
    Expressions,
    Source,
    assignment,
    converted,
    draw_type,
    hl_type,
    limited,
    pick,
    subscript,
)
from tests.fuzz.updates import Updates, draw_domain

VARIABLES = ["x", "y", "c"]
_BOUNDARIES = {
    "repeat_edge": 5,
    "constant_exterior": 3,
    "repeat_image": 1,
    "mirror_image": 1,
    "mirror_interior": 1,
}


class Algorithm(NamedTuple):
    lines: list[str]
    images: list[Source]
    bounded: list[str]  # The images whose own shape the pipeline uses.
    outputs: list[Source]
    channels: dict[str, int]  # For the images and outputs that are interleaved.
    is_everyday: bool  # Mostly stencils, as in image processing.


class AlgorithmDrawer:
    def __init__(self, random):
        self.random = random
        self.lines = []
        self.sources = []
        self.unread = []
        self.images = []
        self.bounded = []
        self.tables = []
        self.domains = 0
        self.channels = {}
        self.is_everyday = random.random() < 0.45
        self.is_pointwise = self.is_everyday and random.random() < 0.1  # So it may run in place.
        self.dimensions = pick(random, {1: 3, 2: 10, 3: 4 if self.is_everyday else 1.5})

    def draw(self):
        random = self.random
        for index in range(pick(random, {0: 2 * (not self.is_everyday), 1: 7, 2: 1})):
            self._image(f"in{index}")
        if random.random() < 0.2:
            self._table("table")
        count = pick(random, {1: 4, 2: 9, 3: 5, 4: 1, 6: 0.3})
        if self.sources and not self.is_pointwise and random.random() < 0.08:
            self._stored_func("narrow")
        funcs = [
            self._func(f"f{i}", 0 < i < count - 1 and random.random() < 0.45) for i in range(count)
        ]
        outputs = funcs[-1:]
        if len(funcs) > 1 and random.random() < 0.15:
            outputs.insert(0, random.choice(funcs[:-1]))
        if outputs[-1].dimensions == 3 and len(outputs[-1].types) == 1 and random.random() < 0.4:
            self._interleave(outputs[-1].name, ".output_buffer()")
        return self._algorithm(outputs)

    def _algorithm(self, outputs):
        return Algorithm(
            self.lines, self.images, self.bounded, outputs, self.channels, self.is_everyday
        )

    def _interleave(self, name, buffer="", count=None):
        count = self.channels[name] = count or self.random.choice([2, 3, 3, 4])
        self.lines.append(f"{name}{buffer}.dim(0).set_stride({count})")
        self.lines.append(f"{name}{buffer}.dim(2).set_stride(1).set_bounds(0, {count})")

    def _table(self, name):
        """A constant Buffer, which is only ever read at coordinates that depend on data."""
        type, size = draw_type(self.random), self.random.choice([4, 8, 11, 16, 32, 64, 100, 256])
        dtype = hl_type(type).removeprefix("hl.").lower().replace("(", "").rstrip(")")
        self.lines.append(f'{name} = hl.Buffer((np.arange({size}) * 37 % 101).astype("{dtype}"))')
        self.tables.append((name, type, size))

    def _image(self, name, is_interleaved=False):
        random = self.random
        image = Source(
            name,
            self._rank(least=1),
            ("u8" if self.is_everyday and random.random() < 0.3 else draw_type(random),),
        )
        self.images.append(image)
        type = hl_type(image.types[0])
        self.lines.append(f'{name} = hl.ImageParam({type}, {image.dimensions}, "{name}")')
        if is_interleaved or (image.dimensions == 3 and random.random() < 0.4):
            self._interleave(name)
        elif random.random() < 0.15:
            self.lines.append(f"{name}.dim(0).set_stride(hl.Expr())")
        if name in self.channels or random.random() < (0.2 if self.is_pointwise else 0.55):
            self.bounded.append(name)
            image = self._with_boundary(image, "")
        self.sources.append(image)
        self.unread.append(image)

    def _with_boundary(self, source, bounds):
        kind = pick(self.random, _BOUNDARIES)
        exterior = f", hl.{source.types[0]}(9)" * (kind == "constant_exterior")
        name = f"{source.name}_edged"
        self.lines.append(f"{name} = hl.BoundaryConditions.{kind}({source.name}{exterior}{bounds})")
        return source._replace(name=name)

    def _rank(self, least=0):
        others = self.random.randint(least, min(3, self.dimensions + 1))
        return self.dimensions if self.is_pointwise or self.random.random() < 0.85 else others

    def _func(self, name, is_sibling):
        """A sibling does not read the Func before it, so the two can be computed together."""
        random = self.random
        hidden = [self.sources.pop()] if is_sibling else []
        types = [draw_type(random) for _ in range(pick(random, {1: 12, 2: 2, 3: 0.3}))]
        if self.is_pointwise:
            types = self.images[0].types
        elif (
            self.sources and self.sources[-1].types[0] not in STORED_TYPES and random.random() < 0.5
        ):
            types = [self.sources[-1].types[0]] * len(types)
        func = Source(name, self._rank(), tuple(types))
        variables = VARIABLES[: func.dimensions]
        values = [self._pure_value(type, variables) for type in types]
        self.lines += [f'{name} = hl.Func("{name}")', assignment(name, variables, values)]
        updates = Updates(random, func, variables, self.sources)
        none = 4 if len(types) > 1 else 30 if self.is_everyday else 12
        for _ in range(pick(random, {0: none, 1: 6, 2: 1})):
            self.lines += updates.draw(self._domain(), [f"{each}.width()" for each in self.bounded])
        source = func
        if len(types) == 1 and func.dimensions and random.random() < 0.08:
            ranges = [f"({random.randint(-2, 2)}, {random.choice(['5', '11', 'p0 + 2'])})"]
            source = self._with_boundary(func, f", [{', '.join(ranges * len(variables))}]")
        self.unread = [each for each in self.unread if each not in self.sources] + [source]
        self.sources += [*hidden, source]
        return func

    def _stored_func(self, name):
        type, variables = self.random.choice(list(STORED_TYPES)), VARIABLES[: self.dimensions]
        value = STORED_TYPES[type].format(f"hl.i8({self._pure_value('i8', variables)})")
        self.lines += [f'{name} = hl.Func("{name}")', f"{subscript(name, variables)} = {value}"]
        self.sources.append(Source(name, self.dimensions, (type,)))
        self.unread = self.sources[-1:]

    def _domain(self):
        self.domains += 1
        return f"r{self.domains - 1}"

    def _pure_value(self, type, variables):
        random = self.random
        expressions = Expressions(random, self.sources, variables)
        kinds = {
            "any": 5,
            "stencil": 6,
            "both": 3,
            "reduction": 1.5,
            "copy": 0.5,
            "window": 0.5,
            "interpolation": 0.5,
        }
        if self.is_everyday:
            kinds |= {"any": 2, "both": 1, "copy": 1, "window": 4, "interpolation": 1}
        kind = pick(random, kinds if self.sources else {"any": 1})
        if self.is_pointwise:
            return limited(expressions.pointwise(type), type)
        if kind in ("window", "interpolation"):
            text = getattr(expressions, kind)(type)
        elif kind == "copy":
            text = expressions.stencil(type, taps=1)
        elif kind == "reduction":
            text = self._inline_reduction(type, variables)
        elif kind == "stencil":
            text = expressions.stencil(type)
        else:
            text = expressions.value(type, random.randint(1, 2) if kind == "any" else 1)
            if kind == "both":
                text = f"{text} + {expressions.stencil(type)}"
        for source in self.unread:
            if source in self.sources and f"{source.name}[" not in text:
                text = f"{text} + {expressions.read(type, source)}"
        for name, element, size in self.tables if random.random() < 0.5 else ():
            data = f"hl.i32({expressions.read('u8', may_look_up=False)})"
            position = random.choice([f"{data} % {size}", f"hl.min({data}, {size - 1})"])
            text = f"{text} + {converted(f'{name}[{position}]', element, type)}"
        if random.random() < 0.01:
            text = f'hl.require(p0 >= 0, {text}, "p0 is", p0)'
        if random.random() < 0.02:
            text = f"{text} + {converted('hl.random_uint()', 'u32', type)}"
        return limited(text, type)

    def _inline_reduction(self, type, variables):
        random, domain = self.random, self._domain()
        line, rvars = draw_domain(random, domain, random.randint(1, 2), [])
        self.lines.append(line)
        expressions = Expressions(random, self.sources, variables, rvars)
        value = limited(expressions.read(type), type)
        forms = {f"hl.sum({domain}, {value})": 5, f"hl.maximum({domain}, {value})": 1}
        forms[converted(f"hl.argmin({domain}, {value})[0]", "i32", type)] = 1
        if type not in FLOAT_TYPES:
            forms[f"hl.product({domain}, {value} | 1)"] = 1
        return pick(random, forms)
