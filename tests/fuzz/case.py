"""One fuzz case, and the Python script that runs it."""

import re
from dataclasses import dataclass, field

from tests.fuzz.check import Run

PREAMBLE = [
    'x, y, c = hl.vars("x y c")',
    'p0, p1 = hl.Param(hl.Int(32), "p0"), hl.Param(hl.Int(32), "p1")',
]


@dataclass(frozen=True)
class Case:
    seed: int
    target: str
    algorithm: list[str]
    schedule: list[str]
    images: list[str]
    outputs: list[str]
    runs: list[Run]
    # Drawn directives that were refused at their own line, and so are not in the schedule.
    refused: list[str] = field(default_factory=list)
    is_literal: bool = False  # As under HALOGEN_LITERAL=1.
    is_optimized: bool = True  # LLVM's optimizer runs, and so does our verifier.
    may_be_refused: bool = True  # A random schedule may be illegal. The autoscheduler's may not.

    def directives(self):
        """The name of each directive and tail strategy in the schedule."""
        text = "\n".join(line for line in self.schedule if not _declared(line))
        calls = re.findall(r"\.(\w+)\(", text)
        return sorted({*calls, *re.findall(r"hl\.((?:TailStrategy|MemoryType)\.\w+)", text)})

    def script(self):
        """Run from the root of the repository, it raises or crashes as the case did."""
        used = "\n".join(line for line in self.schedule if not _declared(line))
        schedule = [
            line
            for line in self.schedule
            if not (name := _declared(line)) or re.search(rf"\b{name}\b", used)
        ]
        modes = f"is_literal={self.is_literal}, is_optimized={self.is_optimized}"
        lines = [
            f'"""Fuzz case {self.seed}."""',
            "",
            "import numpy as np",
            "",
            "import halogen_build as hl",
            "from tests.fuzz.check import Run, check",
            "",
            "",
            "def build(is_scheduled):",
            *(f"    {line}" for line in (*PREAMBLE, *self.algorithm)),
            "    if is_scheduled:",
            *(f"        {line}" for line in schedule or ["pass"]),
            f"    return [{', '.join(self.outputs)}], [{', '.join(self.images)}], [p0, p1]",
            "",
            "",
            "runs = [",
            *(f"    {run!r}," for run in self.runs),
            "]",
            f'tally = check(build, "{self.target}", runs, {modes})',
        ]
        return "\n".join(lines) + "\n"


def _declared(line):
    found = re.match(r"(\w+) = hl\.R?Var\(", line)
    return found and found[1]
