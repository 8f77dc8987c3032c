"""Condenses the table of the run-time benchmark, and draws it."""

from pathlib import Path

import numpy as np

from benchmarks.tables import print_header, print_row, read_rows


def report_chart(table: str, picture: Path) -> None:
    """The picture has the middle size on one thread, with a bar for each target."""
    gains: dict[tuple[str, str, str], dict[str, float]] = {}
    for row in read_rows(table):
        setting = row["Size"], row["Target"], row["Threads"]
        gains.setdefault(setting, {})[row["Pipeline"]] = float(row["Speed-up"].removesuffix("x"))
    names = list(next(iter(gains.values())))
    print_header("Pipeline", *(", ".join(setting) for setting in gains))
    for name in names:
        print_row(name, *(f"{column[name]:.2f}" for column in gains.values()))
    sizes = list(dict.fromkeys(size for size, _, _ in gains))
    middle = sizes[len(sizes) // 2]
    bars = {
        t: gain for (size, t, threads), gain in gains.items() if (size, threads) == (middle, "1")
    }
    _draw(bars, f"Halide 21's time over Halogen's, at {middle} on one thread", picture)


def _draw(bars: dict[str, dict[str, float]], title: str, picture: Path) -> None:
    from matplotlib.figure import Figure

    first = next(iter(bars.values()))
    names = sorted(first, key=first.__getitem__)
    figure = Figure(figsize=(7, 0.3 * len(names) + 1), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(bars)
    for n, (target, gains) in enumerate(bars.items()):
        places = np.arange(len(names)) + 0.4 - height * (n + 0.5)
        axes.barh(places, [gains[name] for name in names], height, label=target)
    axes.set(yticks=range(len(names)), yticklabels=names, xlabel=title)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.margins(y=0.01)
    axes.legend(loc="lower right")
    figure.savefig(picture, dpi=110)
