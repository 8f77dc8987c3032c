"""Columns of text, and the quantities that go in them."""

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


def duration(seconds: float) -> str:
    """To three digits."""
    value, units = seconds * 1e9, ["ns", "us", "ms", "s"]
    while value >= 999.5 and len(units) > 1:
        value, units = value / 1000, units[1:]
    return f"{value:.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f} {units[0]}"
