"""A quarter turn clockwise. The output spans the image's rows in x and its columns in y."""

import halogen_build as hl


@hl.generator(name="rotate")
class Rotate:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        rows = self.image.dim(1)
        flipped, turned = hl.funcs("flipped turned")
        flipped[x, y] = self.image[x, rows.min() + rows.max() - y]
        turned[x, y] = flipped[y, x]
        output[x, y] = turned[x, y]

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1080), (0, 1920)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A block loads a tile by rows and stores it by rows. Padding spreads its columns over
            # the banks of shared memory.
            xi, yi = hl.vars("xi yi")
            output.vectorize(x, 4).gpu_tile(x, y, xi, yi, 8, 32)
            flipped.compute_at(output, x).align_storage(x, 36).vectorize(x, 4).gpu_threads(x, y)
            return

        # Each block is loaded by rows, shuffled in registers and stored by rows.
        xo, yo, xi, yi = hl.vars("xo yo xi yi")
        output.tile(x, y, xo, yo, xi, yi, 16, 16).vectorize(xi).unroll(yi).parallel(yo, 4)
        flipped.compute_at(output, xo).vectorize(x).unroll(y)
        turned.compute_at(output, xo).unroll(x).vectorize(y)


if __name__ == "__main__":
    hl.main()
