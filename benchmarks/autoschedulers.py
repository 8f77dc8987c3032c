"""Times Halogen's autoscheduler against Halide's three and against the hand schedules."""

import os
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import click
import halide

from benchmarks import driver
from benchmarks.compilers import Compiler, run
from benchmarks.operands import random_arguments
from benchmarks.run_time import check_agreement
from benchmarks.tables import duration, print_header, print_row, ratio
from benchmarks.workloads import Workload

RIVALS = ("Mullapudi2016", "Adams2019", "Li2018")
ESTIMATED_SIZE = range(1920), range(1080)
_GAINS = ("Over their best", "Over hand on Halide", "Over hand on Halogen")


@dataclass(frozen=True)
class AutoschedulerBenchmark:
    folder: Path
    threads: int
    limit: int  # Seconds of processor time for each build by Halide.
    seconds: float
    rounds: int
    tune: int  # Seconds for `halogen tune`, or 0 to time the autoscheduler alone.

    def report(self, workloads: Sequence[Workload]) -> None:
        print_header("Pipeline", "Halogen's", "Halide's best", "Which", *_GAINS, "Left out")
        rows = [self._report_one(workload) for workload in workloads]
        print_header("Measure", "Geometric mean", "Worst")
        for title in _GAINS:
            if gains := [row[title] for row in rows if title in row]:
                print_row(title, ratio(statistics.geometric_mean(gains)), ratio(min(gains)))

    def _report_one(self, workload: Workload) -> dict[str, float]:
        arguments = random_arguments(workload.shapes(*ESTIMATED_SIZE))
        call = driver.Call(arguments, self.folder / workload.name / "arguments")
        call.folder.mkdir(parents=True, exist_ok=True)
        names = [*["hand"] * workload.has_schedule, *RIVALS]
        built = {name: self.halide_build(workload, name) for name in names}
        ours = self._halogen_build(workload, "ours", self._our_settings(workload))
        programs = {name: path for name, path in built.items() if path}
        agreeing = {n: path for n, path in programs.items() if _agree(workload, call, path, ours)}
        if not agreeing or (workload.has_schedule and "hand" not in agreeing):
            raise click.ClickException(f"{ours} does not give the same output as Halide's code.")
        programs = agreeing | {"ours": ours}
        if workload.has_schedule:
            programs["ours by hand"] = self._halogen_build(workload, "ours by hand", ())
        times = self._times(call, programs)
        for file in call.folder.iterdir():
            file.unlink()
        best = min((name for name in RIVALS if name in times), key=times.__getitem__, default="")
        others = dict(zip(_GAINS, (best, "hand", "ours by hand"), strict=True))
        gains = {title: times[n] / times["ours"] for title, n in others.items() if n in times}
        print_row(
            *(workload.name, duration(times["ours"]), best and duration(times[best]), best),
            *(ratio(gains[title]) if title in gains else "" for title in _GAINS),
            ", ".join(name for name in RIVALS if name not in times),
        )
        return gains

    def _times(self, call: driver.Call, programs: dict[str, Path]) -> dict[str, float]:
        """The quickest call of each. They take turns, and one that is far behind drops out."""
        times = dict.fromkeys(programs, float("inf"))
        for turn in range(self.rounds):
            for name, path in programs.items():
                is_behind = name in RIVALS and times[name] > 3 * min(
                    times[each] for each in RIVALS if each in times
                )
                if turn == 0 or not is_behind:
                    timing = call.time(path, "time", self.seconds, self.threads)
                    times[name] = min(times[name], timing.best)
        return times

    def _our_settings(self, workload: Workload) -> tuple[str, ...]:
        parallelism = f"autoscheduler.parallelism={self.threads}"
        if not self.tune:
            return "autoscheduler=Halogen", parallelism
        saved = self.folder / workload.name / "tuned.schedule.py"
        params = [word for param in (*workload.params, parallelism) for word in ("-P", param)]
        command = ["halogen", "tune", workload.file, "-g", workload.generator, *params]
        environment = {**os.environ, "HL_NUM_THREADS": str(self.threads)}
        run([*command, "--seconds", str(self.tune), "-o", saved], env=environment)
        return "autoscheduler=Halogen", f"autoscheduler.schedule={saved}"

    def _halogen_build(self, workload: Workload, name: str, settings: tuple[str, ...]) -> Path:
        folder = self.folder / workload.name / name
        chosen = replace(workload, params=workload.params + settings)
        kinds = "static_library,stmt" + ",schedule" * bool(settings)
        run(Compiler.HALOGEN.generate(chosen, "host", folder, "-f", driver.FUNCTION, "-e", kinds))
        return self._link(folder)

    def halide_build(self, workload: Workload, name: str) -> Path | None:
        """None if the autoscheduler fails or runs out of time. Either outcome is remembered."""
        folder = self.folder / workload.name / name
        options = ["-f", driver.FUNCTION, "-e", "static_library"]
        if name in RIVALS:
            plugins = Path(halide.install_dir()).glob(f"lib*/libautoschedule_{name.lower()}.so")
            options += ["-p", str(next(plugins))]
            settings = f"autoscheduler={name}", f"autoscheduler.parallelism={self.threads}"
            workload = replace(workload, params=workload.params + settings)
        command = Compiler.HALIDE.generate(workload, "host", folder, *options)
        stamp, library = folder / "built_from.txt", folder / f"{driver.FUNCTION}.a"
        recipe = f"{command} {self.limit}\n{workload.file.read_text()}"
        if not stamp.exists() or stamp.read_text() != recipe:
            folder.mkdir(parents=True, exist_ok=True)
            library.unlink(missing_ok=True)
            limited = ["prlimit", f"--cpu={self.limit}", "--core=0", *command]
            with open(folder / "messages.txt", "w") as messages:
                subprocess.run(limited, stdout=messages, stderr=messages, check=False)
            stamp.write_text(recipe)
        return self._link(folder) if library.exists() else None

    def _link(self, folder: Path) -> Path:
        return driver.link(driver.shared_object(self.folder), folder / f"{driver.FUNCTION}.a")


def _agree(workload: Workload, call: driver.Call, theirs: Path, ours: Path) -> bool:
    """A program that fails does not agree either."""
    try:
        check_agreement(workload, call, [theirs, ours])
    except click.ClickException:
        return False
    return True
