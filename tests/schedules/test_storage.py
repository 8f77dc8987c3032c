"""The region that a Func covers, and how its values lie in memory."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir import statements
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from tests.helpers.pipelines import check, same, scalar, x, y
from tests.schedules.support import Blur, lowered, stores


def squares_read_from(first, count):
    p, f = hl.funcs("p f")
    p[x] = x * x
    f[x] = p[x + first]
    p.compute_root().trace_stores()
    return p, lambda: check(f, np.arange(first, first + count) ** 2, np.int32)


@pytest.mark.parametrize(
    ("directive", "computed"),
    [
        (lambda p: p, range(5, 8)),
        (lambda p: p.bound(x, -2, 12), range(-2, 10)),
        (lambda p: p.bound(x, scalar(hl.Int(32), 4), 6), range(4, 10)),
        (lambda p: p.bound_extent(x, 7), range(5, 8)),
        (lambda p: p.align_bounds(x, 4), range(4, 8)),
        (lambda p: p.align_bounds(x, 4, 2), range(2, 10)),
        (lambda p: p.align_bounds(x, 4, -2), range(2, 10)),
        (lambda p: p.align_extent(x, 4), range(5, 8)),
    ],
)
def test_region_computed(directive, computed, capfd):
    p, run = squares_read_from(5, 3)
    directive(p)
    run()
    assert stores(capfd, "p") == [(i,) for i in computed]


@pytest.mark.parametrize(
    "directive",
    [
        lambda p: p.bound(x, 6, 9),
        lambda p: p.bound(x, 0, 7),
        lambda p: p.bound_extent(x, 2),
        lambda p: p.bound_storage(x, 2),
    ],
)
def test_a_bound_that_is_too_small_is_an_error_that_names_its_line(directive):
    p, run = squares_read_from(5, 3)
    directive(p)
    with pytest.raises(hl.HalideError, match=r"(?s)\bp\b.*test_storage.py:\d+"):
        run()


def test_bound_fixes_the_size_of_an_output():
    f = hl.Func("f")
    f[x] = x
    f.bound(x, 0, 4).vectorize(x)
    check(f, np.arange(4), np.int32)
    with pytest.raises(hl.HalideError):
        check(f, np.arange(5), np.int32)


def allocation(blur):
    """That of rows, for an output of 5x20."""
    blur.out.bound(x, 0, 5).bound(y, 0, 20)
    body = statements.walk(lowered(blur.out).body)
    return next(s for s in body if isinstance(s, statements.Allocate) and s.storage.name == "rows")


@pytest.mark.parametrize(
    ("directive", "elements"),
    [
        (lambda rows, out: rows.compute_root(), 5 * 22),
        (lambda rows, out: rows.compute_root().align_storage(x, 8), 8 * 22),
        (lambda rows, out: rows.compute_root().align_extent(x, 4), 8 * 22),
        (lambda rows, out: rows.compute_root().bound_storage(y, 30), 5 * 30),
        (lambda rows, out: rows.store_root().compute_at(out, y), 5 * 4),
        (lambda rows, out: rows.store_root().compute_at(out, y).fold_storage(y, 3), 5 * 3),
    ],
)
def test_elements_allocated(directive, elements, literal):
    blur = Blur()
    directive(blur.rows, blur.out)
    assert allocation(blur).size.constant == elements
    blur.run(5, 20)


@pytest.mark.parametrize("memory", ["Auto", "Heap", "Stack", "Register"])
def test_store_in(memory, literal):
    blur = Blur()
    blur.rows.compute_at(blur.out, x).store_in(hl.MemoryType[memory])
    blur.check()
    assert allocation(blur).on_stack == (memory != "Heap")


def test_stack_storage_whose_size_is_known_only_at_run_time():
    blur = Blur()
    blur.rows.compute_root().store_in(hl.MemoryType.Stack)
    blur.check([(3, 2), (1500, 1500)])


@pytest.mark.parametrize(
    "directive",
    [
        lambda rows: rows.reorder_storage(y, x).vectorize(x, 4),
        lambda rows: rows.reorder_storage([y, x]).align_storage(y, 5).fold_storage(y, 3),
        lambda rows: rows.fold_storage(y, 4).align_storage(x, 16).vectorize(x, 8),
        lambda rows: rows.fold_storage(y, scalar(hl.Int(32), 5)),
    ],
)
def test_layouts_at_every_size(directive):
    blur = Blur()
    directive(blur.rows.store_root().compute_at(blur.out, y))
    blur.check()


def test_reorder_storage_makes_the_first_dimension_named_the_dense_one():
    def gathers(*order):
        blur = Blur()
        blur.out.vectorize(x, 8)
        blur.rows.compute_root().reorder_storage(*order)
        values = statements.all_values(lowered(blur.out).body)
        return any(node.op is Op.GATHER for node in postorder(values))

    assert gathers(y, x)
    assert not gathers(x, y)


def test_fold_backwards():
    p, f = hl.funcs("p f")
    p[x] = x * x
    f[x] = p[-x] + p[1 - x]
    p.store_root().compute_at(f, x).fold_storage(x, 2, fold_forward=False)
    check(f, np.arange(9) ** 2 + np.arange(-1, 8) ** 2, np.int32)


def test_a_fold_that_is_too_small_is_an_error():
    blur = Blur()
    blur.rows.store_root().compute_at(blur.out, y).fold_storage(y, 2)
    with pytest.raises(hl.HalideError, match=r"(?s)(?=.*test_storage.py:\d+).*fold"):
        blur.run(4, 6)


def test_debug_to_file(tmp_path):
    p, f = hl.funcs("p f")
    p[x, y] = hl.u16(x + 10 * y)
    f[x, y] = p[x, y] + p[x + 1, y]
    p.compute_root().debug_to_file(tmp_path / "p.npy")
    f.realize([2, 2])
    same(np.load(tmp_path / "p.npy").ravel(), np.array([0, 1, 2, 10, 11, 12], np.uint16))


STORAGE_DIRECTIVES = {
    "reorder_storage": lambda f: f.reorder_storage(y, x),
    "align_storage": lambda f: f.align_storage(x, 8),
    "bound_storage": lambda f: f.bound_storage(x, 8),
    "fold_storage": lambda f: f.fold_storage(y, 2),
    "store_in": lambda f: f.store_in(hl.MemoryType.Heap),
}
OTHER_DIRECTIVES = {
    "split": lambda f: f.split(x, x, hl.Var(), 2),
    "bound": lambda f: f.bound(x, 0, 8),
    "debug_to_file": lambda f: f.debug_to_file("unwritten.npy"),
}


@pytest.mark.parametrize(
    ("name", "directive"),
    [
        *(("inlined", each) for each in STORAGE_DIRECTIVES | OTHER_DIRECTIVES),
        *(("out", each) for each in STORAGE_DIRECTIVES),
    ],
)
def test_a_directive_with_no_effect_is_named(name, directive):
    inlined, out = hl.funcs("inlined out")
    inlined[x, y] = x + y
    out[x, y] = inlined[x, y]
    (STORAGE_DIRECTIVES | OTHER_DIRECTIVES)[directive](out if name == "out" else inlined)
    with pytest.warns(RuntimeWarning, match=f"{name} is .* so {directive}.* has no effect"):
        out.print_loop_nest()
