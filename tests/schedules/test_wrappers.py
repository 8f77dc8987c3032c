"""in_ and clone_in."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import check, x, xi, y, yi
from tests.schedules.support import Blur, events, loop_nest, stores


def diamond():
    """p, which has an update, is read by g and by h."""
    p, g, h, f = hl.funcs("p g h f")
    p[x] = x
    p[x] *= p[x]
    g[x] = p[x + 10]
    h[x] = p[x - 10]
    f[x] = g[x] - 2 * h[x]
    for func in (p, g, h):
        func.compute_root()
    X = np.arange(3)
    return p, g, h, lambda: check(f, (X + 10) ** 2 - 2 * (X - 10) ** 2, np.int32)


def sites(*ranges):
    return [(i,) for each in ranges for i in each]


def test_a_wrapper_copies_only_what_its_consumer_reads(capfd):
    p, g, _, run = diamond()
    p.in_(g).compute_root().trace_stores()
    run()
    assert stores(capfd, "p_in_g") == sites(range(10, 13))


def test_a_wrapper_can_serve_several_consumers(capfd):
    p, g, h, run = diamond()
    p.in_([g, h]).compute_root().trace_stores()
    run()
    assert stores(capfd, "p_in_g") == sites(range(-10, 13))


def test_the_global_wrapper_serves_consumers_that_have_no_other(capfd):
    p, g, _, run = diamond()
    p.in_(g).compute_root()
    p.in_().compute_root().trace_stores()
    run()
    assert stores(capfd, "p_global_wrapper") == sites(range(-10, -7))


def test_a_clone_computes_its_own_values_with_its_own_schedule(capfd):
    p, g, _, run = diamond()
    p.clone_in(g).compute_at(g, x).trace_stores().update().unroll(x, 2)
    p.trace_stores()
    run()
    written = [(name, site) for kind, name, site in events(capfd) if kind == "Store"]
    assert [site for name, site in written if name == "p"] == sites(range(-10, -7)) * 2
    assert [i for name, (i,) in written if name == "p_clone_in_g"] == [10, 10, 11, 11, 12, 12]


def test_wrappers_of_an_image_can_be_chained():
    blur = Blur()
    blur.out.tile(x, y, xi, yi, 8, 4)
    staged = blur.source.in_().compute_at(blur.out, y).vectorize(hl._0, 4)
    transposed = staged.in_(blur.rows).compute_at(blur.out, x).reorder_storage(hl._1, hl._0)
    produced = [line for line in loop_nest(blur.out) if line.startswith("produce")]
    assert produced == ["produce out", f"produce {staged.name()}", f"produce {transposed.name()}"]
    blur.check()


def test_a_wrapper_of_a_tuple():
    pair, f = hl.funcs("pair f")
    pair[x] = (x, hl.f32(x) / 2)
    f[x] = pair[x][0] + pair[x + 1][1]
    pair.in_(f).compute_root().vectorize(x, 4)
    check(f, np.arange(5) + np.arange(1, 6) / 2, np.float32)


def test_copy_to_host_stores_the_wrapper():
    blur = Blur()
    staged = blur.source.in_().copy_to_host()
    assert f"produce {staged.name()}" in loop_nest(blur.out)
    blur.check()


def test_a_consumer_that_does_not_read_the_func_is_refused():
    blur = Blur()
    blur.source.in_(blur.out).compute_root()
    with pytest.raises(hl.HalideError, match=r"test_wrappers.py:\d+: out does not call source"):
        blur.run(4, 4)
