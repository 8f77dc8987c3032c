"""halogen matrix"""

from __future__ import annotations

import json
import sys
from contextlib import redirect_stdout
from typing import Any

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.cli.plan import Request, plan, request_options


@click.command("matrix")
@request_options
@exits_on_failure
def command(**request: Any) -> None:
    """Print as JSON the cells that `halogen build` would build.

    The one line is a matrix for GitHub Actions. `halogen build -g LIBRARY -t TARGET` builds a cell.

    \b
    Example:
      echo "cells=$(halogen matrix)" >> "$GITHUB_OUTPUT"
    """
    with redirect_stdout(sys.stderr):  # A generator file may print.
        cells = plan(Request(**request))
    keys = ("library", "target", "folder", "file", "generator", "params")
    click.echo(json.dumps({"include": [{key: getattr(c, key) for key in keys} for c in cells]}))
