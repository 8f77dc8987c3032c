"""Times the JIT, in a new process for each compiler."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.compilers import HERE, Compiler, run, with_cache
from benchmarks.tables import print_header, print_row, ratio
from benchmarks.workloads import Workload
from halogen_build.support.wording import duration

MEASURES = "First realize", "Repeated realize", "Repeated Callable"


def report_jit(workloads: Sequence[Workload]) -> None:
    print_header("Pipeline", "Measure", "Halide", "Halogen", "Speed-up")
    gains: dict[str, list[float]] = {measure: [] for measure in MEASURES}
    for workload in workloads:
        times = (_probe(compiler, workload) for compiler in Compiler)
        for measure, theirs, ours in zip(MEASURES, *times, strict=True):
            gains[measure].append(theirs / ours)
            print_row(
                workload.name, measure, duration(theirs), duration(ours), ratio(theirs / ours)
            )
    for measure, column in gains.items():
        print_row("Geometric mean", measure, "", "", ratio(statistics.geometric_mean(column)))


def _probe(compiler: Compiler, workload: Workload) -> list[float]:
    with TemporaryDirectory() as cache:
        environment = with_cache(Path(cache)) | {"PYTHONPATH": str(HERE.parent)}
        printed = run([*compiler.python(HERE / "jit_probe.py"), workload.name], env=environment)
    return [float(word) for word in printed.split()]
