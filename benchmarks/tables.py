"""Markdown tables, printed a row at a time."""

import click


def print_header(*titles: str) -> None:
    click.echo()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_row(*cells: object) -> None:
    click.echo("| " + " | ".join(map(str, cells)) + " |")


def megabytes(count: float) -> str:
    return f"{count / 1e6:.0f} MB"


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def read_rows(text: str) -> list[dict[str, str]]:
    """The first table in the text, with each cell under its title."""
    lines = text.strip().split("\n\n")[0].splitlines()
    titles, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return [dict(zip(titles, row, strict=True)) for row in rows]
