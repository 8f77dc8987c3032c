"""Count the pixels of each value in 64 bits, so that no image is too large."""

import halogen_build as hl


@hl.generator(name="histogram")
class Histogram:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(64), 1)

    def generate(self):
        value = hl.Var("value")
        across, down = self.image.dim(0), self.image.dim(1)

        counts = hl.Func("counts")
        r = hl.RDom([(across.min(), across.extent()), (down.min(), down.extent())], "r")
        counts[value] = hl.u64(0)
        counts[hl.i32(self.image[r.x, r.y])] += 1
        self.output[value] = counts[value]

        self.image.set_estimates([(0, 1920), (0, 1080)])
        self.output.set_estimates([(0, 256)])
        if self.using_autoscheduler():
            return

        # Threads cannot share the bins, so each strip of rows gets its own and they are added up.
        strip, ryo, ryi = hl.Var("strip"), hl.RVar("ryo"), hl.RVar("ryi")
        lanes = self.natural_vector_size(hl.UInt(64))
        partial = counts.update().split(r.y, ryo, ryi, 64).rfactor(ryo, strip)
        partial.compute_root().vectorize(value, lanes)
        partial.update().unroll(r.x, 4).parallel(strip)
        counts.compute_root().vectorize(value, lanes).update().vectorize(value, lanes)
        self.output.vectorize(value, lanes)


if __name__ == "__main__":
    hl.main()
