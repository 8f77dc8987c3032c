import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import image, noise, same, wrap, x, y

PADDINGS = {
    "repeat_edge": "edge",
    "repeat_image": "wrap",
    "mirror_image": "symmetric",
    "mirror_interior": "reflect",
    "constant_exterior": "constant",
}


def extended(name, source, *bounds):
    exterior = [0] if name == "constant_exterior" else []
    return getattr(hl.BoundaryConditions, name)(source, *exterior, *bounds)


def padded(array, widths, name):
    """Pads by taking indices, since np.pad mirrors only once when the margin is wider."""
    if name == "constant_exterior":
        return np.pad(array, [(width, width) for width in widths])
    for axis, width in enumerate(widths):
        indices = np.pad(np.arange(array.shape[axis]), width, PADDINGS[name])
        array = array.take(indices, axis)
    return array


@pytest.mark.parametrize("name", PADDINGS)
def test_an_input_of_any_size_and_origin(run, name):
    source = hl.ImageParam(hl.UInt(8), 2, "source")
    f = hl.Func()
    f[x, y] = extended(name, source)[x, y]
    f.vectorize(x, 8)
    for height, width in [(1, 1), (2, 3), (5, 37)]:
        a = noise((height, width), np.uint8, 1, 256)
        source.set(wrap(a, mins=(4, -3)))
        same(run(f, [width + 22, height + 22], mins=[-7, -14]), padded(a, [11, 11], name))


@pytest.mark.parametrize("name", PADDINGS)
def test_a_func_is_bounded_only_where_bounds_are_given(run, name):
    a = noise((4, 3), lo=1)
    f = hl.Func()
    f[x, y] = image(a)[x, y]
    rows = extended(name, f, [(hl.Expr(), hl.Expr()), hl.Range(1, 2)])
    assert [each.name() for each in rows.args()] == ["x", "y"]
    same(run(rows, [3, 8], mins=[0, -2]), padded(a[1:3], [3, 0], name))
    same(run(extended(name, f, [(0, 3)]), [7, 4], mins=[-2, 0]), padded(a, [0, 2], name))


def test_a_buffer_is_named_by_implicit_variables(run):
    edge = hl.BoundaryConditions.repeat_edge(hl.Buffer(np.array([4, 5], np.int32)))
    edge.vectorize(hl._0, 4)
    assert run(edge, [6], mins=[-2]).tolist() == [4, 4, 4, 5, 5, 5]


def test_the_exterior_may_be_a_tuple_or_vary(run):
    pair = hl.Func()
    pair[x] = (hl.u8(x), hl.f64(x))
    f = hl.BoundaryConditions.constant_exterior(pair, (hl.u8(x * 10), 0.1), [(1, 2)])
    assert [each.tolist() for each in run(f, [4])] == [[0, 1, 2, 30], [0.1, 1, 2, 0.1]]
