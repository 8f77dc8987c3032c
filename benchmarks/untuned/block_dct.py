"""The cosine transform of each 8x8 block, as in JPEG."""

import math

import halogen_build as hl


@hl.generator(name="block_dct")
class BlockDct:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y, xi, yi = hl.vars("x y xi yi")
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        basis, columns = hl.funcs("basis columns")
        r = hl.RDom([(0, 8)])
        basis[x, y] = hl.select(x == 0, 0.5**1.5, 0.5) * hl.cos((2 * y + 1) * x * (math.pi / 16))
        columns[x, y] = hl.sum(basis[y % 8, r.x] * (edge[x, y / 8 * 8 + r.x] - 128.0))
        self.output[x, y] = hl.sum(basis[x % 8, r.x] * columns[x / 8 * 8 + r.x, y])

        self.output.output_buffer().dim(0).set_min(0).dim(1).set_min(0)
        self.output.tile(x, y, xi, yi, 64, 8, hl.TailStrategy.GuardWithIf)
        self.output.vectorize(xi, 8).parallel(y)
        columns.compute_at(self.output, x).vectorize(x, 8)
        basis.compute_root()


if __name__ == "__main__":
    hl.main()
