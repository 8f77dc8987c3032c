"""Interleaved 8-bit RGB to interleaved full-range YCbCr (ITU-R BT.601, as in JPEG)."""

import halogen_build as hl

FRACTION_BITS = 14
MATRIX = [(0.299, 0.587, 0.114), (-0.168736, -0.331264, 0.5), (0.5, -0.418688, -0.081312)]
OFFSETS = [0, 128, 128]


@hl.generator(name="rgb_to_ycbcr")
class RgbToYcbcr:
    image = hl.InputBuffer(hl.UInt(8), 3)
    output = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(self):
        x, y, c = hl.vars("x y c")
        output = self.output
        for buffer in (self.image, output.output_buffer()):
            buffer.dim(0).set_stride(3)
            buffer.dim(2).set_stride(1).set_bounds(0, 3)

        def component(row, offset):
            total = round((offset + 0.5) * 2**FRACTION_BITS)
            for channel, weight in enumerate(row):
                total += hl.i32(self.image[x, y, channel]) * round(weight * 2**FRACTION_BITS)
            return hl.u8_sat(total >> FRACTION_BITS)

        output[x, y, c] = hl.mux(c, list(map(component, MATRIX, OFFSETS)))

        self.image.set_estimates([(0, 1920), (0, 1080), (0, 3)])
        output.set_estimates([(0, 1920), (0, 1080), (0, 3)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # Four pixels are three whole words.
            xi, yi = hl.vars("xi yi")
            output.reorder(c, x, y).unroll(c).vectorize(x, 4).gpu_tile(x, y, xi, yi, 32, 8)
            return

        lanes = self.natural_vector_size(hl.UInt(8))
        output.reorder(c, x, y).unroll(c).vectorize(x, lanes).parallel(y, 32)


if __name__ == "__main__":
    hl.main()
