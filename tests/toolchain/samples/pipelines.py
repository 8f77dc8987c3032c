"""Pipelines that lean on what differs between platforms."""

import halogen_build as hl

x, y, xo, yo, xi, yi = hl.vars("x y xo yo xi yi")


class Scalars(hl.Generator, name="scalars"):
    """Copies out one scalar of each type: more than any platform passes in registers."""

    i8 = hl.Input(hl.Int(8))
    f32 = hl.Input(hl.Float(32))
    u8 = hl.Input(hl.UInt(8))
    i64 = hl.Input(hl.Int(64))
    i16 = hl.Input(hl.Int(16))
    f64 = hl.Input(hl.Float(64))
    u16 = hl.Input(hl.UInt(16))
    i32 = hl.Input(hl.Int(32))
    handle = hl.Input(hl.Handle())
    u32 = hl.Input(hl.UInt(32))
    flag = hl.Input(hl.Bool())
    u64 = hl.Input(hl.UInt(64))
    f16 = hl.Input(hl.Float(16))
    output = hl.Output(hl.Float(64), 1)

    def generate(self):
        address = hl.reinterpret(hl.UInt(64), self.handle)
        values = [self.i8, self.f32, self.u8, self.i64, self.i16, self.f64, self.u16, self.i32]
        values += [address, self.u32, self.flag, self.u64, self.f16]
        self.output[x] = hl.mux(x, [hl.f64(value) for value in values])


class Smooth(hl.Generator, name="smooth"):
    """Threads, heap scratch, and a stack frame of many pages."""

    image = hl.Input(hl.UInt(8), 2)
    output = hl.Output(hl.UInt(8), 2)

    def generate(self):
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        table, rows, twelfth = hl.funcs("table rows twelfth")
        table[x] = hl.u16(x * x / 255)
        rows[x, y] = table[edge[x - 1, y]] + 2 * table[edge[x, y]] + table[edge[x + 1, y]]
        twelfth[x] = 0  # Built by a scan, so that it has to be stored.
        r = hl.RDom([(12, 4084)])
        twelfth[r] = twelfth[r - 12] + 1
        total = rows[x, y - 1] + rows[x, y] + rows[x, y + 1]
        self.output[x, y] = hl.u8(twelfth[hl.min(total, 4095)])
        lanes = self.natural_vector_size(hl.UInt(8))
        self.output.tile(x, y, xo, yo, xi, yi, 1024, 32).vectorize(xi, lanes).parallel(yo)
        rows.compute_at(self.output, xo).store_in(hl.MemoryType.Stack).vectorize(x, lanes)
        twelfth.compute_at(self.output, yo).store_in(hl.MemoryType.Stack)
        table.compute_root().store_in(hl.MemoryType.Heap)


class Arithmetic(hl.Generator, name="arithmetic"):
    """Operations that some processors lack, so that LLVM calls a support library for them."""

    bits = hl.Input(hl.UInt(32), 1)
    output = hl.Output(hl.UInt(64), 2)

    def generate(self):
        word = self.bits[x]
        wide = hl.i64(hl.i32(word)) * 1000003
        real = hl.f32(hl.i32(word)) / 1e6
        subnormal = hl.reinterpret(hl.Float(32), word >> 10)
        half, brain = hl.Float(16), hl.BFloat(16)
        integers = [wide / hl.i64(word % 97), wide % hl.i64(word), word / (word % 13)]
        integers += [hl.i64_sat(real * 1e9), hl.u64_sat(hl.f64(real) * 1e12), hl.popcount(wide)]
        reals = [hl.round(real), hl.floor(real), hl.ceil(hl.f64(real)), hl.trunc(real), real % 7]
        reals += [hl.sqrt(hl.abs(real)), real * real + real, hl.f32(wide), hl.f64(hl.u64(wide))]
        reals += [hl.cast(half, real), hl.cast(half, hl.f64(real) / 3), hl.cast(brain, real)]
        reals += [subnormal + subnormal, subnormal * 0.75]
        results = [hl.u64(each) for each in integers]
        results += [hl.reinterpret(hl.UInt(64), hl.f64(each)) for each in reals]
        self.output[x, y] = hl.mux(y, results)
        self.output.bound(y, 0, len(results)).unroll(y).vectorize(x, 8)
