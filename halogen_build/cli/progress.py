"""Shows each cell as it finishes, and sums them up."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence

import click

from halogen_build.cli.cells import Cell, Outcome
from halogen_build.cli.status_line import StatusLine

_COLOURS = {"built": "green", "cached": "cyan", "failed": "red"}


class Progress:
    def __init__(self, cells: Sequence[Cell], is_quiet: bool) -> None:
        self._cells = cells
        self._total = len(cells)
        self._is_quiet = is_quiet
        self._library_width = max(len(cell.library) for cell in cells)
        self._folder_width = max(len(cell.folder) for cell in cells)
        self._start = time.perf_counter()
        self._statuses: list[str] = []
        self._messages_shown: set[str] = set()
        self._failed: list[Cell] = []
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        self._line = StatusLine(is_quiet)
        self._show_next()

    def _show_next(self) -> None:
        waiting = [
            cell for cell in self._cells if (cell.library, cell.folder) not in self._outcomes
        ]
        if waiting:
            others = f" and {len(waiting) - 1} more" if len(waiting) > 1 else ""
            self._line.show(f"Building {waiting[0].library}{others}")

    def report(self, cell: Cell, outcome: Outcome) -> None:
        self._line.clear()
        self._outcomes[cell.library, cell.folder] = outcome
        self._statuses.append(outcome.status)
        if outcome.status == "failed":
            self._failed.append(cell)
        if not self._is_quiet:
            count = f"[{len(self._statuses):>{len(str(self._total))}}/{self._total}]"
            status = click.style(f"{outcome.status:<6}", fg=_COLOURS[outcome.status])
            names = f"{cell.library:<{self._library_width}}  {cell.folder:<{self._folder_width}}"
            click.echo(f"{count} {status}  {names}  {outcome.seconds:.2f} s")
        # A mistake in a generator fails every target in the same way.
        if outcome.messages not in self._messages_shown:
            self._messages_shown.add(outcome.messages)
            click.echo(outcome.messages, err=True, nl=False)
        self._show_next()

    def as_json(self) -> str:
        import json

        rows = [
            {"library": cell.library, "target": cell.target, "folder": cell.folder}
            | self._outcomes[cell.library, cell.folder]._asdict()
            for cell in self._cells
        ]
        return json.dumps({"cells": rows})

    def finish(self) -> None:
        """Exits with status 1 if any cell failed."""
        if self._total > 1:
            counts = ", ".join(f"{self._statuses.count(status)} {status}" for status in _COLOURS)
            if not self._is_quiet:
                click.echo(f"{counts} in {time.perf_counter() - self._start:.2f} s")
            for cell in self._failed:
                click.echo(f"Failed: {cell.library} for {cell.target}", err=True)
        if self._failed:
            sys.exit(1)
