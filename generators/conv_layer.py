"""One layer of a convolutional network: a 3x3 convolution with no padding, a bias and a ReLU."""

import halogen_build as hl


@hl.generator(name="conv_layer")
class ConvLayer:
    inputs = hl.GeneratorParam(32)  # Channels.
    outputs = hl.GeneratorParam(64)

    image = hl.InputBuffer(hl.Float(32), 3)  # Channel, x, y.
    weights = hl.InputBuffer(hl.Float(32), 4)  # Output channel, input channel, x, y.
    bias = hl.InputBuffer(hl.Float(32), 1)
    output = hl.OutputBuffer(hl.Float(32), 3)

    def generate(self):
        c, x, y = hl.vars("c x y")
        output = self.output
        output.output_buffer().dim(0).set_bounds(0, self.outputs)

        total = hl.Func("total")
        r = hl.RDom([(0, self.inputs), (0, 3), (0, 3)], "r")
        total[c, x, y] = self.bias[c]
        total[c, x, y] += self.weights[c, r.x, r.y, r.z] * self.image[r.x, x + r.y, y + r.z]
        output[c, x, y] = hl.max(total[c, x, y], 0.0)

        self.image.set_estimates([(0, self.inputs), (0, 242), (0, 137)])
        self.weights.set_estimates([(0, self.outputs), (0, self.inputs), (0, 3), (0, 3)])
        self.bias.set_estimates([(0, self.outputs)])
        output.set_estimates([(0, self.outputs), (0, 240), (0, 135)])
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            # A thread keeps four channels of four pixels in registers.
            ct, xt, ci, xi = hl.vars("ct xt ci xi")
            output.tile(c, x, ci, xi, 4, 4).vectorize(ci).unroll(xi)
            output.gpu_tile(c, x, ct, xt, 16, 8).gpu_blocks(y)
            total.compute_at(output, ct).vectorize(c).unroll(x)
            total.update().reorder(c, x, r.x, r.y, r.z).vectorize(c).unroll(x)
            return

        # A block of channels by pixels stays in registers for the whole sum.
        co, xo, ci, xi = hl.vars("co xo ci xi")
        lanes = self.natural_vector_size(hl.Float(32))
        vectors = 4 if lanes == 16 else 2
        output.tile(c, x, co, xo, ci, xi, vectors * lanes, 6).reorder(ci, xi, xo, co).parallel(y)
        output.vectorize(ci, lanes).unroll(ci).unroll(xi)
        total.compute_at(output, xo).vectorize(c, lanes).unroll(c).unroll(x)
        total.update().reorder(c, x, r.x, r.y, r.z).vectorize(c, lanes).unroll(c).unroll(x)


if __name__ == "__main__":
    hl.main()
