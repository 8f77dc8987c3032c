"""Runs many cases, and keeps count of what they covered."""

import traceback
from collections import Counter
from dataclasses import dataclass, field, replace

from tests.fuzz.case import Case
from tests.fuzz.check import Run
from tests.fuzz.draw import draw_case
from tests.fuzz.isolation import Runner, run_script
from tests.fuzz.shrink import shrink


@dataclass
class Tally:
    verdicts: Counter = field(default_factory=Counter)
    runs: Counter = field(default_factory=Counter)
    targets: Counter = field(default_factory=Counter)
    directives: Counter = field(default_factory=Counter)  # Only of the cases that were compared.
    code: Counter = field(default_factory=Counter)
    refused_directives: Counter = field(default_factory=Counter)
    refused_schedules: Counter = field(default_factory=Counter)
    failures: Counter = field(default_factory=Counter)

    def count(self, case, outcome):
        self.verdicts[outcome.verdict] += 1
        self.refused_directives.update(case.refused)
        self.runs.update(outcome.runs)
        if outcome.runs["compared"]:
            self.directives.update(case.directives())
            self.targets[case.target] += 1
            self.code.update(outcome.reached)
        if outcome.verdict == "refused":
            self.refused_schedules[outcome.kind] += 1
        elif outcome.verdict == "failed":
            self.failures[outcome.kind] += 1

    def __str__(self):
        lines = []
        for title, counts in vars(self).items():
            entries = [f"{count} {name}" for name, count in counts.most_common()] or ["none"]
            is_long = title in ("refused_schedules", "failures") and counts
            text = "".join(f"\n  {e}" for e in entries) if is_long else " " + ", ".join(entries)
            lines.append(f"{title.replace('_', ' ').capitalize()}:{text}")
        return "\n".join(lines)


def run_campaign(seeds, folder, shrinks_per_kind=1, report=print, draw=draw_case, optimize_every=1):
    """Writes a script into the folder for each failure, and shrinks the first of each kind."""
    _load_compiler()
    tally = Tally()
    with Runner() as runner:
        for seed in seeds:
            try:
                case = replace(draw(seed), is_optimized=seed % optimize_every == 0)
            except Exception:
                tally.verdicts["failed"] += 1
                tally.failures["could not be drawn"] += 1
                report(f"Case {seed} could not be drawn:\n{traceback.format_exc(limit=-4)}")
                continue
            outcome = runner.run(case)
            if outcome.verdict == "refused" and not case.may_be_refused:
                outcome = outcome._replace(verdict="failed")
            tally.count(case, outcome)
            if outcome.verdict != "failed":
                continue
            if tally.failures[outcome.kind] <= shrinks_per_kind and outcome.kind != "timeout":
                case, outcome = shrink(case, outcome)
            folder.mkdir(parents=True, exist_ok=True)
            path = folder / f"case_{seed}.py"
            comment = "".join(f"# {line}\n" for line in outcome.detail.splitlines())
            path.write_text(f"{case.script()}\n{comment}")
            report(f"{path}: {outcome.kind}")
    return tally


def _load_compiler():
    """Each child then starts with the compiler imported and the runtime linked."""
    lines = ['f = hl.Func("f")', "f[x] = x * p0"]
    runs = [Run([[(0, 5)]], {}, (2, 0), 0)]
    outcome = run_script(Case(0, "host", lines, ["f.vectorize(x, 4)"], [], ["f"], runs).script())
    assert outcome.verdict == "passed", outcome.detail
