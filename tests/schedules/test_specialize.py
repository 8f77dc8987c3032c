"""specialize and specialize_fail."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import check, scalar, x, xi, y, yi
from tests.schedules.support import Blur, points, stores


def test_the_first_true_condition_chooses_the_loops(capfd):
    mode, f = hl.Param(hl.Int(32)), hl.Func("f")
    f[x, y] = x + y
    f.specialize(mode > 5).reorder(y, x)
    f.specialize(mode > 0).specialize(mode % 2 == 0).tile(x, y, xi, yi, 2, 2)
    f.trace_stores()
    by_rows = points(range(3), range(2))
    by_tiles = [*points([0, 1], [0, 1]), *points([2], [0, 1])]
    for value, order in ((6, sorted(by_rows)), (4, by_tiles), (3, by_rows), (-2, by_rows)):
        mode.set(value)
        f.realize([3, 2])
        assert stores(capfd, "f") == order


def test_each_branch_places_the_producer_in_its_own_loops():
    blur = Blur()
    blur.out.specialize(blur.source.width() > 9).tile(x, y, xi, yi, 8, 2).vectorize(xi)
    blur.out.specialize(blur.source.height() > 6).reorder(y, x).parallel(x)
    blur.rows.compute_at(blur.out, x).specialize(blur.source.width() > 3).vectorize(x, 4)
    blur.check()


def test_an_update_is_specialized_on_its_own():
    count, f = hl.Param(hl.Int(32)), hl.Func("f")
    r = hl.RDom([(0, count)])
    f[x] = x
    f[x] = f[x] * 2 + r
    f.update().specialize(count == 3).unroll(r).vectorize(x, 4)
    for value in (0, 2, 3, 4):
        count.set(value)
        want = np.arange(7)
        for step in range(value):
            want = want * 2 + step
        check(f, want, np.int32)


def test_specialize_fail_stops_the_pipeline_with_its_message():
    mode, f = scalar(hl.Int(32), 1), hl.Func("f")
    f[x] = x * mode
    f.specialize(mode == 1).vectorize(x, 4)
    f.specialize_fail("only mode 1 is 100% supported")
    check(f, np.arange(5), np.int32)
    mode.set(2)
    with pytest.raises(hl.HalideError, match="only mode 1 is 100% supported"):
        f.realize([5])
