"""halogen cmake-dir"""

from __future__ import annotations

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.toolchain.installed import installed_path


@click.command("cmake-dir")
@exits_on_failure
def command() -> None:
    """Print the folder that holds Halogen's CMake package.

    \b
    Example:
      cmake -B build -DHalogen_DIR="$(halogen cmake-dir)"
    """
    click.echo(installed_path("cmake"))
