"""memoize and prefetch."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir import statements
from tests.helpers.pipelines import check, scalar, x, y
from tests.schedules.support import Blur, lowered, stores


def test_a_memoized_func_is_computed_once_for_each_key(capfd):
    gain, offset = scalar(hl.Int(32), 0), scalar(hl.Int(32), 0)
    table, f = hl.funcs("table f")
    table[x] = x * gain
    f[x] = table[x] + offset
    table.compute_root().memoize(hl.EvictionKey(7)).trace_stores()
    runs = [(2, 0, 4, 4), (2, 9, 4, 0), (3, 9, 4, 4), (2, 1, 4, 0), (2, 1, 5, 5)]
    for gain_value, offset_value, width, computed in runs:
        gain.set(gain_value)
        offset.set(offset_value)
        check(f, np.arange(width) * gain_value + offset_value, np.int32)
        assert len(stores(capfd, "table")) == computed


def test_funcs_with_the_same_name_do_not_share_entries():
    for step in (1, 2):
        table, f = hl.funcs("table f")
        table[x] = x * step
        f[x] = table[x]
        table.compute_root().memoize()
        check(f, np.arange(4) * step, np.int32)


def test_a_func_that_reads_an_image_cannot_be_memoized():
    blur = Blur()
    blur.rows.compute_root().memoize()
    with pytest.raises(hl.HalideError, match=r"(?s)test_caching.py:\d+: .*source.*memoize_tag"):
        blur.run(4, 4)


def prefetches(func):
    return [s for s in statements.walk(lowered(func).body) if isinstance(s, statements.Prefetch)]


@pytest.mark.parametrize("strategy", hl.PrefetchBoundStrategy)
@pytest.mark.parametrize("of_image", [True, False])
def test_prefetch(strategy, of_image):
    blur = Blur()
    blur.rows.compute_root()
    assert not prefetches(blur.out)
    if of_image:
        blur.rows.prefetch(blur.source, y, y, 2, strategy)
    else:
        blur.out.vectorize(x, 4).prefetch(blur.rows, x, y, 1000, strategy)
    assert prefetches(blur.out)
    blur.check()
