"""Which Funcs and parameters a pipeline reaches, once wrappers have taken their places."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Requirement
from halogen_build.pipeline.schedule import Split, StageSchedule
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.limits import STAGES


class CallGraph:
    def __init__(self, outputs: Sequence[Function]) -> None:
        self.callees: dict[Function, list[Function]] = {}
        self.order: list[Function] = []  # Producers first.
        # An inline reduction has no name to wrap for, so it calls what the Func around it would.
        self._owners: dict[Function, Function] = {}
        self._stage_count = 0
        for output in outputs:
            self._visit(output)

    def resolve(self, caller: Function, callee: Function) -> Function:
        """The Func that a call really reads."""
        owner = self._owners.get(caller, caller)
        while callee is not caller and (wrappers := callee.schedule.wrappers):
            if (
                owner in wrappers.values()
                or (wrapper := wrappers.get(owner, wrappers.get(None))) is None
            ):
                break
            callee = wrapper
        return callee

    def _visit(self, root: Function) -> None:
        if root in self.callees:
            return
        path = {root: self._enter(root)}
        while path:
            function = next(reversed(path))
            callee = next(path[function], None)
            if callee is None:
                self.order.append(path.popitem()[0])
            elif callee in path:
                raise HalideError(
                    f"{callee.name} and {function.name} each depend on the other.",
                    function.location,
                    "Only an update of a Func may read that Func, and only directly.",
                )
            elif callee not in self.callees:
                path[callee] = self._enter(callee)

    def _enter(self, function: Function) -> Iterator[Function]:
        self._stage_count += len(function.definitions)
        if self._stage_count > STAGES:
            raise HalideError(
                f"With {function.name}, the pipeline is over the limit of {STAGES:,} stages.",
                function.location,
                "Where a Python loop makes the Funcs or updates, use an RDom in its place.",
            )
        named = [t.payload[0] for t in postorder(algorithm_terms(function)) if t.op is Op.CALL]
        if function.extern:
            named += [each for each in function.extern.arguments if isinstance(each, Function)]
        resolved = dict.fromkeys(self.resolve(function, each) for each in named)
        self.callees[function] = [each for each in resolved if each is not function]
        for callee in self.callees[function]:
            if callee.is_inline_reduction:
                self._owners.setdefault(callee, self._owners.get(function, function))
        return iter(self.callees[function])


def reachable_functions(outputs: Sequence[Function]) -> list[Function]:
    """Producers first."""
    return CallGraph(outputs).order


def algorithm_terms(function: Function) -> list[Term]:
    """Everything that a Func's values depend on."""
    terms: list[Term] = []
    for definition in function.definitions:
        terms += definition.terms()
        terms += [bound for each in definition.variables for bound in (each.min, each.extent)]
    if function.extern:
        terms += [each for each in function.extern.arguments if isinstance(each, Term)]
    return terms


def _schedule_terms(function: Function) -> Iterator[Term | None]:
    schedule = function.schedule
    yield from (schedule.ring_buffer, schedule.eviction_key)
    for dim in schedule.dims:
        yield from (dim.min, dim.extent, dim.modulus, dim.remainder)
        yield from (dim.storage_alignment, dim.storage_extent, dim.fold)
    for definition in function.definitions:
        for branch in branches_of(definition.schedule):
            yield from (each.factor for each in branch.transforms if isinstance(each, Split))
            yield from (each.offset for each in branch.prefetches)
            yield from (each.condition for each in branch.specializations)


def branches_of(schedule: StageSchedule) -> Iterator[StageSchedule]:
    """A schedule and all of its specializations."""
    yield schedule
    for specialization in schedule.specializations:
        yield from branches_of(specialization.schedule)


def parameters_in(terms: Iterable[Term | None]) -> list[Parameter]:
    found: dict[Parameter, None] = {}
    for term in postorder(filter(None, terms)):
        if term.op in (Op.PARAM, Op.READ, Op.SHAPE):
            found[term.payload[0] if term.op is Op.SHAPE else term.payload] = None
    return list(found)


def used_parameters(
    outputs: Sequence[Function], requirements: Sequence[Requirement]
) -> list[Parameter]:
    """Those that the outputs depend on, the output buffers, and all that their constraints name."""
    terms: list[Term | None] = [t for each in requirements for t in (each.condition, *each.message)]
    pending = [buffer for output in outputs for buffer in output.output_buffers]
    for function in reachable_functions(outputs):
        terms += [*algorithm_terms(function), *_schedule_terms(function)]
        if function.extern:
            pending += [each for each in function.extern.arguments if isinstance(each, Parameter)]
    pending += parameters_in(terms)
    used: dict[Parameter, None] = {}
    for parameter in pending:
        if parameter not in used:
            used[parameter] = None
            limits = [t for dim in parameter.dims or () for t in (dim.min, dim.extent, dim.stride)]
            pending += parameters_in([parameter.min_value, parameter.max_value, *limits])
    return list(used)
