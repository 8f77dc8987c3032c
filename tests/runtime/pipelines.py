"""Pipelines that between them use every kind of storage, and that let arguments drive sizes.

Each yields its outputs and then schedules them, so it can also be built with no schedule.
"""

from types import SimpleNamespace

import halogen_build as hl
from benchmarks.operands import result, source
from tests.helpers.pipelines import c, t, x, xi, xo, y, yi, yo

WIDE, TALL = range(37), range(19)
PLANE = {"image": source("int32", WIDE, TALL), "n": 4, "m": 3}
USUAL = {**PLANE, "out": result("int32", WIDE, TALL)}
HEAP = hl.MemoryType.Heap  # Small tiles would otherwise be on the stack.
PIPELINES = {}


def pipeline(shapes=USUAL, scans=False):
    """The work of one that scans grows with its inputs, and not just with its outputs."""

    def register(define):
        PIPELINES[define.__name__] = SimpleNamespace(define=define, shapes=shapes, scans=scans)

    return register


def stencils(image, count):
    """A chain of Funcs, each of which reads the last along both axes."""
    chain = [hl.BoundaryConditions.repeat_edge(image)]
    for i in range(count):
        last, func = chain[-1], hl.Func(f"stage{i}")
        func[x, y] = last[x - 1, y + 1] + 3 * last[x + 1, y - 1]
        chain.append(func)
    return chain[1:]


@pipeline()
def nested(image, n, m):
    whole, strip, row, out = stencils(image, 4)
    yield [out]
    out.split(y, yo, yi, 8).parallel(yo).parallel(yi).vectorize(x, 8)
    whole.compute_root().parallel(y).vectorize(x, 8)
    strip.compute_at(out, yo).parallel(y).store_in(HEAP)
    row.compute_at(out, yi).store_in(HEAP)


@pipeline()
def folded(image, n, m):
    window, out = stencils(image, 2)
    yield [out]
    out.split(y, yo, yi, 4 * m).parallel(yo).vectorize(x, 8)
    window.store_at(out, yo).compute_at(out, yi).fold_storage(y, n).store_in(HEAP).vectorize(x, 8)


@pipeline(scans=True)
def memoized(image, n, m):
    (sums,), (table, out) = stencils(image, 1), hl.funcs("table out")
    table[x] = x * n
    out[x, y] = sums[x, y] + table[sums[x, y] % m]
    yield [out]
    table.compute_root().memoize()
    sums.compute_at(out, y).memoize().store_in(HEAP)
    out.parallel(y)


@pipeline()
def asynchronous(image, n, m):
    whole, tile, out = stencils(image, 3)
    yield [out]
    out.tile(x, y, xo, yo, xi, yi, 16, 8).parallel(yo)
    whole.compute_root().parallel(y).async_()
    tile.compute_at(out, xo).hoist_storage(out, yo).ring_buffer(m).async_().store_in(HEAP)


@pipeline()
def external(image, n, m):
    (sums,), (shifted, out) = stencils(image, 1), hl.funcs("shifted out")
    shifted.define_extern("shift_rows", [sums.compute_root(), n], hl.Int(32), [x, y])
    out[x, y] = shifted.compute_root()[x, y] + shifted[x + 1, y]
    yield [out]
    out.split(y, yo, yi, 8).parallel(yo)
    shifted.compute_at(out, yo).store_in(HEAP)
    sums.compute_at(out, yo).parallel(y)


@pipeline(scans=True)
def on_gpu(image, n, m):
    first, on_host, last, out = stencils(image, 4)
    yield [out]
    on_host.compute_root()
    for each in (first.compute_root(), last.compute_root(), out):
        each.gpu_tile(x, y, xi, yi, 8, 4)


@pipeline()
def sized_by_scalars(image, n, m):
    aligned, bounded, out = stencils(image, 3)
    yield [out]
    out.tile(x, y, xo, yo, xi, yi, 4 * n, m).vectorize(xi, 8).prefetch(aligned, yo, yo, n)
    aligned.compute_root().align_bounds(x, n).align_storage(x, m).vectorize(x, 8)
    bounded.compute_at(out, xo).bound_storage(y, m + 2).split(y, yo, yi, n, hl.TailStrategy.RoundUp)


@pipeline({**USUAL, "image": source("int32", range(-2, 40), range(-2, 60))})
def rescaled(image, n, m):
    doubled, out = hl.funcs("doubled out")
    doubled[x, y] = 2 * image[(3 * x + n) / 4, y * m]
    out[x, y] = doubled[(5 * x + 1) / 7, y] + image[(x + y) % 7, (x - y + 20) / 2]
    yield [out]
    out.vectorize(x, 8)
    doubled.compute_root().vectorize(x, 8)


@pipeline({**USUAL, "image": source("int32", range(500), range(900))})
def multiplied(image, n, m):
    out = hl.Func("out")
    out[x, y] = image[x * n * m, x * y + n * m] + image[hl.clamp(x * y * n * m, 0, 9), 0]
    yield [out]
    out.vectorize(x, 8)


@pipeline()
def wrapped(image, n, m):
    edges, out = hl.BoundaryConditions, hl.Func("out")
    mirror, tiles = edges.mirror_interior(image), edges.repeat_image(image)
    padded = edges.constant_exterior(image, 7)
    out[x, y] = mirror[x + n, y] + tiles[2 * x, y - m] + padded[m - x, y + x]
    yield [out]
    out.vectorize(x, 8)
    mirror.compute_at(out, y).vectorize(mirror.args()[0], 8)


@pipeline()
def displaced(image, n, m):
    (sums,), out = stencils(image, 1), hl.Func("out")
    step = hl.clamp(image[x, y], -m, m)
    out[x, y] = sums[x + step, y] + sums[(x + hl.u8(image[x, y]) + n) / 2, y]
    yield [out]
    out.vectorize(x, 8)
    sums.compute_root()


@pipeline({**USUAL, "n": 0.75, "m": 1.5})
def zoomed(image, n, m):
    (sums,), out = stencils(image, 1), hl.Func("out")
    left, top = hl.i32(x * n), hl.i32(y / m)
    out[x, y] = sums[left + 1, top] + sums[hl.clamp(left + 2, 0, 30), hl.clamp(top - 1, 0, 9)]
    yield [out]
    out.vectorize(x, 8)
    sums.compute_root().vectorize(x, 8)


@pipeline({**PLANE, "out": result("int32", range(-2, 9)), "total": result("int32")}, scans=True)
def binned(image, n, m):
    across, down = image.dim(0), image.dim(1)
    r = hl.RDom([(across.min(), across.extent()), (down.min(), down.extent())])
    r.where(r.x + r.y != m)
    bins, out, total = hl.funcs("bins out total")
    bins[x] = 0, 0
    place = image[r.x, r.y] % n
    bins[place] = bins[place][0] + 1, bins[place][1] + r.x
    out[x] = bins.compute_root()[x][0] + bins[x][1]
    total[()] = bins[m][0]
    yield [out, total]
    bins.update().atomic().parallel(r.y)


@pipeline({**USUAL, "image": source("int32", range(-4, 60), range(-4, 30))}, scans=True)
def steered(image, n, m):
    r, out = hl.RDom([(0, image[0, 0] % 4)]), hl.Func("out")
    out[x, y] = hl.sum(image[x + r + image[1, 0] % n, y + hl.clamp(image[m, 1], 0, 2)])
    yield [out]
    out.vectorize(x, 8)


_VOLUME = range(9), range(4), range(3), range(2)


@pipeline(
    {
        "image": source("int32", *_VOLUME),
        "n": 2,
        "m": 1,
        "first": result("int32", *_VOLUME),
        "second": result("uint8", *_VOLUME),
    }
)
def volume(image, n, m):
    edge, (cube, out) = hl.BoundaryConditions.repeat_edge(image), hl.funcs("cube out")
    cube[x, y, c, t] = edge[x, y, c, t] + 1
    value = cube[x * n, y * n, c * m, t * m] + cube[x, y, c, t]
    out[x, y, c, t] = value, hl.u8(value)
    yield [out]
    cube.compute_root().reorder_storage(c, x, y, t)
    out.fuse(c, t, yo).parallel(yo).vectorize(x, 4)
