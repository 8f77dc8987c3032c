"""Switches for testing and comparing the compiler, read from the environment."""

from __future__ import annotations

import os
from typing import NamedTuple


class CompilerOptions(NamedTuple):
    verify: bool  # Check the IR after every pass.
    literal: bool  # Take no freedom inside tiles: build each loop exactly as it is scheduled.


def compiler_options() -> CompilerOptions:
    return CompilerOptions(
        verify=os.environ.get("HALOGEN_VERIFY") == "1",
        literal=os.environ.get("HALOGEN_LITERAL") == "1",
    )
