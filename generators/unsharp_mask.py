"""Sharpen planar RGB by adding back the detail that a blur takes out of its luma."""

import halogen_build as hl


def binomial(tap):
    return (tap(-2) + tap(2) + 4 * (tap(-1) + tap(1)) + 6 * tap(0)) / 16


@hl.generator(name="unsharp_mask")
class UnsharpMask:
    image = hl.InputBuffer(hl.Float(32), 3)
    amount = hl.InputScalar(hl.Float(32))
    output = hl.OutputBuffer(hl.Float(32), 3)

    def generate(self):
        x, y, c = hl.vars("x y c")
        output = self.output
        self.image.dim(2).set_bounds(0, 3)
        output.output_buffer().dim(2).set_bounds(0, 3)

        edge = hl.BoundaryConditions.repeat_edge(self.image)
        luma, columns, detail = hl.funcs("luma columns detail")
        luma[x, y] = 0.299 * edge[x, y, 0] + 0.587 * edge[x, y, 1] + 0.114 * edge[x, y, 2]
        columns[x, y] = binomial(lambda d: luma[x, y + d])
        detail[x, y] = luma[x, y] - binomial(lambda d: columns[x + d, y])
        output[x, y, c] = hl.clamp(self.image[x, y, c] + self.amount * detail[x, y], 0, 1)

        self.image.set_estimates([(0, 1920), (0, 1080), (0, 3)])
        output.set_estimates([(0, 1920), (0, 1080), (0, 3)])
        self.amount.set_estimate(0.8)
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            xi, yi, row = hl.vars("xi yi row")
            output.split(y, y, row, 4).reorder(c, row, x, y).unroll(c)
            output.gpu_tile(x, y, xi, yi, 32, 8)
            detail.compute_at(output, row)
            for stage in (luma, columns):
                stage.compute_at(output, x).split(y, y, row, 5).reorder(row, x, y).gpu_threads(x, y)
            return

        yo, yi = hl.vars("yo yi")
        lanes = self.natural_vector_size(hl.Float(32))
        output.reorder(c, x, y).unroll(c).split(y, yo, yi, 64).vectorize(x, lanes).parallel(yo)
        detail.compute_at(output, x).vectorize(x)
        for stage in (luma, columns):
            stage.store_at(output, yo).compute_at(output, yi).vectorize(x, lanes)


if __name__ == "__main__":
    hl.main()
