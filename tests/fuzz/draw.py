"""Draws a whole case from a seed."""

import math
from functools import cache
from random import Random

import halogen_build as hl
from halogen_build.frontend.naming import naming_scope
from tests.fuzz.algorithms import AlgorithmDrawer
from tests.fuzz.case import Case
from tests.fuzz.check import Run
from tests.fuzz.expressions import pick
from tests.fuzz.regions import needed_boxes, union
from tests.fuzz.schedules import ScheduleDrawer
from tests.fuzz.workbench import Workbench

_SIZES = [1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 23, 31, 32, 33, 40]
_WIDE_SIZES = [63, 64, 65, 100, 129, 150, 200]
_MOST_POINTS = 60_000


@cache
def local_targets():
    """The baseline, SSE4.1, AVX2 and the host, as far as this machine runs them."""
    host = hl.get_host_target()
    levels = {"sse41": hl.TargetFeature.SSE41, "avx2": hl.TargetFeature.AVX2}
    between = [f"{host.platform}-{name}" for name, each in levels.items() if host.has_feature(each)]
    return [host.platform, *between, "host"]


def draw_case(
    seed,
    schedule_drawer=ScheduleDrawer,
    target=None,
    longest=math.inf,
    algorithm_drawer=AlgorithmDrawer,
):
    random = Random(seed)
    with naming_scope():
        boxes = None
        while boxes is None:
            algorithm = algorithm_drawer(random).draw()
            if sum(map(len, algorithm.lines)) > longest:
                continue
            bench = Workbench(algorithm.lines, algorithm.is_everyday)
            runs = [_draw_run(random, algorithm, kind) for kind in ("large", "any", "tiny")]
            boxes = _boxes_if_small(bench, algorithm, runs)
        for output in algorithm.outputs:
            is_plain = len(output.types) == 1 and output.name not in algorithm.channels
            if output.dimensions and is_plain and random.random() < 0.08:
                algorithm.lines.append(
                    f"{output.name}.output_buffer().dim(0).set_stride(hl.Expr())"
                )
        schedule_drawer(random, bench, algorithm, boxes).draw()
    images, outputs = ([each.name for each in s] for s in (algorithm.images, algorithm.outputs))
    local, is_literal = random.choice([*local_targets(), "host"]), random.random() < 0.2
    lines = algorithm.lines, bench.lines
    return Case(seed, target or local, *lines, images, outputs, runs, bench.refused, is_literal)


def _draw_run(random, algorithm, kind):
    def region(dimensions, least):
        sizes = [random.choice(_SIZES) for _ in range(dimensions)]
        if kind == "large" and dimensions:
            sizes[0] = random.choice(_SIZES[-4:] + _WIDE_SIZES)
        if kind == "tiny":
            sizes = [max(least, pick(random, {0: 1, 1: 6, 2: 1})) for _ in sizes]
        sizes[2:] = [min(size, random.randint(1, 4)) for size in sizes[2:]]
        is_moved = random.random() < 0.4
        return [(random.randint(-9, 9) * is_moved, size) for size in sizes]

    outputs = [region(output.dimensions, 0) for output in algorithm.outputs]
    images = {
        i.name: region(i.dimensions, 1) for i in algorithm.images if i.name in algorithm.bounded
    }
    for image in images.values():
        # An image as large as the output is the usual case, and has a real interior.
        if random.random() < 0.5 and all(size for _, size in outputs[-1]):
            image[: len(outputs[-1])] = outputs[-1][: len(image)]
    for name, each in (
        *images.items(),
        *zip((o.name for o in algorithm.outputs), outputs, strict=True),
    ):
        if name in algorithm.channels:
            each[2] = 0, algorithm.channels[name]
    params = random.randint(0, 4), random.randint(0, 4)
    return Run(outputs, images, params, random.randrange(1000))


def _boxes_if_small(bench, algorithm, runs):
    outputs = [bench.value(output.name).function for output in algorithm.outputs]
    boxes = {}
    for run in runs:
        for source, box in needed_boxes(outputs, run.outputs, run.known()).items():
            if math.prod(last - first + 1 for first, last in box) > _MOST_POINTS:
                return None
            boxes[source] = union(boxes.get(source, box), box)
    return boxes
