"""halogen generate"""

from __future__ import annotations

import click

from halogen_build.cli.generator_main import run_command_line


@click.command("generate", context_settings={"ignore_unknown_options": True}, add_help_option=False)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def command(arguments: tuple[str, ...]) -> None:
    """Run Halide's generator command line on a file."""
    run_command_line(arguments, takes_file=True)
