"""Halogen, installed in a new environment away from the checkout, serves g++ and CMake."""

import os
import shutil
import sys
import sysconfig
import venv
from pathlib import Path

import halide
import pytest

from tests.cmake.projects import RAMP, ROOT, Project, environment, printer, run
from tests.helpers.tools import require_tool

OFFLINE = "--no-deps", "--no-build-isolation", "--no-index"


def commit_a_copy(folder):
    """A repository of the working tree, so that uncommitted work is tested too."""
    shutil.copytree(ROOT, folder, ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    git = require_tool("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@invalid"
    run(*git, "init")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--message", "A copy")


@pytest.fixture(scope="module", params=["wheel", "git"])
def prefix(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    source, prefix = folder / "source", folder / "my environment"
    commit_a_copy(source)
    venv.create(prefix, symlinks=True)
    # This lends the dependencies, but not the import hook of an editable Halogen.
    (site,) = prefix.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("platlib"))

    if request.param == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
        (package,) = folder.glob("*-py3-none-any.whl")
    else:
        package = f"git+{source.as_uri()}"
    pip = prefix / "bin" / "python", "-m", "pip"
    run(*pip, "install", "--ignore-installed", *OFFLINE, package, cwd=folder)
    shutil.rmtree(source)
    return prefix


def test_g_plus_plus_and_cmake_use_the_installation(prefix, tmp_path):
    halogen = prefix / "bin" / "halogen"
    assert run(halogen, "cmake-dir").startswith(str(prefix))

    (tmp_path / "ramp.py").write_text(RAMP)
    (tmp_path / "main.cpp").write_text(printer("ramp"))
    run(halogen, "build", "ramp.py", "-P", "step=4", cwd=tmp_path)
    ours = tmp_path / "build" / "host"
    theirs = tmp_path / "with Halide's headers"
    theirs.mkdir()
    shutil.copy(ours / "ramp.h", theirs)
    for name in ("HalideBuffer.h", "HalideRuntime.h"):
        shutil.copy(Path(halide.install_dir(), "include", name), theirs)
    for headers in (ours, theirs):
        run(require_tool("g++"), "main.cpp", "-I", headers, ours / "ramp.a", cwd=tmp_path)
        assert run(tmp_path / "a.out") == "12"

    # An active environment is all that find_package needs.
    body = """
    find_package(Halogen 0.1 REQUIRED)
    add_halide_generator(generators SOURCES ramp.py)
    add_halide_library(ramp FROM generators)
    add_executable(app main.cpp)
    target_link_libraries(app PRIVATE ramp)
    """
    project = Project(tmp_path, body)
    project.write("main.cpp", printer("ramp"))
    active = environment(PATH=f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}")
    project.configure(finds_halogen=False, env=active)
    assert str(prefix) in project.build("--verbose")
    assert run(project.find("app")) == "3"
