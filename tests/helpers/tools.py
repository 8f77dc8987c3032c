"""Finds the programs that tests run."""

import os
import shutil
import sysconfig

import pytest


def unavailable(reason):
    """Skips the test, except in CI, where everything that a test needs must be installed."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason, allow_module_level=True)


def require_tool(*names):
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    unavailable(f"{' or '.join(names)} is not installed")


def python_headers():
    """The folder of Python.h, which some distributions package apart from Python."""
    folder = sysconfig.get_path("include")
    if not os.path.exists(os.path.join(folder, "Python.h")):
        unavailable("Python's headers are not installed")
    return folder
