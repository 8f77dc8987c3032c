import numpy as np
import pytest

import halogen_build as hl
from halogen_build.frontend.naming import naming_scope
from tests.helpers.pipelines import same, x, y
from tests.language.running import compiled, evaluated


def correlation(a, b):
    return abs(np.corrcoef(a.ravel(), b.ravel())[0, 1])


def test_floats_are_uniform_and_independent():
    seed = hl.Param(hl.Int(32), "seed", 0)
    shared = hl.random_float(seed)
    f, g, both = hl.funcs("f g both")
    f[x, y] = (shared, shared, hl.random_float(seed))
    g[x, y] = shared
    both[x, y] = (*f[x, y], g[x, y])
    first, again, other_call, other_func = evaluated(both, [256, 256])
    seed.set(1)
    other_seed = evaluated(both, [256, 256])[0]
    same(first, again)
    assert first.min() >= 0 and first.max() < 1
    counts = np.histogram(first, 16, (0, 1))[0]
    assert abs(counts - 4096).max() < 5 * 64
    neighbours = [np.roll(first, 1, 0), np.roll(first, 1, 1), np.roll(first, (1, -1), (0, 1))]
    for other in (other_call, other_func, other_seed, *neighbours):
        assert correlation(first, other) < 0.02


def test_every_bit_of_an_integer_varies():
    f = hl.Func()
    f[x] = (hl.random_uint(), hl.random_int())
    for values in evaluated(f, [20_000]):
        ones = (values[:, None] >> np.arange(32, dtype=values.dtype) & 1).mean(0)
        assert abs(ones - 0.5).max() < 0.02


def test_each_step_of_an_update_draws_again():
    r, f = hl.RDom([(0, 12)]), hl.Func()
    f[x] = hl.f32(0)
    f[x] += hl.random_float() + 0 * r
    assert evaluated(f, [5000])[0].var() == pytest.approx(1, abs=0.1)


def test_the_schedule_does_not_change_the_numbers():
    noise, f = hl.funcs("noise f")
    noise[x, y] = hl.random_uint()
    f[x, y] = noise[x, y] ^ noise[x + 1, y - 1]
    want = evaluated(f, [37, 9])[0]
    same(compiled(f, [37, 9])[0], want)
    noise.compute_at(f, y).vectorize(x, 8)
    f.parallel(y)
    same(compiled(f, [37, 9])[0], want)


def test_a_generator_draws_the_same_numbers_whatever_ran_before():
    def draw():
        with naming_scope():
            return evaluated(hl.lambda_func(x, hl.random_int()), [4])[0]

    same(draw(), draw())
