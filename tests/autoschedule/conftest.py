import pytest

from tests.toolchain.harness import write

BLUR = """\
import halogen_build as hl

class Blur(hl.Generator, name="blur"):
    image = hl.Input(hl.Float(32), 2, estimate=(640, 480))
    output = hl.Output(hl.Float(32), 2, estimate=(640, 480))

    def generate(self):
        x, y = hl.vars("x y")
        edge, rows = hl.BoundaryConditions.repeat_edge(self.image), hl.Func("rows")
        rows[x, y] = (edge[x - 1, y] + edge[x, y] + edge[x + 1, y]) / 3
        self.output[x, y] = (rows[x, y - 1] + rows[x, y] + rows[x, y + 1]) / 3
"""


@pytest.fixture
def blur(tmp_path, monkeypatch):
    """A generator file in the working folder, with estimates and no schedule."""
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "blur.py", BLUR)
