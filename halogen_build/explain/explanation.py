"""Gathers the report on one compilation."""

from __future__ import annotations

import warnings
from collections.abc import Iterator

from halogen_build.explain.advice import Advice
from halogen_build.explain.changes import note_changes
from halogen_build.explain.code import Code
from halogen_build.explain.funcs import describe_funcs
from halogen_build.explain.lowered import Lowered
from halogen_build.explain.nest import Nest
from halogen_build.explain.report import Argument, Report
from halogen_build.explain.tally import Tally
from halogen_build.ir.printer import module_text
from halogen_build.ir.statements import Module
from halogen_build.lower.context import Context
from halogen_build.lower.passes import first_module
from halogen_build.lower.record import Record
from halogen_build.support.wording import listed


def make_report(record: Record, module: Module, host: str, device: str) -> Report:
    """`host` and `device` are the module's assembly, with LLVM's comments."""
    program, context = record.plan.program, record.plan.context
    as_scheduled = Record()
    literal = Context(context.target, context.options._replace(literal=True), as_scheduled)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The compilation itself has given them.
        first_module(literal, program)
    scheduled, compiled = Lowered(as_scheduled), Lowered(record)
    code = Code(compiled, module, host, device)
    described = describe_funcs(scheduled, compiled, code)
    note_changes(described, scheduled, compiled, code)
    return Report(
        program.name,
        str(context.target),
        bool(program.schedule_source),
        compiled.sizes.arguments,
        list(_notes(compiled.sizes.arguments, [scheduled.tally, code.tally])),
        Advice(described, compiled, code).findings(),
        list(described.values()),
        Nest(scheduled, described, is_compiled=False).lines(),
        Nest(compiled, described, is_compiled=True).lines(),
        module_text(module),
    )


def _notes(arguments: list[Argument], tallies: list[Tally]) -> Iterator[str]:
    if assumed := [each.name for each in arguments if each.is_assumed]:
        yield (
            f"There is no estimate for {listed(assumed)}, so the figures are for what is assumed. "
            "Set estimates, or give halogen explain --size and NAME=VALUE."
        )
    if any(each.is_sampled for each in tallies):
        yield "Very long loops were sampled, so counts may be a little off."
    if any(each.has_met_data for each in tallies):
        yield "Data steers some branches or loops. Counts take each such test to pass."
