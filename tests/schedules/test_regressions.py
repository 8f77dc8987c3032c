"""Programs that the fuzzer found faults with, made small."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import check, grid, image, noise, scalar, u, x, y


def test_a_where_clause_between_two_rvars_does_not_enlarge_the_input():
    a, f, r = noise(5), hl.Func("f"), hl.RDom([(5, 5), (0, 10)])
    r.where(r.x <= r.y)
    f[x] = 0
    f[x] += image(a, mins=[5])[r.x]
    check(f, [a @ np.arange(5, 0, -1)], np.int32)


def test_a_where_clause_that_never_holds_needs_nothing():
    f, r = hl.Func("f"), hl.RDom([(0, 1), (0, 3)])
    r.where(r.y == r.x - image(noise(3)).width())
    f[x] = x
    f[r.x] = image(noise(1))[r.y + 7]
    check(f, [0], np.int32)


def test_rfactor_of_an_rvar_that_is_in_the_site():
    a, f, r = noise(8), hl.Func("f"), hl.RDom([(2, 4)])
    f[x] = x
    f[r] += image(a)[r]
    f.update().rfactor(r, u).compute_root()
    X = np.arange(8)
    check(f, X + a * ((X >= 2) & (X < 6)), np.int32)


@pytest.mark.parametrize("extent", [0, 1])
def test_a_producer_that_an_update_never_reaches(extent):
    unread, f = hl.funcs("unread f")
    r = hl.RDom([(0, extent)])
    r.where(r > 4)
    unread[x] = image(noise(1))[x + 100]
    f[x] = x
    f[x] += unread[r]
    unread.compute_root()
    check(f, np.arange(3), np.int32)


def test_a_query_with_an_empty_output_gives_no_negative_extent():
    source, f = hl.ImageParam(hl.Int(32), 1), hl.Func("f")
    f[x] = source[3 * x]
    asked, output = (hl.Buffer.make_bounds_query(hl.Int(32), [extent]) for extent in (5, 0))
    f.compile_to_callable([source])(asked, output)
    assert (asked.width(), output.width()) == (1, 0)


def test_an_accumulator_in_folded_storage():
    a, total, f = noise(4), *hl.funcs("total f")
    r = hl.RDom([(0, scalar(hl.Int(32), 4))])
    total[x] = x
    total[x] += image(a)[r]
    f[x] = total[x]
    total.fold_storage(x, 4)
    check(f.vectorize(x, 4), np.arange(9) + a.sum(), np.int32)


def test_a_promise_about_parameters_alone():
    table, f = hl.funcs("table f")
    table[x] = x * 3
    f[x] = table[hl.unsafe_promise_clamped(scalar(hl.Int(32), 2), 0, scalar(hl.Int(32), 5))]
    table.compute_root()
    check(f, [6, 6], np.int32)


def test_an_update_that_overwrites_earlier_iterations_is_recomputed():
    row, f = hl.funcs("row f")
    row[x] = x
    row[2] = row[1]
    row[x] = x
    f[x, y] = row[x]
    row.compute_at(f, x).store_root()
    check(f, [np.arange(4)] * 2, np.int32)


def test_an_update_that_moves_pixels_cannot_run_in_place():
    a, moved, f = noise(8), *hl.funcs("moved f")
    moved[x] = image(a)[x]
    moved[4] = moved[1]
    f[x] = moved[x] * 3
    with pytest.raises(hl.HalideError, match="overlaps"):
        f.realize(hl.Buffer(a))


def test_a_query_allows_for_any_value_of_an_element_that_it_is_not_given():
    shifts, source, f = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.Int(32), 1), hl.Func("f")
    f[x] = source[x + hl.clamp(shifts[0], -2, 7)]
    call = f.compile_to_callable([shifts, source])
    for given, wanted in [(None, (-2, 13)), (hl.Buffer(np.int32([5])), (5, 4))]:
        blank, asked = (hl.Buffer.make_bounds_query(hl.Int(32), [1]) for _ in range(2))
        call(blank if given is None else given, asked, hl.Buffer(hl.Int(32), [4]))
        assert (asked.dim(0).min(), asked.width()) == wanted


def test_a_window_slides_along_a_loop_that_starts_early_for_another(literal):
    early, middle, inner, f = hl.funcs("early middle inner f")
    early[x, y] = x + y
    middle[x, y] = early[x, y] + early[x, y + 2]
    inner[y] = y * y + 1000
    f[x, y] = middle[x, y] + middle[x, y + 2] + inner[y] + inner[y + 1]
    for func in (early, middle):
        func.store_root().compute_at(f, y).fold_storage(y, 3)
    inner.store_root().compute_at(f, x)
    X, Y = grid(3, 5)
    check(f, 4 * (X + Y) + 2008 + Y**2 + (Y + 1) ** 2, np.int32)


def test_a_producer_may_be_needed_over_no_columns():
    reach, table, f = scalar(hl.Int(32), 0), hl.Func("table"), hl.Func("f")
    table[x, y] = image(noise((4, 4)))[x, y]
    r = hl.RDom([(-reach, reach + 1)])
    r.where(r.x > 1)
    f[x, y] = x + y
    f[table[r.x, r.x] % 3, y] = table[r.x, 2 * r.x - 1]
    table.compute_at(f, y).vectorize(x, 2)
    X, Y = grid(3, 2)
    check(f, X + Y, np.int32)
