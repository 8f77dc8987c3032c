"""realize: what it returns, what it sees, and when it compiles."""

import gc
import weakref

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.toolchain import jit
from tests.helpers.pipelines import c, grid, image, noise, same, wrap, x, y


def test_outputs_of_each_kind():
    pair, point = hl.Func(), hl.Func()
    pair[x, y] = (x + y, hl.cast(hl.BFloat(16), x))
    point[()] = hl.u8(7)
    first, second = pair.realize([3, 2])
    same(first, np.add(*grid(3, 2)).astype(np.int32))
    assert (second.type(), second[2, 1]) == (hl.BFloat(16), 2.0)
    assert point.realize()[()] == 7
    into = [wrap(np.zeros((1, 2), np.int32), (5, 5)), hl.Buffer.make_scalar(hl.UInt(8))]
    into.insert(1, hl.Buffer(hl.BFloat(16), [2, 1]).translated([5, 5]))
    assert hl.Pipeline([pair, point]).realize(into) is None
    assert (into[0][6, 5], into[1][6, 5], into[2][()]) == (11, 6.0, 7)
    assert hl.evaluate((hl.Expr(6) * 7, hl.f32(0.5))) == (42, 0.5)


def test_outputs_are_aligned_and_share_no_memory():
    f = hl.Func()
    f[x, y] = x - y
    shapes = [(1, 1), (3, 2), (3, 2), (5, 0), (300, 200), (300, 200)]
    results = [np.asarray(f.realize(list(sizes))) for sizes in shapes]
    for sizes, got in zip(shapes, results, strict=True):
        same(got, np.subtract(*grid(*sizes)).astype(np.int32))
        assert got.ctypes.data % 128 == 0 or not got.size
        got[...] = -1


def test_new_values_and_sizes_compile_nothing(loads):
    source, gain = hl.ImageParam(hl.Int(32), 1), hl.Param(hl.Int(32))
    table = np.arange(8, dtype=np.int32)
    f = hl.Func("f")
    f[x] = source[x] * gain + hl.Buffer(table)[x]
    for n in (3, 8, 1):
        a = noise(n)
        source.set(hl.Buffer(a))
        gain.set(n)
        table += 100
        same(f.realize([n]), a * n + table[:n])
        unrelated = hl.Func()
        unrelated[x] = x
    assert loads == ["f"]


def test_every_kind_of_edit_is_noticed():
    source, limit = image(noise(8)), hl.Param(hl.Int(32), "limit", 5)
    f = hl.Func()
    f[x] = source[x] * 0 + limit
    pipeline = hl.Pipeline(f)
    assert pipeline.realize([2])[1] == 5
    f[x] += 1
    assert pipeline.realize([2])[1] == 6
    for edit, undo in [
        (lambda: limit.set_max_value(4), lambda: limit.set_max_value(None)),
        (lambda: source.dim(0).set_extent(9), lambda: source.dim(0).set_extent(hl.Expr())),
        (lambda: pipeline.add_requirement(limit > 5), lambda: limit.set(6)),
    ]:
        edit()
        with pytest.raises(hl.HalideError):
            pipeline.realize([2])
        undo()
        pipeline.realize([2])


def test_a_buffer_can_change_shape_after_a_definition_reads_it():
    a = noise((3, 3))
    buffer, f = hl.Buffer(a), hl.Func()
    f[x, y] = buffer[x, y]
    same(f.realize([3, 3]), a)
    buffer.transpose(0, 1)
    same(f.realize([3, 3]), a.T)
    buffer.set_min([-1, 0])
    same(f.realize([2, 3]), a.T[:, 1:])


def test_a_target_holds_until_another_is_given(loads):
    f = hl.Func("f")
    f[x] = hl.target_has_feature(hl.TargetFeature.StrictFloat)
    target = hl.get_host_target()
    assert not f.realize([1], target)[0]
    target.set_feature(hl.TargetFeature.StrictFloat)
    assert f.realize([1], target)[0] and f.realize([1], target)[0]
    assert f.realize([1])[0] and f.realize([1], hl.Target())[0]
    assert loads == ["f", "f"]


def test_the_environment_chooses_the_target(monkeypatch):
    monkeypatch.setenv("HL_JIT_TARGET", "host-strict_float")
    assert hl.evaluate(hl.target_has_feature(hl.TargetFeature.StrictFloat))


@pytest.mark.parametrize("name", ["main", "memcpy", "halide_error", 'a b"c%d', "é"])
def test_any_name_will_do(name):
    f = hl.Func(name)
    f[x] = hl.Param(hl.Int(32), name + "1", 4) + x
    assert f.realize([2])[1] == 5


def test_room_is_made_for_a_rounded_up_output(loads):
    f = hl.Func("f")
    f[x, y] = x + 100 * y
    f.vectorize(x, 8, hl.TailStrategy.RoundUp)
    for width in (8, 5, 17, 16, 1):
        X, Y = grid(width, 3)
        same(f.realize([width, 3]), (X + 100 * Y).astype(np.int32))
    assert loads == ["f"]
    with pytest.raises(hl.HalideError, match="RoundUp"):
        f.realize(hl.Buffer(hl.Int(32), [5, 3]))


def test_the_room_needed_follows_the_params():
    n, f = hl.Param(hl.Int(32)), hl.Func()
    r = hl.RDom([(-2, n)])
    f[x] = x
    f[r.x] += 10
    for count in (9, 3, 40):
        n.set(count)
        got = f.realize([4])
        assert got.mins == (0,)
        same(got, np.array([i + 10 * (i < count - 2) for i in range(4)], np.int32))


def test_outputs_are_allocated_as_their_constraints_ask():
    f = hl.Func()
    f[x, y, c] = hl.u8(x + 10 * y + 100 * c)
    f.output_buffer().set_host_alignment(1024).dim(0).set_stride(3).dim(2).set_stride(1)
    f.output_buffer().dim(2).set_bounds(0, 3)
    got = f.realize([4, 2, 3])
    assert (got.dim(0).stride(), got.dim(2).stride(), got[3, 1, 2]) == (3, 1, 213)
    assert len(np.unique(got)) == 24 and np.asarray(got).ctypes.data % 1024 == 0


def test_infer_arguments():
    b, a = hl.Param(hl.Int(8), "b"), hl.Param(hl.Float(32), "a")
    z, f = hl.ImageParam(hl.UInt(8), 2, "z"), hl.Func()
    z.dim(0).set_extent(hl.Param(hl.Int(32), "width"))
    f[x] = b + a + z[x, x] + hl.Buffer(noise(3))[x]
    found = [(each.name, each.kind.name, each.dimensions) for each in f.infer_arguments()]
    scalars = [(name, "InputScalar", 0) for name in ("a", "b", "width")]
    assert found == [("z", "InputBuffer", 2), *scalars]


def test_printing_and_tracing_reach_sys_stdout(capsys):
    f = hl.Func("f")
    f[x] = hl.print(x * 2, "is twice", x, "é" * 600)
    f.parallel(x).realize([40])
    lines = sorted(capsys.readouterr().out.splitlines())
    assert lines == sorted(f"{2 * i} is twice {i} {'é' * 600}" for i in range(40))
    g = hl.Func("g")
    g[x] = x + 7
    g.trace_stores().realize([1])
    assert "Store g.0(0) = 7" in capsys.readouterr().out


def test_print_loop_nest(capsys):
    f = hl.Func("f")
    f[x, y] = image(noise((1, 1)))[x, y]
    f.split(x, x, hl.Var("xi"), 24).parallel(y).print_loop_nest()
    lines = [line.strip() for line in capsys.readouterr().err.splitlines()]
    assert lines == ["produce f:", "parallel y:", "for x:", "for xi in [0, 23]:", "f(...) = ..."]


def test_code_is_shared_and_then_freed():
    def make():
        f = hl.Func("transient")
        f[x] = x * 12345
        return f.compile_to_callable([])

    gc.collect()
    loaded = jit._linker().loaded
    before = set(loaded)
    first, second = make(), make()
    (key,) = set(loaded) - before
    code = weakref.ref(loaded[key])
    del first
    second(out := np.zeros(2, np.int32))
    del second
    assert code() is None and out[1] == 12345


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda f: f.realize([2]), r"2 dimensions, but is given 1 size\."),
        (lambda f: f.realize([2, -1]), "negative extent -1"),
        (lambda f: f.realize([2, 1.5]), "integer sizes"),
        (lambda f: f.realize([2, 2**31]), "fit in an int32"),
        (lambda f: f.realize(4), "list of sizes"),
        (lambda f: f.realize(np.zeros((2, 2), np.int32)), r"hl.Buffer\(array\)"),
        (lambda f: f.realize([hl.Buffer(hl.Int(32), [1, 1])] * 2), "at most 1"),
        (lambda f: f.realize([1, 1], hl.Target("arm-32-linux")), "cannot run on this machine"),
        (lambda f: hl.Func("blank").realize([1]), "blank has no definition"),
        (lambda f: hl.Pipeline().realize([1]), "no outputs"),
        (lambda f: hl.Pipeline([f, f]).realize([1, 1]), "twice"),
        (lambda f: hl.evaluate(hl.Param(hl.Int(8), "p")), "Param p has no value"),
        (lambda f: hl.evaluate(hl.ImageParam(hl.Int(8), 1, "i")[0]), "ImageParam i has no value"),
        (lambda f: hl.Param(hl.UInt(8), "p").set(300), "cannot hold 300"),
        (lambda f: hl.ImageParam(hl.Int(8), 1).set(hl.Buffer(noise(1))), "is a int8 image"),
        (lambda f: hl.ImageParam(hl.Int(32), 1).set(noise(1)), r"hl.Buffer\(array\)"),
        (lambda f: hl.Pipeline(f).add_requirement(x > 0), "only Params"),
    ],
)
def test_mistakes(mistake, words):
    f = hl.Func("f")
    f[x, y] = x + y
    with pytest.raises(hl.HalideError, match=words):
        mistake(f)
