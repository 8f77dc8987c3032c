"""Columns of text."""

from __future__ import annotations

from collections.abc import Collection, Sequence


def aligned(rows: Sequence[Sequence[str]], numeric: Collection[int] = ()) -> list[str]:
    """A line for each row. The last cell of a short row runs on, and widens no column."""
    count = max(map(len, rows))
    fitted = [row if len(row) == count else row[:-1] for row in rows]
    widths = [max(len(row[i]) for row in fitted if i < len(row)) for i in range(count)]
    lines = []
    for row, inside in zip(rows, fitted, strict=True):
        cells = [
            cell.rjust(widths[i]) if i in numeric else cell.ljust(widths[i])
            for i, cell in enumerate(inside)
        ]
        lines.append("  ".join([*cells, *row[len(inside) :]]).rstrip())
    return lines
