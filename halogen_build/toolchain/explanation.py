"""Compiles a pipeline with its decisions recorded, to explain it. The cache has no part in this."""

from __future__ import annotations

from halogen_build.explain.assembly import label_loops
from halogen_build.explain.explanation import make_report
from halogen_build.explain.report import Report
from halogen_build.lower.passes import lower
from halogen_build.lower.record import Record
from halogen_build.pipeline.program import Program
from halogen_build.support.target import Target
from halogen_build.toolchain.compile import compile_module
from halogen_build.toolchain.kinds import OutputFileType as Kind


def explain_program(program: Program, target: Target) -> Report:
    target.require_supported()
    record = Record()
    module = lower(program, target, record)
    label_loops(module)
    kinds = [Kind.assembly, Kind.device_code]
    # The page needs no name that C can spell.
    made = compile_module(module, program, target, kinds, "pipeline", has_comments=True)
    host, device = (made[kind].decode(errors="replace") for kind in kinds)
    return make_report(record, module, host, device)
