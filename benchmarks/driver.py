"""Links driver.cpp to a pipeline's library and calls it on arguments held in files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.compilers import HERE, Command, run
from benchmarks.operands import Arguments, Operand, outputs

SOURCE = HERE / "driver.cpp"
FUNCTION = "pipeline"


def compile_driver(
    headers: Path, driver_object: Path, compiler: str = "g++", on_gpu: bool = False
) -> None:
    flags = ["-std=c++17", "-O2", *["-DON_GPU"] * on_gpu, "-I", headers]
    run([compiler, *flags, "-c", SOURCE, "-o", driver_object])


def compiled_once(folder: Path, compiler: str = "g++", on_gpu: bool = False) -> Path:
    """The driver for every library under a folder, compiled against Halide's own header."""
    import halide

    path = folder / f"driver-{compiler}{'-gpu' * on_gpu}.o"
    if not path.exists() or path.stat().st_mtime < SOURCE.stat().st_mtime:
        compile_driver(Path(halide.install_dir(), "include"), path, compiler, on_gpu)
    return path


def link(driver_object: Path, library: Path, compiler: str = "g++") -> Path:
    executable = library.with_name("driver")
    run([compiler, driver_object, library, "-pthread", "-ldl", "-o", executable])
    return executable


class Timing(NamedTuple):
    median: float
    best: float
    peak_bytes: float


@dataclass(frozen=True)
class Call:
    """One set of arguments, in a folder where any build of the pipeline can read them."""

    arguments: Arguments
    folder: Path

    def settings(self) -> list[str]:
        return [f"{name}={_spell(value)}" for name, value in self.arguments.items()]

    def results(self, driver: Command) -> dict[str, NDArray[Any]]:
        """Each output's whole storage after one call, gaps between rows included."""
        for name, value in self.arguments.items():
            if isinstance(value, Operand):
                value.storage.tofile(self.folder / f"{name}.bin")
        run([*driver, "run", *self.settings()], self.folder)
        return {
            name: np.fromfile(self.folder / f"{name}.bin", output.storage.dtype)
            for name, output in outputs(self.arguments).items()
        }

    def time(self, driver: Path, mode: str, seconds: float, threads: int) -> Timing:
        """Uses the files that `results` wrote."""
        environment = {**os.environ, "HL_NUM_THREADS": str(threads)}
        printed = run([driver, mode, str(seconds), *self.settings()], self.folder, environment)
        return Timing(*map(float, printed.split()))


def _spell(value: Operand | int | float) -> str:
    if not isinstance(value, Operand):
        return str(value)
    dims = zip(value.shape.dims, value.strides, strict=True)
    return ",".join(f"{dim.start}:{len(dim)}:{stride}" for dim, stride in dims)
