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

        if self.target().has_gpu_feature():
            # A thread keeps 4x4 sums in registers, while its block brings 16 values of k at a time
            # into shared memory.
            xi, yi, lane, row = hl.vars("xi yi lane row")
            ko, ki = hl.RVar("ko"), hl.RVar("ki")
            guard = hl.TailStrategy.GuardWithIf
            for stage in (output, product, product.update()):
                stage.tile(x, y, lane, row, 4, 4, guard).vectorize(lane).unroll(row)
            output.gpu_tile(x, y, xi, yi, 16, 16, guard)
            product.compute_at(output, x).gpu_threads(x, y)
            product.update().split(k.x, ko, ki, 16).reorder(lane, row, ki, x, y, ko)
            product.update().gpu_threads(x, y)
            left, right = (each.in_().compute_at(product, ko) for each in (self.left, self.right))
            left.split(hl._1, hl._1, yi, 16).unroll(hl._1).gpu_threads(hl._0, yi)
            right.vectorize(hl._0, 4).gpu_threads(hl._0, hl._1)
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
