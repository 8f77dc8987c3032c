"""What only the reference evaluator promises. The other files check its values."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.interpret.evaluate import Image, OutOfBoundsError, evaluate
from halogen_build.pipeline.program import Program
from tests.helpers.pipelines import image, noise, same, x, y
from tests.language.running import evaluated


def test_inputs_may_be_given_with_their_origins():
    source, gain = hl.ImageParam(hl.Int(32), 2, "source"), hl.Param(hl.Int(32), "gain")
    f = hl.Func()
    f[x, y] = source[x, y] * gain + source.dim(1).min() + 1
    a, program = noise((2, 3)), Program("p", [f.function], [source.ir, gain.ir])
    inputs = {source.ir: Image(a, (5, -1)), gain.ir: 3}
    same(evaluate(program, inputs, [[(5, 3), (-1, 2)]])[0][0], a * 3)
    with pytest.raises(hl.HalideError, match="source has no value"):
        evaluate(program, {gain.ir: 3}, [[(5, 3), (-1, 2)]])


@pytest.mark.parametrize("offset", [-1, 1])
def test_a_read_outside_an_input_is_reported_even_in_an_unchosen_arm(offset):
    source, f = image(noise(8)), hl.Func()
    f[x] = hl.select(x < 0, source[x + offset], 0)
    with pytest.raises(OutOfBoundsError, match=rf"read at {8 if offset > 0 else -1} .* 0 to 7"):
        evaluated(f, [8])
    assert evaluated(f, [0])[0].shape == (0,)


def test_only_the_points_that_are_needed_are_read():
    a = noise(4)
    source, r, g, f = image(a), hl.RDom([(0, 100)]), hl.Func(), hl.Func()
    r.where((r < 4) & (source[r] >= 0))
    g[x, y] = source[(x - y) % 1_000_000]
    f[x] = g[x * 1_000_001, x] + hl.sum(source[r])
    same(evaluated(f, [3])[0], np.full(3, a[0] + a.sum(), np.int32))


def test_undef_keeps_what_the_output_held():
    f = hl.Func()
    f[x] = hl.select(x == 1, 50, hl.undef(hl.Int(32)))
    f[x] += 1
    held = {f.function.output_buffers[0]: np.array([7, 8, 9], np.int32)}
    assert evaluate(Program("p", [f.function], []), held, [[(0, 3)]])[0][0].tolist() == [8, 51, 10]


def test_a_long_chain_of_stencils_is_neither_exponential_nor_too_deep():
    want = noise(5 + 2 * 400, np.uint32)
    f = image(want)
    for _ in range(400):
        g = hl.Func()
        g[x] = f[x] * 3 + (f[x + 1] ^ f[x + 2])
        g[x] += 1
        f, want = g, want[:-2] * 3 + (want[1:-1] ^ want[2:]) + 1
    same(evaluated(f, [5])[0], want)


def test_the_schedule_is_ignored():
    f = hl.Func()
    f[x] = image(noise(3))[x]
    f.split(x, x, y, 64, hl.TailStrategy.RoundUp)
    same(evaluated(f, [3])[0], noise(3))
