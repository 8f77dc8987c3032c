"""Grades planar 8-bit pixels through a 17x17x17 table, with trilinear interpolation."""

import halogen_build as hl


@hl.generator(name="colour_cube")
class ColourCube:
    image = hl.InputBuffer(hl.UInt(8), 3)
    cube = hl.InputBuffer(hl.Float(32), 4)  # Channel, red, green, blue.
    output = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(self):
        x, y, c = hl.vars("x y c")

        def sample(*cell):
            if len(cell) == 3:
                return self.cube[(c, *cell)]
            value = hl.i32(self.image[x, y, len(cell)])
            ends = (sample(*cell, value / 16 + d) for d in (0, 1))
            return hl.lerp(*ends, value % 16 / 16.0)

        self.output[x, y, c] = hl.u8_sat(255 * sample() + 0.5)
        self.output.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 8).parallel(y)


if __name__ == "__main__":
    hl.main()
