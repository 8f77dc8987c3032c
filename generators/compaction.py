"""Two uses of a prefix sum: each element learns how many chosen elements come before it."""

import halogen_build as hl


@hl.generator(name="compact")
class Compact:
    """Move the values above a threshold to the front, in order. Zeros follow them."""

    values = hl.InputBuffer(hl.Int(32), 1)
    threshold = hl.InputScalar(hl.Int(32))
    output = hl.OutputBuffer(hl.Int(32), 1)
    count = hl.OutputBuffer(hl.Int(32), 0)

    def generate(self):
        i = hl.Var("i")
        first, length = self.values.dim(0).min(), self.values.dim(0).extent()

        keep, before, packed = hl.funcs("keep before packed")
        r = hl.RDom([(0, length)], "r")
        keep[i] = self.values[first + i] > self.threshold
        before[i] = 0
        before[r.x + 1] = before[r.x] + hl.i32(keep[r.x])

        # Dropped values all go to one spare slot past the end, so the loop has no branch.
        packed[i] = 0
        slot = hl.select(keep[r.x], hl.clamp(before[r.x], 0, length), length)
        packed[slot] = hl.select(keep[r.x], self.values[first + r.x], 0)

        self.output[i] = packed[i - first]
        self.count[()] = before[length]

        self.values.set_estimates([(0, 1 << 21)])
        self.output.set_estimates([(0, 1 << 21)])
        self.threshold.set_estimate(0)
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # The scan stays on the CPU. Only the spare slot is written twice, and always with 0.
            thread, ri = hl.Var("thread"), hl.RVar("ri")
            before.compute_root()
            packed.compute_root().gpu_tile(i, thread, 256)
            packed.update().allow_race_conditions().gpu_tile(r.x, ri, 256)
            self.output.vectorize(i, 4).gpu_tile(i, thread, 256)
            return

        lanes = self.natural_vector_size(hl.Int(32))
        for stage in (before, packed):
            stage.compute_root().vectorize(i, lanes).update().unscheduled()
        self.output.vectorize(i, lanes)


@hl.generator(name="clear_first_ones")
class ClearFirstOnes:
    """Copy a 4-D mask with its first 100 ones cleared. Dimension 0 counts fastest."""

    limit = hl.GeneratorParam(100)

    mask = hl.InputBuffer(hl.UInt(8), 4)
    output = hl.OutputBuffer(hl.UInt(8), 4)

    def generate(self):
        x, y, z, w, i = hl.vars("x y z w i")
        dims = [self.mask.dim(d) for d in range(4)]

        def position(*coordinates):
            """Where an element comes in the order of the scan."""
            index = 0
            for dim, coordinate in zip(reversed(dims), reversed(coordinates), strict=True):
                index = index * dim.extent() + (coordinate - dim.min())
            return index

        is_one, before = hl.funcs("is_one before")
        r = hl.RDom([(dim.min(), dim.extent()) for dim in dims], "r")
        here = position(r.x, r.y, r.z, r.w)
        is_one[x, y, z, w] = self.mask[x, y, z, w] == 1
        before[i] = 0
        before[here + 1] = before[here] + hl.i32(is_one[r.x, r.y, r.z, r.w])

        clear = is_one[x, y, z, w] & (before[position(x, y, z, w)] < self.limit)
        self.output[x, y, z, w] = hl.select(clear, 0, self.mask[x, y, z, w])

        for buffer in (self.mask, self.output):
            buffer.set_estimates([(0, 960), (0, 360), (0, 3), (0, 2)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            xi, yi, plane = hl.vars("xi yi plane")
            before.compute_root()  # The scan stays on the CPU.
            self.output.fuse(z, w, plane).gpu_tile(x, y, xi, yi, 32, 8).gpu_blocks(plane)
            return

        lanes = self.natural_vector_size(hl.Int(32))
        before.compute_root().vectorize(i, lanes).update().unscheduled()
        self.output.reorder(x, z, w, y).vectorize(x, lanes).parallel(y, 16)


if __name__ == "__main__":
    hl.main()
