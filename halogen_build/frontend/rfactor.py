"""rfactor: divides a reduction into partial results and a stage that merges them.

f[x] += g[x, r.x, r.y], factored with r.y preserved as u, becomes

    f_intm[x, u] = 0
    f_intm[x, u] += g[x, r.x, u]
    f[x] += f_intm[x, r.y]
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from halogen_build.analysis.associativity import Overwrite, Reduction
from halogen_build.analysis.loop_editor import LoopEditor
from halogen_build.frontend import definitions
from halogen_build.frontend.branches import detach_branch
from halogen_build.frontend.partial_results import PartialResults
from halogen_build.frontend.reduction_space import ReductionSpace
from halogen_build.frontend.var import reduction_term, variable_term
from halogen_build.ir.ops import Op
from halogen_build.pipeline.function import Assignment, Definition, Function
from halogen_build.pipeline.schedule import Loop, LoopStyle, StageSchedule
from halogen_build.pipeline.term import Term, rewrite_terms
from halogen_build.support.errors import user_error, user_location


def factor_reduction(editor: LoopEditor, pairs: Sequence[tuple[str, str]]) -> Function:
    """Takes the names of the preserved loops and of their Vars. Returns the partial results."""
    reduction = _reduction_of(editor)
    space = ReductionSpace(editor)
    preserved = _check_preserved(editor, pairs, space)
    conditions: list[Term] = []
    if editor.definition.schedule.specializations:
        editor, conditions = detach_branch(editor)
    function, loops = editor.function, editor.schedule.loops
    is_kept = [loop.name in preserved for loop in loops if loop.carries_dependence]
    intermediate = Function(f"{function.name}_intm", user_location())
    partials = PartialResults(
        editor.definition, reduction, intermediate, keeps_order=is_kept == sorted(is_kept)
    )
    definitions.define_pure(
        intermediate, [*function.args, *preserved.values()], partials.identities()
    )
    intermediate.schedule.storage_order[: len(function.args)] = function.schedule.storage_order
    intermediate.definitions.append(_accumulation(editor, space, preserved, partials))
    intermediate.is_used = True
    _become_merge(editor, space, preserved, partials)
    editor.definition.predicates = conditions
    return intermediate


def _reduction_of(editor: LoopEditor) -> Reduction:
    if not editor.definition.variables:
        raise user_error(
            f"rfactor: {editor.name} has no RDom, so there is no reduction to divide.",
            "Call it on an update that has one, as in f.update(0).rfactor(r.y, u).",
        )
    reduction = editor.reduction
    if reduction is None or any(isinstance(part, Overwrite) for part in reduction.parts):
        raise user_error(
            f"rfactor: {editor.name} is not known to be associative, "
            "so its steps cannot be regrouped.",
            "It must combine the value at the site that it writes with something new, by +, -, *, "
            "min, max, &, |, ^, unsigned saturating_add, a complex product, argmin or argmax.",
        )
    return reduction


def _check_preserved(
    editor: LoopEditor, pairs: Sequence[tuple[str, str]], space: ReductionSpace
) -> dict[str, str]:
    taken = [*editor.function.args, *space.pure_names, *space.ranges]
    preserved: dict[str, str] = {}
    for name, var in pairs:
        if not editor.loop(name, "rfactor").is_reduction:
            raise user_error(
                f"rfactor: {name} is a pure loop of {editor.name}, not an RVar.",
                f"Its RVars are {', '.join(space.ranges)}.",
            )
        if name in preserved:
            raise user_error(f"rfactor: {name} of {editor.name} is named twice.")
        if var in taken and var != name:
            raise user_error(
                f"rfactor: {editor.name} already uses the name {var}.",
                f"Give a new Var to stand for {name}.",
            )
        preserved[name] = var
        taken.append(var)
    return preserved


def _accumulation(
    editor: LoopEditor, space: ReductionSpace, preserved: dict[str, str], partials: PartialResults
) -> Definition:
    """The update of the intermediate: the original's steps and loops, on its own values."""
    original, schedule = editor.definition, editor.schedule
    lifted = space.new_variables([name for name in space.ranges if name not in preserved])
    extra = tuple(map(variable_term, preserved.values()))
    loop_values = dict(zip(preserved, extra, strict=True))
    loop_values |= {each.name: reduction_term(each) for each in lifted}
    coordinates, guards = space.original_point(loop_values)

    def move(term: Term) -> Term:
        if term.op is Op.RVAR:
            return coordinates[term.payload]
        if term.op is Op.CALL and term.payload[0] in (editor.function, partials.function):
            element = (partials.function, term.payload[1])
            return Term(Op.CALL, term.type, (*term.args, *extra), element)
        return term

    site, values = original.assignments[0].site, partials.accumulated()
    moved = iter(rewrite_terms([*site, *values, *original.predicates], move))
    assignment = Assignment(
        (*(next(moved) for _ in site), *extra), tuple(next(moved) for _ in values)
    )
    # bound and align_bounds can make the new Vars range beyond the loops that they stand for.
    guards += [space.is_within(name, loop_values[name]) for name in preserved]
    inherited = schedule.branch()
    inherited.transforms = list(space.pure_transforms)
    inherited.loops = [
        replace(loop, name=preserved[loop.name], is_reduction=False, carries_dependence=False)
        if loop.name in preserved
        else loop
        for loop in inherited.loops
    ]
    inherited.prefetches = [
        replace(p, at=preserved.get(p.at, p.at), origin=preserved.get(p.origin, p.origin))
        for p in schedule.prefetches
    ]
    return Definition([assignment], inherited, lifted, [*guards, *moved], user_location())


def _become_merge(
    editor: LoopEditor, space: ReductionSpace, preserved: dict[str, str], partials: PartialResults
) -> None:
    function, definition = editor.function, editor.definition
    variables = space.new_variables([name for name in space.ranges if name in preserved])
    by_name = {variable.name: variable for variable in variables}
    values = partials.merged(function, [by_name[name] for name in preserved])
    old_site = definition.assignments[0].site
    site = tuple(map(variable_term, function.args))
    scattered = [
        name
        for name, term in zip(function.args, old_site, strict=True)
        if term.op is not Op.VAR or term.payload != name
    ]
    definition.assignments = [Assignment(site, tuple(values))]
    definition.variables = variables
    _keep_loops(editor.schedule, preserved, scattered)
    editor.schedule.transforms = list(space.pure_transforms)


def _keep_loops(schedule: StageSchedule, preserved: dict[str, str], added: list[str]) -> None:
    kept = [loop for loop in schedule.loops if not loop.is_reduction or loop.name in preserved]
    for loop in kept:
        if loop.is_reduction and not loop.carries_dependence:
            # Its iterations wrote different sites, but their partial results all meet in one.
            loop.carries_dependence, loop.style = True, LoopStyle.SERIAL
    schedule.loops = [*kept[:-1], *map(Loop, added), kept[-1]]
    schedule.prefetches = []
