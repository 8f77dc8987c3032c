import itertools
import json

import pytest
from click.testing import CliRunner

from halogen_build.cli import bench, run
from tests.toolchain.harness import write

_numbers = itertools.count()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with a space and an accent in its name."""
    (path := tmp_path / "my café").mkdir()
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def generator(folder):
    """Writes a generator from its fields and the lines of generate, and gives its path."""

    def define(fields, *body):
        lines = ["import halogen_build as hl", "x, y, c, w = hl.vars('x y c w')"]
        lines += ["class Own(hl.Generator, name='own'):", *(f"    {each}" for each in fields)]
        lines += ["    def generate(self):", *(f"        {each}" for each in body)]
        return write(folder / f"own{next(_numbers)}.py", "\n".join(lines))

    return define


class Command:
    """Runs in this process, so that each pipeline is compiled once."""

    def __init__(self, command):
        self._command = command

    def __call__(self, *words, status=0):
        done = CliRunner().invoke(self._command, list(map(str, words)), catch_exceptions=False)
        assert done.exit_code == status, done.output
        assert "Internal error" not in done.output and "\x1b" not in done.output
        return done

    def json(self, *words, status=0):
        return json.loads(self(*words, "--json", status=status).stdout)

    def refusal(self, *words, status=1):
        return self(*words, status=status).stderr


@pytest.fixture(name="run")
def run_command():
    return Command(run.command)


@pytest.fixture(name="bench")
def bench_command():
    return Command(bench.command)
