"""Turns an image about its centre, sampling it bilinearly."""

import halogen_build as hl


@hl.generator(name="warp")
class Warp:
    image = hl.InputBuffer(hl.Float(32), 2)
    cosine = hl.InputScalar(hl.Float(32))
    sine = hl.InputScalar(hl.Float(32))
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y, xi, yi = hl.vars("x y xi yi")
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        cx, cy = self.image.width() / 2, self.image.height() / 2
        u = self.cosine * (x - cx) - self.sine * (y - cy) + cx
        v = self.sine * (x - cx) + self.cosine * (y - cy) + cy
        i, j = hl.i32(hl.floor(u)), hl.i32(hl.floor(v))
        rows = [hl.lerp(edge[i, j + d], edge[i + 1, j + d], u - i) for d in (0, 1)]
        self.output[x, y] = hl.lerp(*rows, v - j)
        self.output.tile(x, y, xi, yi, 64, 32).vectorize(xi, 8).parallel(y)


if __name__ == "__main__":
    hl.main()
