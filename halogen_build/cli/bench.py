"""halogen bench"""

from __future__ import annotations

import itertools
import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from functools import partial

import click

from halogen_build.cli.bench_report import Row, as_data, show_profiles, show_table
from halogen_build.cli.failures import describe_failure, exits_on_failure
from halogen_build.cli.interrupts import interruptible
from halogen_build.cli.invocation import Invocation
from halogen_build.cli.options import (
    Seconds,
    generator_option,
    parse_assignments,
    parse_sizes,
    size_option,
)
from halogen_build.cli.status_line import StatusLine
from halogen_build.frontend.autoscheduling import OURS
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target, TargetFeature
from halogen_build.support.wording import counted
from halogen_build.toolchain.profiles import ReportingFunction, take_profile
from halogen_build.toolchain.workers import available_cores
from halogen_build.trial import timing
from halogen_build.trial.arguments import Arguments

_MOST_THREADS = 256
_FLOOR_SHARE = 0.25  # Of the time that a row gets.
_SCHEDULES = {"hand": {"autoscheduler": "none"}, "auto": {"autoscheduler": OURS}}


@click.command("bench")
@click.argument("file")
@click.argument("words", metavar="[NAME=VALUE]...", nargs=-1)
@generator_option
@click.option("-P", "--param", "params", metavar="KEY=A,B", multiple=True, help="A param's values.")
@click.option(
    "-s",
    "--schedule",
    "schedules",
    metavar="A,B",
    multiple=True,
    help="Each is hand, auto or a saved schedule's file. Default: as build would choose.",
)
@click.option("--threads", metavar="A,B", multiple=True, help="Default: one for each core.")
@click.option(
    "-t", "--target", "targets", metavar="TARGET", multiple=True, help="Repeatable. Default: host."
)
@size_option(
    "The size of a buffer, or of the first input. The rest follow. Default: the estimates."
)
@click.option("--seconds", type=Seconds(0, 3600), default=1, help="For each row. Default: 1.")
@click.option("--profile", is_flag=True, help="Also shows the time and memory of each Func.")
@click.option("--json", "as_json", is_flag=True, help="Prints the results as JSON.")
@exits_on_failure
def command(
    file: str,
    words: Sequence[str],
    name: str | None,
    params: Sequence[str],
    schedules: Sequence[str],
    threads: Sequence[str],
    targets: Sequence[str],
    sizes: Sequence[str],
    seconds: float,
    profile: bool,
    as_json: bool,
) -> None:
    """Time a generator across params, schedules and thread counts.

    Every combination of the values given is a row. Inputs are noise and scalars are at their
    estimates, unless NAME=VALUE gives a file or a number. The floor is the time of a copy that
    moves as many bytes as the inputs and outputs hold.

    \b
    Example:
      halogen bench blur.py -P strategy=root,tiled --threads 1,4
      halogen bench blur.py --schedule hand,auto --size 640x480 --profile
    """
    extents, options = parse_sizes(sizes), parse_assignments(params)
    counts = _thread_counts(threads)
    with interruptible(), StatusLine() as status, redirect_stdout(sys.stderr):
        status.show(f"Reading {file}")
        invocation = Invocation(file, name, words)
        bench = _Bench(invocation, extents, seconds, status)
        variants = _variants([*options, *invocation.params], _split_at_commas(schedules), targets)
        rows = bench.prepare(variants, counts or [timing.thread_count()], profile)
        bench.measure([row for row in rows if not row.error])
    if max(row.threads for row in rows) > (cores := available_cores()):
        bench.notes.append(f"there are more threads than the {counted(cores, 'core')} here")
    failures = list(dict.fromkeys(row.error for row in rows if row.error))
    for note in dict.fromkeys(bench.notes):
        click.echo(f"note: {note}.", err=True)
    if as_json:
        click.echo(json.dumps({"generator": invocation.name, "rows": list(map(as_data, rows))}))
    elif not all(row.error for row in rows):
        show_table(invocation.name, rows)
        show_profiles(rows)
    if failures:
        click.echo("\n".join(f"error: {each}" for each in failures), err=True)
        sys.exit(1)


def _split_at_commas(words: Sequence[str]) -> list[str]:
    """A backslash before a comma keeps it in the value."""
    values = (each.replace("\\,", ",") for word in words for each in re.split(r"(?<!\\),", word))
    return list(dict.fromkeys(values))


def _thread_counts(words: Sequence[str]) -> list[int]:
    for word in _split_at_commas(words):
        if not re.fullmatch("[0-9]{1,3}", word) or not 1 <= int(word) <= _MOST_THREADS:
            message = f'"{word}" is not a number from 1 to {_MOST_THREADS}.'
            raise click.BadParameter(message, param_hint="--threads")
    return list(map(int, _split_at_commas(words)))


def _variants(
    params: Sequence[tuple[str, str]], schedules: Sequence[str], targets: Sequence[str]
) -> list[Row]:
    choices = {key: _split_at_commas([v for k, v in params if k == key]) for key, _ in params}
    if schedules and (clashes := {"autoscheduler", "autoscheduler.schedule"} & set(choices)):
        raise click.UsageError(f"--schedule and {min(clashes)} both choose the schedule.")
    return [
        Row(dict(zip(choices, values, strict=True)), schedule, target)
        for *values, schedule, target in itertools.product(
            *choices.values(), schedules or [""], dict.fromkeys(targets or ["host"])
        )
    ]


class _Bench:
    def __init__(
        self,
        invocation: Invocation,
        sizes: Mapping[str, list[int]],
        seconds: float,
        status: StatusLine,
    ) -> None:
        self._invocation, self._sizes = invocation, sizes
        self._seconds, self._status = seconds, status
        self._calls: dict[Row, timing.Call] = {}
        self._profiled_calls: dict[Row, timing.Call] = {}
        self.notes: list[str] = []

    def prepare(self, variants: Sequence[Row], counts: Sequence[int], profile: bool) -> list[Row]:
        """A variant that cannot be compiled or run does not stop the others."""
        rows = []
        for number, variant in enumerate(variants, 1):
            self._status.show(f"Compiling {number} of {len(variants)}")
            own = [variant.with_threads(count) for count in counts]
            try:
                self._prepare(own, profile)
            except Exception as error:
                for row in own:
                    row.error = describe_failure(error)
            rows += own
        return rows

    def _prepare(self, rows: Sequence[Row], profile: bool) -> None:
        target = Target(rows[0].target)
        arguments = self._arguments(rows[0], target.without_feature(TargetFeature.Profile))
        call = partial(arguments.subject.call, *arguments.in_order())
        self._status.show(f"Calling {arguments.subject.name} for the first time")
        call()
        self.notes += arguments.notes
        for row in rows:
            row.describe(arguments)
            self._calls[row] = call
        if profile or target.has_feature(TargetFeature.Profile):
            # A second build, so that the table's times are free of the profiler.
            profiled = self._arguments(rows[0], target.with_feature(TargetFeature.Profile))
            function = profiled.subject.call
            assert isinstance(function, ReportingFunction)
            self._profiled_calls |= dict.fromkeys(
                rows, partial(function.silent, *profiled.in_order())
            )

    def _arguments(self, row: Row, target: Target) -> Arguments:
        invocation = self._invocation
        # The generator may change its working folder.
        path = os.path.abspath(row.schedule) if os.path.exists(row.schedule) else row.schedule
        saved = {"autoscheduler.schedule": path} if path else {}
        params = {**row.params, **_SCHEDULES.get(row.schedule, saved)}
        if row.schedule == "hand":
            params = {key: v for key, v in params.items() if not key.startswith("autoscheduler.")}
        subject = invocation.subject(target, params)
        if written := [each.name for each in subject.results if each.name in invocation.values]:
            raise HalideError(f"halogen bench writes no file for {written[0]}. halogen run does.")
        if row.schedule == "auto" and not subject.is_autoscheduled:
            raise HalideError(
                f"{subject.name} keeps its own schedule, so there is no auto to compare.",
                hint="Leave the schedule out when self.using_autoscheduler() is true.",
            )
        sizes = invocation.sizes(subject, self._sizes, [*subject.images, *subject.results])
        arguments = invocation.arguments(subject)
        subject.compile()
        arguments.complete(sizes)
        return arguments

    def measure(self, rows: Sequence[Row]) -> None:
        copies = {size: timing.copy_moving(size) for size in {row.bytes for row in rows}}
        floors = list(dict.fromkeys((row.bytes, row.threads) for row in rows))
        entrants = [timing.Entrant(self._calls[row], row.threads, self._seconds) for row in rows]
        entrants += [
            timing.Entrant(copies[size], threads, _FLOOR_SHARE * self._seconds)
            for size, threads in floors
        ]
        timings = timing.time_in_turns(
            entrants, lambda number: self._status.show(f"Timing round {number} of {timing.ROUNDS}")
        )
        floor_of = dict(zip(floors, timings[len(rows) :], strict=True))
        for row, measured in zip(rows, timings, strict=False):
            row.timing, row.floor = measured, floor_of[row.bytes, row.threads].median
        for number, row in enumerate(rows, 1):
            if call := self._profiled_calls.get(row):
                self._status.show(f"Profiling {number} of {len(rows)}")
                timing.set_thread_count(row.threads)
                call()
                take_profile(self._invocation.name)  # The first call faults its memory in.
                timing.time_calls(call, self._seconds, fewest=1)
                row.profile = take_profile(self._invocation.name)
