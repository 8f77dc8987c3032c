"""What runs before the loop nest: the checks of arguments, and the answer to a bounds query."""

from __future__ import annotations

from collections.abc import Iterator

from halogen_build.algebra.rewrite import guarded, substitution
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Call, ErrorCode, If, Return
from halogen_build.ir.types import U64
from halogen_build.lower.caller_advice import advice_on_region, advice_on_stride
from halogen_build.lower.debug_log import DebugLog
from halogen_build.lower.layout import box_of, extent_of
from halogen_build.lower.messages import at, check, require
from halogen_build.lower.output_sizes import size_rules
from halogen_build.lower.overflow import overflow_checks
from halogen_build.lower.plan import Buffer, Dimension, Func, Span
from halogen_build.lower.planning import Plan
from halogen_build.lower.regions import Region, Regions
from halogen_build.lower.sharing import sharing_of_arguments
from halogen_build.support.errors import HalideError
from halogen_build.support.target import TargetFeature


class Entry:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._graph = plan.context.graph
        self._argv = self._graph.symbol(plan.arguments.argv)
        self.log = DebugLog(plan)
        self.regions = self._solved(Regions(plan))

    def _solved(self, regions: Regions) -> Regions:
        graph, plan = self._graph, self._plan
        for output in plan.outputs:
            shape = output.buffers[0].shape
            live = graph.all(graph.lt(0, dim.extent) for dim in output.buffers[0].given)
            regions.demand(output, Region(box_of(graph, shape), live, graph.true))
        regions.solve(plan.funcs)
        return regions

    def statements(self) -> Block:
        """Call this after building the nest, which imports terms that may have checks in them."""
        graph, plan = self._graph, self._plan
        has = plan.context.target.has_feature
        runtime = "halogen_cuda" if has(TargetFeature.CUDA) else "halogen"
        is_query = graph.new_symbol("is_bounds_query")
        checks = self._scalar_checks() + self._shape_checks()
        checks += overflow_checks(plan, self.regions) + self._region_checks()
        answers = () if has(TargetFeature.NoBoundsQuery) else self._answers()
        if has(TargetFeature.NoBoundsQuery):
            message = "a buffer has no memory, and this library was built with no_bounds_query."
            answers = check(graph, graph.false, ErrorCode.HOST_IS_NULL, message)
        sharing = graph.string(sharing_of_arguments(plan))
        is_empty = graph.all(
            graph.any(
                graph.eq(plan.arguments.passed_shape(buffer.parameter, d).extent, 0)
                for d in range(len(buffer.given))
            )
            for output in plan.outputs
            for buffer in output.buffers
        )
        leave = (*self.log.exiting(), Return())
        return (
            *self.log.entering(),
            Call(f"{runtime}_check_buffers", (self._argv,), can_fail=True, result=is_query),
            *plan.arguments.bindings(),
            *self.log.arguments(),
            *plan.fixed_reads.downloads(),
            *plan.fixed_reads.bindings(plan.outputs[0].buffers[0].parameter),
            *self.regions.queries,
            *guarded(graph, graph.lt(0, graph.symbol(is_query)), (*answers, *leave)),
            *guarded(graph, is_empty, leave),
            *plan.fixed_reads.checks(),
            *plan.invariants.effects(),
            *(() if has(TargetFeature.NoAsserts) else checks),
            *(
                ()
                if has(TargetFeature.NoAsserts)
                else [Call(f"{runtime}_check_overlap", (self._argv, sharing), can_fail=True)]
            ),
        )

    def _scalar_checks(self) -> Block:
        graph, plan = self._graph, self._plan
        value_of = plan.invariants.value
        checks: Block = ()
        for parameter in plan.arguments.scalars:
            value, start = plan.arguments.scalar(parameter), f"{parameter.name} is "
            if parameter.min_value:
                least = value_of(parameter.min_value)
                message = start, value, ", but must be at least ", least, "."
                checks += check(graph, graph.le(least, value), ErrorCode.PARAM_TOO_SMALL, *message)
            if parameter.max_value:
                most = value_of(parameter.max_value)
                message = start, value, ", but must be at most ", most, "."
                checks += check(graph, graph.le(value, most), ErrorCode.PARAM_TOO_LARGE, *message)
        for requirement in plan.program.requirements:
            parts = [f"{requirement.location}:"] if requirement.location else []
            checks += require(
                graph,
                value_of(requirement.condition),
                [*parts, *map(value_of, requirement.message)],
            )
        return checks

    def _arguments(self) -> Iterator[tuple[Buffer, Node]]:
        """The buffers that the caller passes, with their positions."""
        arguments = self._plan.arguments
        for parameter, position in arguments.positions.items():
            if parameter in arguments.buffers:
                yield arguments.buffers[parameter], self._graph.index(position)

    def _shape_checks(self) -> Block:
        graph = self._graph
        checks: Block = ()
        for buffer, _ in self._arguments():
            checks += self._constraint_checks(buffer)
            if alignment := buffer.parameter.host_alignment:
                address = graph.make(Op.REINTERPRET, U64, (graph.address(buffer.storage),))
                message = f"the memory of {buffer.name} must be aligned to {alignment} bytes."
                is_aligned = graph.eq(graph.mod(address, alignment), 0)
                checks += check(graph, is_aligned, ErrorCode.UNALIGNED_HOST_POINTER, message)
        for output in self._plan.outputs:
            first, *others = output.buffers
            for other in others:
                same = graph.all(
                    graph.eq(x, y)
                    for a, b in zip(first.given, other.given, strict=True)
                    for x, y in zip(a[:2], b[:2], strict=True)
                )
                message = f"{first.name} and {other.name} must have the same bounds."
                checks += check(graph, same, ErrorCode.CONSTRAINT_VIOLATED, message)
            is_empty = graph.negation(self.regions.needs[output].asked.live)
            for d, accepted, reason in size_rules(self._plan, output):
                extent = first.shape[d].extent
                fits = graph.any((is_empty, graph.eq(extent, accepted)))
                start = (
                    f"the output {output.name} has extent ",
                    extent,
                    f" along {output.function.args[d]}, but ",
                )
                checks += check(graph, fits, ErrorCode.ACCESS_OUT_OF_BOUNDS, *start, *reason)
        return checks

    def _constraint_checks(self, buffer: Buffer) -> Block:
        graph = self._graph
        checks: Block = ()
        is_empty = graph.any(graph.eq(dim.extent, 0) for dim in buffer.given)
        for d, (given, required) in enumerate(zip(buffer.given, buffer.shape, strict=True)):
            for name, actual, wanted in zip(Dimension._fields, given, required, strict=True):
                holds, hint = graph.eq(actual, wanted), ""
                if name == "stride":
                    # A stride that is never stepped along can be anything, and in NumPy it is.
                    holds = graph.any((holds, graph.le(given.extent, 1), is_empty))
                    hint = advice_on_stride(buffer.parameter, d)
                message = (
                    f"{buffer.name} has {name} ",
                    actual,
                    f" in dimension {d}, but must have ",
                    wanted,
                    f".{hint}",
                )
                checks += check(graph, holds, ErrorCode.CONSTRAINT_VIOLATED, *message)
        return checks

    def _needed(self, regions: Regions) -> dict[Buffer, Region]:
        graph, needed = self._graph, {}
        for access in self._plan.fixed_reads.required:
            point = tuple(Span(each, each) for each in access.args)
            regions.demand(access.payload[0], Region(point, graph.true, graph.true))
        for buffer in self._plan.arguments.buffers.values():
            if region := regions.demanded(buffer):
                needed[buffer] = region
        for output in self._plan.outputs:
            need = regions.needs[output]
            needed |= dict.fromkeys(output.buffers, need.computed._replace(box=need.touched))
        return needed

    def _region_checks(self) -> Block:
        graph, needed = self._graph, self._needed(self.regions)
        checks = tuple(each for func in self.regions.needs for each in self._bound_checks(func))
        positions = dict(self._arguments())
        for buffer, (box, live, _) in needed.items():
            given = box_of(graph, buffer.given)
            if box == given:
                continue
            if buffer in positions:
                hint = graph.string(advice_on_region(buffer.parameter, self._plan.calls))
                arguments = (
                    self._argv,
                    positions[buffer],
                    graph.words([end for span in box for end in span]),
                    hint,
                )
                checks += guarded(
                    graph, live, (Call("halogen_check_region", arguments, can_fail=True),)
                )
                continue
            for d, pair in enumerate(zip(box, given, strict=True)):
                phrases = f"{buffer.name} is read", f"in dimension {d}, but it holds"
                checks += self._within(*pair, live, ErrorCode.ACCESS_OUT_OF_BOUNDS, *phrases)
        return checks

    def _bound_checks(self, func: Func) -> Block:
        need, function = self.regions.needs[func], func.function
        checks: Block = ()
        for d, dim in enumerate(function.schedule.dims):
            if dim.min and dim.extent:
                rest = f"along {function.args[d]}, but bound{at(dim.bound_location)} allows"
                spans = need.asked.box[d], need.computed.box[d]
                code = ErrorCode.EXPLICIT_BOUNDS_TOO_SMALL
                checks += self._within(
                    *spans, need.asked.live, code, f"{func.name} is needed", rest
                )
        return checks

    def _within(
        self, inner: Span, outer: Span, live: Node, code: ErrorCode, subject: str, rest: str
    ) -> Block:
        graph = self._graph
        holds = graph.all((graph.le(outer.first, inner.first), graph.le(inner.last, outer.last)))
        message = (
            f"{subject} from ",
            inner.first,
            " to ",
            inner.last,
            f" {rest} ",
            outer.first,
            " to ",
            outer.last,
            ".",
        )
        return check(graph, graph.any((graph.negation(live), holds)), code, *message)

    def _answers(self) -> Block:
        """Without the elements that bounds depend on, the answer covers any values of them."""
        exact, is_blind = self._answers_from(self.regions), self._plan.fixed_reads.is_any_missing()
        if is_blind.constant == 0:
            return exact
        try:
            widest = self._solved(Regions(self._plan, reads_elements=False))
        except HalideError:
            return exact  # No region would.
        return (If(is_blind, (*widest.queries, *self._answers_from(widest)), exact),)

    def _answers_from(self, regions: Regions) -> Block:
        graph, needed = self._graph, self._needed(regions)
        grown: dict[Node, Node] = {}
        for output in self._plan.outputs:
            for d, accepted, _ in size_rules(self._plan, output):
                extent = output.buffers[0].given[d].extent
                grown[extent] = substitution(graph, grown)(accepted)
        # Regions are worked out for outputs that have elements, so inputs are sized as if they do.
        at_least_one = substitution(
            graph,
            {
                dim.extent: graph.max(
                    self._plan.arguments.passed_shape(buffer.parameter, d).extent, 1
                )
                for buffer in self._plan.outputs[0].buffers
                for d, dim in enumerate(buffer.given)
                if dim.extent.low > 0
            },
        )
        grow = substitution(graph, grown)
        checks: Block = ()
        calls = []
        for buffer, position in self._arguments():
            proposed: dict[Node, Node] = {}
            if buffer in needed:
                box, live, _ = needed[buffer]
                for given, dim, (first, last) in zip(buffer.given, buffer.shape, box, strict=True):
                    first, last = grow(first), grow(last)
                    if not buffer.parameter.is_output:
                        first, last = at_least_one(first), at_least_one(last)
                    proposed[given.min] = first
                    # A constraint that lowers the min must not cut off the far end.
                    first = graph.min(first, substitution(graph, proposed)(dim.min))
                    extent = extent_of(graph, Span(first, last))
                    proposed[given.extent] = graph.select(live, extent, graph.zero)
            shape = graph.words(self._shape_from(buffer, proposed))
            checks += self._plan.fixed_reads.answer_checks(buffer, shape, regions.queries)
            calls.append(Call("halogen_answer_query", (self._argv, position, shape), can_fail=True))
        return (*checks, *calls)

    def _shape_from(self, buffer: Buffer, proposed: dict[Node, Node]) -> list[Node]:
        """Applies a buffer's constraints to proposed bounds, and packs the free strides densely."""
        graph = self._graph
        constrain = substitution(graph, proposed)
        bounds = [(constrain(dim.min), constrain(dim.extent)) for dim in buffer.shape]
        pairs = list(zip(buffer.given, buffer.shape, bounds, strict=True))
        size = graph.index(1)
        for _, dim, (_, extent) in pairs:
            if dim.stride.constant is not None:
                size = graph.max(size, graph.mul(extent, abs(dim.stride.constant)))
        for given, dim, (_, extent) in pairs:
            if dim.stride.constant is None:
                proposed[given.stride] = size
                size = graph.mul(substitution(graph, proposed)(dim.stride), extent)
        constrain = substitution(graph, proposed)
        return [each for _, dim, bound in pairs for each in (*bound, constrain(dim.stride))]
