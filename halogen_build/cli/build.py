"""halogen build"""

from __future__ import annotations

from typing import Any

import click

from halogen_build.cli.cells import build_cells
from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.plan import Request, plan, request_options
from halogen_build.cli.progress import Progress


@click.command("build")
@request_options
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Builds at once. Default: the cores."
)
@click.option("-q", "--quiet", is_flag=True, help="Prints only warnings and errors.")
@exits_on_failure
def command(jobs: int | None, quiet: bool, **request: Any) -> None:
    """Build libraries from a generator file or a halogen.toml.

    Writes DIR/TARGET/NAME.a with the runtime inside, and beside it the headers, a CMake config and
    a pkg-config file. FILE defaults to halogen.toml. -g, -t, -P and -e may be repeated.

    \b
    Examples:
      halogen build blur.py
      halogen build blur.py -t arm-64-linux -t x86-64-linux-avx2,x86-64-linux -P radius=2
    """
    cells = plan(Request(**request))
    progress = Progress(cells, quiet)
    build_cells(cells, jobs, progress.report)
    progress.finish()
