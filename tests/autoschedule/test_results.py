"""Autoscheduled pipelines are right at sizes that are nothing like their estimates."""

from functools import partial
from itertools import islice

import numpy as np
import pytest

import halogen_build as hl
from benchmarks.jit import as_buffers, generator_class
from benchmarks.operands import Operand, outputs, random_arguments
from benchmarks.workloads import BRIGHTEN, GALLERY, PORTABLE, UNSCHEDULED
from halogen_build.frontend.generator_file import build_program
from halogen_build.interpret.evaluate import Image, evaluate
from tests.fuzz.autoschedules import draw_autoscheduled_case
from tests.fuzz.campaign import run_campaign
from tests.gallery.cases import WORKLOADS, assert_matches, cases, make_case
from tests.gpu import device

# The 32 steps of diffuse are slow to compile. test_templates.py runs a shorter chain.
ON_THE_CPU = [w.name for w in (BRIGHTEN, *GALLERY, PORTABLE["compact"]) if w.name != "diffuse"]
ON_THE_GPU = ["harris", "equalize", "rotate", "matmul", "recursive_blur", "nl_means"]


def compiled(workload, target):
    with hl.GeneratorContext(hl.Target(target), hl.AutoschedulerParams("Halogen")):
        generator = generator_class(workload)(generator_params=workload.param_values)
        return generator.compile_to_callable()


def check(function, workload, case):
    function(*as_buffers(case.arguments).values())
    results = {name: output.storage for name, output in outputs(case.arguments).items()}
    assert_matches(workload, case, results)


@pytest.mark.parametrize("name", ON_THE_CPU)
def test_the_gallery(name):
    workload = WORKLOADS[name]
    function = compiled(workload, "host")
    for case in islice(cases(workload), 0, None, 3):
        check(function, workload, case)


@pytest.mark.parametrize("name", ON_THE_GPU)
def test_the_gallery_on_a_gpu(name):
    workload = WORKLOADS[name]
    device.driver()
    launches = device.count("cuLaunchKernel")
    function = compiled(workload, "host-cuda")
    try:
        for width, height in (1, 1), (37, 35):
            check(function, workload, make_case(workload, range(width), range(height)))
    finally:
        assert device.take_fault() == ""
    assert device.count("cuLaunchKernel") > launches


@pytest.mark.parametrize("name", UNSCHEDULED)
def test_pipelines_that_have_no_schedule(name):
    workload = UNSCHEDULED[name]
    function = compiled(workload, "host")
    program = build_program(
        generator_class(workload), hl.Target("host"), {"autoscheduler": "none"}, "f"
    )
    for width, height in (1, 1), (83, 37):
        arguments = random_arguments(workload.shapes(range(width), range(height)))
        function(*as_buffers(arguments).values())
        *sources, result = arguments.values()
        images = [
            Image(each.array, [0] * each.array.ndim)
            for each in sources
            if isinstance(each, Operand)
        ]
        region = [(0, extent) for extent in reversed(result.array.shape)]
        ((wanted,),) = evaluate(program, dict(zip(program.inputs, images, strict=True)), [region])
        np.testing.assert_allclose(result.array, wanted, rtol=0, atol=workload.tolerance)


@pytest.mark.parametrize(("is_gpu", "count"), [(False, 20), (True, 6)])
def test_random_pipelines(is_gpu, count, tmp_path):
    draw = partial(draw_autoscheduled_case, is_gpu=is_gpu)
    tally = run_campaign(range(count), tmp_path, 0, draw=draw, optimize_every=10)
    assert tally.verdicts == {"passed": count}
    assert tally.runs["compared"] >= 2 * count


def test_a_reduction_whose_estimated_width_is_that_of_channels_runs_wider_on_a_gpu():
    device.driver()
    (x, y), f, target = hl.vars("x y"), hl.Func("f"), hl.Target("host-cuda")
    image, rows = hl.ImageParam(hl.Int(32), 2, "image"), hl.Param(hl.Int(32), "rows")
    r = hl.RDom([(0, 2), (0, rows)])
    f[x, y] = hl.argmin(r, image[x + r.x, y + r.y] % 3)[0]
    rows.set_estimate(5)
    for each in (image, f):
        each.set_estimates([(0, 3), (0, 640)])
    pipeline = hl.Pipeline(f)
    source = pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Halogen")).schedule_source
    assert "argmin.compute_at(f, y).unroll(x, 3)" in source
    pixels = np.random.default_rng(0).integers(0, 99, (4, 8), np.int32)
    image.set(hl.Buffer(pixels))
    rows.set(1)
    expected = pixels[:, 1:] % 3 < pixels[:, :-1] % 3
    assert (np.asarray(pipeline.realize([7, 4], target)) == expected).all()
