"""Checks definitions and adds them to their Function."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from halogen_build.frontend import terms
from halogen_build.frontend.changes import note_change
from halogen_build.frontend.coordinates import (
    expand_placeholder,
    placeholder_position,
    require_dimensions,
)
from halogen_build.frontend.expr import to_term
from halogen_build.frontend.func_ref import FirstUpdate, is_defined, not_yet_defined
from halogen_build.frontend.random_numbers import expand_random_numbers
from halogen_build.frontend.stage import initial_schedule
from halogen_build.frontend.var import (
    fresh_variable_name,
    implicit_index,
    reduction_term,
    variable_term,
)
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, Type
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Assignment, Definition, Function, ReductionDomain
from halogen_build.pipeline.parameter import BufferDimension, Parameter
from halogen_build.pipeline.schedule import OUTERMOST, DimensionSchedule
from halogen_build.pipeline.term import Term, rewrite_terms
from halogen_build.pipeline.term_text import term_text
from halogen_build.support.errors import HalideError, user_error, user_location
from halogen_build.support.limits import TUPLE_VALUES, WRITTEN_OPERATIONS
from halogen_build.support.wording import counted


def assign(function: Function, coordinates: Sequence[Term], values: Sequence[Term]) -> None:
    """function[coordinates] = values: the pure definition if there is none, or else an update."""
    if not values:
        raise user_error(f"{function.name} cannot be defined as an empty tuple.")
    site = _expand_site(function, coordinates, values)
    if is_defined(function):
        define_update(function, site, values)
        return
    for position, term in enumerate(site):
        if term.op is not Op.VAR:
            raise user_error(
                f"Coordinate {position} in the first definition of {function.name} is "
                f"{term_text(term)}, but it must be a Var.",
                f"Define {function.name} everywhere first. Updates can then use any coordinates.",
            )
    define_pure(function, [term.payload for term in site], values)


def assign_first_update(
    function: Function, coordinates: Sequence[Term], update: FirstUpdate
) -> None:
    """Defines the Func as the operator's identity everywhere, and then updates it."""
    reference = update.reference
    if reference.function is not function or is_defined(function):
        raise not_yet_defined(reference.function)
    if list(map(term_text, reference.coordinates)) != list(map(term_text, coordinates)):
        raise not_yet_defined(function)
    operand = to_term(update.operand, beside=function.types[0] if function.types else None)
    site = _expand_site(function, coordinates, [operand])
    names: list[str] = []
    for term in site:
        is_new_var = term.op is Op.VAR and term.payload not in names
        names.append(term.payload if is_new_var else fresh_variable_name("v"))
    type = function.types[0] if function.types else operand.type
    undefined = replace(function, definitions=[], output_buffers=list(function.output_buffers))
    try:
        define_pure(function, names, [terms.constant(type, update.identity)])
        define_update(function, site, [update.operator(reference, update.operand).term])
    except HalideError:
        vars(function).update(vars(undefined))
        raise


def _expand_site(
    function: Function, coordinates: Sequence[Term], values: Sequence[Term]
) -> tuple[Term, ...]:
    """Lets a placeholder on the left stand for the implicit variables that are needed."""
    if is_defined(function):
        dimensions = len(function.args)
    elif placeholder_position(coordinates, function.name) is None:
        dimensions = len(coordinates)
    elif function.required_dimensions is not None:
        dimensions = function.required_dimensions
    else:
        used = [implicit_index(term.payload) for term in postorder(values) if term.op is Op.VAR]
        dimensions = len(coordinates) + max(used, default=-1)
    return expand_placeholder(coordinates, function.name, dimensions)


def define_pure(function: Function, args: Sequence[str], values: Sequence[Term]) -> None:
    """Gives a Func its value at every point."""
    used = _operations_in(values, function)
    for term in used:
        if term.op in (Op.RVAR, Op.BUNDLE):
            what = term.payload.name if term.op is Op.RVAR else "gather"
            raise user_error(
                f"The first definition of {function.name} uses {what}, which only an update can.",
                f"Give {function.name} a starting value first"
                + (", or use += or hl.sum." if term.op is Op.RVAR else "."),
            )
    _check_variables(function, used, args, f"Add it to the coordinates of {function.name}.")
    declare(function, args, [value.type for value in values])
    site = tuple(map(variable_term, args))
    if any(term.op is Op.RANDOM for term in used):
        values = expand_random_numbers(values, site)
    _add(function, [Assignment(site, tuple(values))], None, [], used)


def define_update(
    function: Function,
    site: Sequence[Term],
    values: Sequence[Term],
    domain: ReductionDomain | None = None,
    predicates: Sequence[Term] | None = None,
) -> None:
    """Adds an update. By default it runs over the RDom that it mentions, with its predicates."""
    _check_can_update(function, values)
    used = _operations_in([*site, *values], function)
    domain = domain or only_domain(used, f"An update of {function.name}")
    if predicates is None:
        predicates = domain.predicates if domain else []
    if any(term.op is Op.BUNDLE for term in postorder(predicates)):
        raise user_error("gather and scatter cannot be used in the predicate of an RDom.")
    used += postorder(predicates)
    only_domain(used, f"An update of {function.name}")
    pure = {
        position: term
        for position, term in enumerate(site)
        if term.op is Op.VAR and term.payload == function.args[position]
    }
    _check_variables(
        function,
        used,
        [term.payload for term in pure.values()],
        "An update can use a Var only if that Var stands alone on its left side, in the same "
        f"place as in the first definition: {function.name}[{', '.join(function.args)}].",
    )
    _check_self_references(function, used, pure)
    for variable in domain.variables if domain else ():
        if variable.name in function.args:
            raise user_error(
                f"An update of {function.name} has both a Var and an RVar named {variable.name}.",
                "Give the Var or the RDom another name.",
            )

    roots = [*site, *values, *predicates]
    if any(term.op is Op.RANDOM for term in used):
        rvars = map(reduction_term, domain.variables if domain else ())
        roots = expand_random_numbers(roots, [*rvars, *pure.values()])
    stored = len(site) + len(values)
    assignments = [
        Assignment(tuple(each[: len(site)]), tuple(each[len(site) :]))
        for each in _unbundle(function, roots[:stored], used)
    ]
    _add(function, assignments, domain, roots[stored:], used)


def _operations_in(roots: Sequence[Term], function: Function) -> list[Term]:
    used = list(islice(postorder(roots), WRITTEN_OPERATIONS + 1))
    if len(used) > WRITTEN_OPERATIONS:
        raise user_error(
            f"This definition of {function.name} is over the limit of {WRITTEN_OPERATIONS:,} "
            "operations.",
            "Where a Python loop builds the value, use an RDom in its place.",
        )
    return used


def only_domain(used: Sequence[Term], user: str) -> ReductionDomain | None:
    """The RDom that the terms mention, if any. `user` begins the error for more than one."""
    domains = list(dict.fromkeys(term.payload.domain for term in used if term.op is Op.RVAR))
    if len(domains) > 1:
        raise user_error(
            f"{user} uses two RDoms, {domains[0].name} and {domains[1].name}.",
            "Use one RDom with all the dimensions, or reduce over one with hl.sum(rdom, value).",
        )
    return domains[0] if domains else None


def _check_can_update(function: Function, values: Sequence[Term]) -> None:
    name = function.name
    if function.extern is not None:
        raise user_error(f"{name} is computed by an extern function, so it cannot be updated.")
    if function.is_used:
        raise user_error(
            f"{name} cannot take a new update, because another Func already reads it.",
            f"Finish defining {name} before it is used. An inline reduction such as hl.sum is "
            "another Func too.",
        )
    if len(values) != len(function.types):
        raise user_error(
            f"An update of {name} has {counted(len(values), 'value')}, "
            f"but {name} holds {len(function.types)}."
        )
    for index, (value, type) in enumerate(zip(values, function.types, strict=True)):
        if value.type is not type:
            element = f"element {index} of " if len(values) > 1 else ""
            raise user_error(
                f"An update gives {element}{name} the type {value.type}, "
                f"but its first definition gives it {type}.",
                "Cast one of them so that they agree.",
            )


def _check_variables(
    function: Function, used: Sequence[Term], bound: Sequence[str], hint: str
) -> None:
    for term in used:
        if term.op is Op.VAR and term.payload not in bound:
            if implicit_index(term.payload) >= 0:
                hint = "It is an implicit variable, so the left side needs the placeholder hl._."
            raise user_error(
                f"The Var {term.payload} is undefined in this definition of {function.name}.", hint
            )


def _check_self_references(function: Function, used: Sequence[Term], pure: dict[int, Term]) -> None:
    for term in used:
        if term.op is not Op.CALL or term.payload[0] is not function:
            continue
        for position, variable in pure.items():
            coordinate = term.args[position]
            if coordinate.op is not Op.VAR or coordinate.payload != variable.payload:
                raise user_error(
                    f"An update of {function.name} reads {term_text(term)}, but coordinate "
                    f"{position} must be {variable.payload}, as it is on the left side.",
                    "A Var has no order. To read neighbours in order, use an RDom in its place.",
                )


def _unbundle(function: Function, roots: list[Term], used: Sequence[Term]) -> list[list[Term]]:
    """A copy of the roots for each element of their gathers and scatters."""
    sizes = sorted({len(term.args) for term in used if term.op is Op.BUNDLE})
    if not sizes:
        return [roots]
    if len(sizes) > 1:
        raise user_error(
            f"The gathers and scatters in an update of {function.name} must be equally long, "
            f"but they have {sizes[0]} and {sizes[1]} elements."
        )

    def element(index: int) -> list[Term]:
        return rewrite_terms(roots, lambda t: t.args[index] if t.op is Op.BUNDLE else t)

    return [element(index) for index in range(sizes[0])]


def bundled(assignments: Sequence[Assignment]) -> Assignment:
    """The assignments of one update as the single one, with gathers, that they came from."""

    def bundle(elements: tuple[Term, ...]) -> Term:
        first = elements[0]
        is_shared = all(each is first for each in elements)
        return first if is_shared else Term(Op.BUNDLE, first.type, elements)

    sites, values = zip(*assignments, strict=True)
    return Assignment(
        tuple(map(bundle, zip(*sites, strict=True))), tuple(map(bundle, zip(*values, strict=True)))
    )


def _add(
    function: Function,
    assignments: list[Assignment],
    domain: ReductionDomain | None,
    predicates: list[Term],
    used: Sequence[Term],
) -> None:
    variables = list(domain.variables) if domain else []
    schedule = initial_schedule(function, assignments, variables)
    function.definitions.append(
        Definition(assignments, schedule, variables, predicates, user_location())
    )
    if domain is not None:
        domain.is_used = True
    mark_read(used, reader=function)
    note_change()


def mark_read(used: Sequence[Term], reader: Function) -> None:
    """Closes to further updates the Funcs that the terms read, which rules out cycles."""
    for term in used:
        if term.op is Op.CALL and term.payload[0] is not reader:
            term.payload[0].is_used = True


def declare(function: Function, args: Sequence[str], types: Sequence[Type]) -> None:
    """Fixes a Func's Vars and types, checking them against any that were required."""
    name = function.name
    require_dimensions(len(args), name)
    if len(types) > TUPLE_VALUES:
        raise user_error(
            f"{name} is a tuple of {len(types):,}, which is over the limit of {TUPLE_VALUES:,}.",
            "Give it another dimension instead.",
        )
    if OUTERMOST in args:
        raise user_error(f"Var.outermost() is for schedules, so it cannot define {name}.")
    for position, arg in enumerate(args):
        if arg in args[:position]:
            raise user_error(
                f"The Var {arg} appears twice in the coordinates that define {name}.",
                "Vars with the same name are the same Var.",
            )
    if function.types and function.types != list(types):
        raise user_error(
            f"{name} is declared to hold {_listed(function.types)}, "
            f"but is defined as {_listed(types)}.",
            "Cast the value, or change the declaration.",
        )
    if function.required_dimensions not in (None, len(args)):
        raise user_error(
            f"{name} is declared with {counted(function.required_dimensions, 'dimension')}, "
            f"but is defined with {len(args)}.",
            f"Declare it with {len(args)}, or change its coordinates.",
        )
    function.args, function.types = list(args), list(types)
    function.schedule.dims = [DimensionSchedule() for _ in args]
    function.schedule.storage_order = list(range(len(args)))
    create_output_buffers(function, len(args))


def create_output_buffers(function: Function, dimensions: int) -> None:
    """Makes the buffers that the Func would fill as an output, unless it has them already."""
    if function.output_buffers:
        return
    for index, type in enumerate(function.types):
        dims = [BufferDimension() for _ in range(dimensions)]
        if dims:
            dims[0].stride = terms.constant(I32, 1)
        name = f"{function.name}.{index}" if len(function.types) > 1 else function.name
        function.output_buffers.append(
            Parameter(name, type, dims, function.location, is_output=True)
        )


def _listed(types: Sequence[Type]) -> str:
    return str(types[0]) if len(types) == 1 else str(tuple(types))
