"""Counts the instructions that each compiler's arm-64 code executes. qemu gives no timings."""

import statistics
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from benchmarks import driver
from benchmarks.compilers import Compiler
from benchmarks.operands import random_arguments
from benchmarks.run_time import build_library
from benchmarks.tables import print_header, print_row, ratio
from benchmarks.workloads import Workload

TARGET = "arm-64-linux"
CROSS_COMPILER = "aarch64-linux-gnu-g++"
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", "HL_NUM_THREADS=1"]


def report_neon(workloads: Sequence[Workload], size: tuple[int, int], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    driver_object = driver.compiled_once(folder, CROSS_COMPILER)
    print_header("Pipeline", "Halide, for each pixel", "Halogen", "Ratio")
    gains = []
    for workload in workloads:
        arguments = random_arguments(workload.shapes(*map(range, size)))
        call = driver.Call(arguments, folder / workload.name / TARGET)
        counts = []
        for compiler in Compiler:
            library = build_library(compiler, workload, TARGET, folder)
            counts.append(_count(call, driver.link(driver_object, library, CROSS_COMPILER)))
        gains.append(counts[0] / counts[1])
        each = (f"{count / size[0] / size[1]:.2f}" for count in counts)
        print_row(workload.name, *each, ratio(gains[-1]))
    print_row("Geometric mean", "", "", ratio(statistics.geometric_mean(gains)))


def _count(call: driver.Call, executable: Path) -> int:
    """Of the instructions in the pipeline and its tasks, and not in the runtime."""
    log = executable.with_name("qemu.log")
    call.results([*QEMU, "-d", "in_asm,exec,nochain", "-D", log, executable])
    lengths: Counter[int] = Counter()
    total, start = 0, None
    with log.open() as lines:
        for line in lines:
            if line.startswith("0x"):
                if start is None:
                    start = int(line.split(":")[0], 16)
                    lengths[start] = 0
                lengths[start] += 1
            elif line.startswith("Trace"):
                start = None
                if line.split()[-1].startswith(driver.FUNCTION):
                    total += lengths[int(line.split("/")[1], 16)]
    log.unlink()
    return total
