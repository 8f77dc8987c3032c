"""Multiply every channel of an 8-bit image by a gain, in the typed class style."""

import halogen_build as hl


class Brighten(hl.Generator, name="brighten"):
    strip_height = hl.GeneratorParam(32)
    image = hl.Input(hl.UInt(8), 3, estimate=(1920, 1080, 3))
    gain = hl.Input(hl.Float(32), estimate=1.5)
    output = hl.Output(hl.UInt(8), 3, estimate=(1920, 1080, 3))

    def generate(self) -> None:
        x, y, c = self.xyc = hl.vars("x y c")
        self.output[x, y, c] = hl.u8_sat(self.image[x, y, c] * self.gain + 0.5)

    def schedule(self) -> None:
        x, y, c = self.xyc
        if self.target().has_gpu_feature():
            xi, yi = hl.vars("xi yi")
            self.output.vectorize(x, 8).gpu_tile(x, y, xi, yi, 16, 8).gpu_blocks(c)
            return
        lanes = self.natural_vector_size(hl.UInt(8))
        self.output.reorder(x, c, y).vectorize(x, lanes).parallel(y, self.strip_height)


if __name__ == "__main__":
    hl.main()
