"""Draws estimates, and leaves the schedule to the autoscheduler.

The estimates have nothing to do with the sizes that are run, since they must constrain nothing.
"""

from dataclasses import replace
from functools import partial
from random import Random

import halogen_build as hl
from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.search import write_schedule
from halogen_build.frontend.autoscheduling import apply_schedule
from tests.fuzz.draw import draw_case

_SHAPES = [(1920, 1080, 3), (1920, 1080, 3), (300, 200, 16), (100, 40, 2), (3, 640, 480), (9, 5, 1)]
_TARGETS = ["x86-64-linux-avx512_skylake", "x86-64-linux-avx2", "x86-64-linux", "arm-64-linux"]


def draw_autoscheduled_case(seed, is_gpu=False):
    case = draw_case(seed, partial(_EstimateDrawer, suffix="-cuda" * is_gpu))
    return replace(case, target=case.target + "-cuda" * is_gpu, may_be_refused=False)


class _EstimateDrawer:
    def __init__(self, random, bench, algorithm, boxes, suffix):
        self.random, self.bench, self.algorithm, self.suffix = random, bench, algorithm, suffix

    def draw(self):
        random, algorithm = self.random, self.algorithm
        shape = random.choice(_SHAPES)
        lines = [f"{name}.set_estimate({random.randint(0, 4)})" for name in ("p0", "p1")]
        for each in (*algorithm.images, *algorithm.outputs):
            extents = [1 << 20] if each.dimensions == 1 and shape[0] > 1000 else shape
            lines.append(
                f"{each.name}.set_estimates({[(0, n) for n in extents[: each.dimensions]]})"
            )
        outputs = ", ".join(each.name for each in algorithm.outputs)
        settings = random.choice(_TARGETS) + self.suffix, random.choice([1, 2, 8, 32])
        settings += random.choice([0, 0, 2, 6]), random.randrange(1000)
        lines.append("from tests.fuzz.autoschedules import autoschedule")
        self.bench.lines += [*lines, f"autoschedule([{outputs}], *{settings})"]


def autoschedule(funcs, target, parallelism, changes, seed):
    """Takes some decisions differently, as the tuner may."""
    outputs, random, choices = [func.function for func in funcs], Random(seed), Choices()
    source = write_schedule(outputs, hl.Target(target), parallelism, choices)
    for _ in range(changes):
        moves = [(key, value) for key, made in choices.decisions.items() for value in made.others]
        choices = choices.with_changes(dict(random.sample(moves, min(len(moves), 1))))
        source = write_schedule(outputs, hl.Target(target), parallelism, choices)
    apply_schedule(outputs, source)
    return source
