"""A starting value and the sum into it, made in one pass."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.statements import For
from tests.helpers.pipelines import check, grid, image, noise, same, scalar, x, xi, xo, y
from tests.optimisations.trials import AVX2, BASELINE, HOST, I32, Code, agrees, source, trials


def summed(taps, is_stored=False):
    r, given, f, g = hl.RDom([(0, taps)]), source(I32), hl.Func(), hl.Func()
    g[x, y] = given[x, y], x
    g[x, y] = g[x, y][1] + given[x + r, y], g[x, y][0]
    if not is_stored:
        return g
    f[x, y] = g[x, y - 1][0] + g[x + 1, y + 1][1]
    g.store_root().compute_at(f, y).store_in(hl.MemoryType.Heap)
    return f


def partly_summed(condition):
    """Some points take no step at all, and still need their starting value."""
    r, f = hl.RDom([(0, 140)]), hl.Func()
    r.where({"x": x > r + 3, "y": y % 2 == 0, "never": r > y + 500, "row": y < 3}[condition])
    f[x, y] = x - y
    f[x, y] += source(I32)[x + r, y]
    f.update().split(x, xo, xi, 8).reorder(xi, r, xo).vectorize(xi)
    return f


def test_a_short_sum_leaves_no_reduction_loop():
    assert not any(loop.carries_dependence for loop in Code(summed(3)).each(For))


def test_a_long_sum_and_its_start_share_their_loops():
    rows = [loop for loop in Code(summed(140)).each(For) if ".y" in loop.symbol.name]
    assert len(rows) == 1


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_sum_of_no_steps_is_its_starting_value(is_stored):
    steps, pixels = scalar(I32, 0), noise((3, 40))
    r, given, f, g = hl.RDom([(0, steps)]), image(pixels), hl.Func(), hl.Func()
    start = hl.Func()
    start[x, y] = given[x, y] + y
    g[x, y] = start[x, y]
    g[x, y] += given[x + r, y]
    f[x, y] = g[x, y]
    if is_stored:
        g.compute_at(f, y)
        start.compute_at(f, y)
    else:
        start.compute_root()
    for count in (0, 2, -1):
        steps.set(count)
        total = sum(pixels[:, k : k + 37] for k in range(count))
        check(f if is_stored else g, pixels[:, :37] + grid(37, 3)[1] + total, np.int32)


@pytest.mark.parametrize("taps", [3, 140])
def test_the_starting_value_may_be_read_in_place(taps):
    r, start, other, f = hl.RDom([(0, taps)]), source(I32), source(I32), hl.Func()
    f[x, y] = start[x, y] * 3
    f[x, y] += other[x, y + r]
    pixels, added = noise((5, 37)), noise((4 + taps, 37), seed=1)
    expected = pixels * 3 + sum(added[k : k + 5] for k in range(taps))
    f.compile_to_callable([start, other])(pixels, added, pixels)
    same(pixels, expected)


def test_what_a_long_sum_reads_may_not_be_its_output():
    r, given, f = hl.RDom([(0, 140)]), source(I32), hl.Func()
    f[x, y] = 0
    f[x, y] += given[x, y] * r
    pixels = noise((5, 37))
    with pytest.raises(hl.HalideError, match="overlap"):
        f.compile_to_callable([given])(pixels, pixels)


@trials(
    (summed, (3,), AVX2),
    (summed, (140,), BASELINE),
    (summed, (3, True), HOST),
    (summed, (140, True), AVX2),
    (partly_summed, ("x",), HOST),
    (partly_summed, ("y",), AVX2),
    (partly_summed, ("row",), BASELINE),
    (partly_summed, ("never",), HOST),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target)
