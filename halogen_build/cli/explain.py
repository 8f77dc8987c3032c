"""halogen explain"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import click

from halogen_build.cli.failures import UsageError, exits_on_failure
from halogen_build.cli.generators import choose_generator, require_known, run_generator
from halogen_build.cli.options import (
    autoschedule_option,
    generator_option,
    once_each,
    param_option,
    parse_assignments,
    parse_sizes,
    size_option,
    with_autoschedule,
)
from halogen_build.cli.status_line import StatusLine
from halogen_build.cli.tables import aligned
from halogen_build.frontend import terms
from halogen_build.frontend.generator_file import accepts_param
from halogen_build.ir.types import I32
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.toolchain.files import write_files
from halogen_build.toolchain.kinds import OutputFileType
from halogen_build.trial.arguments import parse_scalar

if TYPE_CHECKING:
    from halogen_build.explain.report import Report

_MOST_ROWS = 20
_MOST_WARNINGS = 10


@click.command("explain")
@click.argument("file")
@click.argument("words", metavar="[NAME=VALUE]...", nargs=-1)
@generator_option
@click.option("-t", "--target", default="host", help="Any one target. Default: host.")
@param_option
@autoschedule_option
@size_option("The size of a buffer, or of the output and all as large. Default: the estimates.")
@click.option("-o", "--output", metavar="PATH", help="The page. Default: NAME.stmt.html.")
@click.option("--json", "as_json", is_flag=True, help="Prints JSON. A page then needs -o.")
@click.option("--strict", is_flag=True, help="Exits with status 1 if there is a warning.")
@exits_on_failure
def command(
    file: str,
    words: Sequence[str],
    name: str | None,
    target: str,
    params: Sequence[str],
    autoschedule: bool,
    sizes: Sequence[str],
    output: str | None,
    as_json: bool,
    strict: bool,
) -> None:
    """Write a page that shows how a generator is compiled.

    It has the stage graph, the loop nest, each stage's storage and recomputation, what the compiler
    did inside tiles, the inner loops' assembly, and warnings. Nothing is run. NAME=VALUE sets a
    param, or a scalar input in place of its estimate.

    \b
    Examples:
      halogen explain blur.py -P strategy=sliding
      halogen explain blur.py -t host-cuda --size 640x480 -o blur.html
    """
    from halogen_build.explain.page import page
    from halogen_build.toolchain.explanation import explain_program

    if "," in target:
        raise UsageError("A page explains one target.", hint="Run this once for each.")
    folder = os.getcwd()  # The generator may change it.
    extents, given = parse_sizes(sizes), once_each(parse_assignments(words))
    settings = dict(parse_assignments(params))
    with StatusLine() as status, redirect_stdout(sys.stderr if as_json else sys.stdout):
        name, generator = choose_generator(file, name)
        settings |= {key: given.pop(key) for key in list(given) if accepts_param(generator, key)}
        settings = with_autoschedule(settings, autoschedule)
        status.show(f"Running {name}")
        ((program, chosen, _),) = run_generator(generator, target, settings, name)
        # This follows the autoscheduler, so the schedule is the one that a build has.
        for argument, text in given.items():
            _estimate_scalar(program, argument, text)
        for argument, size in sorted(extents.items()):
            _estimate_size(program, argument, size)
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
        text = "\n".join([*_summary(report, target), f"Wrote {output}"])
        encoding = sys.stdout.encoding
        click.echo(text.encode(encoding, "backslashreplace").decode(encoding))
    if strict and report.warnings:
        sys.exit(1)


def _estimate_scalar(program: Program, name: str, text: str) -> None:
    if any(each.name == name and each.dims is not None for each in program.arguments):
        raise HalideError(
            f"{name} is a buffer.", hint=f"Give its size, as in --size {name}=640x480."
        )
    scalars = {each.name: each for each in program.inputs if each.dims is None}
    require_known(name, scalars, "scalar input or param")
    scalars[name].estimate = terms.constant(scalars[name].type, parse_scalar(scalars[name], text))


def _estimate_size(program: Program, name: str, extents: list[int]) -> None:
    """With no name it is the first output's, and buffers that were as large stay so."""
    from halogen_build.explain.sizes import output_dimensions

    buffers = {each.name: output_dimensions(each) for each in program.outputs}
    buffers |= {each.name: [*each.dims] for each in program.inputs if each.dims is not None}
    chosen = name or program.outputs[0].name
    require_known(chosen, buffers, "buffer")
    if len(extents) > (rank := len(buffers[chosen])):
        raise HalideError(f"--size gives {len(extents)} extents, but {chosen} has {rank}.")
    if max(extents) > I32.max:
        raise HalideError(f"--size gives {max(extents)}, but an extent is at most {I32.max}.")
    for d, (own, extent) in enumerate(zip(buffers[chosen], extents, strict=False)):
        usual = None if name else _extent_in(own.estimate)
        for dim in (dims[d] for dims in buffers.values() if d < len(dims)):
            if dim is own or (usual and _extent_in(dim.estimate) == usual):
                first = dim.estimate[0] if dim.estimate else terms.constant(I32, 0)
                dim.estimate = first, terms.constant(I32, extent)


def _extent_in(estimate: tuple[Term, Term] | None) -> object:
    return estimate[1].payload if estimate else None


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
    yield from (f"  {line}" for line in aligned(rows))
    if len(funcs) > _MOST_ROWS:
        yield f"  The page has the other {len(funcs) - _MOST_ROWS}."
    yield from (f"note: {each}" for each in report.notes)
    for each in report.warnings[:_MOST_WARNINGS]:
        where = f"{each.where}: " if each.where else ""
        yield f"{click.style('warning:', fg='yellow')} {where}{each.message}\n    {each.hint}"
    if len(report.warnings) > _MOST_WARNINGS:
        yield f"The page has {len(report.warnings) - _MOST_WARNINGS} more warnings."
