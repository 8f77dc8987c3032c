"""halogen list"""

from __future__ import annotations

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.generators import generators_in
from halogen_build.frontend.generator_file import describe_fields


@click.command("list")
@click.argument("file")
@exits_on_failure
def command(file: str) -> None:
    """List the generators in FILE and their fields.

    \b
    Example:
      halogen list blur.py
    """
    for name, generator in generators_in(file).items():
        click.secho(name, bold=True)
        fields = describe_fields(generator)
        width = max((len(field.name) for field in fields), default=0)
        for field in fields:
            click.echo(f"  {field.kind:<6}  {field.name:<{width}}  {field.description}")
