"""Every test runs with the IR verifier on, and with a build cache that starts empty."""

import os

import pytest

os.environ.setdefault("HALOGEN_VERIFY", "1")
pytest.register_assert_rewrite("tests.helpers")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALOGEN_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield
