"""Works out the libraries and targets that `halogen check` covers, and gives each a process."""

from __future__ import annotations

import math
import os
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from halogen_build.check.judge import Settings
from halogen_build.check.libraries import is_native
from halogen_build.check.reports import ERROR, NOT_RUN, Report, surveyed
from halogen_build.check.survey import Survey, Surveyor
from halogen_build.cli.cells import Cell
from halogen_build.cli.failures import describe_failure
from halogen_build.cli.generators import (
    choose_generator,
    exit_as_failure,
    require_known,
    run_generator,
)
from halogen_build.cli.plan import Request, plan
from halogen_build.frontend.generator import Generator
from halogen_build.frontend.generator_file import accepts_param, start_run
from halogen_build.frontend.naming import naming_scope
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target, get_host_target
from halogen_build.toolchain.compile import load_compiler
from halogen_build.toolchain.workers import (
    Worker,
    WorkerDiedError,
    available_cores,
    run_in_parallel,
)
from halogen_build.trial.arguments import parse_scalar
from halogen_build.trial.emulation import CannotRunError, require_tools

_EMULATED_BY_DEFAULT = ("arm-64-linux", "arm-32-linux")
_Question = Callable[[type[Generator], Cell], list[str]]


class Options(NamedTuple):
    inputs: Mapping[str, str]  # As typed.
    sizes: Sequence[tuple[int, ...]]
    seconds: float


def plan_checks(request: Request, options: Options) -> list[Cell]:
    """A NAME=VALUE that names a param counts as -P."""
    if not hasattr(os, "fork"):
        raise HalideError("halogen check needs fork, which this system lacks.")
    file = request.file or os.curdir
    if not (request.targets or os.path.isdir(file) or file.lower().endswith(".toml")):
        others = (each for each in _EMULATED_BY_DEFAULT if each != get_host_target().platform)
        request = request._replace(targets=["host", *others])
    cells = _variants(request)
    if not (given := options.inputs):
        return cells
    params = _ask(cells, lambda generator, _: [k for k in given if accepts_param(generator, k)])
    if params:
        settings = [*request.params, *(f"{key}={given[key]}" for key in params)]
        cells = _variants(request._replace(params=settings))
    names = _ask(cells, _input_names)
    for name in given:
        require_known(name, names | params, "input")
    return cells


def _variants(request: Request) -> list[Cell]:
    """Each variant of a library that chooses at run time is a cell of its own."""
    variants = (
        cell._replace(target=target) for cell in plan(request) for target in cell.target.split(",")
    )
    return list({(cell.library, cell.target): cell for cell in variants}.values())


def _ask(cells: Sequence[Cell], question: _Question) -> dict[str, None]:
    """The names that any library's generator gives, each asked in a process of its own."""

    def answer(cell: Cell) -> list[str]:
        os.dup2(2, 1)
        try:
            _, generator = choose_generator(cell.file, cell.generator)
            with exit_as_failure():
                return question(generator, cell)
        except Exception as error:
            raise HalideError(describe_failure(error)) from None

    firsts = {cell.library: cell for cell in reversed(cells)}.values()
    return {name: None for cell in firsts for name in Worker(partial(answer, cell)).result()}


def _input_names(generator: type[Generator], cell: Cell) -> list[str]:
    with naming_scope():
        run = start_run(generator, Target(cell.target), cell.params)
        return [each.name() for each in run.inputs()]


def run_checks(
    cells: Sequence[Cell],
    options: Options,
    jobs: int | None,
    show: Callable[[str], None],
    finished: Callable[[Report, str], None],
) -> list[Report]:
    """`finished` gets each report as it comes, with what its process printed."""
    load_compiler()
    reports = {}
    works = [partial(_check, cell, options, show) for cell in cells]
    for position, worker in run_in_parallel(works, jobs or available_cores()):
        cell = cells[position]
        try:
            reports[position] = worker.result()
        except WorkerDiedError as death:
            reports[position] = Report(cell.library, cell.target, ERROR, 0, Survey(), str(death))
        finished(reports[position], worker.stderr)
    return [reports[position] for position in range(len(cells))]


def _check(cell: Cell, options: Options, show: Callable[[str], None]) -> Report:
    os.dup2(2, 1)  # What a generator prints is no part of the report.
    start = time.perf_counter()
    try:
        survey = _survey(cell, options, lambda text: show(f"{cell.library}, {cell.target}: {text}"))
        return surveyed(cell.library, cell.target, time.perf_counter() - start, survey)
    except CannotRunError as error:
        status, reason = NOT_RUN, error.message
    except Exception as error:
        status, reason = ERROR, describe_failure(error)
    return Report(cell.library, cell.target, status, time.perf_counter() - start, Survey(), reason)


def _survey(cell: Cell, options: Options, progress: Callable[[str], None]) -> Survey:
    _, generator = choose_generator(cell.file, cell.generator)
    target = Target(cell.target)

    def build() -> Program:
        return run_generator(generator, cell.target, cell.params, cell.library)[0].program

    program = build()
    sys.stdout.flush()
    if not is_native(target):
        require_tools(target)
    surveyor = Surveyor(build, target, _settings(program, options), progress)
    return surveyor.survey(program, options.sizes)


def _settings(program: Program, options: Options) -> Settings:
    scalars, ranges = {}, {}
    for each in program.inputs:
        if (text := options.inputs.get(each.name)) is None:
            continue
        if each.dims is None:
            scalars[each.name] = parse_scalar(each, text)
            continue
        ends = (
            [parse_scalar(each, end) for end in text.split("..")] if text.count("..") == 1 else []
        )
        if not ends or not ends[0] <= ends[1] or not math.isfinite(ends[1] - ends[0]):
            raise HalideError(
                f'{each.name} is a buffer, so it takes a range for its noise, not "{text}".',
                hint=f"Write it as {each.name}=0..9.",
            )
        ranges[each.name] = ends[0], ends[1]
    return Settings(scalars, ranges, options.seconds)
