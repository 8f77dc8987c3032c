"""The files that are installed with the package: the compiled runtime, headers and CMake files."""

from __future__ import annotations

import os

import halogen_build
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.toolchain.archive import Member
from halogen_build.toolchain.kinds import OutputFileType, file_suffix


def installed_path(*parts: str) -> str:
    """Such as installed_path("_runtime", "include")."""
    # An editable install keeps these apart from the sources. importlib.resources would find them
    # too, but takes longer to import than a cached build takes to run.
    for folder in halogen_build.__path__:
        if os.path.exists(path := os.path.join(folder, *parts)):
            return path
    raise HalideError(
        f"This installation of Halogen lacks {'/'.join(parts)}.", hint="Install it again with pip."
    )


def read_installed(*parts: str) -> bytes:
    with open(installed_path(*parts), "rb") as file:
        return file.read()


def runtime_member(*targets: Target) -> Member:
    """The runtime as one object, so that libraries which each carry it share a single copy."""
    target = targets[0]
    name = target.platform + ("-cuda" if any(each.has_gpu_feature() for each in targets) else "")
    return Member(
        "halogen_runtime" + file_suffix(OutputFileType.object, target),
        read_installed("_runtime", f"{name}.o"),
        read_installed("_runtime", f"{name}.symbols").decode().split(),
    )
