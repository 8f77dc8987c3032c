"""One step of Lucas and Kanade's optical flow, over windows of 5x5."""

import halogen_build as hl


@hl.generator(name="optical_flow")
class OpticalFlow:
    first = hl.InputBuffer(hl.Float(32), 2)
    second = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 3)

    def generate(self):
        x, y, c, xi, yi = hl.vars("x y c xi yi")
        first = hl.BoundaryConditions.mirror_interior(self.first)
        second = hl.BoundaryConditions.mirror_interior(self.second)
        dx, dy, dt, sums = hl.funcs("dx dy dt sums")
        dx[x, y] = (first[x + 1, y] - first[x - 1, y]) / 2
        dy[x, y] = (first[x, y + 1] - first[x, y - 1]) / 2
        dt[x, y] = second[x, y] - first[x, y]
        r = hl.RDom([(-2, 5), (-2, 5)])
        at = x + r.x, y + r.y
        pairs = (dx, dx), (dx, dy), (dy, dy), (dx, dt), (dy, dt)
        sums[x, y] = (0.01, 0.0, 0.01, 0.0, 0.0)
        sums[x, y] = tuple(sums[x, y][i] + a[at] * b[at] for i, (a, b) in enumerate(pairs))
        xx, xy, yy, xt, yt = (sums[x, y][i] for i in range(5))
        self.output[x, y, c] = hl.mux(c, [xy * yt - yy * xt, xy * xt - xx * yt]) / (
            xx * yy - xy * xy
        )

        self.output.bound(c, 0, 2).reorder(c, x, y).unroll(c)
        self.output.tile(x, y, xi, yi, 128, 32).vectorize(xi, 8).parallel(y)
        for stage in (dx, dy, dt, sums):
            stage.compute_at(self.output, x).vectorize(x, 8)
        sums.update().vectorize(x, 8)


if __name__ == "__main__":
    hl.main()
