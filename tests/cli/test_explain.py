"""halogen explain, and the other ways to ask for its page."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import halogen_build as hl
from halogen_build.cli.explain import command
from tests.toolchain.harness import RAMP, halogen, write

SMEAR = """import os
import halogen_build as hl

class Smear(hl.Generator, name="smear"):
    image = hl.Input(hl.Float(32), 2, estimate=(4000, 3000))
    reach = hl.Input(hl.Int(32), estimate=2)
    output = hl.Output(hl.Float(32), 2, estimate=(4000, 3000))

    def generate(self):
        print("Generating")
        os.chdir("..")
        x, y = hl.vars("x y")
        root = hl.Func("root")
        root[x, y] = hl.sqrt(self.image[x, y])  # A first remark.
        self.output[x, y] = root[x, y] + root[x + self.reach, y]
        root.compute_root()
"""


def explain(*arguments):
    """In this process, which is quicker."""
    return CliRunner().invoke(command, arguments)


def test_it_writes_the_page_and_sums_it_up_in_plain_text(project):
    write(project / "smear.py", SMEAR)
    done = halogen("explain", "smear.py", "-t", "arm-64-linux")
    assert "warning: smear.py:14: root runs on one thread" in done.stdout
    assert done.stdout.endswith("Wrote smear.stmt.html\n")
    assert "\x1b" not in done.stdout + done.stderr
    page = (project / "smear.stmt.html").read_text("utf-8")
    assert "fsqrt" in page
    assert str(project) not in page
    assert explain(str(project / "smear.py"), "--strict", "-o", ".").exit_code == 1


def test_json_is_all_that_is_printed_and_follows_the_sizes_given(project):
    write(project / "smear.py", SMEAR)
    done = halogen("explain", "smear.py", "--json", "--strict", "--size", "100x20", "reach=9")
    report = json.loads(done.stdout)
    assert [each["extents"] for each in report["arguments"]] == [[100, 20], None, [100, 20]]
    assert report["notes"] == []
    (root,) = (each for each in report["funcs"] if each["name"] == "root")
    assert (root["footprint"], root["where"]) == ([109, 20], "smear.py:14")
    assert not list(project.glob("*.html"))


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("--size=outptu=1x1", "Did you mean output?"),
        ("--size=8x8x8", "3 extents, but output has 2"),
        ("image=cat.png", "as in --size image=640x480"),
        ("reach=1.5", "reach is an integer"),
    ],
)
def test_a_bad_size_or_scalar_is_refused(project, given, words):
    write(project / "smear.py", SMEAR)
    result = explain(str(project / "smear.py"), given)
    assert (result.exit_code, words in result.output) == (1, True), result.output


def test_wrong_usage_has_its_own_status():
    assert explain("ramp.py", "-t", "x86-64-linux-avx2,x86-64-linux").exit_code == 2


def test_a_build_writes_a_page_for_each_target_with_the_source_as_it_is_now(project):
    arguments = "build", "smear.py", "-t", "x86-64-linux-avx2,x86-64-linux", "-e", "stmt_html"
    for remark in ("A first remark", "Another"):
        write(project / "smear.py", SMEAR.replace("A first remark", remark))
        halogen(*arguments)
        new, old = (each.read_text("utf-8") for each in sorted(project.glob("build/*/*.html")))
        assert remark in new and remark in old
        assert ("ymm" in new, "ymm" in old) == (True, False)


def test_no_other_build_loads_the_explainer(project):
    write(project / "other.py", RAMP.replace("Ramp", "Other") + "# It is not in the cache.\n")
    build = [sys.executable, "-Ximporttime", "-m", "halogen_build", "build", "other.py"]
    imported = subprocess.run([*build, "-Pstep=4321"], capture_output=True, text=True).stderr
    assert "halogen_build.lower.passes" in imported
    assert "halogen_build.explain" not in imported


def test_compile_to_lowered_stmt_writes_it_too(project):
    f, x = hl.Func("not a C name"), hl.Var("x")
    f[x] = hl.sqrt(x)  # This line is on the page.
    f.compile_to_lowered_stmt(project / "f.html", [], hl.StmtOutputFormat.HTML)
    page = (project / "f.html").read_text("utf-8")
    assert "# This line is on the page." in page
    assert "There is no estimate for not a C name" in page
