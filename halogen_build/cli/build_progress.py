"""Shows each cell of a build as it finishes, and sums them up."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

import click

from halogen_build.cli.cells import Cell, Outcome
from halogen_build.cli.progress import Progress
from halogen_build.cli.status_line import StatusLine

_COLOURS = {"built": "green", "cached": "cyan", "failed": "red"}


class BuildProgress:
    def __init__(self, cells: Sequence[Cell], status: StatusLine, is_quiet: bool) -> None:
        self._cells = {_label(cell): cell for cell in cells}
        self._status, self._is_quiet = status, is_quiet
        self._progress = Progress(list(self._cells), _COLOURS)
        self._start = time.perf_counter()
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self._show_next()

    def _show_next(self) -> None:
        if waiting := [cell for label, cell in self._cells.items() if label not in self._outcomes]:
            others = f" and {len(waiting) - 1} more" if len(waiting) > 1 else ""
            self._status.show(f"Building {waiting[0].library}{others}")

    def report(self, cell: Cell, outcome: Outcome) -> None:
        self._status.clear()
        self._outcomes[_label(cell)] = outcome
        if not self._is_quiet:
            self._progress.show(outcome.status, _label(cell), f"{outcome.seconds:.2f} s")
        if self._progress.is_new(outcome.messages):
            click.echo(outcome.messages, err=True, nl=False)
        self._show_next()

    def as_json(self) -> str:
        import json

        rows = [
            {"library": cell.library, "target": cell.target, "folder": cell.folder}
            | self._outcomes[label]._asdict()
            for label, cell in self._cells.items()
        ]
        return json.dumps({"cells": rows})

    def finish(self) -> None:
        """Exits with status 1 if any cell failed."""
        statuses = [outcome.status for outcome in self._outcomes.values()]
        failed = [self._cells[k] for k, each in self._outcomes.items() if each.status == "failed"]
        if len(self._cells) > 1:
            counts = ", ".join(f"{statuses.count(status)} {status}" for status in _COLOURS)
            if not self._is_quiet:
                click.echo(f"{counts} in {time.perf_counter() - self._start:.2f} s")
            for cell in failed:
                click.echo(f"Failed: {cell.library} for {cell.target}", err=True)
        if failed:
            sys.exit(1)


def _label(cell: Cell) -> tuple[str, str]:
    return cell.library, cell.folder
