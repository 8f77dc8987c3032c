"""The lines of a command that works through cells, as each one finishes."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import click


class Progress:
    def __init__(self, labels: Sequence[Sequence[str]], colours: Mapping[str, str]) -> None:
        """`labels` has the words that name each cell, and `colours` has every status."""
        self._total, self._count = len(labels), 0
        self._widths = [max(map(len, column)) for column in zip(*labels, strict=True)]
        self._colours = colours
        self._shown: set[Hashable] = set()

    def show(self, status: str, label: Sequence[str], remark: str) -> None:
        self._count += 1
        count = f"[{self._count:>{len(str(self._total))}}/{self._total}]"
        word = click.style(status.ljust(max(map(len, self._colours))), fg=self._colours[status])
        columns = [word, *map(str.ljust, label, self._widths), remark]
        click.echo(f"{count} {'  '.join(columns)}".rstrip())

    def is_new(self, message: Hashable) -> bool:
        """A mistake in a generator fails every target in the same way, and is shown once."""
        is_new = message not in self._shown
        self._shown.add(message)
        return is_new
