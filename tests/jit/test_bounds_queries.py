"""A buffer with no memory asks the pipeline what shape it needs."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import noise, same, wrap, x, y


def bounds(buffer):
    return [(span.min, span.extent) for span in buffer.spans]


def test_a_query_gets_the_region_and_type_and_computes_nothing():
    source, radius, f = hl.ImageParam(hl.UInt(8), 2), hl.Param(hl.Int(32)), hl.Func()
    f[x, y] = source[x - radius, 2 * y] + source[x + 1, 2 * y + 1]
    call = f.tile(x, y, *hl.vars("xi yi"), 64, 64).compile_to_callable([source, radius])
    out = np.full((3, 5), 9, np.uint8)
    query = hl.Buffer.make_bounds_query(hl.UInt(8), [0, 0])
    call(query, 4, wrap(out, (10, -2)))
    assert bounds(query) == [(6, 10), (-4, 6)] and (out == 9).all()
    query.allocate()
    query.fill(2)
    call(query, 4, wrap(out, (10, -2)))
    assert (out == 4).all()


def test_a_query_on_the_output_gets_the_rounded_size():
    f = hl.Func()
    f[x] = x
    f.vectorize(x, 8, hl.TailStrategy.RoundUp)
    query = hl.Buffer.make_bounds_query(hl.Int(32), [13])
    f.realize(query)
    assert bounds(query) == [(0, 16)]


def test_infer_input_bounds_binds_only_the_unbound():
    first, second, f = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1), hl.Func()
    f[x] = first[x - 2] + first[x + 3] + second[x]
    second.set(bound := hl.Buffer(noise(20)))
    f.infer_input_bounds([10])
    assert bounds(first.get()) == [(-2, 15)] and second.get().same_as(bound)
    same(f.realize([10]), np.asarray(bound)[:10])
    first.reset()
    f.infer_input_bounds(wrap(np.zeros(2, np.int32), [7]))
    assert bounds(first.get()) == [(5, 7)]


def test_inferred_inputs_meet_their_constraints():
    source, f = hl.ImageParam(hl.UInt(8), 2), hl.Func()
    f[x, y] = source[x + 1, y]
    source.dim(0).set_min(0).set_stride(3).dim(1).set_stride(1).set_bounds(0, 3)
    f.infer_input_bounds([4, 2])
    assert source.get().spans == [(0, 5, 3), (0, 3, 1)]
    same(f.realize([4, 2]), np.zeros((2, 4), np.uint8))


def test_a_boundary_condition_is_content_with_one_pixel():
    source, f = hl.ImageParam(hl.Int(32), 1), hl.Func()
    f[x] = hl.BoundaryConditions.repeat_edge(source)[x + 5]
    f.infer_input_bounds([10])
    assert bounds(source.get()) == [(0, 1)]
