"""One definition of a Func, as something to schedule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from halogen_build.analysis.dependence import carrying_variables
from halogen_build.analysis.loop_editor import LoopEditor
from halogen_build.frontend.directive_arguments import LoopVar, function_of, loop_name, require_list
from halogen_build.frontend.gpu_directives import GpuDirectives
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.var import Var
from halogen_build.ir.ops import Op
from halogen_build.pipeline.function import Assignment, Function, ReductionVariable
from halogen_build.pipeline.schedule import OUTERMOST, Loop, StageSchedule
from halogen_build.support.errors import user_error

if TYPE_CHECKING:
    from halogen_build.frontend.func import Func


def initial_schedule(
    function: Function, assignments: Sequence[Assignment], variables: Sequence[ReductionVariable]
) -> StageSchedule:
    """The loops of a definition that is about to be added. function.args must be set already."""
    predicates = variables[0].domain.predicates if variables else []
    carrying = carrying_variables(function, assignments, variables, predicates)
    loops = [Loop(variable.name, True, variable in carrying) for variable in variables]
    for position, name in enumerate(function.args):
        coordinates = [assignment.site[position] for assignment in assignments]
        if all(term.op is Op.VAR and term.payload == name for term in coordinates):
            loops.append(Loop(name))
    return StageSchedule([*loops, Loop(OUTERMOST)])


def pure_stage_editor(function: Function, directive: str) -> LoopEditor:
    if function.extern is not None:
        raise user_error(
            f"{directive}: {function.name} is computed by an extern function, so it has no loops.",
            "To compute it in tiles, use compute_at a loop of its consumer.",
        )
    if not function.definitions:
        raise user_error(
            f"{directive}: {function.name} has no definition yet, so it has no loops.",
            f"Define {function.name} before you schedule it.",
        )
    return LoopEditor(function, 0, function.definitions[0].schedule)


class Stage(GpuDirectives):
    """A definition or a specialization of one. Stage(func) is the Func's pure definition."""

    def __init__(self, func: Func) -> None:
        editor = pure_stage_editor(function_of(func, "Stage"), "Stage")
        self._place = editor.function, editor.index, editor.schedule

    @staticmethod
    def of(function: Function, index: int, schedule: StageSchedule) -> Stage:
        stage = Stage.__new__(Stage)
        stage._place = function, index, schedule
        return stage

    def _editor(self, directive: str) -> LoopEditor:
        function, index, schedule = self._place
        while schedule.moved_to is not None:
            index = schedule.moved_to
            schedule = function.definitions[index].schedule
        return LoopEditor(function, index, schedule)

    def _unmoved_editor(self) -> LoopEditor:
        return LoopEditor(*self._place)

    def name(self) -> str:
        return self._editor("name").name

    def __repr__(self) -> str:
        return f"<halide.Stage {self.name()}>"

    def dump_argument_list(self) -> str:
        """The names of the loops, innermost first."""
        loops = self._editor("dump_argument_list").schedule.loops
        return f"Vars: {' '.join(loop.name for loop in loops)}\n"

    def unscheduled(self) -> None:
        """States that the stage is meant to keep its default loops."""
        if self._editor("unscheduled").schedule.is_touched:
            raise user_error(f"unscheduled: {self.name()} already has a schedule.")
        self._edit("unscheduled")

    def rfactor(
        self,
        r: LoopVar | Sequence[tuple[LoopVar, Var]] | None = None,
        v: Var | None = None,
        *,
        preserved: Sequence[tuple[LoopVar, Var]] | None = None,
    ) -> Func:
        """Moves the reduction into a new Func, with a partial result for each value of r.

        There, the pure Var v stands for r. This stage is left to merge the partial results.
        rfactor([(r1, v1), (r2, v2)]) does the same for several RVars.
        """
        from halogen_build.frontend.func import Func
        from halogen_build.frontend.rfactor import factor_reduction

        names = []
        for pair in require_list([(r, v)] if v is not None else preserved or r, "rfactor"):
            if len(require_list(pair, "rfactor")) != 2 or not isinstance(pair[1], Var):
                raise WrongTypeError(f"rfactor: expected an RVar and a Var, but got {pair!r}.")
            names.append((loop_name(pair[0], "rfactor"), pair[1].name()))
        return Func.wrap(factor_reduction(self._edit("rfactor"), names))
