"""Histogram equalisation: each grey level moves to the share of pixels that are no brighter."""

import halogen_build as hl


@hl.generator(name="equalize")
class Equalize:
    image = hl.InputBuffer(hl.UInt(8), 2)
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y, value = hl.vars("x y value")
        output = self.output
        across, down = self.image.dim(0), self.image.dim(1)

        counts, no_brighter, curve = hl.funcs("counts no_brighter curve")
        r = hl.RDom([(across.min(), across.extent()), (down.min(), down.extent())], "r")
        counts[value] = hl.u32(0)
        counts[hl.i32(self.image[r.x, r.y])] += 1

        level = hl.RDom([(0, 256)], "level")
        no_brighter[value] = hl.u64(0)
        no_brighter[level.x] = no_brighter[level.x - 1] + counts[level.x]
        curve[value] = hl.u8(255 * no_brighter[value] / no_brighter[255])
        output[x, y] = curve[hl.i32(self.image[x, y])]

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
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
            curve.compute_root().gpu_tile(value, thread, 256)
            no_brighter.compute_at(curve, value)
            output.vectorize(x, 4).gpu_tile(x, y, thread, strip, 32, 8)
            return

        strip, ryo, ryi = hl.Var("strip"), hl.RVar("ryo"), hl.RVar("ryi")
        lanes = self.natural_vector_size(hl.UInt(32))
        partial = counts.update().split(r.y, ryo, ryi, 64).rfactor(ryo, strip)
        partial.compute_root().vectorize(value, lanes)
        partial.update().unroll(r.x, 8).parallel(strip)
        counts.compute_root().vectorize(value, lanes).update().vectorize(value, lanes)
        no_brighter.compute_root()
        curve.compute_root()
        output.vectorize(x, 4 * lanes).parallel(y, 32)


if __name__ == "__main__":
    hl.main()
