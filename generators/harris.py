"""The Harris corner response, det(M) - k trace(M)^2, where M sums gradient products over 3x3."""

import halogen_build as hl


@hl.generator(name="harris")
class Harris:
    k = hl.GeneratorParam(0.04)

    image = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        def sobel(step):
            return (step(-1) + 2 * step(0) + step(1)) / 8

        edge = hl.BoundaryConditions.repeat_edge(self.image)
        padded, dx, dy, columns = hl.funcs("padded dx dy columns")
        padded[x, y] = edge[x, y]
        dx[x, y] = sobel(lambda d: padded[x + 1, y + d] - padded[x - 1, y + d])
        dy[x, y] = sobel(lambda d: padded[x + d, y + 1] - padded[x + d, y - 1])
        columns[x, y] = tuple(
            a[x, y - 1] * b[x, y - 1] + a[x, y] * b[x, y] + a[x, y + 1] * b[x, y + 1]
            for a, b in ((dx, dx), (dx, dy), (dy, dy))
        )
        xx, xy, yy = (
            columns[x - 1, y][i] + columns[x, y][i] + columns[x + 1, y][i] for i in range(3)
        )
        output[x, y] = xx * yy - xy * xy - self.k * (xx + yy) * (xx + yy)

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            xi, yi, row = hl.vars("xi yi row")
            output.split(y, y, row, 4).reorder(row, x, y).unroll(row).gpu_tile(x, y, xi, yi, 32, 8)
            for stage in (padded, dx, dy):
                stage.compute_at(output, x).split(y, y, row, 5).reorder(row, x, y).gpu_threads(x, y)
            return

        # Two output rows go together, so that they share their loads.
        yo, yi, row = hl.vars("yo yi row")
        lanes = self.natural_vector_size(hl.Float(32))
        output.split(y, yo, yi, 64).split(yi, yi, row, 2).reorder(row, x, yi)
        output.unroll(row).vectorize(x, lanes).parallel(yo)
        for stage in (padded, dx, dy):
            stage.store_at(output, yo).compute_at(output, yi)
            stage.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)
        dy.compute_with(dx, x)


if __name__ == "__main__":
    hl.main()
