"""halogen cache"""

from __future__ import annotations

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.toolchain import cache


@click.command("cache")
@click.argument("action", type=click.Choice(["show", "clear", "dir"]), default="show")
@exits_on_failure
def command(action: str) -> None:
    """Show or clear the build cache, or print its folder.

    HALOGEN_CACHE_DIR moves the cache, and HALOGEN_CACHE_MB sets its limit.

    \b
    Example:
      halogen cache clear
    """
    if action == "dir":
        click.echo(cache.cache_folder())
        return
    if action == "clear":
        cache.clear()
    entries = cache.entries()
    megabytes = sum(entry.size for entry in entries) / 2**20
    click.echo(f"Folder:  {cache.cache_folder()}")
    click.echo(f"Entries: {len(entries)}")
    click.echo(f"Size:    {megabytes:.1f} MB of at most {cache.limit_bytes() >> 20} MB")
