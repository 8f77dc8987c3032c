"""A type checker understands the fields of a user's generator."""

import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from tests.helpers.tools import unavailable

SOURCE = """\
import halogen_build as hl

class Blur(hl.Generator, name="blur"):
    tile_width = hl.GeneratorParam(256)
    image = hl.Input(hl.Float(32), 2, estimate=(1920, 1080))
    gain = hl.Input(hl.Float(32), estimate=1.0)
    output = hl.Output(hl.Float(32), 2, estimate=(1920, 1080))

    def generate(self) -> None:
        x, y = self.xy = hl.vars("x y")
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        self.output[x, y] = self.gain * (edge[x - 1, y] + self.image[x, y]) / 2
        reveal_type(self.tile_width)
        reveal_type(self.image)
        reveal_type(self.gain)
        reveal_type(self.output)

    def schedule(self) -> None:
        x, y = self.xy
        xo, yo, xi, yi = hl.vars("xo yo xi yi")
        self.output.tile(x, y, xo, yo, xi, yi, self.tile_width, 32).vectorize(xi, 8).parallel(yo)
"""


def test_mypy_sees_the_values_of_fields():
    if not find_spec("mypy"):
        unavailable("mypy is not installed")
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--config-file=",
        "--strict",
        "--follow-imports=silent",
    ]
    root = Path(__file__).parents[2]
    done = subprocess.run([*command, "-c", SOURCE], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    revealed = re.findall(r'Revealed type is "(?:[\w.]+\.)?(\w+)"', done.stdout)
    assert revealed == ["int", "ImageParam", "Param", "Func"]
