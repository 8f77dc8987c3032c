"""What each runtime adds to a call: parallel loops of short tasks, entry checks and scratch."""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.compilers import HERE, Command, Compiler, run
from benchmarks.tables import print_header, print_row

RUNTIME = HERE.parent / "runtime"


def _build(compiler: Compiler, folder: Path) -> Path:
    script, program = folder / "runtime.py", folder / compiler.value
    script.write_text("import halogen_build\nhalogen_build.main()\n")
    run([*compiler.python(script), "-r", compiler.value, "-o", folder, "target=host"])
    flags: Command = [f"-D{compiler.name}", "-I", RUNTIME / "include", "-I", RUNTIME / "src"]
    sources: Command = [HERE / "overhead.c", program.with_suffix(".a")]
    run(["gcc", "-O2", *flags, *sources, "-o", program, "-pthread", "-ldl", "-lm"])
    return program


def report_overhead(rounds: int) -> None:
    rows: dict[str, dict[Compiler, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        programs = {compiler: _build(compiler, Path(folder)) for compiler in Compiler}
        for compiler in list(Compiler) * rounds:
            for line in run([programs[compiler]]).splitlines():
                label, *times = line.split("\t")
                rows[label][compiler].append([float(time) for time in times])

    after_pause = "Halogen after a pause", "Halide after a pause"
    print_header("Microseconds", "Plain loop", "Halogen", "Halide", *after_pause)
    for label, results in rows.items():
        ours, theirs = (
            [f"{median(column) / 1000:.2f}" for column in zip(*results[compiler], strict=True)]
            for compiler in (Compiler.HALOGEN, Compiler.HALIDE)
        )
        if theirs:
            print_row(label, ours[0], ours[1], theirs[1], ours[2], theirs[2])
        else:
            print_row(label, "", ours[0], "", "", "")
