"""The rounded mean of each 7x7 neighbourhood of an 8-bit image, summed over a reduction domain."""

import halogen_build as hl


@hl.generator(name="box")
class Box:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        edge = hl.BoundaryConditions.repeat_edge(self.image)
        wide, total = hl.funcs("wide total")
        r = hl.RDom([(-3, 7), (-3, 7)], "r")
        wide[x, y] = hl.u16(edge[x, y])
        total[x, y] += wide[x + r.x, y + r.y]
        output[x, y] = hl.u8((total[x, y] + 24) / 49)

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A thread takes four rows of a column, which share most of their windows.
            xi, yi, row = hl.vars("xi yi row")
            output.split(y, y, row, 4).reorder(row, x, y).unroll(row).gpu_tile(x, y, xi, yi, 32, 8)
            total.compute_at(output, xi).unroll(y)
            total.update().unroll(y).unroll(r.x).unroll(r.y)
            wide.compute_at(output, x).split(y, y, row, 5).reorder(row, x, y).gpu_threads(x, y)
            return

        # Eight output rows go together, so that they share the loads of their windows.
        yo, yi, row = hl.vars("yo yi row")
        lanes = self.natural_vector_size(hl.UInt(16))
        output.split(y, yo, yi, 64).split(yi, yi, row, 8).reorder(row, x, yi)
        output.unroll(row).vectorize(x, lanes).parallel(yo)
        total.compute_at(output, x).vectorize(x).unroll(y)
        total.update().vectorize(x).unroll(y).unroll(r.x).unroll(r.y)
        wide.compute_at(output, yo)
        wide.vectorize(x, lanes, hl.TailStrategy.RoundUp).align_storage(x, lanes)


if __name__ == "__main__":
    hl.main()
