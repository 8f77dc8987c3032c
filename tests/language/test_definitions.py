import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import grid, image, noise, same, scalar, x, y


def ints(values):
    return np.array(values, np.int32)


def test_a_zero_dimensional_func(run):
    total, f = hl.funcs("total f")
    total[()] = 100
    total[()] += hl.RDom([(1, 4)])
    f[x] = total[()] + x
    same(run(total, []), ints(110))
    same(run(f, [2]), ints([110, 111]))


def test_a_tuple_is_indexed_and_unpacked(run):
    pair, f = hl.funcs("pair f")
    pair[x] = hl.Tuple((x, hl.u8(x * 2)))
    first, second = pair[x + 1]
    f[x] = first * 10 + second + pair[x][1]
    assert (len(pair[x]), second.index(), pair.types()) == (2, 1, [hl.Int(32), hl.UInt(8)])
    same(run(f, [2]), ints([12, 26]))


def test_any_sequence_is_a_tuple(run):
    class Complex:
        def __init__(self, *parts):
            self.parts = parts

        def __len__(self):
            return 2

        def __getitem__(self, index):
            return self.parts[index > 0]

    f = hl.Func()
    f[x] = Complex(x, 1)
    f[x] = hl.select(x > 0, Complex(f[x][1], -f[x][0]), hl.Tuple(Complex(7, 8)))
    assert [each.tolist() for each in run(f, [3])] == [[7, 1, 1], [8, -1, -2]]


@pytest.mark.parametrize(
    ("operator", "want"), [("add", 5), ("sub", -5), ("mul", 6), ("truediv", 1 / 6)]
)
def test_a_compound_assignment_starts_from_the_identity(run, operator, want):
    r, f = hl.RDom([(2, 2)]), hl.Func()
    f[x, 1] = getattr(f[x, 1], f"__{operator}__")(hl.f32(r))
    identity = operator in ("mul", "truediv")
    np.testing.assert_allclose(run(f, [1, 2]), [[identity], [want]], rtol=1e-6)


def test_implicit_variables(run):
    a = noise((2, 3, 4))
    copy, last, total = hl.funcs("copy last total")
    copy[hl._] = image(a)[hl._] * 2
    last[hl._, x] = copy[hl._, x] + hl._1
    total[x, hl._] += last[x, hl._]
    total[x, hl._] += last[x, hl._]
    assert [each.name() for each in last.args()] == ["_0", "_1", "x"]
    same(run(total, [4, 3, 2]), (2 * (2 * a + np.arange(3)[:, None])).astype(np.int32))


def test_funcs_made_from_images_and_expressions(run):
    a = noise((2, 3))
    same(run(hl.Func(image(a)), [3, 2]), a)
    same(run(hl.Func(hl.Buffer(a)), [3, 2]), a)
    same(run(hl.Func(image(a)[hl._] + 1), [3, 2]), a + 1)
    same(run(hl.lambda_func(y, x, x), [1, 2]), ints([[0], [1]]))


def test_a_scan_in_each_direction(run):
    a = noise((5, 7))
    across, down = hl.RDom([(1, 6)]), hl.RDom([(1, 4)])
    table = hl.Func()
    table[x, y] = image(a)[x, y]
    table[across, y] += table[across - 1, y]
    table[x, down] += table[x, down - 1]
    same(run(table, [7, 5]), a.cumsum(0).cumsum(1).astype(np.int32))


def test_a_histogram_of_each_row(run):
    a = noise((3, 40), np.uint8, 0, 8)
    r, counts = hl.RDom([(0, 40)]), hl.Func()
    counts[x, y] = 0
    counts[hl.min(image(a)[r, y], 7), y] += 1
    same(run(counts, [8, 3]), ints([np.bincount(row, minlength=8) for row in a]))


def test_an_rdom_runs_with_x_fastest(run):
    r, f = hl.RDom([(1, 2), (-1, 3), (0, 1), (0, 1), (4, 2)]), hl.Func()
    f[()] = hl.u32(0)
    f[()] = f[()] * 31 + hl.u32(r.x + 10 * r.y + 100 * r[4])
    want = 0
    for last in (4, 5):
        for j in (-1, 0, 1):
            for i in (1, 2):
                want = (want * 31 + i + 10 * j + 100 * last) % 2**32
    assert run(f, []) == want


def test_an_rdom_over_an_image_follows_its_origin(run):
    a = noise((3, 4))
    for source in (image(a, mins=(5, -2)), hl.Buffer(a)):
        r, f = hl.RDom(source), hl.Func()
        f[()] = hl.sum(source[r.x, r.y])
        assert run(f, []) == a.sum()


def test_predicates_on_vars_and_on_the_func_itself(run):
    r, f = hl.RDom([(1, scalar(hl.Int(32), 9))]), hl.Func()
    f[x] = 0
    r.where(r <= x)
    r.where(f[x] < 6)
    f[x] += r
    same(run(f, [6]), ints([0, 1, 3, 6, 6, 6]))


def test_an_update_whose_site_depends_on_the_func(run):
    r, f = hl.RDom([(0, 5)]), hl.Func()
    f[x] = (x * 3 + 1) % 5
    f[hl.clamp(f[r], 0, 4)] += r
    want = [(i * 3 + 1) % 5 for i in range(5)]
    for i in range(5):
        want[min(want[i], 4)] += i
    same(run(f, [5]), ints(want))


def test_gather_and_scatter_load_before_they_store(run):
    a = noise((3, 6))
    r, f = hl.RDom([(0, 5), (0, 5)]), hl.Func()
    f[x, y] = image(a)[x, y]
    left, right = f[r.x, y], f[r.x + 1, y]
    f[hl.scatter([r.x, r.x + 1]), y] = hl.gather([hl.min(left, right), hl.max(left, right)])
    same(run(f, [6, 3]), np.sort(a))


def test_undef_in_an_update_stores_nothing(run):
    f = hl.Func()
    f[x] = (x, x)
    f[x] = (hl.undef(hl.Int(32)) + 1, hl.select(x % 2 == 0, hl.undef(hl.Int(32)), -x))
    assert [each.tolist() for each in run(f, [4])] == [[0, 1, 2, 3], [0, -1, 2, -3]]


def test_undef_updates_an_output_in_place():
    pixels, r, f = ints([1, 2, 3, 4]), hl.RDom([(1, 2)]), hl.Func()
    f[x] = hl.undef(hl.Int(32))
    f[r] *= 10
    f.realize(hl.Buffer(pixels))
    same(pixels, ints([1, 20, 30, 4]))


def test_a_func_describes_its_definitions(run):
    r, f, copy = hl.RDom([(0, 2), (3, 1)], "r"), hl.Func("f"), hl.Func("copy")
    assert not f.defined() and not f.has_update_definition()
    f[x, y] = x + y
    f[r.x, y] = r.y * y
    assert (f.dimensions(), f.outputs(), f.num_update_definitions()) == (2, 1, 1)
    assert [each.name() for each in f.rvars(0)] == ["r.x", "r.y"]
    copy[f.args()] = f.value()
    copy[f.update_args(0)] = f.update_value(0)
    X, Y = grid(3, 2)
    same(run(copy, [3, 2]), ints(np.where(X < 2, 3 * Y, X + Y)))


def test_a_declared_func_keeps_the_constraints_set_before_its_definition():
    f = hl.Func(hl.UInt(8), 1, "f")
    assert (f.type(), f.dimensions(), f.defined()) == (hl.UInt(8), 1, False)
    f.output_buffer().dim(0).set_extent(4)
    f[x] = hl.u8(x)
    with pytest.raises(hl.HalideError, match="extent"):
        f.realize(hl.Buffer(np.zeros(5, np.uint8)))
