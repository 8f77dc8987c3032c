"""A camera pipeline in fixed point, from a 12-bit RGGB mosaic to planar 8-bit RGB.

It removes hot pixels, demosaics with the filters of Malvar, He and Cutler (2004), applies a colour
matrix and looks the result up in a tone curve.
"""

import halogen_build as hl

WHITE = 4095
FRACTION_BITS = 8
COLOUR_MATRIX = [(1.75, -0.5, -0.25), (-0.25, 1.5, -0.25), (0, -0.625, 1.625)]


@hl.generator(name="develop_raw")
class DevelopRaw:
    mosaic = hl.InputBuffer(hl.UInt(16), 2)  # Red is where x and y are even.
    black = hl.InputScalar(hl.Int(16))
    curve = hl.InputBuffer(hl.UInt(8), 1)  # An entry for each value from 0 to WHITE.
    output = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(self):
        x, y, c = hl.vars("x y c")
        output = self.output
        output.output_buffer().dim(2).set_bounds(0, 3)

        # Mirroring about the edge pixel keeps the colours of the mosaic in step.
        edge = hl.BoundaryConditions.mirror_interior(self.mosaic)
        raw, clean, camera, corrected = hl.funcs("raw clean camera corrected")
        raw[x, y] = hl.i16(edge[x, y])
        brightest = hl.max(raw[x - 2, y], raw[x + 2, y], raw[x, y - 2], raw[x, y + 2])
        clean[x, y] = hl.min(raw[x, y], brightest) - self.black

        def pair(dx, dy):
            return hl.i32(clean[x - dx, y - dy] + clean[x + dx, y + dy])

        # Each estimate is in sixteenths, and is named for where its colour is found.
        here, corners = hl.i32(clean[x, y]), pair(1, 1) + pair(1, -1)
        far = pair(2, 0) + pair(0, 2)
        own = 16 * here
        in_cross = 8 * here + 4 * (pair(1, 0) + pair(0, 1)) - 2 * far
        in_row = 10 * here + 8 * pair(1, 0) - 2 * (pair(2, 0) + corners) + pair(0, 2)
        in_column = 10 * here + 8 * pair(0, 1) - 2 * (pair(0, 2) + corners) + pair(2, 0)
        in_corners = 12 * here + 4 * corners - 3 * far

        def by_site(at_red, beside_red, below_red, at_blue):
            even_row = hl.select(x % 2 == 0, at_red, beside_red)
            odd_row = hl.select(x % 2 == 0, below_red, at_blue)
            return hl.i16((hl.select(y % 2 == 0, even_row, odd_row) + 8) >> 4)

        camera[x, y] = (
            by_site(own, in_row, in_column, in_corners),
            by_site(in_cross, own, own, in_cross),
            by_site(in_corners, in_column, in_row, own),
        )

        def mix(row):
            total = 1 << (FRACTION_BITS - 1)
            for channel, weight in enumerate(row):
                total += hl.i32(camera[x, y][channel]) * round(weight * 2**FRACTION_BITS)
            return total >> FRACTION_BITS

        corrected[x, y, c] = hl.mux(c, [mix(row) for row in COLOUR_MATRIX])
        output[x, y, c] = self.curve[hl.clamp(corrected[x, y, c], 0, WHITE)]

        self.mosaic.set_estimates([(0, 1920), (0, 1080)])
        self.black.set_estimate(64)
        self.curve.set_estimates([(0, WHITE + 1)])
        output.set_estimates([(0, 1920), (0, 1080), (0, 3)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            xi, yi, row = hl.vars("xi yi row")
            output.split(y, y, row, 2).reorder(c, row, x, y).unroll(c)
            output.gpu_tile(x, y, xi, yi, 32, 8)
            camera.compute_at(output, row)
            for stage in (raw, clean):
                stage.compute_at(output, x).split(y, y, row, 4).reorder(row, x, y).gpu_threads(x, y)
            return

        yo, yi = hl.vars("yo yi")
        lanes = self.natural_vector_size(hl.Int(16))
        output.reorder(c, x, y).unroll(c).split(y, yo, yi, 64).vectorize(x, lanes).parallel(yo)
        for stage in (raw, clean, camera):
            stage.store_at(output, yo).compute_at(output, yi).vectorize(x, lanes)


if __name__ == "__main__":
    hl.main()
