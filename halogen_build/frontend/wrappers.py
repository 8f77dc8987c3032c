"""Funcs that stand in for another in some of its consumers: in_ and clone_in."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace

from halogen_build.frontend import definitions
from halogen_build.frontend.var import variable_term
from halogen_build.ir.ops import Op
from halogen_build.pipeline.function import Assignment, Definition, Function
from halogen_build.pipeline.schedule import StageSchedule
from halogen_build.pipeline.term import Term, rewrite_terms
from halogen_build.support.errors import user_error, user_location


def wrap_in(function: Function, consumers: Sequence[Function] | None) -> Function:
    """The Func that the consumers read instead, which only copies. None means all consumers."""
    return _stand_in(function, consumers, "in_", _define_copy)


def clone_in(function: Function, consumers: Sequence[Function]) -> Function:
    """The Func that the consumers read instead, which computes the same values for itself."""
    return _stand_in(function, consumers, "clone_in", _define_clone)


def _stand_in(
    function: Function,
    consumers: Sequence[Function] | None,
    directive: str,
    define: Callable[[Function, Function], None],
) -> Function:
    if consumers is not None and not consumers:
        raise user_error(f"{directive}: the list of consumers of {function.name} is empty.")
    if function in (consumers or ()):
        raise user_error(f"{directive}: {function.name} cannot be replaced within itself.")
    wrappers = function.schedule.wrappers
    keys: list[Function | None] = [None] if consumers is None else list(dict.fromkeys(consumers))
    if existing := next((wrappers[key] for key in keys if key in wrappers), None):
        users = [key for key, wrapper in wrappers.items() if wrapper is existing]
        if set(users) != set(keys):
            names = ", ".join(user.name for user in users if user)
            raise user_error(
                f"{directive}: {function.name} is already replaced by {existing.name} in {names}.",
                "Name exactly those consumers to get that Func again, or name only others.",
            )
        return existing
    suffix = f"{directive.rstrip('_')}_{consumers[0].name}" if consumers else "global_wrapper"
    wrapper = Function(f"{function.name}_{suffix}", user_location())
    define(wrapper, function)
    function.is_used = wrapper.is_used = True
    wrappers.update(dict.fromkeys(keys, wrapper))
    return wrapper


def _define_copy(wrapper: Function, function: Function) -> None:
    site = tuple(map(variable_term, function.args))
    values = [Term(Op.CALL, type, site, (function, i)) for i, type in enumerate(function.types)]
    definitions.define_pure(wrapper, function.args, values)


def _define_clone(clone: Function, function: Function) -> None:
    """The clone starts with the schedule that the original has so far."""

    def redirect(term: Term) -> Term:
        if term.op is Op.CALL and term.payload[0] is function:
            return Term(Op.CALL, term.type, term.args, (clone, term.payload[1]))
        return term

    def copy_of(definition: Definition) -> Definition:
        old = definition.terms()
        new = dict(zip(old, rewrite_terms(old, redirect), strict=True)).__getitem__
        return replace(
            definition,
            assignments=[
                Assignment(tuple(map(new, site)), tuple(map(new, values)))
                for site, values in definition.assignments
            ],
            predicates=list(map(new, definition.predicates)),
            schedule=_copy_loops(definition.schedule),
        )

    definitions.declare(clone, function.args, function.types)
    clone.definitions = list(map(copy_of, function.definitions))
    clone.extern = function.extern
    clone.is_inline_reduction = function.is_inline_reduction
    clone.schedule = replace(
        function.schedule,
        dims=list(map(copy.copy, function.schedule.dims)),
        storage_order=list(function.schedule.storage_order),
        trace_tags=list(function.schedule.trace_tags),
        wrappers={},
    )


def _copy_loops(schedule: StageSchedule) -> StageSchedule:
    branches = [replace(s, schedule=_copy_loops(s.schedule)) for s in schedule.specializations]
    return replace(
        schedule.branch(),
        specializations=branches,
        compute_with=schedule.compute_with,
        moved_to=schedule.moved_to,
    )
