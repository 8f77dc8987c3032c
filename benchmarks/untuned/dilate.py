"""The brightest pixel of each 5x5 neighbourhood, by an inline reduction."""

import halogen_build as hl


@hl.generator(name="dilate")
class Dilate:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y = hl.vars("x y")
        edge = hl.BoundaryConditions.constant_exterior(self.image, 0)
        r = hl.RDom([(-2, 5), (-2, 5)])
        self.output[x, y] = hl.maximum(edge[x + r.x, y + r.y])
        self.output.vectorize(x, 32).parallel(y)


if __name__ == "__main__":
    hl.main()
