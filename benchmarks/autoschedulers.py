"""Times Halogen's autoscheduler against Halide's three and against the hand schedules."""

import statistics
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import halide

from benchmarks import driver
from benchmarks.compilers import Command, Compiler, run, with_cache
from benchmarks.operands import random_arguments
from benchmarks.run_time import check_agreement
from benchmarks.tables import print_header, print_row, ratio
from benchmarks.workloads import Workload
from halogen_build.support.wording import duration
from halogen_build.toolchain.workers import available_cores

RIVALS = ("Mullapudi2016", "Adams2019", "Li2018")
_ENOUGH = 0.2  # Rounds times seconds for a call, after which a slow rival is timed no more.
ESTIMATED_SIZE = range(1920), range(1080)
# Each column's title, with the program that it compares and the one that it compares it with.
_GAINS = {
    "Over their best": ("ours", "their best"),
    "Over hand on Halide": ("ours", "hand"),
    "Over hand on Halogen": ("ours", "ours by hand"),
}
_TUNED_GAINS = {
    "Tuned over untuned": ("tuned", "ours"),
    "Tuned over hand on Halogen": ("tuned", "ours by hand"),
}


@dataclass(frozen=True)
class AutoschedulerBenchmark:
    folder: Path
    threads: int
    limit: int  # Seconds of processor time for each build by Halide.
    seconds: float
    rounds: int
    tune: int  # Seconds for `halogen tune`, or 0 to time the autoscheduler alone.

    @property
    def _gains(self) -> dict[str, tuple[str, str]]:
        return _GAINS | _TUNED_GAINS if self.tune else _GAINS

    def report(self, workloads: Sequence[Workload]) -> None:
        print_header("Pipeline", "Halogen's", "Halide's best", "Which", *self._gains, "Left out")
        rows = [self._report_one(workload) for workload in workloads]
        print_header("Measure", "Geometric mean", "Worst")
        for title in self._gains:
            if gains := [row[title] for row in rows if title in row]:
                print_row(title, ratio(statistics.geometric_mean(gains)), ratio(min(gains)))

    def _report_one(self, workload: Workload) -> dict[str, float]:
        arguments = random_arguments(workload.shapes(*ESTIMATED_SIZE))
        call = driver.Call(arguments, self.folder / workload.name / "arguments")
        call.folder.mkdir(parents=True, exist_ok=True)
        times = self._times(call, self._programs(workload, call))
        for file in call.folder.iterdir():
            file.unlink()
        best = min((name for name in RIVALS if name in times), key=times.__getitem__, default="")
        times |= {"their best": times[best]} if best else {}
        gains = {
            title: times[other] / times[own]
            for title, (own, other) in self._gains.items()
            if other in times
        }
        print_row(
            *(workload.name, duration(times["ours"]), best and duration(times[best]), best),
            *(ratio(gains[title]) if title in gains else "" for title in self._gains),
            ", ".join(name for name in RIVALS if name not in times),
        )
        return gains

    def _programs(self, workload: Workload, call: driver.Call) -> dict[str, Path]:
        """Halogen's, and those of Halide's that were built and give the same output."""
        parallelism = f"autoscheduler.parallelism={self.threads}"
        settings: dict[str, tuple[str, ...]] = {"ours": ("autoscheduler=Halogen", parallelism)}
        if self.tune:
            saved = self._tune(workload, parallelism)
            settings["tuned"] = "autoscheduler=Halogen", f"autoscheduler.schedule={saved}"
        if workload.has_schedule:
            settings["ours by hand"] = ()
        driver.compiled_once(self.folder)
        names = [*["hand"] * workload.has_schedule, *RIVALS]
        with ThreadPoolExecutor(available_cores()) as pool:
            own = pool.map(partial(self._halogen_build, workload), settings, settings.values())
            built = pool.map(partial(self.halide_build, workload), names)
            ours = dict(zip(settings, own, strict=True))
            theirs = {name: path for name, path in zip(names, built, strict=True) if path}
        agreeing = {
            n: path for n, path in theirs.items() if _agree(workload, call, path, ours["ours"])
        }
        if not agreeing or (workload.has_schedule and "hand" not in agreeing):
            raise click.ClickException(f"{ours['ours']} does not give the same output as Halide.")
        if self.tune:
            check_agreement(workload, call, [next(iter(agreeing.values())), ours["tuned"]])
        return agreeing | ours

    def _times(self, call: driver.Call, programs: dict[str, Path]) -> dict[str, float]:
        """The quickest call of each. They take turns, and a rival drops out if it is far behind."""
        times = dict.fromkeys(programs, float("inf"))
        for turn in range(self.rounds):
            best = min((times[each] for each in RIVALS if each in times), default=0)
            for name, path in list(programs.items())[:: -1 if turn % 2 else 1]:
                is_done = turn and (times[name] > best * (1 + 1 / turn) or turn * best > _ENOUGH)
                if not (name in RIVALS and is_done):
                    timing = call.time(path, "time", self.seconds, self.threads)
                    times[name] = min(times[name], timing.best)
        return times

    def _tune(self, workload: Workload, parallelism: str) -> Path:
        saved = self.folder / workload.name / "tuned.schedule.py"
        params = [word for param in (*workload.params, parallelism) for word in ("-P", param)]
        command: Command = [sys.executable, "-m", "halogen_build", "tune", workload.file, *params]
        command += "-g", workload.generator, "--seconds", str(self.tune), "-o", saved
        # Candidates from an earlier run would cost nothing, and so stretch the budget.
        with TemporaryDirectory() as cache:
            printed = run(
                command, env=with_cache(Path(cache)) | {"HL_NUM_THREADS": str(self.threads)}
            )
        saved.with_name("tuning.txt").write_text(printed)
        return saved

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
        return driver.link(driver.compiled_once(self.folder), folder / f"{driver.FUNCTION}.a")


def _agree(workload: Workload, call: driver.Call, theirs: Path, ours: Path) -> bool:
    """A program that fails does not agree either."""
    try:
        check_agreement(workload, call, [theirs, ours])
    except click.ClickException:
        return False
    return True
