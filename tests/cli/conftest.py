import pytest

from tests.toolchain.harness import RAMP, write


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The working folder. It has ramp.py in it, and a space and an accent in its name."""
    folder = write(tmp_path / "my café" / "ramp.py", RAMP).parent
    monkeypatch.chdir(folder)
    return folder
