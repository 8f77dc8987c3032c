"""python -m tests.fuzz: a long run of the fuzzer."""

import json
import math
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

from tests.fuzz.autoschedules import draw_autoscheduled_case
from tests.fuzz.campaign import run_campaign
from tests.fuzz.draw import draw_case
from tests.fuzz.emulated import EMULATED_TARGETS
from tests.fuzz.gpu_schedules import draw_gpu_case
from tests.fuzz.patterns import draw_pattern_case


@click.command()
@click.option("--seed", default=0, show_default=True, help="The seed of the first case.")
@click.option("--count", default=1000, show_default=True, help="How many cases to run.")
@click.option(
    "--failures",
    type=click.Path(file_okay=False, path_type=Path),
    default="build/fuzz",
    show_default=True,
    help="The folder for a script of each failure.",
)
@click.option("--shrink", default=1, show_default=True, help="Failures of each kind to shrink.")
@click.option("--json", "counts", type=click.File("w"), help="A file for the counts.")
@click.option("--show", is_flag=True, help="Print the script of the first case, and run nothing.")
@click.option("--gpu", is_flag=True, help="Draw GPU schedules, for the device of tests/gpu.")
@click.option("--auto", is_flag=True, help="Leave the schedules to the autoscheduler.")
@click.option("--patterns", is_flag=True, help="Draw the patterns that have passes of their own.")
@click.option(
    "--optimize-every",
    default=1,
    show_default=True,
    metavar="N",
    help="Run LLVM's optimizer and the IR verifier, which take most time, on one case in N.",
)
@click.option(
    "--emulate",
    type=click.Choice(EMULATED_TARGETS),
    help="Run every case for this target, in QEMU.",
)
@click.option(
    "--longest",
    type=click.IntRange(min=300),
    help="Draw only algorithms of at most this many characters, which are quicker.",
)
def main(
    seed,
    count,
    failures,
    shrink,
    counts,
    show,
    gpu,
    auto,
    patterns,
    optimize_every,
    emulate,
    longest,
):
    """Compares random pipelines under random schedules with the reference evaluator.

    Run the script of a failure from the repository's root: python -m build.fuzz.case_SEED
    """
    draw = draw_gpu_case if gpu else draw_pattern_case if patterns else draw_case
    if auto:
        draw = partial(draw_autoscheduled_case, is_gpu=gpu)
    if emulate or longest or patterns:
        if gpu or auto:
            raise click.UsageError(
                "--emulate, --longest and --patterns go with neither --gpu nor --auto."
            )
        draw = partial(draw, target=emulate, longest=longest or math.inf)
    if show:
        click.echo(draw(seed).script(), nl=False)
        return
    os.environ.setdefault("HL_NUM_THREADS", "3")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["HALOGEN_CACHE_DIR"] = tempfile.tempdir = cache
        seeds = range(seed, seed + count)
        tally = run_campaign(seeds, failures, shrink, click.echo, draw, optimize_every)
    click.echo(tally)
    if counts:
        json.dump(vars(tally), counts)
    sys.exit(bool(tally.failures))


main()
