"""Every overload and keyword name of Halide's directives, and the loops that each leaves."""

import pytest

import halogen_build as hl
from halogen_build.pipeline.schedule import LoopStyle
from tests.helpers.pipelines import c, t, u, v, x, xi, xo, y, yi, yo

GUARD = hl.TailStrategy.GuardWithIf
CUDA = hl.DeviceAPI.CUDA


def volume():
    f = hl.Func("f")
    f[x, y, c] = x + y + c
    return f


def loops_of(schedule):
    """Innermost first, each with its style unless that is serial."""
    return " ".join(
        loop.name if loop.style is LoopStyle.SERIAL else f"{loop.name}:{loop.style.value}"
        for loop in schedule.loops[:-1]
    )


TILED = "xi yi xo yo c"
GRID = "xi:gpu_thread yi:gpu_thread {}:gpu_block {}:gpu_block c"
CASES = [
    (lambda f: f.split(old=y, outer=yo, inner=yi, factor=4, tail=GUARD), "x yi yo c"),
    (lambda f: f.split(y, yo, y, 4), "x y yo c"),
    (lambda f: f.split(hl.Var.outermost(), u, v, 1), "x y c v u"),
    (lambda f: f.tile(x, y, xo, yo, xi, yi, 4, 2), TILED),
    (lambda f: f.tile(x, y, xo, yo, xi, yi, yfactor=2, xfactor=4, tail=GUARD), TILED),
    (lambda f: f.tile(x, y, xi, yi, 4, 2, GUARD), "xi yi x y c"),
    (lambda f: f.tile([x, y], [xo, yo], [xi, yi], [4, 2]), TILED),
    (lambda f: f.tile([x, y, c], [xi, yi, t], [4, 2, 2], GUARD), "xi yi t x y c"),
    (lambda f: f.tile(previous=[x, y], inners=[xi, yi], factors=[4, 2]), "xi yi x y c"),
    (lambda f: f.fuse(inner=x, outer=c, fused=u), "u y"),
    (lambda f: f.rename(old_name=y, new_name=u), "x u c"),
    (lambda f: f.reorder(c, x), "c y x"),
    (lambda f: f.reorder([y, c, x, hl.Var.outermost()]), "y c x"),
    (lambda f: f.reorder(vars=[hl.VarOrRVar(y), x]), "y x c"),
    (lambda f: f.vectorize(var=x, factor=4, tail=GUARD), "x.lanes:vectorized x y c"),
    (lambda f: f.unroll(x, 2).unroll(x, 2), "x.copies:unrolled x.copies2:unrolled x y c"),
    (lambda f: f.parallel(var=y, task_size=4), "x y.task y:parallel c"),
    (lambda f: f.parallel(y).parallel(c).serial(var=y), "x y c:parallel"),
    (lambda f: f.gpu_blocks(y, c).gpu_threads(thread_x=x), "x:gpu_thread y:gpu_block c:gpu_block"),
    (lambda f: f.gpu(y, x, CUDA), "x:gpu_thread y:gpu_block c"),
    (lambda f: f.gpu_lanes(x, device_api=CUDA), "x:gpu_lane y c"),
    (lambda f: f.gpu_single_thread(), "x y c thread:gpu_thread block:gpu_block"),
    (lambda f: f.gpu_tile(x, xi, 8), "xi:gpu_thread x:gpu_block y c"),
    (lambda f: f.gpu_tile(x, xo, xi, 8, GUARD), "xi:gpu_thread xo:gpu_block y c"),
    (lambda f: f.gpu_tile(x, y, xi, yi, 8, 8, GUARD, CUDA), GRID.format("x", "y")),
    (lambda f: f.gpu_tile(x, y, xo, yo, xi, yi, x_size=8, y_size=8), GRID.format("xo", "yo")),
    (
        lambda f: f.gpu_tile(x, y, c, xi, yi, t, 4, 4, 4),
        "xi:gpu_thread yi:gpu_thread t:gpu_thread x:gpu_block y:gpu_block c:gpu_block",
    ),
    (
        lambda f: f.gpu_tile(x, y, c, xo, yo, u, xi, yi, t, 4, 4, 4),
        "xi:gpu_thread yi:gpu_thread t:gpu_thread xo:gpu_block yo:gpu_block u:gpu_block",
    ),
]


@pytest.mark.parametrize(("directive", "expected"), CASES)
def test_loops(directive, expected):
    f = volume()
    assert directive(f) is f
    assert loops_of(f.function.definitions[0].schedule) == expected


def test_tile_gives_each_loop_its_own_factor_and_the_tail():
    f = volume().tile(x, y, xi, yi, yfactor=2, xfactor=hl.Expr(2) * 2, tail=GUARD)
    splits = f.function.definitions[0].schedule.transforms
    assert [(s.old, s.factor.payload, s.tail) for s in splits] == [("x", 4, GUARD), ("y", 2, GUARD)]


def test_specialization_copies_the_loops_so_far_and_is_found_again():
    f, p = volume(), hl.Param(hl.Int(32))
    f.split(x, xo, xi, 4).specialize(p > 1).vectorize(xi)
    f.parallel(c).specialize(p > 1).unroll(y, 2)
    schedule = f.function.definitions[0].schedule
    (branch,) = schedule.specializations
    assert loops_of(schedule) == "xi xo y c:parallel"
    assert loops_of(branch.schedule) == "xi:vectorized xo y.copies:unrolled y c"


def test_stage_names_itself_and_its_loops():
    f, r = volume(), hl.RDom([(0, 3)], "r")
    f[x, 0, c] += r
    assert hl.Stage(f).name() == "f"
    assert f.update(idx=0).name() == "f.update(0)"
    assert f.update().unroll(r).dump_argument_list() == "Vars: r.x x c __outermost\n"


def test_prefetch_takes_a_keyword_that_python_reserves():
    f, source = volume(), hl.ImageParam(hl.Int(32), 2)
    f.prefetch(image=source, at=x, **{"from": y}, strategy=hl.PrefetchBoundStrategy.Clamp)
    (prefetch,) = f.function.definitions[0].schedule.prefetches
    assert (prefetch.source, prefetch.at, prefetch.origin) == (source.ir, "x", "y")
    assert (prefetch.offset.payload, prefetch.strategy) == (1, hl.PrefetchBoundStrategy.Clamp)


def test_estimates_reach_the_output_buffer():
    f = volume().set_estimates([(0, 640), hl.Range(0, 480), (0, 4)]).set_estimate(c, 1, 3)
    estimates = [[term.payload for term in dim.estimate] for dim in f.output_buffer().ir.dims]
    assert estimates == [[0, 640], [0, 480], [1, 3]]


def test_asking_again_gives_the_same_wrapper():
    f, g, h = volume(), hl.Func("g"), hl.Func("h")
    assert f.in_(fs=[g, h]).function is f.in_([h, g]).function
    assert f.in_().function is f.in_().function is not f.in_([g, h]).function
