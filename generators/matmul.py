"""The matrix product left @ right. Dimension 0 is the column, so the matrices are row-major."""

import halogen_build as hl


@hl.generator(name="matmul")
class Matmul:
    left = hl.InputBuffer(hl.Float(32), 2)
    right = hl.InputBuffer(hl.Float(32), 2)
    output = hl.OutputBuffer(hl.Float(32), 2)

    def generate(self):
        x, y = hl.vars("x y")
        output = self.output

        product = hl.Func("product")
        k = hl.RDom([(self.left.dim(0).min(), self.left.dim(0).extent())], "k")
        product[x, y] += self.left[k.x, y] * self.right[x, k.x]
        output[x, y] = product[x, y]

        self.left.set_estimates([(0, 256), (0, 1080)])
        self.right.set_estimates([(0, 1920), (0, 256)])
        output.set_estimates([(0, 1920), (0, 1080)])
        if self.using_autoscheduler():
            return

        # A block of the product stays in registers while k runs over a packed panel of right.
        xo, yo, xi, yi = hl.vars("xo yo xi yi")
        lanes = self.natural_vector_size(hl.Float(32))
        vectors = 4 if lanes == 16 else 3
        output.tile(x, y, xo, yo, xi, yi, vectors * lanes, 4).reorder(xi, yi, yo, xo).parallel(xo)
        output.vectorize(xi, lanes).unroll(xi).unroll(yi)
        product.compute_at(output, yo).vectorize(x, lanes).unroll(x).unroll(y)
        product.update().reorder(x, y, k.x).vectorize(x, lanes).unroll(x).unroll(y)
        self.right.in_().compute_at(output, xo).vectorize(hl._0, lanes).unroll(hl._0)


if __name__ == "__main__":
    hl.main()
