"""Edge-aware detail enhancement: the fast local Laplacian filter of Aubry et al. (2014).

The image is remapped around a few fixed shades. Each coefficient of the output's Laplacian pyramid
is interpolated between the pyramids of the two shades nearest to the local mean.
"""

import halogen_build as hl

x, y, shade = hl.vars("x y shade")


def shrink(fine, name, *rest):
    """Half the size, through a 1 3 3 1 filter."""

    def taps(at):
        return (at(-1) + 3 * (at(0) + at(1)) + at(2)) / 8

    columns, coarse = hl.funcs(f"{name}_columns {name}")
    columns[(x, y, *rest)] = taps(lambda d: fine[(x, 2 * y + d, *rest)])
    coarse[(x, y, *rest)] = taps(lambda d: columns[(2 * x + d, y, *rest)])
    return columns, coarse


def grow(coarse, *rest):
    """The value at x, y of coarse at twice its size, by linear interpolation."""

    def between(at, i):
        return hl.lerp(at((i - 1) / 2), at((i + 1) / 2), 0.75 - 0.5 * (i % 2))

    return between(lambda row: between(lambda column: coarse[(column, row, *rest)], x), y)


@hl.generator(name="local_laplacian")
class LocalLaplacian:
    levels = hl.GeneratorParam(6)
    shades = hl.GeneratorParam(8)

    image = hl.InputBuffer(hl.UInt(8), 2)
    boost = hl.InputScalar(hl.Float(32))  # 0 changes nothing; 1 doubles the finest detail.
    output = hl.OutputBuffer(hl.UInt(8), 2)

    def generate(self):
        output = self.output
        spacing = 255 / (self.shades - 1)

        remap, padded, grey, remapped = hl.funcs("remap padded grey remapped")
        detail = x - shade * spacing
        remap[x, shade] = x + self.boost * detail * hl.exp(detail * detail * (-0.5 / spacing**2))
        padded[x, y] = hl.BoundaryConditions.repeat_edge(self.image)[x, y]
        grey[x, y] = hl.f32(padded[x, y])
        remapped[x, y, shade] = remap[hl.i32(padded[x, y]), shade]

        means, versions, passes = [grey], [remapped], []
        for level in range(1, self.levels):
            passes.append(shrink(means[-1], f"mean_{level}"))
            means.append(passes[-1][1])
            passes.append(shrink(versions[-1], f"version_{level}", shade))
            versions.append(passes[-1][1])

        def coefficient(level, index):
            value = versions[level][x, y, index]
            return value if level == self.levels - 1 else value - grow(versions[level + 1], index)

        rebuilt = [hl.Func(f"rebuilt_{level}") for level in range(self.levels)]
        for level in reversed(range(self.levels)):
            position = means[level][x, y] / spacing
            below = hl.clamp(hl.i32(position), 0, self.shades - 2)
            band = hl.lerp(
                coefficient(level, below), coefficient(level, below + 1), position - below
            )
            if level < self.levels - 1:
                band += grow(rebuilt[level + 1])
            rebuilt[level][x, y] = band
        output[x, y] = hl.u8_sat(rebuilt[0][x, y] + 0.5)

        self.image.set_estimates([(0, 1920), (0, 1080)])
        output.set_estimates([(0, 1920), (0, 1080)])
        self.boost.set_estimate(1.0)
        if self.using_autoscheduler():
            return

        if self.target().has_gpu_feature():
            xi, yi = hl.vars("xi yi")
            remap.compute_root().gpu_tile(x, xi, 128).gpu_blocks(shade)
            for stage in (padded, *means[1:], *versions[1:], *rebuilt[1:], output):
                stage.compute_root().gpu_tile(x, y, xi, yi, 16, 8)
            for version in versions[1:]:
                version.gpu_blocks(shade)
            return

        yo, yi = hl.vars("yo yi")
        lanes = self.natural_vector_size(hl.Float(32))
        remap.compute_root().vectorize(x, lanes)
        padded.compute_root().vectorize(x, 4 * lanes).parallel(y, 32)
        for columns, coarse in passes:
            coarse.compute_root().split(y, yo, yi, 16).vectorize(x, lanes).parallel(yo)
            columns.store_at(coarse, yo).compute_at(coarse, yi).vectorize(x, lanes)
        for version in versions[1:]:
            version.reorder(x, yi, shade, yo)
        # Shrinking reads each row of lookups twice, so it gets a stored copy of its own.
        looked_up = remapped.in_(passes[1][0])
        looked_up.store_at(versions[1], shade).compute_at(versions[1], yi).vectorize(x, lanes)
        for stage in rebuilt[2:]:
            stage.compute_root().vectorize(x, lanes)
        output.split(y, yo, yi, 64).vectorize(x, lanes).parallel(yo)
        rebuilt[1].store_at(output, yo).compute_at(output, yi).vectorize(x, lanes)


if __name__ == "__main__":
    hl.main()
