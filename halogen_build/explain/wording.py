"""Figures as people read them, on the page and in the terminal."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.explain.report import Argument, Func
from halogen_build.support.wording import bytes_text

TIMES = "\N{MULTIPLICATION SIGN}"


def extents_text(extents: Sequence[int]) -> str:
    return f" {TIMES} ".join(map(str, extents)) or "1 value"


def share_text(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def factor_text(factor: float) -> str:
    return f"{factor:,.{2 if factor < 10 else 0}f}{TIMES}"


def argument_text(argument: Argument) -> str:
    if argument.extents is not None:
        return extents_text(argument.extents)
    return f"{argument.value:g}" if isinstance(argument.value, float) else str(argument.value)


def storage_text(func: Func) -> str:
    return f"{bytes_text(func.bytes)}, {func.memory}" if func.bytes else func.memory


def footprint_text(func: Func) -> str:
    if func.footprint is None:
        return "not known"
    return extents_text(func.footprint) if all(func.footprint) else "none"


def recomputation_text(func: Func) -> str:
    if func.recomputation is None:
        return "" if func.role == "input" or footprint_text(func) == "none" else "not known"
    is_bound = func.role in ("inlined", "fused")
    return f"{'up to ' * is_bound}{factor_text(func.recomputation)}"
