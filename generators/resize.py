"""Resize planar 8-bit pixels by any factor with a Catmull-Rom filter, widened when shrinking."""

import halogen_build as hl


def catmull_rom(offset):
    d = hl.abs(offset)
    near = (1.5 * d - 2.5) * d * d + 1
    far = ((2.5 - 0.5 * d) * d - 4) * d + 2
    return hl.select(d < 1, near, d < 2, far, 0.0)


@hl.generator(name="resize")
class Resize:
    image = hl.InputBuffer(hl.UInt(8), 3)
    scale = hl.InputScalar(hl.Float(32))  # Output pixels for each input pixel.
    output = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(self):
        x, y, c, i, k = hl.vars("x y c i k")
        output = self.output

        narrowing = hl.min(self.scale, 1.0)
        reach = 2 / narrowing
        taps = hl.RDom([(0, hl.i32(hl.ceil(2 * reach)))], "taps")

        def centre(i):
            return (i + 0.5) / self.scale - 0.5

        def first_tap(i):
            return hl.i32(hl.ceil(centre(i) - reach))

        def normalised_weights(name):
            raw, total, weights = hl.funcs(f"{name}_raw {name}_total {name}")
            raw[i, k] = catmull_rom((first_tap(i) + k - centre(i)) * narrowing)
            total[i] += raw[i, taps.x]
            weights[i, k] = raw[i, k] / total[i]
            return total, weights

        total_x, weights_x = normalised_weights("weights_x")
        total_y, weights_y = normalised_weights("weights_y")
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        columns, rows = hl.funcs("columns rows")
        columns[x, y, c] += weights_y[y, taps.x] * edge[x, first_tap(y) + taps.x, c]
        rows[x, y, c] += weights_x[x, taps.x] * columns[first_tap(x) + taps.x, y, c]
        output[x, y, c] = hl.u8_sat(rows[x, y, c] + 0.5)

        self.image.set_estimates([(0, 1920), (0, 1080), (0, 3)])
        output.set_estimates([(0, 1280), (0, 720), (0, 3)])
        self.scale.set_estimate(2 / 3)
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            xi, yi = hl.vars("xi yi")
            stored = columns.in_(rows).compute_root()
            for stage, summed in ((stored, columns), (output, rows)):
                stage.gpu_tile(x, y, xi, yi, 32, 8).gpu_blocks(c)
                summed.compute_at(stage, xi)
            for total, weights in ((total_x, weights_x), (total_y, weights_y)):
                weights.compute_root().reorder(k, i).gpu_tile(i, xi, 64)
                total.compute_at(weights, xi)
            return

        # A transposition between the passes lets each run its vectors along the other axis.
        xo, yo, xi, yi = hl.vars("xo yo xi yi")
        lanes = self.natural_vector_size(hl.Float(32))
        output.tile(x, y, xo, yo, xi, yi, lanes, lanes).reorder(xi, yi, xo, c, yo)
        output.vectorize(xi).unroll(yi).parallel(yo)
        rows.compute_at(output, xo).reorder_storage(y, x, c).vectorize(y).unroll(x)
        rows.update().reorder(y, x, taps.x).vectorize(y).unroll(x)
        turned = columns.in_(rows).compute_at(output, c).reorder_storage(y, x, c)
        turned.split(x, xo, xi, lanes).reorder(y, xi, xo).vectorize(y).unroll(xi)
        columns.compute_at(turned, xo).vectorize(x).unroll(y)
        columns.update().reorder(x, y, taps.x).vectorize(x).unroll(y)
        for total, weights in ((total_x, weights_x), (total_y, weights_y)):
            weights.compute_root().reorder(k, i).vectorize(i, lanes)
            total.compute_at(weights, i).vectorize(i).update().vectorize(i)


if __name__ == "__main__":
    hl.main()
