"""Turns the terms that a user wrote into graph values, inlining pure Funcs on the way.

Each call of an inlined Func is expanded once for each distinct set of coordinates, so a chain of n
inlined stencils costs n squared, not an exponential. Floats are fused here and nowhere later: a
value then has the same bits in a vector, in a scalar and in the bounds computed from it.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from halogen_build.algebra.constants import round_to
from halogen_build.algebra.rewrite import guarded
from halogen_build.analysis.calls import CallGraph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import COMPARISONS, STRICT_MATH, Op
from halogen_build.ir.statements import ErrorCode, Statement
from halogen_build.ir.types import F32, F64, I32
from halogen_build.ir.walk import postorder
from halogen_build.lower.arguments import Arguments
from halogen_build.lower.context import Context
from halogen_build.lower.fixed_reads import FixedReads
from halogen_build.lower.messages import check, print_line, require, spaced
from halogen_build.lower.plan import Func
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.limits import INLINED_CALLS
from halogen_build.support.target import TargetFeature


class Importer:
    """Imports the terms of one stage, or those that depend only on parameters."""

    def __init__(
        self,
        context: Context,
        arguments: Arguments,
        fixed_reads: FixedReads,
        calls: CallGraph,
        storage_for: Callable[[Function], Func | None],
        is_on_gpu: bool = False,
    ) -> None:
        self._graph = context.graph
        self._coordinates = context.coordinates
        self._target = context.target
        self._is_strict = context.target.has_feature(TargetFeature.StrictFloat)
        self._has_fma = context.target.has_fma or is_on_gpu
        self._arguments = arguments
        self._fixed_reads = fixed_reads
        self._calls = calls
        self._storage_for = storage_for
        self._expansions: dict[tuple[Function, tuple[Node, ...]], list[Node]] = {}
        self._orders: dict[tuple[Term, ...], tuple[list[Term], set[Term]]] = {}
        self._strict_products: set[Node] = set()
        self._effects: dict[tuple[Op, tuple[Node, ...]], Sequence[Statement]] = {}

    def effects(self) -> tuple[Statement, ...]:
        """The checks and prints in all that has been imported."""
        return tuple(statement for block in self._effects.values() for statement in block)

    def inlined(self) -> list[tuple[Function, tuple[Node, ...]]]:
        """Each Func that has been pasted in, once for each place where it is evaluated."""
        return list(self._expansions)

    def value(self, term: Term) -> Node:
        return self.values([term], {}, None)[0]

    def index(self, term: Term) -> Node:
        return self._coordinates.index_of(self.value(term))

    def values(
        self, terms: Sequence[Term], variables: Mapping[str, Node], caller: Function | None
    ) -> list[Node]:
        """`variables` holds an int32 for the name of each Var and RVar."""
        order, strict = self._order_of(tuple(terms))
        done: dict[Term, Node] = {}
        for term in order:
            args = tuple([done[arg] for arg in term.args])
            if term.op in (Op.VAR, Op.RVAR):
                done[term] = _variable(term, variables)
            elif term.op is Op.CALL:
                done[term] = self._call(term, args, caller)
            elif term.op is Op.READ:
                done[term] = self._read(term, args, caller)
            elif term.type.is_float and term.op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV):
                done[term] = self._float_arithmetic(term, args, self._is_strict or term in strict)
            elif term.op is Op.MATH and term in strict:
                done[term] = self._graph.make(Op.MATH, term.type, args, STRICT_MATH + term.payload)
            else:
                done[term] = self._operation(term, args)
        return [done[term] for term in terms]

    def _order_of(self, roots: tuple[Term, ...]) -> tuple[list[Term], set[Term]]:
        """The terms with operands first, and those of them that are under strict_float."""
        if roots not in self._orders:
            order = list(postorder(roots))
            self._orders[roots] = order, set(postorder(t for t in order if t.op is Op.STRICT))
        return self._orders[roots]

    def _read(self, term: Term, args: tuple[Node, ...], caller: Function | None) -> Node:
        site = tuple(map(self._coordinates.index_of, args))
        buffer = self._arguments.buffer(term.payload)
        access = self._graph.make(Op.ACCESS, term.type, site, (buffer, 0))
        if caller is None:
            return self._fixed_reads.require(access)
        return self._fixed_reads.required.get(access, access)

    def _call(self, term: Term, args: tuple[Node, ...], caller: Function | None) -> Node:
        function: Function = term.payload[0]
        index: int = term.payload[1]
        if caller is None:
            raise HalideError(
                f"{function.name} is read where only parameters may be used.",
                function.location,
                "Schedules, constraints and the bounds of an RDom can read only pure Funcs.",
            )
        function = self._calls.resolve(caller, function)
        site = tuple(map(self._coordinates.index_of, args))
        if func := self._storage_for(function):
            return self._graph.make(Op.ACCESS, term.type, site, (func, index))
        if (function, site) not in self._expansions:
            if len(self._expansions) > INLINED_CALLS:
                raise _too_much_inlining(self._expansions)
            given = [self._graph.cast(I32, coordinate) for coordinate in site]
            variables = dict(zip(function.args, given, strict=True))
            values = function.definitions[0].assignments[0].values
            self._expansions[function, site] = self.values(values, variables, function)
        return self._expansions[function, site][index]

    def _float_arithmetic(self, term: Term, args: tuple[Node, ...], is_strict: bool) -> Node:
        graph, op, type = self._graph, term.op, term.type
        a, b = args
        if is_strict or type not in (F32, F64):
            node = graph.make(op, type, args)
            self._strict_products.add(node)
            return node
        if op is Op.DIV and b.constant and a.constant is None:
            reciprocal = round_to(type, 1 / b.constant)
            # One that overflows or loses precision would change more than the rounding.
            if math.isclose(
                reciprocal * b.constant, 1, rel_tol=2.0 ** (-23 if type is F32 else -52)
            ):
                return graph.mul(a, reciprocal)
        if op in (Op.ADD, Op.SUB) and self._has_fma:
            sign = 1 if op is Op.ADD else -1
            if self._can_fuse(b):
                return graph.make(Op.FMA, type, (b.args[0], graph.mul(b.args[1], sign), a))
            if self._can_fuse(a):
                return graph.make(Op.FMA, type, (*a.args, graph.mul(b, sign)))
        return graph.make(op, type, args)

    def _can_fuse(self, node: Node) -> bool:
        return node.op is Op.MUL and node not in self._strict_products

    def _operation(self, term: Term, args: tuple[Node, ...]) -> Node:
        graph, op = self._graph, term.op
        if op is Op.CONST:
            return graph.const(term.type, term.payload)
        if op in COMPARISONS:
            return self._coordinates.comparison(op, *args)
        if op is Op.PARAM:
            return self._arguments.scalar(term.payload)
        if op is Op.SHAPE:
            parameter, name, dimension = term.payload
            return graph.cast(I32, self._arguments.shape(parameter, name, dimension, self.index))
        if op is Op.TARGET:
            return graph.const(term.type, self._target.answer(*term.payload))
        if op in (Op.STRICT, Op.MEMOIZE_TAG):
            return args[0]
        if op in (Op.REQUIRE, Op.PRINT):
            self._effects[op, args] = self._effect(op, args[0], args[2:])
            return args[1]
        if op is Op.PROMISE_CLAMPED and self._target.has_feature(TargetFeature.CheckUnsafePromises):
            value, low, high = args
            kept = graph.all((graph.le(low, value), graph.le(value, high)))
            message = "unsafe_promise_clamped was given ", value, " for [", low, ", ", high, "]."
            self._effects[op, args] = check(graph, kept, ErrorCode.REQUIREMENT_FAILED, *message)
        return graph.make(op, term.type, args, term.payload)

    def _effect(self, op: Op, condition: Node, parts: tuple[Node, ...]) -> Sequence[Statement]:
        graph = self._graph
        if op is Op.REQUIRE:
            return require(graph, condition, parts)
        return guarded(graph, condition, (print_line(graph, spaced(parts)),))


def _too_much_inlining(expansions: Iterable[tuple[Function, object]]) -> HalideError:
    counts = Counter(function for function, _ in expansions)
    # The Func in the middle cuts a chain of them in two.
    function, count = counts.most_common()[len(counts) // 2]
    return HalideError(
        f"Inlining is over the limit of {INLINED_CALLS:,} calls in one definition. "
        f"{function.name} alone is copied at least {count:,} times.",
        function.location,
        f"Store it and others with compute_at, or as in {function.name}.compute_root().",
    )


def _variable(term: Term, variables: Mapping[str, Node]) -> Node:
    name = term.payload if term.op is Op.VAR else term.payload.name
    if name not in variables:
        raise HalideError(
            f"{name} is used where only parameters may be.",
            hint="Schedules, constraints and the bounds of an RDom cannot depend on variables.",
        )
    return variables[name]
