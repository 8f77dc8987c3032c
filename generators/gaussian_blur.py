"""A separable Gaussian blur, cut off at three standard deviations."""

import math

import halogen_build as hl


@hl.generator(name="gaussian_blur")
class GaussianBlur:
    sigma = hl.GeneratorParam(1.0)

    image = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        bell = [
            math.exp(-0.5 * (d / self.sigma) ** 2) for d in range(math.ceil(3 * self.sigma) + 1)
        ]
        weights = [height / (2 * sum(bell) - 1) for height in bell]

        def smooth(tap):
            total = weights[0] * tap(0)
            for d in range(1, len(weights)):
                total += weights[d] * (tap(-d) + tap(d))
            return total

        edge = hl.BoundaryConditions.repeat_edge(self.image)
        padded, rows = hl.funcs("padded rows")
        padded[x, y] = edge[x, y]
        rows[x, y] = smooth(lambda d: padded[x + d, y])
        output[x, y] = smooth(lambda d: rows[x, y + d])

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A thread takes a 4x4 patch, whose rows it reads from shared memory 16 bytes at a time.
            xi, yi, lane, row = hl.vars("xi yi lane row")
            output.tile(x, y, lane, row, 4, 4).vectorize(lane).unroll(row)
            output.gpu_tile(x, y, xi, yi, 16, 8)
            rows.compute_at(output, x).vectorize(x, 4).split(y, y, yi, 8).reorder(y, x, yi)
            rows.gpu_threads(x, yi)
            return

        # Four output rows go together, so that they share their loads of rows.
        yo, yi, row = hl.vars("yo yi row")
        lanes = self.natural_vector_size(hl.Float(32))
        output.split(y, yo, yi, 64).split(yi, yi, row, 4).reorder(row, x, yi)
        output.unroll(row).vectorize(x, lanes).parallel(yo)
        rows.store_at(output, yo).compute_at(output, yi)
        padded.hoist_storage(output, yo).compute_at(rows, y)
        for stage in (padded, rows):
            stage.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)


if __name__ == "__main__":
    hl.main()
