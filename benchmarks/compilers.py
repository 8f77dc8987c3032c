"""The two compilers, as command lines."""

import os
import subprocess
import sys
from collections.abc import Mapping
from enum import Enum
from pathlib import Path

import click

from benchmarks.workloads import Workload

HERE = Path(__file__).resolve().parent

# Halide needs every implied feature spelt out.
AVX2 = "x86-64-linux-avx-avx2-f16c-fma-sse41"

Command = list[str | Path]


class Compiler(Enum):
    HALIDE = "halide"
    HALOGEN = "halogen"

    def python(self, file: Path) -> Command:
        """Runs a file in which `import halogen_build` gives this compiler."""
        launcher = [HERE / "with_halide.py"] if self is Compiler.HALIDE else []
        return [sys.executable, *launcher, file]

    def generate(self, workload: Workload, target: str, folder: Path, *options: str) -> Command:
        """The generator command line, which the two have in common."""
        choice: Command = ["-g", workload.generator, "-o", folder, *options]
        return [*self.python(workload.file), *choice, f"target={target}", *workload.params]


def with_cache(folder: Path) -> dict[str, str]:
    """An environment in which Halogen's cache is this folder."""
    return {**os.environ, "HALOGEN_CACHE_DIR": str(folder)}


def run(
    command: Command,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    with_messages: bool = False,
) -> str:
    """The command's output. If it fails, the error holds its messages."""
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    if done.returncode:
        spelt = " ".join(map(str, command))
        raise click.ClickException(f"{spelt} exited with {done.returncode}:\n{done.stderr}")
    return done.stdout + done.stderr * with_messages
