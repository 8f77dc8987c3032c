"""A pipeline to schedule, and ways to see what a schedule did to it."""

import re

import numpy as np

import halogen_build as hl
from halogen_build.frontend.programs import Interface
from halogen_build.lower.loop_nest_text import loop_nest_text
from halogen_build.lower.passes import lower
from tests.helpers.pipelines import check, noise, wrap, x, y

# (width, height): the least, thin ones, and ones around the tile sizes that the tests use.
AWKWARD_SIZES = [(1, 1), (1, 9), (17, 1), (7, 3), (8, 4), (9, 5), (33, 18)]


class Blur:
    """Two stencils, on an input that is exactly as large as it needs to be."""

    def __init__(self):
        self.source = source = hl.ImageParam(hl.Int(32), 2, "source")
        self.rows, self.out = rows, out = hl.funcs("rows out")
        rows[x, y] = source[x, y] + 2 * source[x + 1, y] - source[x + 2, y]
        out[x, y] = rows[x, y] - 3 * rows[x, y + 1] + rows[x, y + 2]

    def check(self, sizes=AWKWARD_SIZES, origin=(-3, 2)):
        for width, height in sizes:
            a = noise((height + 2, width + 2), seed=width)
            self.source.set(wrap(a, origin))
            rows = a[:, :-2] + 2 * a[:, 1:-1] - a[:, 2:]
            check(self.out, rows[:-2] - 3 * rows[1:-1] + rows[2:], mins=origin)

    def run(self, width, height):
        self.check([(width, height)], origin=(0, 0))


def _program(*funcs):
    interface = Interface([func.function for func in funcs], [])
    target = hl.get_host_target()
    return interface.program("pipeline", interface.inputs, target), target


def loop_nest(*outputs):
    """The lines that print_loop_nest shows, without their indentation or constant ranges."""
    lines = loop_nest_text(*_program(*outputs)).splitlines()
    return [re.sub(r" in \[.*\]|:$", "", line.strip()) for line in lines]


def lowered(*outputs):
    return lower(*_program(*outputs))


def events(capfd):
    """(kind, Func, coordinates) for each trace event that has been printed since the last call."""
    found = re.findall(r"^([A-Z][a-z ]+) (\S+)\.\d+\((.*?)\)", capfd.readouterr().out, re.MULTILINE)
    return [(kind, name, tuple(map(int, re.findall(r"-?\d+", at)))) for kind, name, at in found]


def stores(capfd, name):
    """The sites of one Func that have been written, in order."""
    return [site for kind, func, site in events(capfd) if (kind, func) == ("Store", name)]


def points(xs, ys):
    """The sites of a rectangle, row by row."""
    return [(i, j) for j in ys for i in xs]


def realized(func, sizes):
    result = func.realize(sizes)
    return [np.asarray(each) for each in (result if isinstance(result, tuple) else [result])]
