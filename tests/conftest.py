"""Every test runs with the IR verifier on, and with a build cache that starts empty."""

import os
import subprocess

import pytest

os.environ.setdefault("HALOGEN_VERIFY", "1")
pytest.register_assert_rewrite("tests.helpers")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALOGEN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    """The environment in which wine has a folder of its own and says nothing."""
    from tests.helpers.tools import require_tool  # After its asserts are set to be rewritten.

    server = require_tool("wineserver")
    environment = {
        "WINEPREFIX": str(tmp_path_factory.mktemp("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
    }
    # Its services would otherwise hold the first program's pipes open.
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([server, "--persistent=900"], env=os.environ | environment, check=True, **quiet)
    subprocess.run([require_tool("wine"), "wineboot"], env=os.environ | environment, **quiet)
    yield environment
    subprocess.run([server, "--kill"], env=os.environ | environment, check=False)
