"""The mean of a large window, from a summed-area table."""

import halogen_build as hl


@hl.generator(name="integral_mean")
class IntegralMean:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y = hl.vars("x y")
        width, height, radius = self.image.width(), self.image.height(), 12
        table = hl.Func("table")
        across, down = hl.RDom([(1, width - 1)]), hl.RDom([(1, height - 1)])
        table[x, y] = hl.u32(hl.BoundaryConditions.constant_exterior(self.image, 0)[x, y])
        table[across.x, y] += table[across.x - 1, y]
        table[x, down.x] += table[x, down.x - 1]
        left, right = (hl.clamp(x + d, 0, width - 1) for d in (-radius, radius))
        top, bottom = (hl.clamp(y + d, 0, height - 1) for d in (-radius, radius))
        total = table[right, bottom] - table[left, bottom] - table[right, top] + table[left, top]
        self.output[x, y] = hl.u8(total / (2 * radius) ** 2)

        table.compute_root().vectorize(x, 8).parallel(y)
        table.update(0).parallel(y)
        table.update(1).reorder(x, down.x).vectorize(x, 8)
        self.output.vectorize(x, 16).parallel(y)


if __name__ == "__main__":
    hl.main()
