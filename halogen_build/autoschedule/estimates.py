"""Evaluates terms as indices, with each parameter at its estimate."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Mapping

from halogen_build.autoschedule import indices
from halogen_build.autoschedule.indices import Index, Span, between, joint_tag, scale
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, Type
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import TYPICAL_EXTENTS, Parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target

_DEEPEST_LOOKUP = 8
_HUGE = 1e30  # Stands for infinity, which would turn sums and products into NaN.
_UNCHANGED = (Op.LIKELY, Op.STRICT, Op.MEMOIZE_TAG)
_AT_CORNERS: dict[Op, Callable[[float, float], float]] = {
    Op.MUL: operator.mul,
    Op.DIV: operator.truediv,
    Op.MIN: min,
    Op.MAX: max,
}


class Estimates:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._results: dict[tuple[Function, int], Index] = {}
        self._depth = 0

    def number(self, term: Term) -> int:
        return int(self.indices([term], {})[0].least)

    def span(self, first: Term, extent: Term) -> Span:
        start = self.number(first)
        return start, start + max(self.number(extent), 1) - 1

    def indices(self, terms: Iterable[Term], variables: Mapping[str, Index]) -> list[Index]:
        terms = list(terms)
        known: dict[Term, Index] = {}
        for term in postorder(terms):
            found = self._index(term, [known[arg] for arg in term.args], variables)
            known[term] = _within_type(found, term)
        return [known[term] for term in terms]

    def buffer_span(self, buffer: Parameter, dimension: int) -> Span:
        dim = (buffer.dims or [])[dimension]
        first, extent = dim.estimate or (None, None)
        first, extent = _constant(dim.min) or first, _constant(dim.extent) or extent
        if extent is not None:
            return self.span(first or Term(Op.CONST, I32, (), 0), extent)
        if hasattr(buffer.value, "spans"):  # An embedded Buffer, or one that is bound for the JIT.
            span = buffer.value.spans[dimension]
            return span.min, span.min + max(span.extent, 1) - 1
        extents = [*TYPICAL_EXTENTS, *[1] * len(buffer.dims or ())][: len(buffer.dims or ())]
        example = ", ".join(f"(0, {each})" for each in extents)
        raise missing_estimate(buffer, f"dimension {dimension} of ", f"set_estimates([{example}])")

    def _index(self, term: Term, args: list[Index], variables: Mapping[str, Index]) -> Index:
        match term.op:
            case Op.CONST if math.isfinite(term.payload):
                return between(term.payload, term.payload)
            case Op.VAR:
                return variables[term.payload]
            case Op.RVAR:
                return variables[term.payload.name]
            case Op.PARAM | Op.SHAPE | Op.TARGET:
                return self._setting(term)
            case Op.CALL if term.type.bits > 8:
                found = self._result(*term.payload)
                return _irregular(term, args, found.least, found.most)
            case Op.ADD:
                return indices.add(*args)
            case Op.SUB:
                return indices.add(args[0], scale(args[1], -1))
            case Op.MUL | Op.DIV | Op.SHL | Op.SHR:
                return _scaled(term, *args)
            case Op.MIN | Op.MAX:
                return _extreme(term, *args)
            case Op.PROMISE_CLAMPED:
                tag = args[0].tag + joint_tag(term.op, *args[1:])
                return args[0]._replace(least=args[1].least, most=args[2].most, tag=tag)
            case Op.SELECT:
                return _selected(term, *args)
            case Op.CAST if term.type.is_float or term.args[0].type.is_integer:
                return args[0]
            case Op.CAST | Op.FLOOR | Op.TRUNC | Op.ROUND | Op.CEIL:
                return _rounded(term.op, args[0])
            case Op.MOD if term.type.is_integer and args[1].least > 0:
                if _is_number(args[0]) and _is_number(args[1]):
                    return _irregular(term, args, *[args[0].least % args[1].least] * 2)
                return _irregular(term, args, 0, args[1].most - 1)
            case Op.AND if any(each.least >= 0 for each in args):
                return _irregular(term, args, 0, min(e.most for e in args if e.least >= 0))
            case Op.ABS:
                most = max(args[0].most, -args[0].least)
                return _irregular(term, args, max(args[0].least, -args[0].most, 0), most)
            case Op.REQUIRE | Op.PRINT:
                return args[1]
            case op if op in _UNCHANGED:
                return args[0]
        return _irregular(term, args, *_range_of(term.type))

    def _setting(self, term: Term) -> Index:
        value: float
        if term.op is Op.TARGET:
            value = self._target.answer(*term.payload)
            return between(value, value)
        if term.op is Op.PARAM:
            parameter = term.payload
            if parameter.estimate is None:
                example = "True" if term.type.is_bool else "1.0" if term.type.is_float else "1"
                raise missing_estimate(parameter, "", f"set_estimate({example})")
            value = self.indices([parameter.estimate], {})[0].least
        elif term.payload[1] == "stride":
            value = 1
        else:
            first, last = self.buffer_span(term.payload[0], term.payload[2])
            value = first if term.payload[1] == "min" else last - first + 1
        return between(value, value, tag=joint_tag(term.payload))

    def _result(self, function: Function, element: int) -> Index:
        """The limits of a Func's values, wherever it is read."""
        if len(function.definitions) != 1 or self._depth > _DEEPEST_LOOKUP:
            return between(*_range_of(function.types[element]))
        if (function, element) not in self._results:
            anywhere = {name: indices.variable(name, _range_of(I32)) for name in function.args}
            self._depth += 1
            value = function.definitions[0].assignments[0].values[element]
            self._results[function, element] = self.indices([value], anywhere)[0]
            self._depth -= 1
        return self._results[function, element]


def missing_estimate(parameter: Parameter, part: str, call: str) -> HalideError:
    return HalideError(
        f"The autoscheduler needs an estimate for {part}{parameter.name}.",
        parameter.location,
        f"Add this line, with typical values:\n    {parameter.name}.{call}\n"
        f"In a generator, that is self.{parameter.name}.{call}. "
        "To build it unscheduled instead, pass autoscheduler=none.",
    )


def _constant(term: Term | None) -> Term | None:
    return term if term is not None and term.op is Op.CONST else None


def _range_of(type: Type) -> Span:
    return (type.min, type.max) if type.is_integer else (-_HUGE, _HUGE)


def _is_number(index: Index) -> bool:
    return index.is_uniform and index.least == index.most


def _irregular(term: Term, args: list[Index], least: float, most: float) -> Index:
    jumps = frozenset[str]().union(*(each.variables for each in args))
    return between(least, most, jumps, joint_tag((term.op, term.payload), *args))


def _within_type(index: Index, term: Term) -> Index:
    """A value that may wrap can be anything. Only int32 arithmetic is taken not to."""
    least, most = _range_of(term.type)
    fits = least <= index.least and index.most <= most
    may_wrap = term.type.is_integer and term.type is not I32 and bool(index.slopes)
    if fits and not may_wrap:
        return index
    return between(least, most, index.variables, joint_tag("wrapped", index))


def _at_corners(term: Term, a: Index, b: Index) -> Index:
    if term.op not in _AT_CORNERS or (term.op is Op.DIV and b.least <= 0 <= b.most):
        return _irregular(term, [a, b], *_range_of(term.type))
    combine = _AT_CORNERS[term.op]
    corners = [combine(p, q) for p in (a.least, a.most) for q in (b.least, b.most)]
    found = _irregular(term, [a, b], min(corners), max(corners))
    return indices.floored(found) if term.type.is_integer else found


def _scaled(term: Term, a: Index, b: Index) -> Index:
    if term.op is Op.MUL and not _is_number(b):
        a, b = b, a
    is_shift, divides = term.op in (Op.SHL, Op.SHR), term.op in (Op.DIV, Op.SHR)
    if not _is_number(b) or (is_shift and not 0 <= b.least < 32) or not (b.least or is_shift):
        return _at_corners(term, a, b)
    factor = 2 ** int(b.least) if is_shift else b.least
    if divides and term.type.is_integer:
        # A rounded reciprocal would put 49 / 49 just under 1.
        least, most = sorted((a.least / factor, a.most / factor))
        result = scale(a, 1 / factor)._replace(least=least, most=most)
        result = indices.floored(result, 1 - 1 / abs(factor))
    else:
        result = scale(a, 1 / factor if divides else factor)
    if not b.tag:
        return result
    return result._replace(jumps=result.variables, tag=result.tag + joint_tag(term.op, b))


def _extreme(term: Term, a: Index, b: Index) -> Index:
    if not a.slopes:
        a, b = b, a
    limits = _at_corners(term, a, b)
    if not a.slopes or not (b.is_uniform or b.slopes == a.slopes):
        return limits if a.tag or b.tag or limits.jumps else limits._replace(tag=0)
    moving = a if b.is_uniform else indices.either(a, b)
    tag = moving.tag + (joint_tag(term.op, b) if b.is_uniform else 0)
    return moving._replace(least=limits.least, most=limits.most, tag=tag)


def _selected(term: Term, condition: Index, a: Index, b: Index) -> Index:
    both = indices.either(a, b, condition.variables)
    if term.args[0].op is Op.LIKELY or term.args[1].op is Op.LIKELY:
        # Its loads are regular, but a tile still needs all that the rare case could reach.
        low, high = a.low + I32.min, a.high + I32.max
        return (
            a._replace(low=low, high=high, least=both.least, most=both.most) if a.slopes else both
        )
    return both


def _rounded(op: Op, a: Index) -> Index:
    if op is Op.CEIL:
        result = scale(indices.floored(scale(a, -1)), -1)
    else:
        result = indices.floored(indices.add(a, between(0.5, 0.5)) if op is Op.ROUND else a)
    return result._replace(jumps=result.variables)
