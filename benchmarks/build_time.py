"""Times the compilers themselves, as the commands that users run."""

import compileall
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import halogen_build
from benchmarks.compilers import AVX2, HERE, Command, Compiler, run, with_cache
from benchmarks.tables import megabytes, print_header, print_row, ratio
from benchmarks.workloads import Workload
from halogen_build.support.wording import duration

MATRIX = [
    "x86-64-linux",
    AVX2,
    f"{AVX2}-avx512-avx512_skylake",
    "arm-64-linux",
    "arm-64-osx",
    "x86-64-windows",
]
CHAINS = [("root", 75, 2), ("root", 150, 2), ("root", 300, 2), ("inline", 20, 1), ("inline", 20, 2)]
CHAIN_ADDRESS_SPACE = 8 << 30


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # Of the largest process.


def compile_bytecode() -> None:
    """pip does this as it installs a package, unless that is editable."""
    for folder in halogen_build.__path__:
        compileall.compile_dir(folder, quiet=1)


def measure(command: Command, cache: Path) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, env=with_cache(cache), stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024)


def report_commands(workloads: Sequence[Workload], rounds: int) -> None:
    """Halide keeps no cache, so its one time stands against both of Halogen's."""

    def one_round(workload: Workload) -> list[Cost]:
        costs = []
        with TemporaryDirectory() as cache:
            for compiler in (Compiler.HALIDE, Compiler.HALOGEN, Compiler.HALOGEN):
                with TemporaryDirectory() as outputs:
                    command = compiler.generate(workload, "host", Path(outputs))
                    costs.append(measure(command, Path(cache)))
        return costs

    compile_bytecode()
    print_header(
        *("Pipeline", "Halide", "Halogen, cold", "Speed-up", "Halogen, warm", "Speed-up"),
        *("Halide peak", "Halogen peak"),
    )
    gains = []
    for workload in workloads:
        runs = zip(*(one_round(workload) for _ in range(rounds)), strict=True)
        theirs, cold, warm = (statistics.median_low(costs) for costs in runs)
        gains.append((theirs.seconds / cold.seconds, theirs.seconds / warm.seconds))
        print_row(
            *(workload.name, *_against(theirs.seconds, cold.seconds, warm.seconds)),
            *(megabytes(theirs.peak_bytes), megabytes(cold.peak_bytes)),
        )
    means = [ratio(statistics.geometric_mean(column)) for column in zip(*gains, strict=True)]
    print_row("Geometric mean", "", "", means[0], "", means[1], "", "")


def report_matrix(workloads: Sequence[Workload], cores: int) -> None:
    compile_bytecode()
    with TemporaryDirectory() as name:
        folder = Path(name)
        commands = []
        for workload in workloads:
            for target in MATRIX:
                outputs = folder / "halide" / workload.name / target
                outputs.mkdir(parents=True)
                commands.append(Compiler.HALIDE.generate(workload, target, outputs))
        start = time.perf_counter()
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(run, commands))
        theirs = time.perf_counter() - start

        manifest = folder / "halogen.toml"
        manifest.write_text(f"targets = {json.dumps(MATRIX)}\n" + "".join(map(_entry, workloads)))
        build: Command = [sys.executable, "-m", "halogen_build", "build", manifest, f"-qj{cores}"]
        cold, warm = (
            measure([*build, "-o", folder / outputs], folder / "cache").seconds
            for outputs in ("cold", "warm")
        )
    print_header(
        "Cells", "Cores", "Halide", "Halogen, cold", "Speed-up", "Halogen, warm", "Speed-up"
    )
    print_row(f"{len(workloads)} x {len(MATRIX)} targets", cores, *_against(theirs, cold, warm))


def report_chains(compilers: Sequence[Compiler], timeout: int) -> None:
    compile_bytecode()
    print_header("Stages", "Placement", "Axes", "Compiler", "Time", "Peak memory")
    limits = f"timeout {timeout} prlimit --as={CHAIN_ADDRESS_SPACE} --core=0".split()
    for placement, stages, axes in CHAINS:
        params = f"placement={placement}", f"stages={stages}", f"axes={axes}"
        for compiler in compilers:
            with TemporaryDirectory() as name:
                command = [*compiler.python(HERE / "chain.py"), "-g", "chain", "-o", name]
                try:
                    cost = measure([*limits, *command, "target=host", *params], Path(name))
                    cells = duration(cost.seconds), megabytes(cost.peak_bytes)
                except subprocess.CalledProcessError as error:
                    timed_out = error.returncode == 124
                    cells = f"over {timeout} s" if timed_out else f"exit {error.returncode}", ""
            print_row(stages, placement, axes, compiler.name.title(), *cells)


def _against(theirs: float, cold: float, warm: float) -> list[str]:
    cells = [cell for ours in (cold, warm) for cell in (duration(ours), ratio(theirs / ours))]
    return [duration(theirs), *cells]


def _entry(workload: Workload) -> str:
    settings = {"file": str(workload.file), "generator": workload.generator, "name": workload.name}
    settings |= {f"params.{key}": value for key, value in workload.param_values.items()}
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in settings.items()
    )
    return "[[library]]\n" + "".join(lines)
