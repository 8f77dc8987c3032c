"""Small pipelines for the GPU tests, and ways to look at what became of them."""

import contextlib
import tempfile
from pathlib import Path

import numpy as np

import halogen_build as hl
from halogen_build.interpret.evaluate import evaluate
from halogen_build.pipeline.program import Program
from tests.gpu import device
from tests.helpers.pipelines import check, edge, grid, image, noise, x, y

SIZES = [(1, 1), (17, 5), (63, 63), (100, 40)]


class Blur:
    """A sum over 3x3, in two passes."""

    def __init__(self, size=(100, 40), dtype=np.int32):
        self.image = image(noise(size[::-1], dtype))
        self.edge = hl.BoundaryConditions.repeat_edge(self.image)
        self.rows, self.out = rows, out = hl.funcs("rows out")
        rows[x, y] = self.edge[x - 1, y] + self.edge[x, y] + self.edge[x + 1, y]
        out[x, y] = rows[x, y - 1] + rows[x, y] + rows[x, y + 1]

    def check(self, sizes=SIZES):
        dtype = np.asarray(self.image.get()).dtype
        for width, height in sizes:
            pixels, (X, Y) = noise((height, width), dtype), grid(width, height)
            self.image.set(hl.Buffer(pixels))
            taps = [edge(pixels, X + dx, Y + dy) for dx in (-1, 0, 1) for dy in (-1, 0, 1)]
            device.watched(check)(self.out, sum(taps), dtype)


def check_against_evaluator(func, *size):
    (wanted,) = evaluate(Program("reference", [func.function], []), {}, [[(0, n) for n in size]])
    got = func.realize(list(size))
    for buffer, want in zip(got if len(wanted) > 1 else [got], wanted, strict=True):
        np.testing.assert_array_equal(np.asarray(buffer), want)


def compiled(func, kind=hl.OutputFileType.device_code, target="host-cuda"):
    """The text of one kind of output."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "output")
        func.compile_to({kind: str(path)}, func.infer_arguments(), "f", hl.Target(target))
        return path.read_text()


@contextlib.contextmanager
def counting(*names):
    """Gives a dict that says, at the end, how much each of the simulator's totals grew."""
    before, grown = {name: device.count(name) for name in names}, {}
    yield grown
    grown.update({name: device.count(name) - count for name, count in before.items()})
