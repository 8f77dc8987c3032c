"""halogen list"""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.generators import generators_in
from halogen_build.frontend.generator_file import describe_fields


@click.command("list")
@click.argument("file")
@click.option("--json", "as_json", is_flag=True, help="Prints JSON.")
@exits_on_failure
def command(file: str, as_json: bool) -> None:
    """List the generators in FILE and their fields.

    \b
    Example:
      halogen list blur.py
    """
    with redirect_stdout(sys.stderr):  # A generator file may print.
        listing = {name: describe_fields(each) for name, each in generators_in(file).items()}
    if as_json:
        rows = [{"name": n, "fields": [f._asdict() for f in fs]} for n, fs in listing.items()]
        click.echo(json.dumps({"generators": rows}))
        return
    for name, fields in listing.items():
        click.secho(name, bold=True)
        width = max((len(field.name) for field in fields), default=0)
        for field in fields:
            click.echo(f"  {field.kind:<6}  {field.name:<{width}}  {field.description}")
