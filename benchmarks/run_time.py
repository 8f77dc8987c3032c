"""Times the code that each compiler makes from the same generator."""

import shlex
import shutil
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np

from benchmarks import driver
from benchmarks.compilers import AVX2, Compiler, run
from benchmarks.operands import random_arguments
from benchmarks.tables import megabytes, print_header, print_row, ratio
from benchmarks.workloads import Workload
from halogen_build.support.wording import duration

SIZES = {"small": (128, 128), "1080p": (1917, 1079), "24mp": (6000, 4000)}
TARGETS = {"host": "host", "avx2": AVX2}
KINDS = "static_library,assembly,llvm_assembly,stmt"


@dataclass(frozen=True)
class Row:
    halide: float
    halogen: float
    gain: float
    floor: float
    halide_bytes: float
    halogen_bytes: float


@dataclass(frozen=True)
class RunTimeBenchmark:
    sizes: Sequence[tuple[int, int]]
    targets: Sequence[str]
    threads: Sequence[int]
    folder: Path
    seconds: float
    rounds: int
    best: bool
    keep: bool

    def report(self, workloads: Sequence[Workload]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        groups: dict[tuple[str, str, int], list[Row]] = defaultdict(list)
        print_header(
            *("Pipeline", "Size", "Target", "Threads", "Halide", "Halogen", "Speed-up", "memcpy"),
            *("Halide peak", "Halogen peak"),
        )
        for workload in workloads:
            for setting, row in self._measure(workload):
                groups[setting].append(row)
                print_row(
                    *(workload.name, *setting, duration(row.halide), duration(row.halogen)),
                    *(ratio(row.gain), duration(row.floor)),
                    *(megabytes(row.halide_bytes), megabytes(row.halogen_bytes)),
                )
        if len(workloads) > 1:
            print_header("Size", "Target", "Threads", "Geometric mean", "Worst", "Peak memory")
            for setting, rows in groups.items():
                gains = [row.gain for row in rows]
                memory = statistics.geometric_mean(r.halogen_bytes / r.halide_bytes for r in rows)
                summary = statistics.geometric_mean(gains), min(gains), memory
                print_row(*setting, *map(ratio, summary))

    def _measure(self, workload: Workload) -> Iterator[tuple[tuple[str, str, int], Row]]:
        builds = {t: [self._build(c, workload, t) for c in Compiler] for t in self.targets}
        for width, height in self.sizes:
            size = f"{width}x{height}"
            arguments = random_arguments(workload.shapes(range(width), range(height)))
            call = driver.Call(arguments, self.folder / workload.name / size)
            call.folder.mkdir(exist_ok=True)
            for target, executables in builds.items():
                check_agreement(workload, call, executables)
                for threads in self.threads:
                    yield (size, target, threads), self._time(call, executables, threads)
            if self.keep:
                script = call.folder / "time.sh"
                folder, settings = shlex.quote(str(call.folder)), shlex.join(call.settings())
                script.write_text(
                    "# Usage: sh time.sh TARGET/COMPILER SECONDS\n"
                    f'cd {folder} && exec "../$1/driver" time "$2" {settings}\n'
                )
            else:
                shutil.rmtree(call.folder)

    def _build(self, compiler: Compiler, workload: Workload, target: str) -> Path:
        library = build_library(compiler, workload, target, self.folder)
        return driver.link(driver.compiled_once(self.folder), library)

    def _time(self, call: driver.Call, executables: list[Path], threads: int) -> Row:
        def seconds(timings: Sequence[driver.Timing]) -> float:
            if self.best:
                return min(timing.best for timing in timings)
            return statistics.median(timing.median for timing in timings)

        # Alternating spreads any drift in the machine's speed over both.
        rounds = [
            [call.time(path, "time", self.seconds, threads) for path in executables]
            for _ in range(self.rounds)
        ]
        theirs, ours = zip(*rounds, strict=True)
        floor = min(
            seconds([call.time(path, "copy", self.seconds / 4, threads)]) for path in executables
        )
        peaks = (max(timing.peak_bytes for timing in side) for side in (theirs, ours))
        # A shared machine changes speed between rounds, so each round is compared within itself.
        gain = statistics.median(halide.median / halogen.median for halide, halogen in rounds)
        times = seconds(theirs), seconds(ours)
        return Row(*times, times[0] / times[1] if self.best else gain, floor, *peaks)


def build_library(compiler: Compiler, workload: Workload, target: str, root: Path) -> Path:
    folder = root / workload.name / target / compiler.value
    folder.mkdir(parents=True, exist_ok=True)
    options = "-f", driver.FUNCTION, "-e", KINDS
    command = compiler.generate(workload, TARGETS.get(target, target), folder, *options)
    # Halogen has a cache of its own, which knows when the compiler has changed.
    stamp = folder / "built_from.txt"
    recipe = f"{command}\n{workload.file.read_text()}"
    if compiler is Compiler.HALOGEN or not stamp.exists() or stamp.read_text() != recipe:
        stamp.unlink(missing_ok=True)
        run(command)
        stamp.write_text(recipe)
    return folder / f"{driver.FUNCTION}.a"


def check_agreement(workload: Workload, call: driver.Call, executables: list[Path]) -> None:
    theirs, ours = (call.results([path]) for path in executables)
    for name in theirs:
        agree = np.isclose(ours[name], theirs[name], rtol=0, atol=workload.tolerance)
        if not agree.all():
            first = agree.argmin()
            raise click.ClickException(
                f"{executables[-1]}: {name} differs in {np.sum(~agree)} elements. At offset "
                f"{first} Halogen has {ours[name][first]} and Halide {theirs[name][first]}."
            )
