"""halogen cache"""

from __future__ import annotations

import json

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.toolchain import cache


@click.command("cache")
@click.argument("action", type=click.Choice(["show", "clear", "dir"]), default="show")
@click.option("--json", "as_json", is_flag=True, help="Prints JSON.")
@exits_on_failure
def command(action: str, as_json: bool) -> None:
    """Show or clear the build cache, or print its folder.

    HALOGEN_CACHE_DIR moves the cache, and HALOGEN_CACHE_MB sets its limit.

    \b
    Example:
      halogen cache clear
    """
    if action == "dir" and not as_json:
        click.echo(cache.cache_folder())
        return
    if action == "clear":
        cache.clear()
    entries = cache.entries()
    size = sum(entry.size for entry in entries)
    if as_json:
        facts = {"folder": cache.cache_folder(), "entries": len(entries), "bytes": size}
        click.echo(json.dumps(facts | {"limit_bytes": cache.limit_bytes()}))
        return
    click.echo(f"Folder:  {cache.cache_folder()}")
    click.echo(f"Entries: {len(entries)}")
    click.echo(f"Size:    {size / 2**20:.1f} MB of at most {cache.limit_bytes() >> 20} MB")
