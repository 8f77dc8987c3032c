"""Non-local means denoising, after Buades, Coll and Morel (2005).

Each pixel becomes a mean of the pixels near it, weighted by how alike the patches around them are.
"""

import halogen_build as hl


@hl.generator(name="nl_means")
class NlMeans:
    search_radius = hl.GeneratorParam(3)
    patch_radius = hl.GeneratorParam(2)

    image = hl.InputBuffer(hl.Float(32), 2)
    strength = hl.InputScalar(hl.Float(32))  # About the standard deviation of the noise.
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y, dx, dy = hl.vars("x y dx dy")
        output = self.output
        patch = range(-self.patch_radius, self.patch_radius + 1)

        padded, squares, columns, sums = hl.funcs("padded squares columns sums")
        padded[x, y] = hl.BoundaryConditions.repeat_edge(self.image)[x, y]
        difference = padded[x, y] - padded[x + dx, y + dy]
        squares[x, y, dx, dy] = difference * difference
        columns[x, y, dx, dy] = sum(squares[x, y + d, dx, dy] for d in patch)

        s = hl.RDom([(-self.search_radius, 2 * self.search_radius + 1)] * 2, "search")
        distance = sum(columns[x + d, y, s.x, s.y] for d in patch)
        weight = hl.fast_exp(distance * (-1 / (len(patch) ** 2 * self.strength * self.strength)))
        sums[x, y] = (0.0, 0.0)
        sums[x, y] = (sums[x, y][0] + weight * padded[x + s.x, y + s.y], sums[x, y][1] + weight)
        output[x, y] = sums[x, y][0] / sums[x, y][1]

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        self.strength.set_estimate(0.25)
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A block takes the offsets one at a time, so that neighbours share their patch sums.
            xi, yi = hl.vars("xi yi")
            output.gpu_tile(x, y, xi, yi, 32, 8)
            padded.compute_at(output, x).split(y, y, yi, 6).reorder(y, x, yi).gpu_threads(x, yi)
            sums.compute_at(output, x).gpu_threads(x, y)
            sums.update().reorder(x, y, s.x, s.y).gpu_threads(x, y)
            columns.compute_at(sums, s.x).gpu_threads(x, y)
            return

        # A tile takes the offsets one at a time, so that neighbours share their patch sums.
        xo, yo, xi, yi = hl.vars("xo yo xi yi")
        lanes = self.natural_vector_size(hl.Float(32))
        output.tile(x, y, xo, yo, xi, yi, 128, 16).vectorize(xi, lanes).parallel(yo)
        padded.compute_at(output, xo)
        sums.compute_at(output, xo).vectorize(x, lanes)
        sums.update().reorder(x, y, s.x, s.y).vectorize(x, lanes)
        squares.compute_at(sums, s.x)
        columns.compute_at(sums, s.x)
        for stage in (padded, squares, columns):
            stage.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)


if __name__ == "__main__":
    hl.main()
