"""An element that a subscript reads at a fixed place bounds the subscript, as a Param would."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.trial.guard_pages import guarded
from tests.helpers.pipelines import image, noise, same, scalar, wrap, x, xi, xo, y


@pytest.fixture(scope="module")
def shifted():
    source, offsets = (
        hl.ImageParam(hl.Int(32), 2, "source"),
        hl.ImageParam(hl.Int(32), 1, "offsets"),
    )
    which, doubled, f = hl.Param(hl.Int(32)), hl.Func(), hl.Func()
    doubled[x, y] = source[x, y] * 2
    f[x, y] = doubled[x + offsets[which], y - offsets[which + 1]]
    doubled.compute_at(f.vectorize(x, 8), y).vectorize(x, 8)
    return f.compile_to_callable([source, offsets, which])


def test_the_input_needs_to_cover_only_what_is_read(shifted):
    a, out = noise((3, 19)), np.zeros((3, 19), np.int32)
    offsets = wrap(guarded(np.array([0, 1000, 70], np.int32)), [4])
    shifted(wrap(a, (1000, -70)), offsets, 5, out)
    same(out, a * 2)
    query = hl.Buffer.make_bounds_query(hl.Int(32), [0, 0])
    shifted(query, offsets, 4, out)
    assert query.spans == [(0, 19, 1), (-1000, 3, 19)]


@pytest.mark.parametrize("offset", [1, -1, 2**31 - 1, -(2**31)])
def test_an_offset_that_leaves_the_input_is_an_error(shifted, offset):
    with pytest.raises(hl.HalideError, match="source"):
        shifted(noise((3, 19)), np.array([offset, 0], np.int32), 0, np.zeros((3, 19), np.int32))


@pytest.mark.parametrize("which", [1, 2, -(2**30)])
def test_a_missing_element_is_not_read(shifted, which):
    offsets = guarded(np.zeros(2, np.int32))
    with pytest.raises(hl.HalideError, match="offsets"):
        shifted(noise((3, 19)), offsets, which, np.zeros((3, 19), np.int32))


def test_the_offsets_can_be_asked_for_their_bounds(shifted):
    query = hl.Buffer.make_bounds_query(hl.Int(32), [9])
    shifted(noise((3, 19)), query, 6, np.zeros((3, 19), np.int32))
    assert query.spans == [(6, 2, 1)]


def test_a_limit_and_a_scale_from_buffers_of_other_kinds():
    last, scale = image(np.array(4, np.uint64)), hl.Buffer(np.array([0.5, 2.0], np.float32))
    a, positions, f = noise(5), noise(9, lo=-3, hi=9), hl.Func()
    clamped = hl.clamp(image(positions)[x], 0, hl.i32(last[()]))
    f[x] = image(a)[clamped] + image(a)[hl.i32(x * scale[scalar(hl.Int(32), 0)])]
    same(f.realize([9]), a[np.clip(positions, 0, 4)] + a[np.arange(9) // 2])


@pytest.fixture(scope="module")
def first_few():
    values, counts = hl.ImageParam(hl.Int(32), 1, "values"), hl.ImageParam(hl.UInt(8), 1, "counts")
    r, f = hl.RDom([(counts[1], counts[counts[0]])]), hl.Func()
    f[x] = hl.sum(values[x + r])
    return f.vectorize(x, 4).parallel(x).compile_to_callable([values, counts])


@pytest.mark.parametrize("count", [0, 1, 7])
def test_the_bounds_of_an_rdom_read_an_input(first_few, count):
    a, out = noise(8 + count), np.zeros(9, np.int32)
    first_few(wrap(a, [5]), guarded(np.array([2, 5, count], np.uint8)), out)
    same(out, np.array([a[i : i + count].sum() for i in range(9)], np.int32))


@pytest.mark.parametrize(("counts", "name"), [([2, 0, 4], "values"), ([3, 0, 1], "counts")])
def test_what_the_bounds_of_an_rdom_need_is_checked(first_few, counts, name):
    with pytest.raises(hl.HalideError, match=name):
        first_few(noise(11), guarded(np.array(counts, np.uint8)), np.zeros(9, np.int32))


def test_the_bounds_of_an_rdom_follow_a_buffer_through_the_cache():
    count, total, f = hl.Buffer(np.array([3], np.int32)), hl.Func(), hl.Func()
    total[x] += x + hl.RDom([(0, count[hl.Expr(0)])])
    f[x] = total[x]
    total.compute_root().memoize()
    assert f.realize([1])[0] == 3
    count[0] = 5
    assert f.realize([1])[0] == 10


@pytest.mark.parametrize("through_funcs", [False, True])
def test_a_specialization_reads_an_input(through_funcs):
    flags, inner, outer, f = hl.ImageParam(hl.Int(32), 1, "flags"), *hl.funcs("inner outer f")
    inner[x] = (0, flags[x + 1])
    outer[x] = inner[x * 2][1]
    f[x] = x
    f.specialize((outer[1] if through_funcs else flags[3]) > 0).vectorize(x, 4)
    f.specialize_fail("the flag is off")
    run, out = f.compile_to_callable([flags]), np.zeros(6, np.int32)
    run(np.array([0, 0, 0, 1], np.int32), out)
    same(out, np.arange(6, dtype=np.int32))
    with pytest.raises(hl.HalideError, match="the flag is off"):
        run(np.array([1, 1, 1, 0], np.int32), out)
    with pytest.raises(hl.HalideError, match="flags"):
        run(guarded(np.ones(3, np.int32)), out)
    query = hl.Buffer.make_bounds_query(hl.Int(32), [0])
    run(query, out)
    assert query.spans == [(3, 1, 1)]


def test_a_branch_knows_the_element_that_chose_it(capsys):
    flag, unused, f = image(np.array(1, np.int32)), hl.Func("unused"), hl.Func()
    unused[x] = hl.print(x)
    f[x] = hl.select(flag[()] == 1, x, unused[x])
    unused.compute_root()
    f.specialize(flag[()] == 1)
    same(f.realize([3]), np.arange(3, dtype=np.int32))
    assert not capsys.readouterr().out


def test_a_schedule_and_a_requirement_read_an_input():
    sizes, g, f = hl.ImageParam(hl.Int(32), 1, "sizes"), hl.Func("g"), hl.Func("f")
    g[x] = x
    f[x] = g[x]
    f.split(x, xo, xi, sizes[0], hl.TailStrategy.RoundUp)
    g.compute_root().bound(x, 0, sizes[1])
    pipeline, out = hl.Pipeline(f), np.zeros(6, np.int32)
    pipeline.add_requirement(sizes[2] >= 0, "the last is", sizes[2])
    run = pipeline.compile_to_callable([sizes])
    run(np.array([3, 6, 0], np.int32), out)
    same(out, np.arange(6, dtype=np.int32))
    mistakes = {"RoundUp": [4, 8, 0], "bound": [3, 5, 0], "last is -1": [3, 6, -1], "sizes": [3, 6]}
    for message, values in mistakes.items():
        with pytest.raises(hl.HalideError, match=message):
            run(guarded(np.array(values, np.int32)), out)


def test_a_constraint_reads_an_input():
    record, f = hl.ImageParam(hl.Int(32), 1, "record"), hl.Func()
    record.dim(0).set_extent(record[0])
    f[x] = record[x]
    run, out = f.compile_to_callable([record]), np.zeros(2, np.int32)
    run(np.array([3, 7, 8], np.int32), out)
    assert list(out) == [3, 7]
    with pytest.raises(hl.HalideError, match="has extent 3 in dimension 0, but must have 9"):
        run(np.array([9, 7, 8], np.int32), out)


def query(*extents):
    return hl.Buffer.make_bounds_query(hl.Int(32), extents)


@pytest.mark.parametrize("offsets", [query(2), np.zeros(1, np.int32)], ids=["no memory", "short"])
def test_a_query_is_refused_if_a_missing_element_could_be_anything(shifted, offsets):
    with pytest.raises(hl.HalideError, match=r"region of source, .* an element of offsets"):
        shifted(query(0, 0), offsets, 0, np.zeros((3, 19), np.int32))


def test_a_query_is_refused_if_an_rdom_depends_on_a_missing_element(first_few):
    values, out = query(0), np.zeros(9, np.int32)
    with pytest.raises(hl.HalideError, match=r"region of values, .* an element of counts"):
        first_few(values, hl.Buffer.make_bounds_query(hl.UInt(8), [3]), out)
    first_few(values, np.array([2, 5, 3], np.uint8), out)
    assert values.spans == [(5, 11, 1)]
