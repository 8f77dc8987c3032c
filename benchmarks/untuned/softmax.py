"""The softmax of each row."""

import halogen_build as hl


@hl.generator(name="softmax")
class Softmax:
    image = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        r = hl.RDom([(0, self.image.width())])
        largest, powers, total = hl.funcs("largest powers total")
        largest[y] = hl.maximum(self.image[r.x, y])
        powers[x, y] = hl.exp(self.image[x, y] - largest[y])
        total[y] += powers[r.x, y]
        self.output[x, y] = powers[x, y] / total[y]

        self.output.vectorize(x, 8).parallel(y)
        for stage in (largest, powers, total):
            stage.compute_at(self.output, y)
        powers.vectorize(x, 8)
        total.update().atomic().vectorize(r.x, 8)


if __name__ == "__main__":
    hl.main()
