"""A 3x3 mean as two three-tap passes. Five schedules give the same picture at different speeds."""

import halogen_build as hl


@hl.generator(name="blur")
class Blur:
    strategy = hl.GeneratorParam("tiled")  # inline, root, tiled, fused or sliding

    image = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        edge = hl.BoundaryConditions.repeat_edge(self.image)
        rows = hl.Func("rows")
        rows[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
        output[x, y] = (rows[x, y - 1] + rows[x, y] + rows[x, y + 1]) / 3

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        if self.strategy not in ("inline", "root", "tiled", "fused", "sliding"):
            raise hl.HalideError(
                f"strategy={self.strategy} is not one of inline, root, tiled, fused and sliding."
            )
        if self.target().has_gpu_feature():
            schedule_for_gpu(self.strategy, output, rows, x, y)
            return

        xo, yo, xi, yi, tile = hl.vars("xo yo xi yi tile")
        lanes = self.natural_vector_size(hl.Float(32))
        if self.strategy == "inline":
            # Nothing is stored, and each value of rows is computed three times.
            output.vectorize(x, lanes).parallel(y, 32)
        elif self.strategy == "root":
            # Nothing is computed twice, but all of rows goes out to memory and back.
            output.vectorize(x, lanes).parallel(y, 32)
            rows.compute_root().vectorize(x, lanes).parallel(y, 32)
        elif self.strategy == "tiled":
            # Each tile computes the rows that it needs, which stay in the cache.
            output.tile(x, y, xo, yo, xi, yi, 256, 32, hl.TailStrategy.GuardWithIf)
            output.vectorize(xi, 8).parallel(yo)
            rows.compute_at(output, xo).vectorize(x, 8)
        elif self.strategy == "fused":
            # The two loops over tiles become one, so that every tile is a task.
            output.tile(x, y, xo, yo, xi, yi, 64, 64).fuse(xo, yo, tile)
            output.vectorize(xi, lanes).parallel(tile)
            rows.compute_at(output, tile).vectorize(x, lanes)
        else:
            # Going down a strip, each output row computes one new row and reuses two.
            output.split(y, yo, yi, 32).vectorize(x, lanes).parallel(yo)
            rows.store_at(output, yo).compute_at(output, yi).vectorize(x, lanes)


def schedule_for_gpu(strategy, output, rows, x, y):
    """A thread takes 4x4 pixels, and a block 64x32."""
    xo, yo, xi, yi, lane, row, tile = hl.vars("xo yo xi yi lane row tile")
    output.tile(x, y, lane, row, 4, 4).vectorize(lane).unroll(row)
    output.tile(x, y, xo, yo, xi, yi, 16, 8).gpu_threads(xi, yi)
    if strategy == "fused":
        output.fuse(xo, yo, tile).gpu_blocks(tile)
    else:
        output.gpu_blocks(xo, yo)
    if strategy == "root":
        rows.compute_root().vectorize(x, 4).gpu_tile(x, y, xi, yi, 16, 8)
    elif strategy == "sliding":
        rows.store_at(output, xi).compute_at(output, row).vectorize(x).unroll(y)
    elif strategy != "inline":
        rows.compute_at(output, tile if strategy == "fused" else xo)
        rows.tile(x, y, lane, row, 4, 5).vectorize(lane).gpu_threads(x, y)


if __name__ == "__main__":
    hl.main()
