"""A cell of the build matrix: one library for one target, in that target's folder."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import NamedTuple

from halogen_build.cli.failures import describe_failure
from halogen_build.cli.generators import (
    choose_generator,
    generators_in,
    run_generator,
)
from halogen_build.support.errors import HalideError
from halogen_build.support.target import parse_targets
from halogen_build.toolchain.c_names import require_c_name, require_own_file_name
from halogen_build.toolchain.compile import load_compiler
from halogen_build.toolchain.files import write_files
from halogen_build.toolchain.fingerprint import compiler_fingerprint
from halogen_build.toolchain.kinds import OutputFileType, default_paths
from halogen_build.toolchain.outputs import library_files
from halogen_build.toolchain.package import package_files, runtime_headers


class Cell(NamedTuple):
    file: str
    generator: str
    function: str  # It may have namespaces.
    params: Mapping[str, str]
    target: str  # As typed. It may be a list with commas.
    kinds: Sequence[OutputFileType]
    output: str  # The folder that holds the targets' folders.

    @property
    def library(self) -> str:
        return self.function.rpartition("::")[2]

    @property
    def folder(self) -> str:
        return os.path.join(self.output, self.target)


class Outcome(NamedTuple):
    status: str  # "built", "cached" or "failed"
    seconds: float = 0
    messages: str = ""


def build_cell(cell: Cell) -> Outcome:
    start = time.perf_counter()
    try:
        status, messages = "cached" if _write_cell(cell) else "built", ""
    except Exception as error:
        status, messages = "failed", f"error: {describe_failure(error)}\n"
    return Outcome(status, time.perf_counter() - start, messages)


def _write_cell(cell: Cell) -> bool:
    """Returns whether the cache had all of the code."""
    folder = os.path.abspath(cell.folder)  # The generator may change the working folder.
    _, generator = choose_generator(cell.file, cell.generator)
    if OutputFileType.c_header in cell.kinds:
        where = generator._location if cell.function == cell.generator else None
        require_c_name(cell.function, parse_targets(cell.target)[-1], where)
        require_own_file_name(cell.library, where)
    variants = run_generator(generator, cell.target, cell.params, cell.function)
    targets = [variant.target for variant in variants]
    paths = default_paths(os.path.join(folder, cell.library), cell.kinds, targets[0])
    files, was_cached = library_files(variants, paths, header_stands_alone=False)
    if OutputFileType.c_header in paths:
        files |= runtime_headers(folder)
        if OutputFileType.static_library in paths:
            files |= package_files(folder, cell.library, targets)
    write_files(files)
    return was_cached


def build_cells(
    cells: Sequence[Cell], jobs: int | None, report: Callable[[Cell, Outcome], None]
) -> None:
    """Each cell has a process of its own, so that none can disturb or stop another."""
    if len(cells) == 1:
        report(cells[0], build_cell(cells[0]))
        return

    from halogen_build.toolchain.workers import WorkerDiedError, available_cores, run_in_parallel

    # One file is run once for all cells. Several are not, as their imports may share names.
    if len({cell.file for cell in cells}) == 1:
        generators_in(cells[0].file)
    import_module("halogen_build.api")  # Every cell needs these two, and inherits them.
    compiler_fingerprint()
    jobs = jobs or available_cores()
    finished = run_in_parallel([partial(build_cell, cell) for cell in cells], jobs)
    for count, (position, worker) in enumerate(finished):
        try:
            outcome = worker.result()
            outcome = outcome._replace(messages=worker.stderr + outcome.messages)
        except WorkerDiedError as death:
            outcome = Outcome("failed", messages=f"error: {death}\n")
        report(cells[position], outcome)
        if outcome.status == "built" and count + jobs < len(cells):
            load_compiler()


def require_distinct_files(cells: Sequence[Cell]) -> None:
    # Some file systems ignore case.
    seen: dict[tuple[str, str], Cell] = {}
    for cell in cells:
        first = seen.setdefault((cell.folder, cell.library.lower()), cell)
        if first is not cell:
            raise HalideError(
                f"Two libraries for {cell.target} would have files named {cell.library}: those of"
                f" the generators {first.generator} and {cell.generator}.",
                hint="Give each a name of its own.",
            )
