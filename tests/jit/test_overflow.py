"""Coordinates that overflow are refused on entry, and those that only come near it are not."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import noise, same, wrap, x

LARGEST = 2**31 - 1
OVERFLOWS = "arithmetic on coordinates would reach"


def compiled(subscript, scalar=None):
    """A function that gives image[subscript] at 20 coordinates, the image having 40."""
    image, n, f = hl.ImageParam(hl.Int(32), 1), hl.Param(scalar or hl.Int(32)), hl.Func()
    f[x] = image[subscript(image.dim(0), n)]
    run = f.vectorize(x, 8).compile_to_callable([image, n])

    def call(first, value, image_first):
        out = np.zeros(20, np.int32)
        run(wrap(np.arange(40, dtype=np.int32), [image_first]), value, wrap(out, [first]))
        return list(out)

    return call


def test_a_stencil_stops_one_short_of_the_ends():
    call = compiled(lambda dim, n: hl.clamp(x + n, dim.min(), dim.max()))
    assert call(LARGEST - 19, 0, LARGEST - 39) == list(range(20, 40))
    assert call(LARGEST - 20, 1, LARGEST - 39) == list(range(20, 40))
    assert call(-LARGEST, -1, -LARGEST - 1) == list(range(20))
    with pytest.raises(hl.HalideError, match=f"{OVERFLOWS} 2147483648, "):
        call(LARGEST - 19, 1, LARGEST - 39)
    with pytest.raises(hl.HalideError, match=f"{OVERFLOWS} -2147483649, "):
        call(-LARGEST, -2, -LARGEST - 1)


def test_a_dividend_must_fit_even_if_the_quotient_does():
    call = compiled(lambda dim, n: 3 * x / 4)
    assert call(700_000_000, 0, 525_000_000) == [3 * i // 4 for i in range(20)]
    with pytest.raises(hl.HalideError, match=OVERFLOWS):
        call(800_000_000, 0, 600_000_000)


def test_so_must_what_becomes_a_float():
    call = compiled(lambda dim, n: hl.i32(hl.f64(x * n) / 4))
    assert call(500_000_000, 4, 500_000_000) == list(range(20))
    with pytest.raises(hl.HalideError, match=OVERFLOWS):
        call(600_000_000, 4, 600_000_000)


def test_a_product_of_sizes_may_take_64_bits_but_no_more():
    call = compiled(lambda dim, n: x * n / n)
    assert call(100_000, 100_000, 100_000) == list(range(20))
    call = compiled(lambda dim, n: x * n * n * n)
    with pytest.raises(hl.HalideError, match="would overflow even 64 bits"):
        call(0, 1 << 22, 0)


def test_a_specialization_takes_those_64_bits_away():
    image, n, f = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32)), hl.Func()
    f[x] = image[x * n / 4]
    f.vectorize(x, 8).specialize(n == 3)
    run, out = f.compile_to_callable([image, n]), np.zeros(20, np.int32)
    with pytest.raises(hl.HalideError, match=OVERFLOWS):
        run(wrap(noise(40), [600_000_000]), 3, wrap(out, [800_000_000]))


def test_hashes_may_wrap():
    call = compiled(lambda dim, n: (x + n) % 32)
    assert call(0, LARGEST, 0) == [(i - 1) % 32 for i in range(20)]
    call = compiled(lambda dim, n: (((x * 40503) ^ n) >> 1) % 37 + ((x ^ n) + x) % 3)
    assert call(0, 0, 0) == [(i * 40503 >> 1) % 37 + 2 * i % 3 for i in range(20)]


def test_bounds_that_say_nothing_are_not_an_overflow():
    call = compiled(lambda dim, n: hl.clamp(hl.i32(8 / (x - n)) + 1, 0, 39), hl.Float(32))
    assert call(0, 9.5, 0) == [max(int(8 / (i - 9.5)) + 1, 0) for i in range(20)]


def test_a_float_that_saturates_is_one():
    call = compiled(lambda dim, n: hl.clamp(hl.i32(x * n) + 1, 0, 39), hl.Float(32))
    with pytest.raises(hl.HalideError, match=OVERFLOWS):
        call(1, 1e30, 39)


def test_a_stage_that_does_not_run_cannot_overflow():
    pixels, n, f = noise(9), hl.Param(hl.Int(32)), hl.Func()
    f[x] = 0
    f[x] += hl.Buffer(pixels)[hl.clamp(x + LARGEST + hl.RDom([(0, n)]), 0, 8)]
    run, out = f.compile_to_callable([n]), np.ones(9, np.int32)
    run(0, out)
    same(out, np.zeros(9, np.int32))
    with pytest.raises(hl.HalideError, match=OVERFLOWS):
        run(1, out)


def test_a_reduction_does_not_count_the_rows_of_an_empty_domain():
    width, f = hl.Param(hl.Int(32)), hl.Func()
    r = hl.RDom([(0, width), (0, LARGEST), (0, LARGEST)])
    f[x] = 7
    f[(r.x + r.y + r.z) % 2] += 1
    f.update().atomic().parallel(r.y)
    out = np.zeros(2, np.int32)
    f.compile_to_callable([width])(0, out)
    assert list(out) == [7, 7]
