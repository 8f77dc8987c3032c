"""How much two images differ around each pixel: the sum of absolute differences over a window.

The default tail serves every size. This shows the two ways to choose for yourself what happens to
an image that is smaller than a tile.
"""

import halogen_build as hl

TILE = 64


@hl.generator(name="window_compare")
class WindowCompare:
    small_inputs = hl.GeneratorParam("guard")  # guard or specialize

    first = hl.InputBuffer(hl.UInt(8), 2)
    second = hl.InputBuffer(hl.UInt(8), 2)
    radius = hl.InputScalar(hl.Int(32))
    output = hl.OutputBuffer(hl.UInt(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output
        self.radius.set_range(0, 1000)

        first = hl.BoundaryConditions.repeat_edge(self.first)
        second = hl.BoundaryConditions.repeat_edge(self.second)
        difference, columns, window = hl.funcs("difference columns window")
        r = hl.RDom([(-self.radius, 2 * self.radius + 1)], "r")
        difference[x, y] = hl.absd(first[x, y], second[x, y])
        columns[x, y] += hl.u32(difference[x, y + r.x])
        window[x, y] += columns[x + r.x, y]
        output[x, y] = window[x, y]

        for image in (self.first, self.second, output):
            image.set_estimates([(0, 1920), (0, 1080)])
        self.radius.set_estimate(3)
        if self.using_autoscheduler():
            return

        xo, yo, xi, yi, row = hl.vars("xo yo xi yi row")
        is_on_gpu = self.target().has_gpu_feature()
        lanes = self.natural_vector_size(hl.UInt(16))

        def tile(stage, tail):
            stage.tile(x, y, xo, yo, xi, yi, TILE, TILE, tail)
            if is_on_gpu:
                stage.split(yi, yi, row, 16).reorder(row, xi, yi).gpu(xo, yo, xi, yi)
            else:
                stage.vectorize(xi, lanes).parallel(yo)

        if self.small_inputs == "guard":
            # The last tile of each row and column skips the pixels that are outside the image.
            tile(output, hl.TailStrategy.GuardWithIf)
        elif self.small_inputs == "specialize":
            # The last tile overlaps its neighbour instead, which needs room for one whole tile.
            size = output.output_buffer()
            large = (size.width() >= TILE) & (size.height() >= TILE)
            tile(output.specialize(large), hl.TailStrategy.ShiftInwards)
            tile(output, hl.TailStrategy.GuardWithIf)
        else:
            raise hl.HalideError(
                f"small_inputs={self.small_inputs} is neither guard nor specialize."
            )

        if is_on_gpu:
            # Shared memory grows with the radius.
            for stage in (columns.compute_at(output, xo), columns.update()):
                stage.split(y, y, row, 16).gpu_threads(x, y)
            return

        for stage in (difference, columns):
            stage.compute_at(output, xo)
            stage.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)
        columns.update().split(x, x, xi, lanes).reorder(xi, r.x, x).vectorize(xi)
        window.compute_at(output, xi).vectorize(x, lanes).update().vectorize(x, lanes)


if __name__ == "__main__":
    hl.main()
