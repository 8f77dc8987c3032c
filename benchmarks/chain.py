"""A generator of any number of three-tap stages, to show how compile time grows."""

import halogen_build as hl


@hl.generator(name="chain")
class Chain:
    stages = hl.GeneratorParam(20)
    placement = hl.GeneratorParam("inline")  # inline or root
    axes = hl.GeneratorParam(1)  # With 2, the stages run along x and y in turn.

    image = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self) -> None:
        x, y = hl.vars("x y")
        last = hl.BoundaryConditions.repeat_edge(self.image)
        for i in range(self.stages):
            dx, dy = (0, 1) if i % self.axes else (1, 0)
            stage = hl.Func(f"stage_{i}")
            stage[x, y] = (last[x - dx, y - dy] + last[x, y] + last[x + dx, y + dy]) / 3
            if self.placement == "root":
                stage.compute_root().vectorize(x, 8).parallel(y)
            last = stage
        self.output[x, y] = last[x, y]
        self.output.vectorize(x, 8).parallel(y)


if __name__ == "__main__":
    hl.main()
