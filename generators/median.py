"""The median of each 3x3 neighbourhood, which removes speckles and keeps edges."""

import halogen_build as hl


def middle(a, b, c):
    return hl.max(hl.min(a, b), hl.min(hl.max(a, b), c))


@hl.generator(name="median")
class Median:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        # With each column sorted, the median is the middle one of three candidates: the greatest
        # of the lows, the middle of the middles and the least of the highs.
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        padded, ordered = hl.funcs("padded ordered")
        padded[x, y] = edge[x, y]
        column = [padded[x, y + d] for d in (-1, 0, 1)]
        ordered[x, y] = (hl.min(*column), middle(*column), hl.max(*column))
        lows, middles, highs = ([ordered[x + d, y][rank] for d in (-1, 0, 1)] for rank in range(3))
        output[x, y] = middle(hl.max(*lows), middle(*middles), hl.min(*highs))

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A thread takes 4x2 pixels, which share their loads, and stores each row as one word.
            xi, yi, lane, row = hl.vars("xi yi lane row")
            output.tile(x, y, lane, row, 4, 2).vectorize(lane).unroll(row)
            output.gpu_tile(x, y, xi, yi, 16, 8)
            return

        # Two output rows go together, so that they share their loads.
        yo, yi, row = hl.vars("yo yi row")
        lanes = self.natural_vector_size(hl.UInt(8))
        output.split(y, yo, yi, 64).split(yi, yi, row, 2).reorder(row, x, yi)
        output.unroll(row).vectorize(x, lanes).parallel(yo)
        padded.store_at(output, yo).compute_at(output, yi)
        padded.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)


if __name__ == "__main__":
    hl.main()
