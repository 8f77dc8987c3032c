"""halogen check"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.options import (
    Seconds,
    autoschedule_option,
    once_each,
    param_option,
    parse_assignments,
    parse_sizes,
)


@click.command("check")
@click.argument("words", metavar="[FILE] [NAME=VALUE]...", nargs=-1)
@click.option(
    "-g", "--generator", "names", metavar="NAME", multiple=True, help="One to check. Default: all."
)
@click.option(
    "-t",
    "--target",
    "targets",
    metavar="TARGET",
    multiple=True,
    help="Default: host and ARM Linux, or those of halogen.toml.",
)
@param_option
@autoschedule_option
@click.option("--size", "sizes", metavar="WxH", multiple=True, help="Checks only these sizes.")
@click.option(
    "--seconds",
    type=Seconds(0, 1e6, min_open=True),
    metavar="N",
    default=120,
    help="The limit for one target's cases. Default: 120.",
)
@click.option("--require-all", is_flag=True, help="Fails if anything is not run or is skipped.")
@click.option("--junit", metavar="PATH", help="Writes the results as JUnit XML.")
@click.option("--json", "as_json", is_flag=True, help="Prints the results as JSON.")
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Checks at once. Default: the cores."
)
@click.option("-v", "--verbose", is_flag=True, help="Lists every case.")
@exits_on_failure
def command(
    words: Sequence[str],
    names: Sequence[str],
    targets: Sequence[str],
    params: Sequence[str],
    autoschedule: bool,
    sizes: Sequence[str],
    seconds: float,
    require_all: bool,
    junit: str | None,
    as_json: bool,
    jobs: int | None,
    verbose: bool,
) -> None:
    """Compare compiled code with the reference at awkward sizes.

    Runs each generator on noise, against guard pages, at sizes around its tiles and vectors, and on
    other machines through QEMU. A wrong value, a crash or a size that only the schedule refuses
    gives status 1, with the smallest failing size and the directive responsible.

    FILE defaults to halogen.toml. NAME=VALUE sets a scalar or a param, and NAME=LOW..HIGH the range
    of a buffer's noise. -g, -t, -P and --size may be repeated.

    \b
    Examples:
      halogen check blur.py
      halogen check blur.py radius=3 -t arm-64-linux --junit check.xml
    """
    from halogen_build.check import reports
    from halogen_build.check.judge import Verdict
    from halogen_build.cli.check_jobs import Options, plan_checks, run_checks
    from halogen_build.cli.check_progress import CheckProgress
    from halogen_build.cli.plan import Request
    from halogen_build.cli.status_line import StatusLine
    from halogen_build.toolchain.files import write_files

    has_file = bool(words) and not re.match(r"\w+=(?!.*\.(py|toml)$)", words[0])
    if any("=" in size for size in sizes):
        message = "It applies to every buffer here, so give only the extents, as in 640x480."
        raise click.BadParameter(message, param_hint="--size")
    extents = [tuple(parse_sizes([size])[""]) for size in sizes]
    options = Options(once_each(parse_assignments(words[has_file:])), extents, seconds)
    junit = junit and os.path.abspath(junit)  # The generator may change the working folder.
    request = Request(
        words[0] if has_file else None, names, targets, params, (), None, autoschedule
    )
    with redirect_stdout(sys.stderr):  # What a generator prints is no part of the report.
        cells = plan_checks(request, options)
    with StatusLine() as status:
        progress = CheckProgress(cells, status, verbose, is_quiet=as_json)
        results = run_checks(cells, options, jobs, status.show, progress.report)
    progress.finish(results)
    if as_json:
        click.echo(reports.json_text(results))
    if junit:
        write_files({junit: reports.junit_xml(results)})
    has_gaps = any(r.status == reports.NOT_RUN or r.survey.count(Verdict.SKIPPED) for r in results)
    if reports.overall_status(results) in (reports.FAILED, reports.ERROR):
        sys.exit(1)
    if require_all and has_gaps:
        sys.exit("error: Something was not run or was skipped, and --require-all forbids that.")
