"""The benchmark's command line."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, TextIO

import click

from benchmarks.autoschedulers import AutoschedulerBenchmark
from benchmarks.build_time import report_chains, report_commands, report_matrix
from benchmarks.chart import report_chart
from benchmarks.compilers import HERE, Compiler
from benchmarks.gpu import GpuBenchmark
from benchmarks.jit_time import report_jit
from benchmarks.neon import report_neon
from benchmarks.overhead import report_overhead
from benchmarks.run_time import SIZES, TARGETS, RunTimeBenchmark
from benchmarks.workloads import GALLERY, PORTABLE, UNSCHEDULED, UNTUNED, Workload

CORES = len(os.sched_getaffinity(0))
BY_NAME = PORTABLE | {workload.name: workload for workload in UNTUNED}


def _workloads(_: click.Context, __: click.Parameter, names: tuple[str, ...]) -> list[Workload]:
    return [BY_NAME[name] for name in names] or GALLERY


def _size(text: str) -> tuple[int, int]:
    if text in SIZES:
        return SIZES[text]
    width, height = map(int, text.split("x"))
    return width, height


pipelines = click.argument(
    "workloads", metavar="[PIPELINE]...", nargs=-1, type=click.Choice(BY_NAME), callback=_workloads
)
folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=HERE.parent / "build" / "benchmarks",
    help="Holds the executables, assembly and statements, in PIPELINE/TARGET/COMPILER.",
)


@click.group(context_settings={"show_default": True})
def main() -> None:
    """Compare Halogen with Halide. Speed-ups are Halide's time over Halogen's."""


@main.command(epilog="Pipelines: " + ", ".join(BY_NAME))
@pipelines
@click.option(
    *("-s", "--size", "sizes"),
    type=_size,
    multiple=True,
    default=list(SIZES),
    metavar="SIZE",
    help="A name, or WIDTHxHEIGHT.",
)
@click.option("-t", "--target", "targets", multiple=True, default=list(TARGETS))
@click.option("-j", "--threads", type=int, multiple=True, default=sorted({1, CORES}))
@click.option("-P", "--param", "params", multiple=True, help="A generator param, as key=value.")
@click.option("--seconds", default=0.1, help="Time for each executable in each round.")
@click.option("--rounds", default=3)
@click.option("--best", is_flag=True, help="Report minimums, not medians, for a busy machine.")
@click.option("--keep", is_flag=True, help="Keep the inputs, with a time.sh to run a profiler on.")
@folder_option
def run(workloads: list[Workload], params: tuple[str, ...], **options: Any) -> None:
    """Run time and peak memory of the named pipelines, or of the whole gallery.

    \b
    Example: python -m benchmarks run sobel -s 1080p -t host -j 1
    """
    RunTimeBenchmark(**options).report([replace(w, params=w.params + params) for w in workloads])


@main.command()
@click.argument("table", type=click.File())
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
def chart(table: TextIO, picture: Path) -> None:
    """Print the speed-ups in the saved output of `run`, and draw them. It needs matplotlib."""
    report_chart(table.read(), picture)


@main.command()
@click.pass_context
def blur(context: click.Context) -> None:
    """Run time of the 3x3 blur in 256x32 tiles, from 256x256 to 35 megapixels."""
    sizes = [(256, 256), (1920, 1080), (7168, 4864)]
    workloads = [PORTABLE["blur_tiled"]]
    context.invoke(run, workloads=workloads, sizes=sizes, targets=["host"], rounds=15)


@main.command()
@pipelines
@click.option("-j", "--threads", default=CORES)
@click.option("--limit", default=45, help="Seconds of processor time for each build by Halide.")
@click.option("--seconds", default=0.02, help="Time for each executable in each round.")
@click.option("--rounds", default=12)
@click.option("--tune", default=0, help="Adds columns for so many seconds of `halogen tune`.")
@click.option("--unscheduled", is_flag=True, help="Take the pipelines of unscheduled.py instead.")
@folder_option
def auto(workloads: list[Workload], unscheduled: bool, **options: Any) -> None:
    """The autoscheduler against Halide's three and the hand schedules, at the estimated size."""
    AutoschedulerBenchmark(**options).report([*UNSCHEDULED.values()] if unscheduled else workloads)


@main.command()
@pipelines
@click.option("--rounds", default=3)
def build(workloads: list[Workload], rounds: int) -> None:
    """Time and peak memory of the generator command, with a cold and a warm cache."""
    report_commands(workloads, rounds)


@main.command()
@pipelines
@click.option("-j", "--cores", default=CORES)
def matrix(workloads: list[Workload], cores: int) -> None:
    """Time to build every pipeline for six targets, with a cold and a warm cache."""
    report_matrix(workloads, cores)


@main.command()
@click.option("--halide", is_flag=True, help="Time Halide too, which takes minutes.")
@click.option("--timeout", default=120, help="Seconds allowed for each build.")
def chains(halide: bool, timeout: int) -> None:
    """Compile time and peak memory of long chains of stages."""
    report_chains(list(Compiler) if halide else [Compiler.HALOGEN], timeout)


@main.command()
@pipelines
def jit(workloads: list[Workload]) -> None:
    """Time of the first realize with a cold cache, and of repeated calls, at 128x128."""
    report_jit(workloads)


@main.command()
@pipelines
@click.option("-s", "--size", type=_size, default="509x128", help="A name, or WIDTHxHEIGHT.")
@folder_option
def neon(workloads: list[Workload], size: tuple[int, int], folder: Path) -> None:
    """Instructions executed by the arm-64 code, counted under qemu."""
    report_neon(workloads, size, folder)


@main.command()
@click.option("--rounds", default=5)
def overhead(rounds: int) -> None:
    """Time that the runtime adds to a call: parallel loops, entry checks and scratch memory."""
    report_overhead(rounds)


@main.command()
@pipelines
@click.option("-s", "--size", type=_size, default="24mp", help="A name, or WIDTHxHEIGHT.")
@click.option("--seconds", default=0.2, help="Time for each executable in each round.")
@click.option("--rounds", default=3)
@folder_option
def gpu(
    workloads: list[Workload], size: tuple[int, int], seconds: float, rounds: int, folder: Path
) -> None:
    """Kernel time and end-to-end time on an NVIDIA GPU, beside a copy within its memory."""
    GpuBenchmark(size, folder).report_times(workloads, seconds, rounds)


@main.command()
@pipelines
@click.option("-s", "--size", type=_size, default="640x256", help="Of the simulated run.")
@click.option("--architecture", default="sm_80")
@folder_option
def ptx(workloads: list[Workload], size: tuple[int, int], architecture: str, folder: Path) -> None:
    """Registers, spills and instructions of the CUDA kernels. It needs no GPU."""
    from tests.gpu.device import simulator_folder

    os.environ["LD_LIBRARY_PATH"] = str(simulator_folder())
    GpuBenchmark(size, folder).report_code(workloads, architecture)


if __name__ == "__main__":
    main()
