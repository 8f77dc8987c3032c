"""Planar 4:2:0 video to planar RGB, in 32-bit fixed point."""

import halogen_build as hl


@hl.generator(name="yuv_to_rgb")
class YuvToRgb:
    luma = hl.InputBuffer(hl.UInt(8), 2)
    chroma = hl.InputBuffer(hl.UInt(8), 3)
    output = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(self):
        x, y, c = hl.vars("x y c")
        grey = 298 * (hl.i32(self.luma[x, y]) - 16) + 128
        u, v = (hl.i32(self.chroma[x / 2, y / 2, plane]) - 128 for plane in (0, 1))
        colours = [grey + 409 * v, grey - 100 * u - 208 * v, grey + 516 * u]
        self.output[x, y, c] = hl.u8(hl.clamp(hl.mux(c, colours) >> 8, 0, 255))
        self.output.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 16).parallel(y)


if __name__ == "__main__":
    hl.main()
