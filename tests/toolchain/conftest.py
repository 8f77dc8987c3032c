import os
import subprocess

import pytest

from tests.helpers.tools import require_tool


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    """The environment in which wine has a folder of its own and says nothing."""
    server = require_tool("wineserver")
    environment = {
        "WINEPREFIX": str(tmp_path_factory.mktemp("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
    }
    # Its services would otherwise hold the first program's pipes open.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([server, "--persistent=120"], env=os.environ | environment, check=True, **quiet)
    subprocess.run([require_tool("wine"), "wineboot"], env=os.environ | environment, **quiet)
    yield environment
    subprocess.run([server, "--kill"], env=os.environ | environment, check=False)
