"""An exponential blur whose cost does not depend on its width.

A first-order recursive filter runs down and up each column. Transposing and doing the same again
filters the rows.
"""

import halogen_build as hl


@hl.generator(name="recursive_blur")
class RecursiveBlur:
    image = hl.InputBuffer(hl.Float(32), 2)
    decay = hl.InputScalar(hl.Float(32))  # From 0, no blur, towards 1.
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        def smooth_columns(source, rows, name):
            smooth = hl.Func(name)
            r = hl.RDom([(1, rows.extent() - 1)], "r")
            smooth[x, y] = source[x, y]
            for row, step in ((rows.min() + r.x, 1), (rows.max() - r.x, -1)):
                smooth[x, row] = hl.lerp(smooth[x, row], smooth[x, row - step], self.decay)
            return smooth

        turned = hl.Func("turned")
        columns = smooth_columns(self.image, self.image.dim(1), "columns")
        turned[x, y] = columns[y, x]
        rows = smooth_columns(turned, self.image.dim(0), "rows")
        output[x, y] = rows[y, x]

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        self.decay.set_estimate(0.875)
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A thread filters one column. Tiles are transposed in shared memory.
            xi, yi = hl.vars("xi yi")
            for smooth, transposed in ((columns, turned), (rows, output)):
                transposed.compute_root().gpu_tile(x, y, xi, yi, 16, 16)
                smooth.in_().compute_at(transposed, x).align_storage(x, 17).gpu_threads(x, y)
                smooth.compute_root().gpu_tile(x, y, xi, yi, 32, 8)
                for update in range(2):
                    smooth.update(update).gpu_tile(x, xi, 32)
            return

        # A task filters a band of columns side by side, and transposes it while it is in the cache.
        xo, yo, xi, yi, band = hl.vars("xo yo xi yi band")
        lanes = self.natural_vector_size(hl.Float(32))
        for smooth, transposed in ((columns, turned), (rows, output)):
            transposed.compute_root().split(y, band, y, 4 * lanes)
            transposed.tile(x, y, xo, yo, xi, yi, lanes, lanes)
            transposed.vectorize(xi).unroll(yi).parallel(band)
            smooth.in_().compute_at(transposed, xo).vectorize(x).unroll(y)
            smooth.compute_at(transposed, band).vectorize(x, lanes)
            for update in range(2):
                scan = smooth.rvars(update)[0]
                smooth.update(update).reorder(x, scan).vectorize(x, lanes).unroll(x)


if __name__ == "__main__":
    hl.main()
