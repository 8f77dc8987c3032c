"""Runs an update definition: in order over its RDom, and at once over its pure Vars."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from halogen_build.interpret.arithmetic import Array
from halogen_build.interpret.expressions import Batch, Context, Plan, Reader, definedness
from halogen_build.interpret.memo import Memo, Points, spread
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I64
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Definition, Function
from halogen_build.pipeline.term import Term, rewrite_terms

# How many points of the RDom and the pure Vars together are prepared at a time.
_CHUNK_POINTS = 1 << 18


class _Store(NamedTuple):
    slot: Term
    element: int
    value: Term
    is_defined: Term | None


def _conjuncts(predicates: list[Term]) -> list[Term]:
    """In `a & b`, as in two calls of where, a guards the reads of b."""
    found, pending = [], predicates[::-1]
    while pending:
        term = pending.pop()
        if term.op is Op.AND:
            pending += term.args[::-1]
        else:
            found.append(term)
    return found


class Update:
    """The Func as it is after one update, which runs for each value of its pure Vars on demand."""

    def __init__(
        self, context: Context, function: Function, definition: Definition, before: Reader
    ) -> None:
        self._function = function
        self._state = Memo(function.types, before)
        self._finished = Memo([], self._run)
        site = definition.assignments[0].site
        self._pure = {
            name: position
            for position, name in enumerate(function.args)
            if site[position].op is Op.VAR and site[position].payload == name
        }
        self._variables = definition.variables
        bounds = [term for each in definition.variables for term in (each.min, each.extent)]
        known = Plan(context, bounds).run(Batch(1))
        self._mins = [int(known[each.min][0]) for each in definition.variables]
        self._extents = [max(int(known[each.extent][0]), 0) for each in definition.variables]
        self._times = context.timing and context.timing(
            definition, lambda term: int(Plan(context, [term]).run(Batch(1))[term][0])
        )

        predicates = _conjuncts(rewrite_terms(definition.predicates, self._through_state))
        self._predicates = [(term, Plan(context, [term])) for term in predicates]
        self._predicates_read_state = any(term.op is Op.LOAD for term in postorder(predicates))
        self._stores = []
        for site, values in definition.assignments:
            # A site that is overwritten whole needs no value from the stages before.
            is_whole = definedness([*site, *values]) is None
            find = self._state.reserve if is_whole else self._state.slots
            address = Term(Op.ADDRESS, I64, site, find)
            slot, *stored = rewrite_terms([address, *values], self._through_state)
            for element, value in enumerate(stored):
                self._stores.append(_Store(slot, element, value, definedness([slot, value])))
        self._plan_stores(context)

    def _through_state(self, term: Term) -> Term:
        if term.op is not Op.CALL or term.payload[0] is not self._function:
            return term
        slot = Term(Op.ADDRESS, I64, term.args, self._state.slots)
        return Term(Op.LOAD, term.type, (slot,), (self._state, term.payload[1]))

    def _plan_stores(self, context: Context) -> None:
        """What does not read the Func itself is computed for many steps of the RDom at once."""
        roots = [
            term
            for store in self._stores
            for term in (store.slot, store.value, store.is_defined)
            if term is not None
        ]
        serial: dict[Term, None] = {}
        for term in postorder(roots):
            if term.op is Op.LOAD or any(arg in serial for arg in term.args):
                serial[term] = None
        needed = [*roots, *(arg for term in serial for arg in term.args)]
        self._prepared = dict.fromkeys(term for term in needed if term not in serial)
        self._preparation = Plan(context, list(self._prepared))
        self._step = Plan(context, roots, known=self._prepared)

    def read(self, points: Points) -> list[Array]:
        pure = [points.coordinates[position] for position in self._pure.values()]
        self._finished.slots(Points(pure, points.size))
        return self._state.read(points)

    def _run(self, pure: Points) -> list[Array]:
        if self._times is not None:
            order = self._times.argsort(kind="stable")
            for steps in np.split(order, np.flatnonzero(np.diff(self._times[order])) + 1):
                if len(steps):
                    self._run_steps(steps, pure)
            return []
        total = math.prod(self._extents)
        chunk = 1 if self._predicates_read_state else max(_CHUNK_POINTS // pure.size, 1)
        for start in range(0, total, chunk):
            self._run_steps(np.arange(start, min(start + chunk, total)), pure)
        return []

    def _run_steps(self, steps: Array, pure: Points) -> None:
        variables: dict[object, Array] = {
            name: np.tile(coordinate, len(steps))
            for name, coordinate in zip(self._pure, pure.coordinates, strict=True)
        }
        rest = steps = steps.repeat(pure.size)
        for variable, low, extent in zip(self._variables, self._mins, self._extents, strict=True):
            rest, offset = np.divmod(rest, extent)
            variables[variable] = (offset + low).astype(np.int32)
        for predicate, plan in self._predicates:
            holds = spread(plan.run(Batch(len(steps), variables))[predicate], len(steps))
            steps, variables = steps[holds], {key: each[holds] for key, each in variables.items()}
            if not len(steps):
                return
        known = self._preparation.run(Batch(len(steps), variables))
        prepared = [(term, spread(known[term], len(steps))) for term in self._prepared]
        starts = np.flatnonzero(np.diff(steps)) + 1 if self._times is None else ()
        for start, stop in pairwise([0, *starts, len(steps)]):
            batch = Batch(stop - start, {}, {term: each[start:stop] for term, each in prepared})
            self._store(self._step.run(batch))

    def _store(self, known: dict[Term, Array]) -> None:
        for store in self._stores:
            slots, values = known[store.slot], known[store.value]
            if store.is_defined is not None:
                slots, values = slots[known[store.is_defined]], values[known[store.is_defined]]
            self._state.values[store.element][slots] = values
            self._state.has_value[slots] = True
