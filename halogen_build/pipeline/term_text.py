"""Terms as short text, for reprs and messages."""

from __future__ import annotations

from halogen_build.ir.ops import INFIX, Op
from halogen_build.ir.types import F32, I32
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.term import Term

# Shared operands can make the full text exponentially long.
_LONGEST_TEXT = 400


def term_text(root: Term) -> str:
    texts: dict[Term, str] = {}
    for term in postorder([root]):
        text = _text(term, [texts[arg] for arg in term.args])
        if len(text) > _LONGEST_TEXT:
            text = f"{text[: _LONGEST_TEXT // 2]} ... {text[5 - _LONGEST_TEXT // 2 :]}"
        texts[term] = text
    return texts[root]


def _text(term: Term, operands: list[str]) -> str:
    listed = ", ".join(operands)
    match term.op:
        case Op.CONST:
            number = f"{float(f'{term.payload:.7g}')}f" if term.type is F32 else str(term.payload)
            return number if term.type in (I32, F32) else f"{term.type}({number})"
        case Op.STRING:
            return repr(term.payload)
        case Op.VAR:
            return str(term.payload)
        case Op.RVAR | Op.PARAM:
            return str(term.payload.name)
        case Op.SHAPE:
            buffer, field, dimension = term.payload
            return f"{buffer.name}.dim({dimension}).{field}()"
        case Op.READ:
            return f"{term.payload.name}[{listed or '()'}]"
        case Op.CALL:
            function, index = term.payload
            element = f"[{index}]" if len(function.types) > 1 else ""
            return f"{function.name}[{listed or '()'}]{element}"
        case Op.CAST:
            return f"{term.type}({listed})"
        case Op.REINTERPRET:
            return f"reinterpret({term.type}, {listed})"
        case Op.MATH:
            return f"{term.payload}({listed})"
        case Op.NOT:
            return f"~{listed}"
    if term.op in INFIX:
        return f"({operands[0]} {INFIX[term.op]} {operands[1]})"
    return f"{term.op.name.lower()}({listed})"
