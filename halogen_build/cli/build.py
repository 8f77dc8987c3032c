"""halogen build"""

from __future__ import annotations

import sys
from contextlib import redirect_stdout
from typing import Any

import click

from halogen_build.cli.build_progress import BuildProgress
from halogen_build.cli.cells import build_cells
from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.plan import Request, plan, request_options
from halogen_build.cli.status_line import StatusLine


@click.command("build")
@request_options
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Builds at once. Default: the cores."
)
@click.option("-q", "--quiet", is_flag=True, help="Prints only warnings and errors.")
@click.option("--json", "as_json", is_flag=True, help="Prints each cell's outcome as JSON.")
@exits_on_failure
def command(jobs: int | None, quiet: bool, as_json: bool, **request: Any) -> None:
    """Build libraries from a generator file or a halogen.toml.

    Writes DIR/TARGET/NAME.a with the runtime inside, and beside it the headers, a CMake config and
    a pkg-config file. FILE defaults to halogen.toml. -g, -t, -P and -e may be repeated.

    \b
    Examples:
      halogen build blur.py
      halogen build blur.py -t arm-64-linux -t x86-64-linux-avx2,x86-64-linux -P radius=2
    """
    with redirect_stdout(sys.stderr if as_json else sys.stdout):  # A generator may print.
        cells = plan(Request(**request))
        with StatusLine(quiet or as_json) as status:
            progress = BuildProgress(cells, status, quiet or as_json)
            build_cells(cells, jobs, progress.report)
    if as_json:
        click.echo(progress.as_json())
    progress.finish()
