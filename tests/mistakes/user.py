"""A user's generator, and a quick way to run the halogen command on it."""

from pathlib import Path

from click.testing import CliRunner

from halogen_build.cli.main import _commands
from halogen_build.toolchain.workers import Worker

BLUR = """\
import math
import numpy as np
import halogen_build as hl

class Blur(hl.Generator, name="blur"):
    radius = hl.GeneratorParam(1)
    image = hl.Input(hl.UInt(8), 2)
    gain = hl.Input(hl.Float(32))
    output = hl.Output(hl.UInt(8), 2)

    def generate(self):
        x, y, xo, xi = hl.vars("x y xo xi")
        f, rows, r = hl.Func(), hl.Func(), hl.RDom([(0, 3)])
        edge = hl.BoundaryConditions.repeat_edge(self.image)
        rows[x, y] = edge[x - self.radius, y] / 2 + edge[x + self.radius, y] / 2
        self.output[x, y] = rows[x, y - 1] / 2 + rows[x, y + 1] / 2
        pass
"""
LAST_LINE = 17


def halogen(*arguments):
    """The exit status and all that was printed. A fork keeps each run's imports to itself."""

    def run():
        result = CliRunner().invoke(_commands, arguments, catch_exceptions=False)
        return result.exit_code, result.output

    return Worker(run).result()


def refusal(*arguments, status=1):
    """The message of a command that must fail, and must not blame the compiler."""
    found, message = halogen(*arguments)
    assert found == status, message
    for sign in ("Traceback", "Internal error", "halogen_build/"):
        assert sign not in message, message
    assert not Path("build").exists()
    return message


def assert_says(message, phrases):
    for phrase in phrases:
        assert phrase in message
