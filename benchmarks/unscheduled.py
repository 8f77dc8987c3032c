"""Eight pipelines with no schedule, from outside the gallery that the cost model was made on."""

import halogen_build as hl

x, y, c, d = hl.vars("x y c d")
FRAME = [(0, 1920), (0, 1080)]


def estimate(*buffers):
    for buffer in buffers:
        buffer.set_estimates(FRAME)


@hl.generator(name="opening")
class Opening:
    """An erosion and then a dilation, each by a 9x9 square."""

    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        r = hl.RDom([(-4, 9)], "r")
        result = hl.BoundaryConditions.repeat_edge(self.image)
        for name, extreme in (("eroded", hl.minimum), ("dilated", hl.maximum)):
            columns, square = hl.Func(f"{name}_columns"), hl.Func(name)
            columns[x, y] = extreme(result[x, y + r.x])
            square[x, y] = extreme(columns[x + r.x, y])
            result = square
        self.output[x, y] = result[x, y]
        estimate(self.image, self.output)


@hl.generator(name="thin_edges")
class ThinEdges:
    """The first steps of Canny's detector: smooth, take gradients, and keep their local maxima."""

    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        wide, rows, smooth, dx, dy, strength = map(
            hl.Func, ("wide", "rows", "smooth", "dx", "dy", "strength")
        )
        wide[x, y] = hl.i16(edge[x, y])
        rows[x, y] = wide[x - 1, y] + 2 * wide[x, y] + wide[x + 1, y]
        smooth[x, y] = (rows[x, y - 1] + 2 * rows[x, y] + rows[x, y + 1]) >> 4
        dx[x, y] = hl.absd(smooth[x + 1, y], smooth[x - 1, y])
        dy[x, y] = hl.absd(smooth[x, y + 1], smooth[x, y - 1])
        strength[x, y] = dx[x, y] + dy[x, y]
        beside = hl.max(strength[x - 1, y], strength[x + 1, y])
        above = hl.max(strength[x, y - 1], strength[x, y + 1])
        is_peak = strength[x, y] >= hl.select(dx[x, y] > dy[x, y], beside, above)
        self.output[x, y] = hl.select(is_peak, hl.u8_sat(strength[x, y]), hl.u8(0))
        estimate(self.image, self.output)


@hl.generator(name="adaptive_threshold")
class AdaptiveThreshold:
    """Compares each pixel with the mean of 31x31 around it, found from a summed-area table."""

    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        across = hl.RDom([(-15, self.image.width() + 30)], "across")
        down = hl.RDom([(-15, self.image.height() + 30)], "down")
        table = hl.Func("table")
        table[x, y] = hl.u32(edge[x, y])
        table[across.x, y] += table[across.x - 1, y]
        table[x, down.x] += table[x, down.x - 1]
        inner = table[x + 15, y + 15] + table[x - 16, y - 16]
        total = inner - table[x - 16, y + 15] - table[x + 15, y - 16]
        self.output[x, y] = hl.select(hl.u32(edge[x, y]) * 961 > total, hl.u8(255), hl.u8(0))
        estimate(self.image, self.output)


@hl.generator(name="stereo")
class Stereo:
    """Block matching: which of 16 shifts gives the least difference over 5x5."""

    left = hl.InputBuffer(hl.UInt(8), 2)
    right = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        left, right = map(hl.BoundaryConditions.repeat_edge, (self.left, self.right))
        difference, columns, cost, best = map(hl.Func, ("difference", "columns", "cost", "best"))
        difference[x, y, d] = hl.u16(hl.absd(left[x, y], right[x - d, y]))
        columns[x, y, d] = sum(difference[x, y + k, d] for k in range(-2, 3))
        cost[x, y, d] = sum(columns[x + k, y, d] for k in range(-2, 3))
        shift = hl.RDom([(0, 16)], "shift")
        best[x, y] = (hl.u8(0), hl.u16(65535))
        is_better = cost[x, y, shift.x] < best[x, y][1]
        best[x, y] = (
            hl.select(is_better, hl.u8(shift.x), best[x, y][0]),
            hl.min(cost[x, y, shift.x], best[x, y][1]),
        )
        self.output[x, y] = best[x, y][0]
        estimate(self.left, self.right, self.output)


@hl.generator(name="bloom")
class Bloom:
    """Adds to planar RGB a glow of its highlights, which is blurred at half the size."""

    image = hl.InputBuffer(hl.Float(32), 3)
    output = hl.OutputBuffer(hl.Float(32), 3)

    def generate(self):
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        bright, half, rows, glow, tall = map(hl.Func, ("bright", "half", "rows", "glow", "tall"))
        bright[x, y, c] = hl.max(edge[x, y, c] - 0.75, 0.0)
        half[x, y, c] = sum(bright[2 * x + i, 2 * y + j, c] for i in (0, 1) for j in (0, 1)) / 4
        rows[x, y, c] = sum(half[x + k, y, c] * (4 - abs(k)) for k in range(-3, 4)) / 16
        glow[x, y, c] = sum(rows[x, y + k, c] * (4 - abs(k)) for k in range(-3, 4)) / 16
        tall[x, y, c] = (glow[x, y / 2, c] + glow[x, (y + 1) / 2, c]) / 2
        self.output[x, y, c] = edge[x, y, c] + (tall[x / 2, y, c] + tall[(x + 1) / 2, y, c]) / 2
        for buffer in (self.image, self.output):
            buffer.set_estimates([*FRAME, (0, 3)])


@hl.generator(name="standardize")
class Standardize:
    """Takes the whole image's mean from each pixel, and divides by its standard deviation."""

    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        r = hl.RDom([(0, self.image.width()), (0, self.image.height())], "r")
        sums, moments = hl.Func("sums"), hl.Func("moments")
        sample = hl.u32(self.image[r.x, r.y])
        sums[()] = (hl.u64(0), hl.u64(0))
        sums[()] = (sums[()][0] + hl.u64(sample), sums[()][1] + hl.u64(sample * sample))
        mean, square = (
            hl.f32(sums[()][i]) / self.image.width() / self.image.height() for i in (0, 1)
        )
        moments[()] = (mean, 1 / hl.sqrt(square - mean * mean + 1))
        self.output[x, y] = (self.image[x, y] - moments[()][0]) * moments[()][1]
        estimate(self.image, self.output)


@hl.generator(name="separable_layer")
class SeparableLayer:
    """A depthwise 3x3 convolution of 32 channels, a ReLU, and a pointwise one to 64."""

    image = hl.InputBuffer(hl.Float(32), 3)  # Channel, x, y.
    taps = hl.InputBuffer(hl.Float(32), 3)
    mix = hl.InputBuffer(hl.Float(32), 2)  # Output channel, input channel.
    output = hl.OutputBuffer(hl.Float(32), 3)

    def generate(self):
        depthwise, active, pointwise = map(hl.Func, ("depthwise", "active", "pointwise"))
        r, k = hl.RDom([(0, 3), (0, 3)], "r"), hl.RDom([(0, 32)], "k")
        depthwise[c, x, y] += self.taps[c, r.x, r.y] * self.image[c, x + r.x, y + r.y]
        active[c, x, y] = hl.max(depthwise[c, x, y], 0.0)
        pointwise[c, x, y] += self.mix[c, k.x] * active[k.x, x, y]
        self.output[c, x, y] = hl.max(pointwise[c, x, y], 0.0)
        self.image.set_estimates([(0, 32), (0, 242), (0, 137)])
        self.taps.set_estimates([(0, 32), (0, 3), (0, 3)])
        self.mix.set_estimates([(0, 64), (0, 32)])
        self.output.set_estimates([(0, 64), (0, 240), (0, 135)])


@hl.generator(name="undistort")
class Undistort:
    """Corrects a lens's barrel distortion, sampling bilinearly."""

    image = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        source = hl.Func("source")
        u, v = hl.f32(x - 960), hl.f32(y - 540)
        stretch = 1 - (u * u + v * v) * 2**-24
        source[x, y] = (960 + u * stretch, 540 + v * stretch)
        column, row = (hl.i32(hl.floor(source[x, y][i])) for i in (0, 1))
        upper, lower = (
            hl.lerp(edge[column, row + j], edge[column + 1, row + j], source[x, y][0] - column)
            for j in (0, 1)
        )
        self.output[x, y] = hl.lerp(upper, lower, source[x, y][1] - row)
        estimate(self.image, self.output)


if __name__ == "__main__":
    hl.main()
