"""Edge-preserving smoothing on the bilateral grid of Chen, Paris and Durand (2007).

Pixels fall into coarse cells of position and brightness. The grid is blurred, and each output pixel
is read back from it by trilinear interpolation.
"""

import halogen_build as hl


@hl.generator(name="bilateral_grid")
class BilateralGrid:
    cell_size = hl.GeneratorParam(8)  # In pixels.
    cell_depth = hl.GeneratorParam(32)  # In grey levels.

    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y, z, c = hl.vars("x y z c")
        output, size, depth = self.output, self.cell_size, self.cell_depth

        # Channel 0 of a cell sums its pixels and channel 1 counts them.
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        grid, blur_z, blur_y, blur_x = hl.funcs("grid blur_z blur_y blur_x")
        r = hl.RDom([(-(size // 2), size), (-(size // 2), size)], "r")
        sample = hl.i32(edge[x * size + r.x, y * size + r.y])
        grid[x, y, z, c] = 0.0
        grid[x, y, (sample + depth // 2) / depth, c] += hl.mux(c, [hl.f32(sample), 1.0])

        def binomial(tap):
            return tap(-2) + tap(2) + 4 * (tap(-1) + tap(1)) + 6 * tap(0)

        blur_z[x, y, z, c] = binomial(lambda d: grid[x, y, z + d, c])
        blur_y[x, y, z, c] = binomial(lambda d: blur_z[x, y + d, z, c])
        blur_x[x, y, z, c] = binomial(lambda d: blur_y[x + d, y, z, c])

        def linear(at, position, spacing):
            cell = position / spacing
            return hl.lerp(at(cell), at(cell + 1), hl.f32(position % spacing) / spacing)

        def read_back(channel):
            def in_plane(k):
                return linear(
                    lambda j: linear(lambda i: blur_x[i, j, k, channel], x, size), y, size
                )

            return linear(in_plane, hl.i32(self.image[x, y]), depth)

        output[x, y] = hl.u8_sat(read_back(0) / read_back(1) + 0.5)

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A thread fills one column of cells, so no two add to the same cell.
            xi, yi = hl.vars("xi yi")
            for stage in (blur_z, blur_y, blur_x):
                stage.compute_root().reorder(c, z, x, y).unroll(c).gpu_tile(x, y, xi, yi, 16, 8)
            grid.compute_at(blur_z, x).reorder(c, z, x, y).gpu_threads(x, y)
            grid.update().reorder(c, r.x, r.y, x, y).unroll(c).gpu_threads(x, y)
            output.gpu_tile(x, y, xi, yi, 32, 8)
            return

        lanes = self.natural_vector_size(hl.Float(32))
        grid.compute_at(blur_z, y).vectorize(x, lanes)
        grid.update().reorder(c, r.x, r.y, x, y).unroll(c).unroll(r.x)
        for stage in (blur_z, blur_x):
            stage.compute_root().reorder(x, z, c, y).vectorize(x, lanes).parallel(y, 4)
        blur_y.compute_at(blur_x, z).vectorize(x, lanes)
        output.vectorize(x, lanes).parallel(y, 32)


if __name__ == "__main__":
    hl.main()
