"""The pipelines of quick_filters. They run when the wheel is built, and are not part of it."""

import halogen_build as hl

x, y = hl.vars("x y")


class Threshold(hl.Generator, name="threshold"):
    image = hl.Input(hl.UInt(8), 2)
    level = hl.Input(hl.UInt(8))
    output = hl.Output(hl.UInt(8), 2)

    def generate(self) -> None:
        self.output[x, y] = hl.u8(hl.select(self.image[x, y] > self.level, 255, 0))

    def schedule(self) -> None:
        self.output.vectorize(x, self.natural_vector_size(hl.UInt(8))).parallel(y, 32)


class Dilate(hl.Generator, name="dilate"):
    image = hl.Input(hl.UInt(8), 2)
    radius = hl.Input(hl.Int(32))
    output = hl.Output(hl.UInt(8), 2)

    def generate(self) -> None:
        self.radius.set_range(0, 1000)
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        r = hl.RDom([(-self.radius, 2 * self.radius + 1)])
        columns = self.columns = hl.Func("columns")
        columns[x, y] = hl.maximum(edge[x, y + r.x])
        self.output[x, y] = hl.maximum(columns[x + r.x, y])

    def schedule(self) -> None:
        lanes = self.natural_vector_size(hl.UInt(8))
        self.output.vectorize(x, lanes).parallel(y)
        self.columns.compute_at(self.output, y).vectorize(x, lanes)
