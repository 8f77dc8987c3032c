"""Labels each interleaved pixel with the nearest colour of a palette."""

import halogen_build as hl


@hl.generator(name="palette")
class Palette:
    image = hl.InputBuffer(hl.UInt(8), 3)
    colours = hl.InputBuffer(hl.UInt(8), 2)  # Channel, then number.
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        x, y = hl.vars("x y")
        self.image.dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3)
        r = hl.RDom([(0, self.colours.dim(1).extent())])
        gaps = [hl.i32(self.image[x, y, c]) - self.colours[c, r.x] for c in range(3)]
        self.output[x, y] = hl.u8(hl.argmin(sum(gap * gap for gap in gaps))[0])
        self.output.vectorize(x, 16).parallel(y, 8)


if __name__ == "__main__":
    hl.main()
