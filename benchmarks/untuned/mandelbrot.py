"""Counts the steps, up to 24, that each point of the plane takes to escape."""

import halogen_build as hl


@hl.generator(name="mandelbrot")
class Mandelbrot:
    step = hl.InputScalar(hl.Float(32))
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y, xi, yi = hl.vars("x y xi yi")
        orbit, r = hl.Func("orbit"), hl.RDom([(0, 24)])
        orbit[x, y] = (0.0, 0.0, 0)
        real, imaginary, count = (orbit[x, y][i] for i in range(3))
        is_inside = real * real + imaginary * imaginary < 4
        orbit[x, y] = (
            hl.select(is_inside, real * real - imaginary * imaginary + (x * self.step - 2), real),
            hl.select(is_inside, 2 * real * imaginary + (y * self.step - 1), imaginary),
            hl.select(is_inside, r.x + 1, count),
        )
        self.output[x, y] = hl.u8(orbit[x, y][2])

        self.output.tile(x, y, xi, yi, 32, 8).vectorize(xi, 8).parallel(y)
        orbit.compute_at(self.output, x).vectorize(x, 8).update().vectorize(x, 8)


if __name__ == "__main__":
    hl.main()
