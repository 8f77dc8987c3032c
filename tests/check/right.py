"""Generators that a check could wrongly blame."""

import halogen_build as hl

x, y, c, w, xi, yi = hl.vars("x y c w xi yi")


class Tiled(hl.Generator, name="tiled"):
    width = hl.GeneratorParam(6)
    image = hl.Input(hl.UInt(16), 2)
    is_bright = hl.Input(hl.Bool())
    output = hl.Output(hl.UInt(16), 2)

    def generate(self):
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        self.output[x, y] = edge[x - 1, y] + edge[x, y + 1] + hl.u16(self.is_bright)
        self.output.tile(x, y, xi, yi, self.width, 21).split(x, x, w, 7).parallel(y)


class Constrained(hl.Generator, name="constrained"):
    """Each of its refusals is the user's own."""

    image = hl.Input(hl.UInt(8), 3)
    output = hl.Output(hl.UInt(8), 3)

    def generate(self):
        self.output[x, y, c] = self.image[x, y, 2 - c]
        self.output.bound(c, 0, 3).unroll(c).vectorize(x, 4, hl.TailStrategy.RoundUp)
        shape = self.output.output_buffer()
        shape.dim(0).set_extent(shape.width() / 4 * 4).set_stride(3)
        shape.dim(2).set_stride(1)
        self.image.dim(1).set_min(0)
        self.image.set_host_alignment(64)
        self.add_requirement(shape.height() >= 3, "too few rows")


class Threshold(hl.Generator, name="threshold"):
    """A reciprocal puts 41 / 41 just below 1."""

    image = hl.Input(hl.UInt(8), 1)
    output = hl.Output(hl.UInt(8), 1)

    def generate(self):
        self.output[x] = hl.u8(hl.f32(hl.i32(self.image[x] % 2) * 41) / 41) * 30 * hl.u8(x < 9)


class Assorted(hl.Generator, name="assorted"):
    volume = hl.Input(hl.BFloat(16), 4)
    mask = hl.Input(hl.Bool(), 0)
    gain = hl.Input(hl.Float(64), estimate=2.5)
    offset = hl.Input(hl.Int(64))
    pair = hl.Output([hl.Float(64), hl.BFloat(16)], 1)
    total = hl.Output(hl.Int(64), 0)

    def generate(self):
        print("generating")
        pixel = self.volume[x, 1, 2, -x]
        self.pair[x] = hl.f64(pixel) * self.gain, pixel
        self.total[()] = hl.print(hl.select(self.mask[()], self.offset << 33, -self.offset))


class Lookup(hl.Generator, name="lookup"):
    """Its promise holds only for indices from 0 to 9."""

    index = hl.Input(hl.Int(32), 1)
    table = hl.Input(hl.Int(32), 1)
    output = hl.Output(hl.Int(32), 1)

    def generate(self):
        self.output[x] = self.table[hl.unsafe_promise_clamped(self.index[x], 0, 9)]


class HarmlessRace(hl.Generator, name="harmless_race"):
    """Steps that meet write the same value."""

    image = hl.Input(hl.UInt(8), 1)
    is_present = hl.Output(hl.UInt(8), 1)

    def generate(self):
        r = hl.RDom([(self.image.dim(0).min(), self.image.dim(0).extent())])
        self.is_present[x] = hl.u8(0)
        self.is_present[hl.i32(self.image[r.x])] = hl.u8(1)
        self.is_present.update().allow_race_conditions().parallel(r.x, 4)


class Extern(hl.Generator, name="extern"):
    output = hl.Output(hl.Int(32), 1)

    def generate(self):
        noise = hl.Func()
        noise.define_extern("make_noise", [], hl.Int(32), 1)
        self.output[x] = noise[x]
