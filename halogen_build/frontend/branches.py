"""Gives one branch of a specialized update a definition of its own, which rfactor can rewrite.

The new definition comes last, and runs only when the branch would have. The old one then does
nothing in that case.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial, reduce

from halogen_build.analysis.calls import branches_of
from halogen_build.analysis.loop_editor import LoopEditor
from halogen_build.frontend import terms
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL
from halogen_build.pipeline.schedule import StageSchedule
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error


def detach_branch(editor: LoopEditor) -> tuple[LoopEditor, list[Term]]:
    """An editor of the new definition, and the conditions under which that runs."""
    function, original = editor.function, editor.definition
    branches = [each for d in function.definitions for each in branches_of(d.schedule)]
    detached = [each.moved_to for each in branches]
    if any(index not in detached for index in range(editor.index + 1, len(function.definitions))):
        raise user_error(
            f"rfactor: {editor.name} is specialized, and is not the last update.",
            "Call rfactor first, and then specialize the two stages that it leaves.",
        )
    conditions = _conditions_for(editor.schedule, original.schedule)
    schedule = editor.schedule.branch()
    predicates = [*conditions, *original.predicates]
    function.definitions.append(replace(original, schedule=schedule, predicates=predicates))
    function.is_used = True
    is_taken = reduce(partial(terms.binary, Op.AND), conditions)
    original.predicates = [_negated(is_taken), *original.predicates]
    editor.schedule.moved_to = len(function.definitions) - 1
    return LoopEditor(function, editor.schedule.moved_to, schedule), conditions


def _negated(condition: Term) -> Term:
    return Term(Op.NOT, BOOL, (condition,))


def _conditions_for(wanted: StageSchedule, schedule: StageSchedule) -> list[Term]:
    """When the wanted branch runs its own loops. It is the schedule, or somewhere within it."""
    conditions: list[Term] = []
    for branch in schedule.specializations:
        if wanted in branches_of(branch.schedule):
            return [*conditions, branch.condition, *_conditions_for(wanted, branch.schedule)]
        conditions.append(_negated(branch.condition))
    return conditions
