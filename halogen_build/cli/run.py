"""halogen run"""

from __future__ import annotations

import json
import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Any

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.interrupts import interruptible
from halogen_build.cli.invocation import Invocation
from halogen_build.cli.options import (
    generator_option,
    native_target_option,
    once_each,
    param_option,
    parse_assignments,
    parse_sizes,
    size_option,
)
from halogen_build.cli.status_line import StatusLine
from halogen_build.cli.tables import aligned
from halogen_build.frontend.generator_values import value_text
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.support.wording import duration
from halogen_build.toolchain.files import write_files
from halogen_build.trial.arguments import Arguments
from halogen_build.trial.files import file_bytes, output_format
from halogen_build.trial.layout import extents_of, size_text
from halogen_build.trial.subject import Subject


@click.command("run")
@click.argument("file")
@click.argument("words", metavar="[NAME=VALUE]...", nargs=-1)
@generator_option
@native_target_option
@param_option
@size_option("An output's size. Default: inferred from the inputs.")
@click.option(
    "--channels",
    type=click.IntRange(1, 4),
    help="How many to read from pictures. Default: as the input is constrained or estimated.",
)
@click.option("--json", "as_json", is_flag=True, help="Prints what was read and written as JSON.")
@click.option("-q", "--quiet", is_flag=True, help="Prints only notes and errors.")
@exits_on_failure
def command(
    file: str,
    words: Sequence[str],
    name: str | None,
    target: str,
    params: Sequence[str],
    sizes: Sequence[str],
    channels: int | None,
    as_json: bool,
    quiet: bool,
) -> None:
    """Run a generator on PNG, JPEG, TIFF, PPM and .npy files.

    Each NAME is an input, an output or a param. A picture is converted to the input's type and
    channels so that white stays white, and the values in a .npy file stay as they are.

    \b
    Example:
      halogen run blur.py image=photo.png radius=3 output=result.png
    """
    extents, options = parse_sizes(sizes), parse_assignments(params)
    with StatusLine(quiet) as status, redirect_stdout(sys.stderr if as_json else sys.stdout):
        status.show(f"Reading {file}")
        invocation = Invocation(file, name, words)
        subject = invocation.subject(Target(target), once_each([*options, *invocation.params]))
        paths = _output_paths(subject, invocation.values)
        given = invocation.sizes(subject, extents, subject.results)
        arguments = invocation.arguments(subject, channels)
        status.show(f"Compiling {subject.name}")
        subject.compile()
        arguments.complete(given)
        for result, path in paths.items():
            output_format(path, subject.form(result), extents_of(arguments.regions[result]))
        status.show(f"Running {subject.name}")
        try:
            seconds = _call(arguments)
            status.show(f"Writing {', '.join(paths.values())}")
            write_files({path: _encoded(arguments, each, path) for each, path in paths.items()})
        finally:
            status.clear()
            for note in arguments.notes:  # They may explain a failure too.
                click.echo(f"note: {note}.", err=True)
    report = _report(arguments, invocation.values, seconds)
    if as_json:
        click.echo(json.dumps(report))
    elif not quiet:
        _show(report)


def _output_paths(subject: Subject, values: Mapping[str, str]) -> dict[Parameter, str]:
    """Refuses at once what could not be read or written, since compiling takes a while."""
    if missing := [each for each in subject.images if each.name not in values]:
        raise HalideError(
            f"{subject.name} needs a file for {' and '.join(each.name for each in missing)}.",
            hint=f"Add {' '.join(_example(each) for each in missing)}.",
        )
    paths = {each: values[each.name] for each in subject.results if each.name in values}
    if not paths and all(each.dims for each in subject.results):
        raise HalideError(
            f"No output of {subject.name} is given a file.",
            hint=f"Add {' '.join(map(_example, subject.results))}.",
        )
    owners: dict[str, Parameter] = {}
    for result, path in paths.items():
        output_format(path, subject.form(result))
        if (other := owners.setdefault(os.path.realpath(path), result)) is not result:
            raise HalideError(f"{other.name} and {result.name} are both written to {path}.")
    return paths


def _example(buffer: Parameter) -> str:
    return f"{buffer.name}=FILE.{'png' if len(buffer.dims or ()) in (2, 3) else 'npy'}"


def _call(arguments: Arguments) -> float:
    with interruptible():
        values, start = arguments.in_order(), time.perf_counter()
        arguments.subject.call(*values)
        return time.perf_counter() - start


def _encoded(arguments: Arguments, result: Parameter, path: str) -> bytes:
    notes: list[str] = []
    data = file_bytes(arguments.samples(result), path, arguments.subject.form(result), notes)
    arguments.notes += [f"{path}: {note}" for note in notes]
    return data


def _report(arguments: Arguments, values: Mapping[str, str], seconds: float) -> dict[str, Any]:
    subject = arguments.subject

    def described(each: Parameter) -> dict[str, object]:
        entry: dict[str, object] = {"name": each.name, "type": str(each.type)}
        if each.dims is None:
            return entry | _value(arguments.scalars[each]) | {"given": each.name in values}
        box = arguments.regions[each]
        entry |= {"file": values.get(each.name), "extents": extents_of(box)}
        entry |= {"mins": [int(first) for first, _ in box]}
        return entry if box else entry | _value(arguments.samples(each).item())

    return {
        "generator": subject.name,
        "inputs": list(map(described, subject.inputs)),
        "outputs": list(map(described, subject.results)),
        "notes": arguments.notes,
        "compile_seconds": subject.compile_seconds,
        "run_seconds": seconds,
    }


def _value(number: float) -> dict[str, object]:
    """JSON has no infinity and no NaN."""
    return {"value": number if math.isfinite(number) else str(number)}


def _show(report: Mapping[str, Any]) -> None:
    rows = []
    for entry in (*report["inputs"], *report["outputs"]):
        if "value" in entry:
            value = entry["value"]
            is_short_float = isinstance(value, float) and entry["type"] != "float64"
            what = f"{value:.7g}" if is_short_float else value_text(value)
            source = entry.get("file") or ("" if entry.get("given", True) else "its estimate")
        else:
            origin = f" from {tuple(entry['mins'])}".replace(",)", ")")
            what = size_text(entry["extents"]) + origin * any(entry["mins"])
            source = entry["file"] or "not saved"
        rows.append([entry["name"], entry["type"], what, source])
    click.echo("\n".join(aligned(rows)))
    times = duration(report["compile_seconds"]), duration(report["run_seconds"])
    click.echo("Compiled in {} and ran in {}.".format(*times))
