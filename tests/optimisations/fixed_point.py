"""Draws pipelines in fixed point, of the shapes that instruction selection looks for."""

from random import Random

import halogen_build as hl
from tests.helpers.pipelines import x, xi, y
from tests.optimisations.trials import I8, I16, I32, U8, U16, U32, picture, source

_NARROW = (U8, U8, U8, I8, U16, I16, I16)
# These lie on both sides of the limits of each instruction's operands.
_WEIGHTS = (1, 1, 1, -1, 2, 3, -5, 8, 63, 64, 65, 77, 127, 128, -128, -129, 150, 255, 298, -6860)
_WEIGHTS += (8192, 23170, 32767, 32768, -32768, 65535, 65536)
_LIMITS = {
    hl.min: (127, 128, 235, 255, 255, 256, 4095, 32767, 65535),
    hl.max: (0, 0, 0, 16, -1, -128, -129, -32768),
}


class Drawing:
    def __init__(self, seed):
        self.random = random = Random(seed)
        self.types = [random.choice(_NARROW)] * 2
        self.types[1] = random.choice([self.types[0], random.choice(_NARROW)])
        self.has_edges = random.random() < 0.25
        self.images = [
            hl.BoundaryConditions.repeat_edge(picture(type)) if self.has_edges else source(type)
            for type in self.types
        ]
        self.stride = random.choice([1, 1, 1, 1, 2, 3, 4, 8, 0.5])
        self.step = None  # Of a reduction.
        self.shared = []

    def read(self):
        random, image = self.random, self.random.choice(self.images)
        at = x // 2 if self.stride == 0.5 else self.stride * x
        if self.step is not None:
            return image[random.choice([at + self.step, at + self.step, self.step]), y]
        if random.random() < 0.1:
            return image[random.randrange(3), y]
        return image[at + random.randrange(max(3, int(self.stride))), y + random.choice([0, 0, 1])]

    def constant(self, type, choices):
        value, low = self.random.choice(choices), -(type.is_int() << type.bits() - 1)
        return hl.cast(type, (value - low) % (1 << type.bits()) + low)

    def term(self, wide):
        random, a, b = self.random, hl.cast(wide, self.read()), hl.cast(wide, self.read())
        weight = self.constant(wide, _WEIGHTS[: random.choice([3, 13, None])])
        forms = [a * weight] * 8 + [a * b] * 3 + [(a - 128) * weight, (a + b) * weight, a * (b - a)]
        forms += [
            hl.cast(wide, hl.absd(a, b)),
            hl.select(a < b + x % 3, a, weight),
            (a >> 3) * weight,
        ]
        return random.choice(forms + [hl.cast(wide, each) for each in self.shared])

    def total(self, wide):
        total = self.term(wide)
        for _ in range(self.random.choice([0, 1, 1, 2, 3, 6])):
            total = (
                total - self.term(wide) if self.random.random() < 0.2 else total + self.term(wide)
            )
        self.shared += [total] * (self.random.random() < 0.3)
        return total

    def narrowed(self, total, type):
        random, wide = self.random, total.type()
        count = random.choice([0, 1, 1, 2, 7, 8, 8, 9, 14, 15, 15, 16, 17]) % wide.bits()
        half = 1 << count >> 1
        total += self.constant(wide, [0, half, half, half + (128 << count), 1, -16, 255])
        total = random.choice([total >> count] * 4 + [total / hl.cast(wide, 255)])
        for limit in random.choice([(), (), (hl.min,), (hl.min, hl.max), (hl.max, hl.min)]):
            total = limit(total, self.constant(wide, _LIMITS[limit]))
        return random.choice([hl.cast, hl.saturating_cast, hl.saturating_cast])(type, total)

    def value(self, type):
        if self.random.random() < 0.12:
            a, b = (hl.f32(self.read()) for _ in "ab")  # These results are exact.
            return hl.cast(type, hl.select(a < b, a * 0.75 - b, hl.floor(b * 1.5) + a))
        return self.narrowed(self.total(self.random.choice([I32, I32, I32, U32, U16, I16])), type)


def pointwise(seed):
    draw, f = Drawing(seed), hl.Func()
    f[x, y] = tuple(draw.value(draw.random.choice([*draw.types, U8, *_NARROW, I32])) for _ in "abc")
    return f.vectorize(x, draw.random.choice([4, 16, 64]))


def interleaved(seed):
    draw, f = Drawing(seed), hl.Func()
    count, type = draw.random.choice([2, 3, 4]), draw.random.choice(_NARROW)
    values = [draw.value(type) if draw.random.random() < 0.8 else draw.read() for _ in range(count)]
    channels = hl.Func()
    channels[x, y] = tuple(hl.cast(type, each) for each in values)
    f[x, y] = hl.mux(x % count, [channels[x // count, y][i] for i in range(count)])
    return f.align_bounds(x, count).split(x, x, xi, count).unroll(xi).vectorize(x, 32)


def stencil(seed):
    draw, g, f = Drawing(seed), hl.Func(), hl.Func()
    draw.stride = 1
    inner, outer = (draw.random.choice(_NARROW) for _ in "gf")
    g[x, y] = draw.value(inner) ^ hl.cast(inner, draw.images[0][x, y] + draw.images[1][x, y])
    draw.images, draw.shared = [g], []
    f[x, y] = draw.value(outer) ^ hl.cast(outer, g[x, y])
    g.compute_at(f, y)
    return f


def summed(seed):
    """Along the lanes of a vector, or with a sum in each lane."""
    draw, f = Drawing(seed), hl.Func()
    random, wide = draw.random, draw.random.choice([I32, I32, U32, U16])
    is_across = random.random() < 0.6
    r = hl.RDom([(0, random.choice([64, 131, 150]))])
    draw.stride, draw.step = 1, r.x
    a, b = (hl.cast(wide, draw.read()) for _ in "ab")
    f[x, y] = hl.cast(wide, 7)
    f[x, y] += random.choice([a * b] * 4 + [a, hl.cast(wide, hl.absd(a, b)), draw.term(wide)])
    if is_across:
        f.update().atomic().vectorize(r.x, random.choice([8, 16, 32, 64]))
    else:
        f.update().vectorize(x, 16)
    return f


KINDS = (pointwise, interleaved, stencil, summed)
