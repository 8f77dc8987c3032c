"""How a written schedule names a pipeline's Funcs, and knows that it is still the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from halogen_build.analysis.calls import algorithm_terms
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.term import Term
from halogen_build.toolchain.fingerprint import fingerprint

_DIGITS = 16


def unique_names(functions: Sequence[Function]) -> dict[Function, str]:
    """Of several Funcs named sum, producers first, the second is sum#2."""
    names: dict[Function, str] = {}
    counts: Counter[str] = Counter()
    for function in functions:
        name = function.name
        while counts[name]:
            counts[function.name] += 1
            name = f"{function.name}#{counts[function.name]}"
        counts[name] = 1
        names[function] = name
    return names


def algorithm_digest(functions: Sequence[Function], outputs: Sequence[Function]) -> str:
    """Of the definitions alone. Estimates, schedules and source lines play no part."""
    names = unique_names(functions)
    numbers: dict[Term, int] = {}
    forms: dict[str, int] = {}  # Equal terms get one number, whether or not they are shared.
    parts: list[object] = [[names[output] for output in outputs]]
    for function, name in names.items():
        roots = algorithm_terms(function)
        for term in postorder(roots, numbers.__contains__):
            operands = [numbers[arg] for arg in term.args]
            form = f"{term.op.name} {term.type} {operands} {_payload_text(term, names)}"
            numbers[term] = forms.setdefault(form, len(forms))
        loops = [[variable.name for variable in each.variables] for each in function.definitions]
        extern = function.extern.symbol if function.extern else ""
        parts.append([name, list(function.args), loops, extern, [numbers[t] for t in roots]])
    return fingerprint(parts, list(forms))[:_DIGITS]


def _payload_text(term: Term, names: dict[Function, str]) -> str:
    payload = term.payload
    match term.op:
        case Op.CALL:
            return f"{names[payload[0]]} {payload[1]}"
        case Op.RVAR | Op.PARAM | Op.READ:
            return str(payload.name)
        case Op.SHAPE:
            return f"{payload[0].name} {payload[1:]}"
    return repr(payload)
