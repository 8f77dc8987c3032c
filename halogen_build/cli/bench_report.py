"""The rows of halogen bench, as a table and as data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import click

from halogen_build.cli.tables import aligned
from halogen_build.support.wording import bytes_text, duration
from halogen_build.toolchain.profiles import FuncProfile
from halogen_build.trial.arguments import Arguments
from halogen_build.trial.layout import extents_of, size_text
from halogen_build.trial.timing import Timing


@dataclass(eq=False)
class Row:
    params: dict[str, str]
    schedule: str  # Empty for the one that a build would choose.
    target: str
    threads: int = 0
    error: str = ""
    sizes: dict[str, list[int]] = field(default_factory=dict)
    bytes: int = 0  # Of all the inputs and outputs.
    timing: Timing | None = None
    floor: float = 0
    profile: list[FuncProfile] = field(default_factory=list)

    def with_threads(self, threads: int) -> Row:
        return replace(self, threads=threads)

    def describe(self, arguments: Arguments) -> None:
        subject = arguments.subject
        buffers = [*subject.images, *subject.results]
        self.sizes = {each.name: extents_of(arguments.regions[each]) for each in buffers}
        self.bytes = sum(arguments.samples(each).nbytes for each in buffers)

    @property
    def size(self) -> str:
        return ", ".join(f"{name} {size_text(each)}" for name, each in self.sizes.items() if each)

    @property
    def settings(self) -> list[tuple[str, str]]:
        named = {"schedule": self.schedule, "target": self.target, "threads": str(self.threads)}
        return [*self.params.items(), *named.items()]


def as_data(row: Row) -> dict[str, object]:
    data: dict[str, object] = {"params": row.params, "schedule": row.schedule or None}
    data |= {"target": row.target, "threads": row.threads}
    if row.timing is None:
        return data | {"error": row.error}
    seconds = row.timing._asdict()
    data |= {"sizes": row.sizes, "bytes": row.bytes, "measurements": seconds.pop("measurements")}
    data |= {"seconds": seconds, "spread": row.timing.spread, "floor_seconds": row.floor}
    return data | ({"profile": [each._asdict() for each in row.profile]} if row.profile else {})


def _varying(rows: Sequence[Row]) -> list[int]:
    """The positions of the settings that tell the rows apart."""
    columns = zip(*(row.settings for row in rows), strict=True)
    return [position for position, column in enumerate(columns) if len(set(column)) > 1]


def show_table(name: str, rows: Sequence[Row]) -> None:
    varying, settings = _varying(rows), rows[0].settings
    sizes = list(dict.fromkeys(row.size for row in rows if row.timing))
    shared = [f"{k}={v}" for i, (k, v) in enumerate(settings) if v and i not in varying]
    click.echo("; ".join(filter(None, [f"{name}: {' '.join(shared)}", *sizes * (len(sizes) == 1)])))
    best = min(row.timing.median for row in rows if row.timing)
    figures = ["median", "spread", "quickest", *["x best"] * (len(rows) > 1), "floor", "x floor"]
    table = [[*(settings[i][0] for i in varying), *figures, "size" * (len(sizes) > 1)]]
    for row in rows:
        cells = _figures(row, row.timing, best if len(rows) > 1 else None) if row.timing else []
        cells = [*cells, row.size * (len(sizes) > 1)] if cells else ["failed"]
        table.append([*(row.settings[i][1] for i in varying), *cells])
    heading, *lines = aligned(table, range(len(varying), len(varying) + len(figures)))
    click.secho(heading, bold=True)
    for row, line in zip(rows, lines, strict=True):
        is_best = len(rows) > 1 and row.timing is not None and row.timing.median == best
        click.secho(line, fg="red" if row.error else "green" if is_best else None)


def _figures(row: Row, timing: Timing, best: float | None) -> list[str]:
    return [
        *(duration(timing.median), f"{timing.spread:.1%}", duration(timing.quickest)),
        *([f"{timing.median / best:.2f}"] if best else []),
        *(duration(row.floor), f"{timing.median / row.floor:.1f}"),
    ]


def show_profiles(rows: Sequence[Row]) -> None:
    varying = _varying(rows)
    for row in (row for row in rows if row.profile):
        label = " ".join("=".join(row.settings[i]) for i in varying)
        click.echo(f"\nProfile{f' of {label}' if label else ''}")
        total = sum(func.seconds or 0 for func in row.profile)
        table = [["Func", "mean", "share", "threads", "heap peak", "allocations", "stack", ""]]
        table += [_profile_cells(func, total) for func in row.profile]
        heading, *lines = aligned(table, range(1, len(table[0]) - 1))
        click.secho(heading, bold=True)
        click.echo("\n".join(lines))


def _profile_cells(func: FuncProfile, total: float) -> list[str]:
    seconds = func.seconds
    return [
        func.name,
        *(("-", "-") if seconds is None else (duration(seconds), f"{seconds / (total or 1):.1%}")),
        f"{func.threads:.1f}" if func.threads else "-",
        bytes_text(func.heap_peak_bytes) if func.allocations else "-",
        f"{func.allocations:.0f}" if func.allocations else "-",
        bytes_text(func.stack_bytes) if func.stack_bytes else "-",
        func.remark,
    ]
