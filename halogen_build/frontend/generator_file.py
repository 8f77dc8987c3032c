"""What a command line needs of generators: find them, describe them and run them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from halogen_build.frontend.generator import Generator
    from halogen_build.pipeline.program import Program
    from halogen_build.support.target import Target


class FieldSummary(NamedTuple):
    name: str
    kind: str  # "param", "input" or "output"
    description: str  # Such as "int = 256", "float32 buffer, 2 dimensions" or "float32 scalar".


def load_generators(path: str | os.PathLike[str]) -> dict[str, type[Generator]]:
    """Runs a Python file, and returns by name the generators that it defines or imports."""
    raise NotImplementedError


def registered_generators() -> dict[str, type[Generator]]:
    """Every generator defined so far in this process: what hl.main() chooses from."""
    raise NotImplementedError


def describe_fields(generator: type[Generator]) -> list[FieldSummary]:
    """The params, inputs and outputs that the class declares. It runs none of the user's code."""
    raise NotImplementedError


def accepts_param(generator: type[Generator], key: str) -> bool:
    """Whether key=value can mean something to this generator."""
    raise NotImplementedError


def build_program(
    generator: type[Generator], target: Target, params: Mapping[str, str], function_name: str
) -> Program:
    """Runs the generator. `params` holds the command line's key=value pairs but for the target:
    `input.type`, `input.dim`, `autoscheduler` and `autoscheduler.KEY` are among them.

    An exception of the user's own code passes through unchanged.
    """
    raise NotImplementedError
