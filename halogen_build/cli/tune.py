"""halogen tune"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import partial

import click

from halogen_build.analysis.calls import reachable_functions
from halogen_build.autoschedule.existing import is_scheduled
from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.generators import choose_generator, exit_as_failure
from halogen_build.cli.options import (
    Seconds,
    generator_option,
    native_target_option,
    param_option,
    parse_assignments,
)
from halogen_build.frontend.autoscheduling import (
    OURS,
    check_request,
    parallelism_of,
    require_unscheduled,
)
from halogen_build.frontend.generator import Generator
from halogen_build.frontend.generator_file import start_run
from halogen_build.frontend.naming import naming_scope
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.toolchain.files import write_files
from halogen_build.toolchain.workers import available_cores
from halogen_build.tune.climb import Attempt, Climb
from halogen_build.tune.trials import Trials, compile_run


@click.command("tune")
@click.argument("file")
@generator_option
@native_target_option
@param_option
@click.option("--seconds", type=Seconds(0), default=60, help="The budget. Default: 60.")
@click.option("-o", "--output", metavar="PATH", help="Default: NAME.schedule.py beside FILE.")
@click.option("--json", "as_json", is_flag=True, help="Prints the result as JSON.")
@exits_on_failure
def command(
    file: str,
    name: str | None,
    target: str,
    params: Sequence[str],
    seconds: float,
    output: str | None,
    as_json: bool,
) -> None:
    """Time schedules on this machine, and write the quickest.

    Ctrl-C keeps the best so far.

    \b
    Example:
      halogen tune blur.py --seconds 30
      halogen build blur.py -P autoscheduler.schedule=blur.schedule.py
    """
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        result = _tune_file(file, name, target, params, seconds, output)
    if as_json:
        click.echo(json.dumps(result))


def _tune_file(
    file: str,
    name: str | None,
    target: str,
    params: Sequence[str],
    seconds: float,
    output: str | None,
) -> dict[str, object]:
    name, generator = choose_generator(file, name)
    settings = {"autoscheduler": OURS, "autoscheduler.parallelism": str(available_cores())}
    settings |= dict(parse_assignments(params))
    if "autoscheduler.schedule" in settings or settings["autoscheduler"] == "none":
        raise HalideError("halogen tune starts from the autoscheduler's schedule, and no other.")
    if output is None:
        output = os.path.join(os.path.dirname(file), f"{name}.schedule.py")
        if os.path.exists(output):
            hint = f"To replace it, add -o {output}."
            raise HalideError(f"{output} exists, and may have been edited.", hint=hint)
    path = os.path.abspath(output)  # The generator may change the working folder.
    with exit_as_failure(), naming_scope():
        run = start_run(generator, Target(target), settings)
        trials = Trials(run)
    request = run.context.autoscheduler_params()
    check_request(request.name, request.extra)
    require_unscheduled(trials.outputs, "it cannot be tuned")
    with trials:
        climb = Climb(trials, parallelism_of(request.extra), seconds)
        by_hand = partial(_compile_by_hand, generator, Target(target), settings)
        best = _follow(climb.attempts(by_hand), path)
    gain = f"{climb.untuned_seconds / best:.2f}x as fast as the autoscheduler's"
    hand = climb.hand and climb.hand.seconds
    gain += f" and {hand / best:.2f}x as fast as the generator's own" if hand else ""
    click.echo(f"The best takes {best * 1e3:.3f} ms, {gain}.")
    if climb.hand and not hand:
        click.echo(f"The generator's own schedule could not be timed: {climb.hand.failure}")
    click.echo(f"Wrote {output}. Build from it with autoscheduler.schedule={output}")
    times = {"seconds": best, "untuned_seconds": climb.untuned_seconds, "hand_seconds": hand}
    return {"schedule": output, **times}


def _compile_by_hand(generator: type[Generator], target: Target, settings: dict[str, str]) -> bytes:
    """Nothing, if the generator has no schedule of its own."""
    params = {key: value for key, value in settings.items() if key.split(".")[0] != "autoscheduler"}
    with naming_scope():
        run = start_run(generator, target, params | {"autoscheduler": "none"})
        outputs = [func.function for func in run.pipeline().outputs()]
    has_schedule = any(map(is_scheduled, reachable_functions(outputs)))
    return compile_run(run, outputs) if has_schedule else b""


def _follow(attempts: Iterator[Attempt], path: str) -> float:
    """Shows each attempt and writes each best. Returns the time of the last that it wrote."""
    start, best = time.monotonic(), 0.0
    try:
        for count, attempt in enumerate(attempts, 1):
            if attempt.is_best and attempt.seconds:
                write_files({path: attempt.source.encode()})
                best = attempt.seconds
            result = f"{attempt.seconds * 1e3:9.3f} ms" if attempt.seconds else "      failed"
            note = "(best)" if attempt.is_best else attempt.failure
            clock = f"{count:3} [{time.monotonic() - start:5.1f} s]"
            click.echo(f"{clock} {result}  {attempt.change}  {note}".rstrip())
    except KeyboardInterrupt:
        if not best:
            raise
        click.echo("Interrupted.")
    return best
