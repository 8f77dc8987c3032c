"""Runs each line of a case as it is drawn, so that later lines can depend on what it did."""

import numpy as np

import halogen_build as hl
from halogen_build.pipeline.schedule import OUTERMOST
from halogen_build.support.errors import InternalError
from tests.fuzz.case import PREAMBLE


class Workbench:
    def __init__(self, algorithm_lines, is_everyday=False):
        self.is_everyday = is_everyday  # Schedules keep to the shapes that people write.
        self.names = {"hl": hl, "np": np}
        self.algorithm = algorithm_lines
        self.lines = []
        self.refused = []
        exec("\n".join([*PREAMBLE, *algorithm_lines]), self.names)

    def value(self, text):
        return eval(text, self.names)

    def run(self, line):
        exec(line, self.names)
        self.lines.append(line)

    def attempt(self, stage, directive, *arguments, result=None):
        """Whether the stage took the directive. If not, it is left as it was."""
        schedule = self.schedule_of(stage)
        before = schedule.branch()
        try:
            call = f"{stage}.{directive}({', '.join(map(str, arguments))})"
            self.run(f"{result} = {call}" if result else call)
        except InternalError:
            raise
        except hl.HalideError:
            schedule.loops, schedule.transforms = before.loops, before.transforms
            self.refused.append(directive)
            return False
        return True

    def schedule_of(self, stage):
        return self.value(stage)._editor("fuzz").schedule

    def loops_of(self, stage):
        """The loops that a line can name, innermost first."""
        return [loop for loop in self.schedule_of(stage).loops if self.spelling(loop.name)]

    def spelling(self, loop):
        """How a line names the loop, or None for one that a directive made up."""
        if loop == OUTERMOST or loop.partition(".")[2] not in ("", "x", "y", "z"):
            return None
        return loop if loop.partition(".")[0] in self.names else f'hl.Var("{loop}")'

    def unused(self, stem):
        names = (f"{stem}{number or ''}" for number in range(1000))
        return next(name for name in names if name not in self.names)

    def declare(self, name, is_reduction=False):
        if name not in self.names:
            self.run(f'{name} = hl.{"RVar" if is_reduction else "Var"}("{name}")')
        return name

    def name_of(self, function):
        """The variable that holds a Func, or None for one that only the compiler knows."""
        for name, value in self.names.items():
            if isinstance(value, hl.Func) and value.function is function:
                return name
        return None
