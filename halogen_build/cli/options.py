"""The options that several commands have, and how their values are read."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from halogen_build.cli.failures import UsageError
from halogen_build.cli.generators import split_assignments
from halogen_build.frontend.autoscheduling import OURS
from halogen_build.support.errors import HalideError

Command = TypeVar("Command", bound=Callable[..., None])

generator_option = click.option(
    "-g", "--generator", "name", metavar="NAME", help="Needed if the file has several."
)
native_target_option = click.option(
    "-t", "--target", default="host", help="One that runs here. Default: host."
)
param_option = click.option(
    "-P", "--param", "params", metavar="KEY=VALUE", multiple=True, help="Sets a param."
)
autoschedule_option = click.option(
    "--autoschedule", is_flag=True, help=f"The same as -P autoscheduler={OURS}."
)


def size_option(help: str) -> Callable[[Command], Command]:
    return click.option("--size", "sizes", metavar="[NAME=]WxH", multiple=True, help=help)


class Seconds(click.FloatRange):
    """A FloatRange lets NaN through, and no deadline could be compared with that."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if math.isnan(seconds := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


def parse_assignments(words: Sequence[str], example: str = "radius=2") -> list[tuple[str, str]]:
    try:
        return split_assignments(words, example)
    except UsageError as error:
        raise click.UsageError(str(error)) from None


def once_each(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    names = [name for name, _ in pairs]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise click.UsageError(f"{repeated[0] or 'The size'} is given twice.")
    return dict(pairs)


def parse_sizes(words: Sequence[str]) -> dict[str, list[int]]:
    """By the buffer's name, which is empty for a size that names none."""
    sizes = once_each([(name, size) for name, _, size in (w.rpartition("=") for w in words)])
    for size in sizes.values():
        if not re.fullmatch(r"0*[1-9][0-9]{0,9}([xX]0*[1-9][0-9]{0,9})*", size):
            message = f'"{size}" is not a size, such as 640x480 or output=640x480x3.'
            raise click.BadParameter(message, param_hint="--size")
    return {name: list(map(int, size.lower().split("x"))) for name, size in sizes.items()}


def with_autoschedule(params: dict[str, str], autoschedule: bool) -> dict[str, str]:
    if autoschedule and params.get("autoscheduler") == "none":
        raise HalideError("--autoschedule and autoscheduler=none contradict each other.")
    return {"autoscheduler": OURS, **params} if autoschedule else params
