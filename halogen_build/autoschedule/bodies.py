"""What each definition reads and how much arithmetic it does, over its Func's estimated region."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from halogen_build.autoschedule import indices
from halogen_build.autoschedule.estimates import Estimates
from halogen_build.autoschedule.indices import Index, Span, hull, length
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Definition, Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term

# In simple instructions. The rest count as one.
_WEIGHTS = {Op.MATH: 16, Op.SQRT: 8, Op.DIV: 4, Op.MOD: 5, Op.ABSD: 2}
_FREE = (Op.LIKELY, Op.STRICT, Op.REINTERPRET, Op.VAR, Op.RVAR, Op.CALL, Op.READ)
_MOST_STORED_POINTS = 1 << 30

Box = list[Span]


class Access(NamedTuple):
    source: object  # A Function, a buffer Parameter, or the Node that stores a Function.
    coordinates: tuple[Index, ...]
    caller: Function  # Whose definition has the call.
    repeats: float = 1  # For each point: more than one inside an inlined reduction.

    @property
    def key(self) -> object:
        return self.source, *(each.key for each in self.coordinates)

    def follows(self, variable: str | None) -> bool:
        return any(each.follows(variable) for each in self.coordinates)


@dataclass(eq=False)
class Body:
    definition: Definition
    ranges: dict[str, Span]  # Of each loop, innermost first.
    site: tuple[Index, ...]
    accesses: list[Access]  # Of other Funcs and of buffers.
    own_reads: list[Access]
    work: float  # Instructions for a point, each times the bytes of its operands.
    sizes: set[int]  # The bytes of each type that it computes with.
    switches: frozenset[str]  # The variables that a select tests.
    is_fixed: dict[str, bool]  # Whether each loop's range is the same in every call.

    @property
    def steps(self) -> int:
        return math.prod(length(self.ranges[each.name]) for each in self.definition.variables)

    @property
    def is_pointwise(self) -> bool:
        """Whether each point of the Func depends only on its own earlier values."""
        keys = [each.key for each in self.site]
        return len(self.ranges) - len(self.definition.variables) == len(keys) and all(
            [each.key for each in read.coordinates] == keys for read in self.own_reads
        )


@dataclass(eq=False)
class Region:
    box: Box
    is_fixed: list[bool]
    bodies: list[Body] = field(default_factory=list)

    @property
    def volume(self) -> int:
        return math.prod(map(length, self.box))

    @property
    def can_be_stored(self) -> bool:
        return self.volume <= _MOST_STORED_POINTS

    def include(self, coordinates: Sequence[Index], body: Body) -> None:
        for d, index in enumerate(coordinates):
            span = index.span(body.ranges)
            self.box[d] = hull(self.box[d], (math.floor(span[0]), math.floor(span[1])))
            self.is_fixed[d] &= not index.tag and all(map(body.is_fixed.get, index.variables))


def find_regions(
    functions: Sequence[Function], outputs: Sequence[Function], estimates: Estimates
) -> dict[Function, Region]:
    """`functions` has producers first."""
    regions = {output: output_region(output, estimates) for output in outputs}

    def region_of(function: Function) -> Region:
        count = len(function.args)
        return regions.setdefault(function, Region([(math.inf, -math.inf)] * count, [True] * count))

    for function in reversed(functions):
        region = region_of(function)
        _apply_bounds(function, region, estimates)
        for definition in function.definitions[:0:-1]:
            update = _body(function, definition, region, estimates)
            for coordinates in (update.site, *(read.coordinates for read in update.own_reads)):
                region.include(coordinates, update)
        region.bodies = [_body(function, each, region, estimates) for each in function.definitions]
        for body in region.bodies:
            for access in body.accesses:
                if isinstance(access.source, Function):
                    region_of(access.source).include(access.coordinates, body)
        for argument in function.extern.arguments if function.extern else ():
            if isinstance(argument, Function):
                _guess_extern_input(region_of(argument), argument, region, estimates)
    return regions


def output_region(output: Function, estimates: Estimates) -> Region:
    buffer, region = output.output_buffers[0], Region([], [])
    for d, (dim, shape) in enumerate(zip(output.schedule.dims, buffer.dims or (), strict=True)):
        limits = (dim.min, dim.extent) if dim.extent else (shape.min, shape.extent)
        is_fixed = all(each is not None and each.op is Op.CONST for each in limits)
        given = limits if is_fixed or (dim.min and dim.extent) else dim.estimate
        first, extent = given or (None, None)
        span = estimates.span(first, extent) if first and extent else None
        region.box.append(span or estimates.buffer_span(buffer, d))
        region.is_fixed.append(is_fixed)
    return region


def _apply_bounds(function: Function, region: Region, estimates: Estimates) -> None:
    for d, dim in enumerate(function.schedule.dims):
        if dim.min and dim.extent:
            region.box[d] = estimates.span(dim.min, dim.extent)
            region.is_fixed[d] = dim.min.op is dim.extent.op is Op.CONST


def _guess_extern_input(
    region: Region, function: Function, extern: Region, estimates: Estimates
) -> None:
    """Only running the extern function would tell, so by default it reads what it writes."""
    for d, dim in enumerate(function.schedule.dims):
        guess = extern.box[d] if d < len(extern.box) else (0, 0)
        region.box[d] = hull(
            region.box[d], estimates.span(*dim.estimate) if dim.estimate else guess
        )
        region.is_fixed[d] = False


def _body(function: Function, definition: Definition, region: Region, estimates: Estimates) -> Body:
    spans = dict(zip(function.args, region.box, strict=True))
    is_fixed = dict(zip(function.args, region.is_fixed, strict=True))
    for each in definition.variables:
        spans[each.name] = estimates.span(each.min, each.extent)
        is_fixed[each.name] = not any(i.tag for i in estimates.indices([each.min, each.extent], {}))
    ranges = {loop.name: spans[loop.name] for loop in definition.schedule.loops[:-1]}
    variables = {name: indices.variable(name, span) for name, span in ranges.items()}
    terms = list(postorder(definition.terms()))
    reads = [term for term in terms if term.op in (Op.CALL, Op.READ)]
    site = definition.assignments[0].site
    coordinates = [*site, *(arg for read in reads for arg in read.args)]
    known = dict(zip(coordinates, estimates.indices(coordinates, variables), strict=True))
    accesses = distinct(
        Access(
            read.payload[0] if read.op is Op.CALL else read.payload,
            tuple(known[arg] for arg in read.args),
            function,
        )
        for read in reads
    )
    addresses = {term for term, index in known.items() if not index.jumps and term.type.bits == 32}
    return Body(
        definition,
        ranges,
        tuple(known[term] for term in site),
        [each for each in accesses if each.source is not function],
        [each for each in accesses if each.source is function],
        *_arithmetic(definition, terms, addresses),
        is_fixed,
    )


def _arithmetic(
    definition: Definition, terms: list[Term], addresses: set[Term]
) -> tuple[float, set[int], frozenset[str]]:
    """Regular coordinates, and values that no loop changes, cost nothing."""
    variables: dict[Term, frozenset[str]] = {}
    for term in terms:
        own = {Op.VAR: [term.payload], Op.RVAR: [getattr(term.payload, "name", "")]}
        variables[term] = frozenset(own.get(term.op, ())).union(
            *map(variables.__getitem__, term.args)
        )
    values = [value for each in definition.assignments for value in each.values]
    steps = {each.name for each in definition.variables}
    has_rows = len(definition.schedule.loops) - 1 > len(steps)
    work, sizes, switches = 0.0, {value.type.bytes for value in values}, frozenset[str]()
    for term in postorder(definition.terms(), lambda t: t in addresses or not variables[t]):
        if not term.type.is_bool and not (has_rows and variables[term] <= steps):
            sizes.add(term.type.bytes)
        if term.op not in _FREE:
            is_by_constant = term.op is Op.DIV and term.args[1].op is Op.CONST
            weight = 2 if is_by_constant else _WEIGHTS.get(term.op, 1)
            work += weight * max(each.type.bytes for each in (term, *term.args))
        if term.op is Op.SELECT and len(variables[term.args[0]]) == 1:
            switches |= variables[term.args[0]]
    return work, sizes, switches


def distinct(accesses: Iterable[Access]) -> list[Access]:
    return list({each.key: each for each in accesses}.values())


def innermost_in_memory(buffer: Parameter) -> int:
    strides = [dim.stride for dim in buffer.dims or ()]
    known = [(s.payload, d) for d, s in enumerate(strides) if s is not None and s.op is Op.CONST]
    return min(known, default=(1, 0))[1]
