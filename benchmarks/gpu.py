"""Compares the CUDA code that each compiler makes from the same generator."""

import os
import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import driver
from benchmarks.compilers import Compiler, run
from benchmarks.operands import random_arguments
from benchmarks.ptxas import assemble
from benchmarks.run_time import check_agreement
from benchmarks.tables import print_header, print_row, ratio
from benchmarks.workloads import Workload
from halogen_build.support.wording import duration

TARGET = "host-cuda-cuda_capability_75"


@dataclass(frozen=True)
class GpuBenchmark:
    size: tuple[int, int]
    folder: Path

    def report_times(self, workloads: Sequence[Workload], seconds: float, rounds: int) -> None:
        print_header(
            *("Pipeline", "Halide kernels", "Halogen kernels", "Speed-up", "Device copy"),
            *("Of copy bandwidth", "Halide end to end", "Halogen end to end"),
            "Speed-up end to end",
        )
        for workload in workloads:
            call, executables = self._prepare(workload)
            medians = partial(_medians, call, executables, seconds, rounds)
            kernels, whole, copy = medians("resident"), medians("time"), min(medians("copy"))
            print_row(
                *(workload.name, *map(duration, kernels), ratio(kernels[0] / kernels[1])),
                *(duration(copy), f"{copy / kernels[1]:.0%}"),
                *(*map(duration, whole), ratio(whole[0] / whole[1])),
            )

    def report_code(self, workloads: Sequence[Workload], architecture: str) -> None:
        """Each cell is Halide's figure and then Halogen's. The driver must be the simulator."""
        print_header(
            *("Pipeline", "Kernels", "Registers", "Spilled bytes", "Local bytes", "Instructions"),
            "PTX run per pixel",
        )
        rows = []
        for workload in workloads:
            call, executables = self._prepare(workload)
            pixels = self.size[0] * self.size[1]
            sides = [
                (*assemble(_ptx_in(path), architecture), round(_executed(call, path) / pixels, 1))
                for path in executables
            ]
            rows.append(list(zip(*sides, strict=True)))
            print_row(workload.name, *(f"{theirs:g} / {ours:g}" for theirs, ours in rows[-1]))
        if len(rows) > 1:
            means = [
                ratio(statistics.geometric_mean(ours / theirs for theirs, ours in column))
                if all(map(all, column))
                else ""
                for column in zip(*rows, strict=True)
            ]
            print_row("Halogen over Halide, geometric mean", *means)

    def _prepare(self, workload: Workload) -> tuple[driver.Call, list[Path]]:
        """Builds both, and checks that they agree."""
        executables = []
        for compiler in Compiler:
            folder = self.folder / workload.name / "cuda" / compiler.value
            folder.mkdir(parents=True, exist_ok=True)
            options = "-f", driver.FUNCTION, "-e", "static_library,stmt"
            run(compiler.generate(workload, TARGET, folder, *options))
            driver_object = driver.compiled_once(self.folder, on_gpu=True)
            executables.append(driver.link(driver_object, folder / f"{driver.FUNCTION}.a"))
        arguments = random_arguments(workload.shapes(*map(range, self.size)))
        call = driver.Call(arguments, self.folder / workload.name / "cuda")
        check_agreement(workload, call, executables)
        return call, executables


def _medians(
    call: driver.Call, executables: list[Path], seconds: float, rounds: int, mode: str
) -> list[float]:
    times = [[call.time(e, mode, seconds, 1).median for e in executables] for _ in range(rounds)]
    return [statistics.median(side) for side in zip(*times, strict=True)]


def _ptx_in(executable: Path) -> str:
    found = re.search(rb"\.version \d\.\d\n\.target sm_[^\0]*", executable.read_bytes())
    assert found
    return found[0].decode()


def _executed(call: driver.Call, executable: Path) -> int:
    """The simulator adds up the instructions of all threads."""
    report = call.folder / "instructions.txt"
    environment = {**os.environ, "SIMULATED_GPU_REPORT": str(report)}
    run([executable, "run", *call.settings()], call.folder, environment)
    return int(report.read_text())
