from importlib import import_module

import pytest

from halogen_build.toolchain.compile import load_compiler
from halogen_build.toolchain.fingerprint import compiler_fingerprint

pytest.register_assert_rewrite("tests.mistakes.user")


@pytest.fixture(scope="session", autouse=True)
def loaded_once():
    """Each run of the command is a fork, which would otherwise load all this again."""
    load_compiler()
    compiler_fingerprint()
    for module in ("numpy", "halogen_build.cli.build", "halogen_build.cli.python_advice"):
        import_module(module)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working folder, which has blur.py in it."""
    from tests.mistakes.user import BLUR

    (tmp_path / "blur.py").write_text(BLUR)
    monkeypatch.chdir(tmp_path)
    return tmp_path
