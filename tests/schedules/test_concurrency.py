"""atomic, parallel RVars, async_ and ring_buffer."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir import statements
from tests.helpers.pipelines import check, image, noise, same, x, xi, y, yi, yo
from tests.schedules.support import Blur, lowered, realized

ro, ri = hl.RVar("ro"), hl.RVar("ri")
MANY = 200_003  # Enough steps that updates which are not atomic would collide.


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.uint64, np.float32])
@pytest.mark.parametrize("lanes", [1, 8])
def test_atomic_histogram(dtype, lanes):
    a, r, f = noise(MANY, hi=3), hl.RDom([(0, MANY)]), hl.Func("f")
    type = hl.Buffer(np.zeros(1, dtype)).type()
    f[x] = hl.cast(type, 0)
    f[hl.clamp(image(a)[r], 0, 2)] += hl.cast(type, 1)
    f.update().atomic().split(r, ro, ri, 1000).parallel(ro).vectorize(ri, lanes)
    check(f, np.bincount(a), dtype)


def test_atomic_tuple():
    a, r, f = noise(MANY, np.uint32, hi=1000), hl.RDom([(0, MANY)]), hl.Func("f")
    value = image(a)[r]
    f[()] = (hl.u32(0), hl.u32(0), hl.u32(1))
    f[()] = (f[()][0] + value, hl.max(f[()][1], value), f[()][2] * (value | 1))
    f.update().atomic().parallel(r, 500)
    same(realized(f, []), np.array([a.sum(), a.max(), np.prod(a | 1, dtype=np.uint32)], np.uint32))


@pytest.mark.parametrize("combine", [hl.min, hl.max, lambda a, b: a - b, lambda a, b: a ^ b])
def test_atomic_vector_reduction_matches_the_serial_one(combine):
    def reduction():
        f, r = hl.Func("f"), hl.RDom([(0, 37)])
        f[x] = 50 + x
        f[x] = combine(f[x], image(noise(40))[x + r])
        return f, r

    f, r = reduction()
    f.update().atomic().vectorize(r, 8)
    same(f.realize([4]), reduction()[0].realize([4]))


def test_an_rvar_that_carries_no_dependence_needs_no_atomic():
    a, r, f = noise((6, 19)), hl.RDom([(0, 19), (1, 5)]), hl.Func("f")
    f[x, y] = image(a)[x, y]
    f[r.x, r.y] += f[r.x, r.y - 1]
    f.update().split(r.x, ro, ri, 4).reorder(ri, r.y, ro).vectorize(ri).parallel(ro)
    check(f, a.cumsum(0), np.int32)


def test_allow_race_conditions_trusts_a_permutation():
    order = np.random.RandomState(0).permutation(50).astype(np.int32)
    r, f = hl.RDom([(0, 50)]), hl.Func("f")
    f[x] = -1
    f[hl.clamp(image(order)[r], 0, 49)] = r
    f.update().allow_race_conditions().vectorize(r, 4).parallel(r)
    check(f, np.argsort(order), np.int32)


ASYNC = {
    "root": lambda rows, out: rows.compute_root(),
    "sliding": lambda rows, out: rows.store_root().compute_at(out, y),
    "folded": lambda rows, out: rows.store_root().compute_at(out, y).fold_storage(y, 8),
    "in threads": lambda rows, out: rows.store_at(
        out.split(y, yo, yi, 4).parallel(yo), yo
    ).compute_at(out, yi),
    "ring": lambda rows, out: (
        rows.compute_at(out.tile(x, y, xi, yi, 4, 4), x).hoist_storage(out, y).ring_buffer(2)
    ),
    "ring over two loops": lambda rows, out: (
        rows.compute_at(out.tile(x, y, xi, yi, 4, 4), x).hoist_storage_root().ring_buffer(3)
    ),
}


@pytest.mark.parametrize("name", ASYNC)
def test_async_producer(name):
    blur = Blur()
    ASYNC[name](blur.rows, blur.out).async_()
    blur.check()
    body = statements.walk(lowered(blur.out).body)
    assert any(isinstance(statement, statements.Spawn) for statement in body)


def test_ring_buffer_needs_hoisted_storage():
    blur = Blur()
    blur.rows.compute_at(blur.out, y).async_().ring_buffer(2)
    with pytest.raises(hl.HalideError, match=r"(?s)test_concurrency.py:\d+.*hoist_storage"):
        blur.run(4, 4)
