"""Heat diffusion on 12-bit samples: a long chain of 3x3 stencils, each rounded to integers."""

import halogen_build as hl


@hl.generator(name="diffuse")
class Diffuse:
    steps = hl.GeneratorParam(32)

    image = hl.InputBuffer(hl.UInt(16), 2)
    output = hl.OutputBuffer(hl.UInt(16), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        def step(heat):
            rows = [
                heat[x - 1, y + d] + 2 * heat[x, y + d] + heat[x + 1, y + d] for d in (-1, 0, 1)
            ]
            return (rows[0] + 2 * rows[1] + rows[2] + 8) >> 4

        chain = [hl.Func(f"heat_{i}") for i in range(self.steps)] + [output]
        chain[0][x, y] = hl.BoundaryConditions.repeat_edge(self.image)[x, y]
        for i in range(self.steps):
            chain[i + 1][x, y] = step(chain[i])

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A block takes a tile through four steps in shared memory.
            xi, yi, row = hl.vars("xi yi row")
            for end in range(self.steps, 0, -4):
                last = chain[end].compute_root().split(y, y, row, 4).reorder(row, x, y)
                last.gpu_tile(x, y, xi, yi, 32, 8)
                for stage in chain[end - 3 if end > 4 else 0 : end]:
                    stage.compute_at(last, x).split(y, y, row, 5).reorder(row, x, y)
                    stage.gpu_threads(x, y)
            return

        # Fusing the whole chain would recompute too wide a margin, so it goes in groups.
        yo, yi = hl.vars("yo yi")
        lanes = self.natural_vector_size(hl.UInt(16))
        for end in range(self.steps, 0, -16):
            last = chain[end].compute_root()
            last.split(y, yo, yi, 128).vectorize(x, lanes).parallel(yo)
            for stage in chain[end - 15 if end > 16 else 0 : end]:
                stage.store_at(last, yo).compute_at(last, yi)
                stage.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)


if __name__ == "__main__":
    hl.main()
