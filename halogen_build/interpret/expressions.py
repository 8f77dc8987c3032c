"""Evaluates terms at many points at once."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NoReturn, TypeAlias

import numpy as np

from halogen_build.interpret.arguments import Arguments
from halogen_build.interpret.arithmetic import Array, dtype_of, operation
from halogen_build.interpret.memo import Points, spread
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Definition, Function
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target

Reader: TypeAlias = "Callable[[Points], Sequence[Array]]"
# Given a way to evaluate sizes, the time of each step of an update, or None for the usual order.
# Steps with the same time all read before any of them writes.
Timing: TypeAlias = "Callable[[Definition, Callable[[Term], int]], Array | None]"


@dataclass
class Batch:
    """Some points, and what is known there. An array has a value for each, or one for all."""

    size: int
    variables: Mapping[object, Array] = field(default_factory=dict)  # By the payload of its term.
    values: dict[Term, Array] = field(default_factory=dict)

    def points(self, coordinates: Sequence[Term]) -> Points:
        return Points([spread(self.values[term], self.size) for term in coordinates], self.size)


Step: TypeAlias = "Callable[[Batch], None]"


@dataclass
class Context:
    arguments: Arguments
    target: Target
    reader_of: Callable[[Function], Reader]
    timing: Timing | None = None


class Plan:
    """The steps that compute some terms, given the known ones.

    Within an update, Op.ADDRESS gives the slots that its payload, a method of a Memo, finds, and
    Op.LOAD reads slots of (a Memo, an element).
    """

    def __init__(self, context: Context, roots: Sequence[Term], known: Collection[Term] = ()):
        # Calls of one Func that do not feed each other are made together, or else the edges of a
        # chain of stencils would be asked for again and again, a few points at a time.
        depths: dict[Term, int] = {}
        waves: list[tuple[dict[Function, list[Term]], list[Term]]] = []
        for term in postorder(roots, skip=known.__contains__):
            is_call = term.op is Op.CALL
            depth = max((depths.get(arg, 0) for arg in term.args), default=0) + is_call
            depths[term] = depth
            waves += [({}, []) for _ in range(len(waves), depth + 1)]
            calls, others = waves[depth]
            (calls.setdefault(term.payload[0], []) if is_call else others).append(term)
        self._steps: list[Step] = []
        for calls, others in waves:
            self._steps += [_call_step(context, *group) for group in calls.items()]
            self._steps += [_step(context, term) for term in others]

    def run(self, batch: Batch) -> dict[Term, Array]:
        for step in self._steps:
            step(batch)
        return batch.values


def _call_step(context: Context, function: Function, calls: list[Term]) -> Step:
    def step(batch: Batch) -> None:
        sites = [batch.points(call.args).coordinates for call in calls]
        joined = [np.concatenate(each) for each in zip(*sites, strict=True)]
        elements = context.reader_of(function)(Points(joined, batch.size * len(calls)))
        for position, call in enumerate(calls):
            start = position * batch.size
            batch.values[call] = elements[call.payload[1]][start : start + batch.size]

    return step


def _step(context: Context, term: Term) -> Step:
    compute = _computation(context, term)

    def step(batch: Batch) -> None:
        batch.values[term] = compute(batch)

    return step


def _computation(context: Context, term: Term) -> Callable[[Batch], Array]:
    args, payload = term.args, term.payload
    match term.op:
        case Op.VAR | Op.RVAR:
            return lambda batch: batch.variables[payload]
        case Op.READ:
            return lambda batch: context.arguments.read(payload, batch.points(args))
        case Op.ADDRESS:
            return lambda batch: payload(batch.points(args))
        case Op.LOAD:
            return lambda batch: payload[0].values[payload[1]][batch.values[args[0]]]
        case Op.REQUIRE:
            return lambda batch: _required(batch, *args)
    if not args:
        value = _leaf(context, term)
        return lambda batch: value
    function = operation(term)
    return lambda batch: function(*[batch.values[arg] for arg in args])


def _leaf(context: Context, term: Term) -> Array:
    match term.op:
        case Op.PARAM:
            return context.arguments.scalar(term.payload)
        case Op.SHAPE:
            buffer, *which = term.payload
            value = context.arguments.image(buffer).shape(*which)
        case Op.TARGET:
            value = context.target.answer(*term.payload)
        case Op.STRING | Op.UNDEF:
            value = 0
        case _:
            value = term.payload
    return np.array([value], dtype_of(term.type))


def _required(batch: Batch, condition: Term, value: Term, *message: Term) -> Array:
    failures = np.flatnonzero(~batch.values[condition])
    if len(failures):
        fail_requirement(batch, message, failures[0])
    return batch.values[value]


def fail_requirement(batch: Batch, message: Sequence[Term], position: int) -> NoReturn:
    parts = (
        part.payload if part.op is Op.STRING else spread(batch.values[part], batch.size)[position]
        for part in message
    )
    raise HalideError(f"Requirement failed: {' '.join(map(str, parts))}")


def definedness(roots: Sequence[Term]) -> Term | None:
    """A bool that holds where none of the roots depends on undef, or None if that is everywhere."""
    true, false = Term(Op.CONST, BOOL, (), 1), Term(Op.CONST, BOOL, (), 0)
    where: dict[Term, Term] = {}

    def all_of(operands: Sequence[Term]) -> Term:
        result = true
        for operand in operands:
            if operand in where:
                result = Term(Op.AND, BOOL, (result, where[operand]))
        return result

    for term in postorder(roots):
        if term.op is Op.UNDEF:
            where[term] = false
        elif where and any(arg in where for arg in term.args):
            if term.op is Op.SELECT:
                arms = (where.get(arm, true) for arm in term.args[1:])
                chosen = Term(Op.SELECT, BOOL, (term.args[0], *arms))
                where[term] = Term(Op.AND, BOOL, (all_of(term.args[:1]), chosen))
            else:
                where[term] = all_of(term.args)
    return all_of(roots) if where else None
