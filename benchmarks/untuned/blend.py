"""Blends two images along a soft mask, level by level of their Laplacian pyramids."""

import halogen_build as hl


@hl.generator(name="blend")
class Blend:
    first = hl.InputBuffer(hl.Float(32), 2)
    second = hl.InputBuffer(hl.Float(32), 2)
    mask = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")

        def stored(value):
            func = hl.Func()
            func[x, y] = value
            return func.compute_root().vectorize(x, 8).parallel(y)

        def smaller(f):
            taps = list(zip((-1, 0, 1, 2), (0.125, 0.375, 0.375, 0.125), strict=True))
            rows = hl.Func()
            rows[x, y] = sum(weight * f[x, 2 * y + d] for d, weight in taps)
            return stored(sum(weight * rows[2 * x + d, y] for d, weight in taps))

        def larger(f):
            rows = [
                hl.lerp(f[x / 2, (y + j) / 2], f[(x + 1) / 2, (y + j) / 2], 0.5) for j in (0, 1)
            ]
            return hl.lerp(*rows, 0.5)

        def blended(images, levels):
            a, b, mask = images
            if levels == 0:
                return hl.lerp(a[x, y], b[x, y], mask[x, y])
            coarse = [smaller(each) for each in images]
            detail = hl.lerp(a[x, y] - larger(coarse[0]), b[x, y] - larger(coarse[1]), mask[x, y])
            return detail + larger(stored(blended(coarse, levels - 1)))

        inputs = self.first, self.second, self.mask
        self.output[x, y] = blended([hl.BoundaryConditions.repeat_edge(i) for i in inputs], 3)
        self.output.vectorize(x, 8).parallel(y)


if __name__ == "__main__":
    hl.main()
