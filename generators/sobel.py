"""Edge strength of an 8-bit image: |dx| + |dy| by Sobel's operator, saturated to 8 bits."""

import halogen_build as hl


@hl.generator(name="sobel")
class Sobel:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        edge = hl.BoundaryConditions.repeat_edge(self.image)
        wide, across, down = hl.funcs("wide across down")
        wide[x, y] = hl.u16(edge[x, y])
        across[x, y] = wide[x - 1, y] + 2 * wide[x, y] + wide[x + 1, y]
        down[x, y] = wide[x, y - 1] + 2 * wide[x, y] + wide[x, y + 1]
        dx = hl.absd(down[x + 1, y], down[x - 1, y])
        dy = hl.absd(across[x, y + 1], across[x, y - 1])
        output[x, y] = hl.u8_sat(dx + dy)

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
        lanes = self.natural_vector_size(hl.UInt(16))
        output.split(y, yo, yi, 64).split(yi, yi, row, 2).reorder(row, x, yi)
        output.unroll(row).vectorize(x, lanes).parallel(yo)
        wide.store_at(output, yo).compute_at(output, yi)
        wide.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)


if __name__ == "__main__":
    hl.main()
