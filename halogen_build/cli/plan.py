"""Works out the cells that a command line asks for, from a generator file or a manifest."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

import click

from halogen_build.cli.cells import Cell, require_distinct_files
from halogen_build.cli.generators import generators_in, require_known
from halogen_build.cli.options import (
    Command,
    autoschedule_option,
    parse_assignments,
    with_autoschedule,
)
from halogen_build.frontend.generator_file import accepts_param, defined_in
from halogen_build.support.errors import HalideError
from halogen_build.support.target import parse_targets
from halogen_build.toolchain.kinds import OutputFileType, parse_kinds
from halogen_build.toolchain.outputs import require_one_interface

MANIFEST = "halogen.toml"
DEFAULT_KINDS = (OutputFileType.static_library, OutputFileType.c_header)
DEFAULT_OUTPUT = "build"


class Request(NamedTuple):
    """The arguments that `build`, `matrix` and `check` share."""

    file: str | None
    names: Sequence[str]
    targets: Sequence[str]
    params: Sequence[str]
    kinds: Sequence[str]
    output: str | None
    autoschedule: bool = False


def request_options(command: Command) -> Command:
    repeatable = [
        ("-g", "--generator", "names", "NAME", "A generator or library to build. Default: all."),
        ("-t", "--target", "targets", "TARGET", "A target to build for. Default: host."),
        ("-P", "--param", "params", "KEY=VALUE", "Sets a generator param."),
        ("-e", "--emit", "kinds", "KINDS", "The files to write. Default: static_library,h."),
    ]
    command = autoschedule_option(command)
    help = f"Holds a folder for each target. Default: {DEFAULT_OUTPUT}."
    command = click.option("-o", "--output", metavar="DIR", help=help)(command)
    for *spellings, metavar, help in reversed(repeatable):
        command = click.option(*spellings, metavar=metavar, multiple=True, help=help)(command)
    return click.argument("file", required=False)(command)


def checked_target(text: str) -> str:
    """The name of the target's folder."""
    require_one_interface(parse_targets(text))
    return "".join(text.split())


def plan(request: Request) -> list[Cell]:
    targets = list(dict.fromkeys(map(checked_target, request.targets)))
    params = with_autoschedule(dict(parse_assignments(request.params)), request.autoschedule)
    kinds = parse_kinds(",".join(request.kinds)) if request.kinds else None
    if "target" in params:
        raise HalideError("The target is not a param here.", hint=f"Use -t {params['target']}.")
    file = request.file or os.curdir
    if os.path.isdir(file):
        file = os.path.normpath(os.path.join(file, MANIFEST))
    if file.lower().endswith(".toml"):
        cells = _manifest_cells(file, request.names, targets, params)
    else:
        cells = _file_cells(file, request.names, targets or ["host"], params)
    cells = [
        cell._replace(kinds=kinds or cell.kinds, output=request.output or cell.output)
        for cell in cells
    ]
    require_distinct_files(cells)
    return cells


def _file_cells(
    file: str, names: Sequence[str], targets: Sequence[str], params: dict[str, str]
) -> list[Cell]:
    generators = generators_in(file)
    for name in names:
        require_known(name, generators)
    chosen = {name: generators[name] for name in names or defined_in(file, generators)}
    # A param goes to the generators that have it. If none does, each is given it to refuse.
    takers = {key: [n for n, g in chosen.items() if accepts_param(g, key)] for key in params}
    cells = []
    for name in chosen:
        own = {key: value for key, value in params.items() if name in (takers[key] or chosen)}
        cells += [Cell(file, name, name, own, t, DEFAULT_KINDS, DEFAULT_OUTPUT) for t in targets]
    return cells


def _manifest_cells(
    file: str, names: Sequence[str], targets: Sequence[str], params: dict[str, str]
) -> list[Cell]:
    from halogen_build.cli.manifest import read_manifest

    cells = read_manifest(file, targets)
    if not cells:
        raise HalideError(f"No library in {file} is for {' or '.join(targets)}.")
    for name in names:
        require_known(name, dict.fromkeys(cell.library for cell in cells), "library")
    return [
        cell._replace(params={**cell.params, **params})
        for cell in cells
        if cell.library in names or not names
    ]
