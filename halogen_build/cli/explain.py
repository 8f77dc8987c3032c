"""halogen explain"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import click

from halogen_build.cli.failures import UsageError, exits_on_failure
from halogen_build.cli.generators import (
    choose_generator,
    parse_params,
    require_known,
    run_generator,
)
from halogen_build.cli.plan import with_autoschedule
from halogen_build.cli.status_line import StatusLine
from halogen_build.frontend import terms
from halogen_build.frontend.generator_values import parse_value
from halogen_build.frontend.scalar_values import value_of_type
from halogen_build.ir.types import I32
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError
from halogen_build.toolchain.files import write_files
from halogen_build.toolchain.kinds import OutputFileType

if TYPE_CHECKING:
    from halogen_build.explain.report import Report

_MOST_ROWS = 20
_MOST_WARNINGS = 10


@click.command("explain")
@click.argument("file")
@click.option("-g", "--generator", "name", metavar="NAME", help="Needed if the file has several.")
@click.option("-t", "--target", default="host", help="Any one target. Default: host.")
@click.option("-P", "--param", "params", metavar="KEY=VALUE", multiple=True, help="Sets a param.")
@click.option("--autoschedule", is_flag=True, help="The same as -P autoscheduler=Halogen.")
@click.option(
    "--at",
    metavar="NAME=VALUE",
    multiple=True,
    help="A buffer's size or a scalar's value, in place of its estimate.",
)
@click.option("-o", "--output", metavar="PATH", help="The page. Default: NAME.stmt.html.")
@click.option("--json", "as_json", is_flag=True, help="Prints JSON. A page then needs -o.")
@click.option("--strict", is_flag=True, help="Exits with status 1 if there is a warning.")
@exits_on_failure
def command(
    file: str,
    name: str | None,
    target: str,
    params: Sequence[str],
    autoschedule: bool,
    at: Sequence[str],
    output: str | None,
    as_json: bool,
    strict: bool,
) -> None:
    """Write a page that shows how a generator is compiled.

    It has the stage graph, the loop nest, each stage's storage and recomputation, what the compiler
    did inside tiles, the inner loops' assembly, and warnings. Nothing is run.

    \b
    Examples:
      halogen explain blur.py -P strategy=sliding
      halogen explain blur.py -t host-cuda --at output=640x480 -o blur.html
    """
    from halogen_build.explain.page import page
    from halogen_build.toolchain.explanation import explain_program

    if "," in target:
        raise UsageError("A page explains one target.", hint="Run this once for each.")
    folder, sizes = os.getcwd(), parse_params(at)  # The generator may change the working folder.
    settings = with_autoschedule(parse_params(params), autoschedule)
    with StatusLine() as status, redirect_stdout(sys.stderr if as_json else sys.stdout):
        name, generator = choose_generator(file, name)
        status.show(f"Running {name}")
        ((program, chosen, _),) = run_generator(generator, target, settings, name)
        for argument, text in sizes.items():
            _set_estimates(program, argument, text)
        status.show(f"Compiling {name} for {target}")
        report = explain_program(program, chosen)
        if not as_json and (output is None or os.path.isdir(os.path.join(folder, output))):
            output = os.path.join(output or "", name + OutputFileType.stmt_html.value)
        if output is not None:
            status.show(f"Writing {output}")
            write_files({os.path.join(folder, output): page(report, program.schedule_source)})
    if as_json:
        click.echo(report.as_json())
    else:
        for line in _summary(report, target):
            click.echo(line.encode(errors="backslashreplace").decode())
        click.echo(f"Wrote {output}")
    if strict and report.warnings:
        sys.exit(1)


def _set_estimates(program: Program, name: str, text: str) -> None:
    """This comes after the autoscheduler, so the schedule is the one that a build has."""
    named: dict[str, list[Parameter]] = {each.name: [each] for each in program.inputs}
    named |= {output.name: output.output_buffers for output in program.outputs}
    require_known(name, named, "input or output")
    for parameter in named[name]:
        type, dims = parameter.type, parameter.dims
        if dims is None:
            kind = bool if type.is_bool else float if type.is_float else int
            value = value_of_type(type, parse_value(name, kind, text), name)
            parameter.estimate = terms.constant(type, value)
            continue
        extents = list(map(int, text.split("x"))) if re.fullmatch(r"\d+(x\d+)*", text) else []
        if not 0 < len(extents) <= len(dims) or not all(0 < each <= I32.max for each in extents):
            example = "x".join((["640", "480", "3"] + ["1"] * len(dims))[: len(dims)])
            hint = f"Write it as {name}={example}." if dims else "It has no dimensions."
            raise HalideError(f'"{text}" is not a size for {name}.', hint=hint)
        for dim, extent in zip(dims, extents, strict=False):
            first = dim.estimate[0] if dim.estimate else terms.constant(I32, 0)
            dim.estimate = first, terms.constant(I32, extent)


def _summary(report: Report, target: str) -> Iterator[str]:
    from halogen_build.explain import wording

    sizes = ", ".join(f"{each.name} {wording.argument_text(each)}" for each in report.arguments)
    yield f"{click.style(report.name, bold=True)} for {target}, with {sizes}"
    funcs = [func for func in report.funcs if func.role not in ("input", "inlined")]
    busiest = sorted(funcs, key=lambda func: (-func.share, -func.id))[:_MOST_ROWS]
    rows = [["Func", "Computed", "Storage", "Recomputation", "Inside tiles"]]
    for func in sorted(busiest, key=lambda func: func.id):
        done = ", ".join(dict.fromkeys(change.mechanism for change in func.changes))
        storage, factor = wording.storage_text(func), wording.recomputation_text(func)
        rows.append([func.name, func.computed, storage, factor, done])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield f"  {'  '.join(map(str.ljust, row, widths))}".rstrip()
    if len(funcs) > _MOST_ROWS:
        yield f"  The page has the other {len(funcs) - _MOST_ROWS}."
    yield from (f"note: {each}" for each in report.notes)
    for each in report.warnings[:_MOST_WARNINGS]:
        where = f"{each.where}: " if each.where else ""
        yield f"{click.style('warning:', fg='yellow')} {where}{each.message}\n    {each.hint}"
    if len(report.warnings) > _MOST_WARNINGS:
        yield f"The page has {len(report.warnings) - _MOST_WARNINGS} more warnings."
