"""What print_loop_nest shows: the loops, productions and storage just as they were scheduled."""

from __future__ import annotations

from collections.abc import Iterator

from halogen_build.ir.statements import Allocate, Block, For, Produce, Store
from halogen_build.lower.context import Context
from halogen_build.lower.passes import first_module
from halogen_build.pipeline.program import Program
from halogen_build.support.options import compiler_options
from halogen_build.support.target import Target

# Past this, the bound of a loop is just that of an int32 divided by some factor.
_LARGEST_TILE = 1 << 14


def loop_nest_text(program: Program, target: Target) -> str:
    context = Context(target, compiler_options()._replace(literal=True))
    plan, module = first_module(context, program)
    names = {func.name for func in plan.funcs}
    return "".join(f"{line}\n" for line in _lines(module.body, names))


def _indented(lines: Iterator[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)


def _lines(block: Block, names: set[str]) -> Iterator[str]:
    for position, statement in enumerate(block):
        rest = block[position + 1 :]
        if isinstance(statement, For):
            yield f"{statement.style.value} {_loop_name(statement, names)}{_range(statement)}:"
            yield from _indented(_lines(statement.body, names))
        elif isinstance(statement, Store):
            yield f"{statement.name}(...) = ..."
        elif isinstance(statement, Allocate) and _is_stored_outside(statement, rest, names):
            yield f"store {statement.storage.name.removesuffix('.0')}:"
            yield from _indented(_lines(rest, names))
            return
        elif made := _productions((statement,)):
            yield from _production(statement.blocks(), made[0], statement, names)
            if consumers := list(_lines(rest, names)):
                yield f"consume {made[0].name}:"
                yield from _indented(iter(consumers))
            return
        else:
            for inner in statement.blocks():
                yield from _lines(inner, names)


def _production(
    blocks: list[Block], made: Produce, statement: object, names: set[str]
) -> Iterator[str]:
    if statement is made:
        yield f"produce {made.name}:"
        yield from _indented(_lines(made.body, names))
    else:
        for inner in blocks:
            yield from _lines(inner, names)


def _productions(block: Block) -> list[Produce]:
    """Those that are in no loop or other production of the block."""
    found: list[Produce] = []
    for statement in block:
        if isinstance(statement, Produce):
            found.append(statement)
        elif not isinstance(statement, For):
            found += [each for inner in statement.blocks() for each in _productions(inner)]
    return found


def _is_stored_outside(allocation: Allocate, rest: Block, names: set[str]) -> bool:
    name = allocation.storage.name.removesuffix(".0")
    return name in names and all(each.name != name for each in _productions(rest))


def _loop_name(loop: For, names: set[str]) -> str:
    owner = max((n for n in names if loop.symbol.name.startswith(f"{n}.")), key=len, default="")
    return loop.symbol.name.removeprefix(f"{owner}.")


def _range(loop: For) -> str:
    """That of a whole tile, where the last one may be cut short."""
    last = loop.extent.constant - 1 if loop.extent.constant else loop.symbol.high
    return f" in [0, {last}]" if loop.extent.constant or last < _LARGEST_TILE else ""
