"""Recognises updates whose steps can be regrouped, and those whose steps can run in any order.

Float sums and products count as associative: asking to regroup them accepts their rounding.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from halogen_build.analysis.polynomial import expand
from halogen_build.analysis.term_facts import TermFacts, is_read_of, reads_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, Type
from halogen_build.pipeline.function import Definition, Function
from halogen_build.pipeline.term import Term


class Fold(NamedTuple):
    """The element becomes op(element, something new), perhaps only under a condition."""

    element: int
    op: Op


class ComplexProduct(NamedTuple):
    real: int
    imaginary: int


class Selection(NamedTuple):
    """An argmin or argmax: the step with the best key supplies the followers too."""

    key: int
    followers: list[int]
    op: Op  # MIN or MAX
    first_wins: bool  # Among equal keys. Otherwise the last one does.
    is_taken: Term  # Whether this step replaces the followers.


class Overwrite(NamedTuple):
    """The element is set to a value that is the same in every step."""

    element: int


Part = Fold | ComplexProduct | Selection | Overwrite


@dataclass(frozen=True)
class Reduction:
    parts: list[Part]  # Between them, they cover each element of the Func's tuple once.

    @property
    def is_commutative(self) -> bool:
        return not any(isinstance(part, Selection) for part in self.parts)


class _Comparison(NamedTuple):
    """A condition that holds when a candidate beats an element."""

    key: int
    candidate: int  # Its number in TermFacts.
    op: Op
    is_strict: bool


_Guards = frozenset[tuple[int, bool]]  # The numbers of conditions, each with the value it needs.

_OWN_FOLDS = (Op.ADD, Op.MUL, Op.MIN, Op.MAX, Op.AND, Op.OR, Op.XOR)
_FOLDS_THAT_WRAP = (Op.ADD, Op.MUL, Op.AND, Op.OR, Op.XOR)


def find_reduction(function: Function, definition: Definition) -> Reduction | None:
    """How the update combines its steps, or None if it is not known to be associative."""
    # The writes of one scatter may meet, and then only the last of them counts.
    if len(definition.assignments) > 1:
        return None
    ((site, values),) = definition.assignments
    facts = TermFacts(function, definition.terms())
    if any(map(facts.elements_read, (*site, *definition.predicates))):
        return None
    if any(facts.numbers(read.args) != facts.numbers(site) for read in reads_of(function, values)):
        return None
    parts = _Matcher(function, values, facts).parts()
    return None if parts is None else Reduction(parts)


class _Matcher:
    def __init__(self, function: Function, values: tuple[Term, ...], facts: TermFacts) -> None:
        self.function = function
        self.values = values
        self.facts = facts

    def parts(self) -> list[Part] | None:
        parts: list[Part] = [*self._selections()]
        covered = [i for p in parts if isinstance(p, Selection) for i in (p.key, *p.followers)]
        for element, value in enumerate(self.values):
            if element in covered:
                continue
            if not self.facts.elements_read(value) and not self.facts.variables(value):
                parts.append(Overwrite(element))
            elif (op := self._fold(element)) is not None:
                parts.append(Fold(element, op))
            elif product := self._complex_product(element):
                parts.append(product)
                covered += product
            else:
                return None
        return parts

    def _element(self, term: Term) -> int | None:
        """The element of the Func that the term simply is."""
        return term.payload[1] if is_read_of(self.function, term) else None

    def _is_new(self, term: Term) -> bool:
        return not self.facts.elements_read(term)

    def _fold(self, element: int) -> Op | None:
        """The one operation on every path from the value down to the element's old value."""
        value = self.values[element]
        if self.facts.elements_read(value) != {element}:
            return None
        ops: set[Op | None] = set()
        types, seen, pending = set(), {value}, [value]
        while pending:
            term = pending.pop()
            types.add(term.type)
            if self._element(term) is not None:
                continue
            inner = [arg for arg in term.args if not self._is_new(arg)]
            if term.op is Op.SELECT and self._is_new(term.args[0]):
                if len(inner) < 2:
                    return None
            elif extreme := self._selected_extreme(term):
                ops.add(extreme.op)
                continue
            elif term.op not in (Op.CAST, Op.LIKELY, Op.STRICT):
                ops.add(self._folding_op(term) if len(inner) == 1 else None)
            pending += [arg for arg in inner if arg not in seen]
            seen.update(inner)
        if len(ops) > 1:
            return None
        op = ops.pop() if ops else Op.MAX  # Any operation serves an element that never changes.
        return op if op and all(_folds_alike(op, value.type, each) for each in types) else None

    def _folding_op(self, term: Term) -> Op | None:
        if term.op in _OWN_FOLDS or (term.op is Op.SATURATING_ADD and not term.type.is_signed):
            return term.op
        if term.op is Op.SUB and self._is_new(term.args[1]):
            return Op.ADD
        if term.op is Op.DIV and term.type.is_float and self._is_new(term.args[1]):
            return Op.MUL
        return None

    def _comparison(self, condition: Term, holds: bool) -> _Comparison | None:
        while condition.op is Op.NOT:
            condition, holds = condition.args[0], not holds
        if condition.op not in (Op.LT, Op.LE):
            return None
        lesser, greater = condition.args if holds else reversed(condition.args)
        is_strict = (condition.op is Op.LT) == holds
        for old, new, op in ((greater, lesser, Op.MIN), (lesser, greater, Op.MAX)):
            if (key := self._element(old)) is not None and self._is_new(new):
                return _Comparison(key, self.facts.number(new), op, is_strict)
        return None

    def _choice(self, term: Term, element: int) -> tuple[Term, bool, Term] | None:
        """For a select that may keep the element: its condition, when it does not, and for what."""
        if term.op is not Op.SELECT:
            return None
        condition, if_true, if_false = term.args
        if self._element(if_false) == element:
            return condition, True, if_true
        return (condition, False, if_false) if self._element(if_true) == element else None

    def _selected_extreme(self, term: Term) -> _Comparison | None:
        """Matches a min or max that is written as a select."""
        for element in self.facts.elements_read(term):
            if choice := self._choice(term, element):
                found = self._comparison(*choice[:2])
                if found and found[:2] == (element, self.facts.number(choice[2])):
                    return found
        return None

    def _unguarded(self, element: int) -> tuple[list[tuple[Term, bool]], Term]:
        """Strips the selects that keep the element for reasons other than the Func's values."""
        guards, term = [], self.values[element]
        while (choice := self._choice(term, element)) and self._is_new(choice[0]):
            guards.append(choice[:2])
            term = choice[2]
        return guards, term

    def _guard_numbers(self, guards: list[tuple[Term, bool]]) -> _Guards:
        return frozenset((self.facts.number(condition), holds) for condition, holds in guards)

    def _selections(self) -> list[Selection]:
        groups: dict[tuple[_Comparison, _Guards], Selection] = {}
        for element in range(len(self.values)):
            guards, term = self._unguarded(element)
            choice = self._choice(term, element)
            found = self._comparison(*choice[:2]) if choice and self._is_new(choice[2]) else None
            if not choice or not found or found.key == element:
                continue
            numbers = self._guard_numbers(guards)
            if self._tracks_extreme(found, numbers):
                is_taken = _all_of([*guards, choice[:2]])
                selection = Selection(found.key, [], found.op, found.is_strict, is_taken)
                groups.setdefault((found, numbers), selection).followers.append(element)
        keys = [selection.key for selection in groups.values()]
        return [selection for selection in groups.values() if keys.count(selection.key) == 1]

    def _tracks_extreme(self, comparison: _Comparison, guards: _Guards) -> bool:
        """Whether the key is updated to the better of the two values that are compared."""
        own_guards, term = self._unguarded(comparison.key)
        if self._guard_numbers(own_guards) != guards:
            return False
        if term.op is comparison.op:
            return any(
                self._element(old) == comparison.key
                and self.facts.number(new) == comparison.candidate
                for old, new in (term.args, term.args[::-1])
            )
        extreme = self._selected_extreme(term)
        return extreme is not None and extreme[:3] == comparison[:3]

    def _complex_product(self, element: int) -> ComplexProduct | None:
        pair = sorted(self.facts.elements_read(self.values[element]))
        if len(pair) != 2 or pair[0] != element:
            return None
        values = [self.values[each] for each in pair]
        expanded = expand(values, self.facts)
        old = {self._element(term): self.facts.number(term) for term in expanded}
        dependent = {self.facts.number(term) for term in expanded if not self._is_new(term)}
        matrix = []
        for value in values:
            first, rest = expanded[value].factor_out(old[pair[0]])
            second, rest = rest.factor_out(old[pair[1]])
            if rest or any(dependent.intersection(m) for m in (*first.parts, *second.parts)):
                return None
            matrix += [first, second]
        is_product = matrix[0] == matrix[3] and matrix[1] == -matrix[2]
        return ComplexProduct(*pair) if is_product else None


def _folds_alike(op: Op, stored: Type, computed: Type) -> bool:
    """Whether a step that is computed in another type equals one in the stored type."""
    both_integers = stored.is_integer and computed.is_integer
    return computed is stored or (
        op in _FOLDS_THAT_WRAP and both_integers and computed.bits >= stored.bits > 1
    )


def _all_of(conditions: list[tuple[Term, bool]]) -> Term:
    terms = [term if holds else Term(Op.NOT, BOOL, (term,)) for term, holds in conditions]
    while len(terms) > 1:
        terms.append(Term(Op.AND, BOOL, (terms.pop(), terms.pop())))
    return terms[0]
