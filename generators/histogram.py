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

        if self.target().has_gpu_feature():
            # A block counts a strip of rows in shared memory, and then adds that to the total.
            strip, thread = hl.vars("strip thread")
            ryo, ryi, rxi = hl.RVar("ryo"), hl.RVar("ryi"), hl.RVar("rxi")
            partial = counts.update().split(r.y, ryo, ryi, 8).rfactor(ryo, strip)
            partial.compute_at(counts, ryo).split(value, value, thread, 256).gpu_threads(thread)
            partial.update().atomic().split(r.x, r.x, rxi, 256).reorder(r.x, ryi, rxi)
            partial.update().gpu_threads(rxi)
            counts.compute_root().gpu_tile(value, thread, 256)
            counts.update().atomic().split(value, value, thread, 256).reorder(thread, value, ryo)
            counts.update().gpu_threads(thread).gpu_blocks(ryo)
            self.output.gpu_tile(value, thread, 256)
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
