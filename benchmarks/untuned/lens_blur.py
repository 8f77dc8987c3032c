"""The mean of a disc whose radius is given at run time, on 16-bit samples."""

import halogen_build as hl


@hl.generator(name="lens_blur")
class LensBlur:
    image = hl.InputBuffer(hl.UInt(16), 2)
    radius = hl.InputScalar(hl.Int(32))
    output = hl.OutputBuffer(hl.UInt(16), 2)

    def generate(self):
        x, y = hl.vars("x y")
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        r = hl.RDom([(-self.radius, 2 * self.radius + 1)] * 2)
        r.where(r.x * r.x + r.y * r.y <= self.radius * self.radius)
        area, total = hl.funcs("area total")
        area[()] = hl.sum(hl.f32(r.x <= self.radius))
        total[x, y] += hl.u32(edge[x + r.x, y + r.y])
        self.output[x, y] = hl.u16(total[x, y] / area[()] + 0.5)

        area.compute_root()
        self.output.vectorize(x, 16).parallel(y)
        total.compute_at(self.output, x).vectorize(x).update().vectorize(x)


if __name__ == "__main__":
    hl.main()
