"""halogen new: the project that it makes is built, run and tested."""

import json

import numpy as np
from PIL import Image

from tests.cmake.projects import Project, run
from tests.helpers.tools import require_tool
from tests.toolchain.harness import contents, halogen, refusal, write


def test_the_project_builds_runs_and_passes_its_tests(project):
    printed = halogen("new", "my filtérs; #1").stdout
    assert "  cd 'my filtérs; #1'\n  cmake -B build" in printed
    source = (project / "my filtérs; #1").rename(project / "my filtérs")
    assert "project(my_filters_1 CXX)" in (source / "CMakeLists.txt").read_text()
    assert run(require_tool("actionlint"), source / ".github" / "workflows" / "ci.yml") == ""

    built = Project(project, source=source)
    built.configure()
    built.build()
    assert run(built.find("app")).endswith("after: 100 100 100 70 190 160 160 160")
    edge = np.repeat(np.uint8([[100, 160]]), 2, axis=1)
    Image.fromarray(edge).save("grey.pgm")
    run(built.find("app"), "grey.pgm", "sharp.pgm")
    assert np.asarray(Image.open("sharp.pgm")).tolist() == [[100, 70, 190, 160]]

    ctest = require_tool("ctest"), "--test-dir", built.build_folder, "--output-on-failure"
    assert "0 tests failed out of 2" in run(*ctest)
    halogen("build", "-t", "arm-64-osx", cwd=source)
    assert (source / "build" / "libraries" / "arm-64-osx" / "sharpen.a").exists()


def test_no_file_is_replaced(project):
    write(project / "main.cpp", "// mine")
    (project / "halogen.toml").symlink_to("nowhere")
    before = contents(project)
    assert "already has main.cpp, halogen.toml, so nothing was written" in refusal("new", ".")
    assert contents(project) == before


def test_a_readme_is_kept(project):
    write(project / "README.md", "mine")
    assert json.loads(halogen("new", ".", "--json").stdout)["kept"] == ["README.md"]
    assert (project / "README.md").read_text() == "mine"
    assert "build/" in (project / ".gitignore").read_text()


def test_a_failure_leaves_no_files(project):
    write(project / ".github", "a file where a folder is needed")
    before = contents(project)
    assert "Cannot write ./.github/workflows/ci.yml" in refusal("new", ".")
    assert contents(project) == before
