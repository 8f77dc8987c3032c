"""Reinhard's global tone mapping, scaled by the image's log-average luminance, with a gamma."""

import halogen_build as hl


@hl.generator(name="tone_map")
class ToneMap:
    image = hl.InputBuffer(hl.Float(32), 3)
    output = hl.OutputBuffer(hl.UInt(8), 3)

    def generate(self):
        x, y, c = hl.vars("x y c")
        image = self.image
        luminance, row_totals, key = hl.funcs("luminance row_totals key")
        luminance[x, y] = 0.27 * image[x, y, 0] + 0.67 * image[x, y, 1] + 0.06 * image[x, y, 2]
        across, down = hl.RDom([(0, image.width())]), hl.RDom([(0, image.height())])
        row_totals[y] += hl.log(luminance[across.x, y] + 1e-4)
        key[()] = 0.18 / hl.exp(hl.sum(row_totals[down.x]) / (image.width() * image.height()))
        gain = key[()] / (1 + key[()] * luminance[x, y])
        self.output[x, y, c] = hl.u8_sat(255 * hl.pow(image[x, y, c] * gain, 1 / 2.2) + 0.5)

        row_totals.compute_root().update().atomic().vectorize(across.x, 8).parallel(y)
        key.compute_root()
        self.output.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 8).parallel(y)


if __name__ == "__main__":
    hl.main()
