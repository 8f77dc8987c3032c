"""A separable filter whose taps are given at run time, with each pass at the root."""

import halogen_build as hl


@hl.generator(name="convolve")
class Convolve:
    image = hl.InputBuffer(hl.Float(32), 2)
    taps = hl.InputBuffer(hl.Float(32), 1)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        r = hl.RDom([(self.taps.dim(0).min(), self.taps.dim(0).extent())])
        columns = hl.Func("columns")
        columns[x, y] += self.taps[r.x] * edge[x, y + r.x]
        self.output[x, y] = hl.sum(self.taps[r.x] * columns[x + r.x, y])

        columns.compute_root().vectorize(x, 8).parallel(y).update().vectorize(x, 8).parallel(y)
        self.output.vectorize(x, 8).parallel(y)


if __name__ == "__main__":
    hl.main()
