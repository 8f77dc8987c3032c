"""Adds what would work to click's complaints about a command line."""

from __future__ import annotations

import re
from collections.abc import Sequence

import click

from halogen_build.support.errors import suggest_spelling


def advice_for(error: click.UsageError, commands: Sequence[str]) -> str:
    message = error.message
    if match := re.match(r"No such command '(.*)'", message):
        if match[1].endswith((".py", ".toml")):
            return f"Did you mean `halogen build {match[1]}`?"
        return suggest_spelling(match[1], commands) or f"The commands are {', '.join(commands)}."
    if match := re.match(r"Got unexpected extra arguments? \((\S+?)=(\S*?)[ )]", message):
        options = [each.name for each in error.ctx.command.params] if error.ctx else []
        if match[1] == "target" and "params" in options:
            return f"Did you mean -t {match[2]}?"
        return f"Did you mean -P {match[1]}={match[2]}?" if "params" in options else ""
    choices = getattr(getattr(getattr(error, "param", None), "type", None), "choices", ())
    match = re.match(r"'(.*?)' is not", message)
    return suggest_spelling(match[1], map(str, choices)) if match else ""
