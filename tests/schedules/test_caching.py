"""memoize and prefetch."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir import statements
from tests.helpers.pipelines import check, image, noise, scalar, x, y
from tests.schedules.support import Blur, events, lowered, stores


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


@pytest.mark.parametrize("source_of", [hl.Buffer, image])
def test_the_pixels_that_a_memoized_func_reads_are_in_its_key(source_of, capfd):
    a = noise((3, 4), np.uint8)
    table, f = hl.funcs("table f")
    table[x, y] = source_of(a)[x, y] / 2
    f[x, y] = table[x, y]
    table.compute_root().memoize().trace_stores()
    for last_pixel, computed in [(8, 12), (8, 0), (20, 12), (8, 0)]:
        a[-1, -1] = last_pixel
        check(f, a // 2)
        assert len(stores(capfd, "table")) == computed


def test_a_tag_stands_for_the_pixels():
    a, version = noise(4), scalar(hl.Int(32), 0)
    table, f = hl.funcs("table f")
    table[x] = hl.memoize_tag(image(a)[x], version)
    f[x] = table[x]
    table.compute_root().memoize()
    first = a.copy()
    check(f, first)
    a += 1
    check(f, first)
    version.set(1)
    check(f, a)


def test_a_hit_skips_the_producers_that_nothing_else_reads(capfd):
    private, shared, table, f = hl.funcs("private shared table f")
    private[x] = x + 1
    shared[x] = x * 5
    table[x] = private[x] * shared[x]
    f[x] = table[x] - shared[x]
    for producer in (private, shared):
        producer.compute_root().trace_stores()
    table.compute_root().memoize()
    for computed in (["private", "shared"], ["shared"]):
        check(f, 5 * np.arange(3) ** 2, np.int32)
        assert sorted({name for kind, name, _ in events(capfd) if kind == "Store"}) == computed


def test_a_memoized_func_may_be_folded():
    table, f = hl.funcs("table f")
    table[x] = x * 7
    f[x] = table[x]
    table.compute_root().memoize().fold_storage(x, 4)
    for _ in range(2):
        check(f, np.arange(3, 6) * 7, np.int32, mins=[3])
        check(f, np.arange(9, 13) * 7, np.int32, mins=[9])


def prefetches(func):
    return [s for s in statements.walk(lowered(func).body) if isinstance(s, statements.Prefetch)]


@pytest.mark.parametrize("strategy", hl.PrefetchBoundStrategy)
@pytest.mark.parametrize("of_image", [True, False])
def test_prefetch(strategy, of_image, literal):
    blur = Blur()
    blur.rows.compute_root()
    assert not prefetches(blur.out)
    if of_image:
        blur.rows.prefetch(blur.source, y, y, 2, strategy)
    else:
        blur.out.vectorize(x, 4).prefetch(blur.rows, x, y, 1000, strategy)
    assert prefetches(blur.out)
    blur.check()
