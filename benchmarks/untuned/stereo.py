"""The horizontal shift, of 16, at which 3x3 blocks of two images match best."""

import halogen_build as hl


@hl.generator(name="stereo")
class Stereo:
    left = hl.InputBuffer(hl.UInt(8), 2)
    right = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y, d, xi, yi = hl.vars("x y d xi yi")
        left = hl.BoundaryConditions.mirror_image(self.left)
        right = hl.BoundaryConditions.mirror_image(self.right)
        difference, cost, best = hl.funcs("difference cost best")
        difference[x, y, d] = hl.abs(hl.i32(left[x, y]) - hl.i32(right[x - d, y]))
        window, shift = hl.RDom([(-1, 3), (-1, 3)]), hl.RDom([(0, 16)])
        cost[x, y, d] = hl.sum(difference[x + window.x, y + window.y, d])
        best[x, y] = (hl.u32(1 << 20), 0)
        is_better = cost[x, y, shift.x] < best[x, y][0]
        best[x, y] = (
            hl.min(cost[x, y, shift.x], best[x, y][0]),
            hl.select(is_better, shift.x, best[x, y][1]),
        )
        self.output[x, y] = hl.u8(best[x, y][1])

        self.output.tile(x, y, xi, yi, 128, 32).vectorize(xi, 16).parallel(y)
        best.compute_at(self.output, x).vectorize(x, 8)
        best.update().reorder(x, y, shift.x).vectorize(x, 8)
        difference.compute_at(best, shift.x).vectorize(x, 8)


if __name__ == "__main__":
    hl.main()
