"""halogen check, on generators that are right, wrong and miscompiled."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from halogen_build.trial.emulation import TOOLS
from tests.helpers.tools import require_tool
from tests.toolchain.harness import RAMP, halogen, refusal, write

HERE = Path(__file__).parent
RIGHT, WRONG, MISCOMPILED = (HERE / f"{name}.py" for name in ("right", "wrong", "miscompiled"))


def results_of(*arguments, **options):
    done = halogen("check", "--json", *arguments, **options)
    return {(r["library"], r["target"]): r for r in json.loads(done.stdout)["results"]}


def cases_of(result, verdict="right"):
    return [each["case"] for each in result["cases"] if each["verdict"] == verdict]


def blamed(finding):
    return [(each["name"], each["file"], each["line"]) for each in finding["directives"]]


def marked_line(file, mark):
    (line,) = (n for n, s in enumerate(file.read_text().split("\n"), 1) if s.endswith(f"# {mark}"))
    return str(file), line


@pytest.fixture(scope="module")
def right():
    found = results_of(RIGHT, "index=0..9", "-t", "host")
    return {library: result for (library, _), result in found.items()}


@pytest.fixture(scope="module")
def wrong():
    found = results_of(WRONG, "-t", "host", status=1)
    return {library: result for (library, _), result in found.items()}


def test_sizes_come_from_the_schedule(right):
    cases = cases_of(right["tiled"])
    assert len(cases) == len(right["tiled"]["cases"])
    assert cases[0] == "1x1"
    assert {"1x37", "37x1", "41x3", "42x3", "43x3", "5x20", "5x22", "43x22"} <= set(cases)
    assert "43x22, is_bright=False" in cases
    assert "43x22, from (11, -7), cropped from larger inputs, with padded rows" in cases


def test_what_the_user_constrains_is_no_finding(right):
    result = right["constrained"]
    assert result["status"] == "passed"
    assert "17x13x3" in cases_of(result)
    assert "1x1x3" in cases_of(result, "declined")
    assert "too few rows" in result["cases"][0]["message"]


@pytest.mark.parametrize("name", ["threshold", "assorted", "lookup", "harmless_race"])
def test_a_right_generator_passes(right, name):
    assert right[name]["status"] == "passed"
    assert len(cases_of(right[name])) == len(right[name]["cases"]) > 5


def test_an_extern_stage_is_not_run(right):
    assert right["extern"]["status"] == "not run"
    assert "make_noise" in right["extern"]["reason"]


@pytest.mark.parametrize(
    ("name", "kind", "size", "directive", "words"),
    [
        ("rounds_up", "refused", [1, 1], "vectorize", "needs a multiple of 8"),
        ("bounded", "refused", [100, 1], "bound", "twice is needed from 0 to 100"),
        ("reads_more", "refused", [1, 1], "align_bounds", "image is accessed from 0 to 3"),
        ("rare_branch", "refused", [1, 1, 3], "split", "needs at least 2"),
        ("racing_sum", "wrong value", [1, 2], "allow_race_conditions", "total[()] is"),
        ("racing_threads", "wrong value", None, "allow_race_conditions", "keep in step"),
        ("out_of_order", "wrong value", [2], "atomic", "in reverse order"),
        ("false_promise", "crash", [1, 1], "unsafe_promise_clamped", "outside its buffers"),
    ],
)
def test_a_mistake_is_found_and_blamed(wrong, name, kind, size, directive, words):
    finding = wrong[name]["findings"][0]
    assert (wrong[name]["status"], finding["kind"]) == ("failed", kind)
    assert finding["size"] == (size or finding["size"])
    assert blamed(finding) == [(directive, *marked_line(WRONG, name))]
    assert words in finding["message"]


def test_a_race_is_found_as_soon_as_two_steps_can_meet(wrong):
    assert 20 < wrong["racing_threads"]["findings"][0]["size"][0] < 40


def test_rounding_that_changes_most_values_is_told_apart(wrong):
    (finding,) = wrong["unstable"]["findings"]
    assert (finding["kind"], finding["directives"]) == ("unstable", [])


def test_a_miscompilation_is_found():
    names = "-g", "in_tasks", "-g", "one_level", "-g", "spills"
    found = results_of(MISCOMPILED, *names, "-t", "host", status=1)
    (finding,) = found["spills", "host"]["findings"]
    assert (finding["kind"], finding["case"]) == ("stray write", "1x1x3, with padded rows")
    (finding,) = found["in_tasks", "host"]["findings"]
    assert (finding["kind"], finding["size"]) == ("wrong value", [41, 3])
    assert finding["message"].startswith("output[40, 2] is ")
    assert blamed(finding) == [("parallel", *marked_line(MISCOMPILED, "in_tasks"))]
    (finding,) = found["one_level", "host"]["findings"]
    assert (finding["kind"], finding["directives"]) == ("wrong value", [])


def test_a_miscompilation_for_arm_is_found_under_qemu(tmp_path):
    for tool in (*TOOLS["arm-64-linux"], *TOOLS["arm-32-linux"]):
        require_tool(tool)
    report = tmp_path / "new folder" / "check.xml"
    options = "-g", "on_arm", "--size", "9", "--junit", report, "-j", "1"
    printed = halogen("check", MISCOMPILED, *options, status=1).stdout
    assert re.sub(r" in [\d.]+ s", "", printed).splitlines() == [
        "[1/3] passed   on_arm  host          1 right",
        "[2/3] failed   on_arm  arm-64-linux  1 failing",
        "    At 9: a wrong value",
        "      output[0] is 4322, but should be 4321. 9 of 9 values are wrong.",
        "      Arguments: output 9",
        "      No directive is responsible: dropping them does not help.",
        "      A schedule must never cause this, so it is a fault in Halogen. Please report it.",
        "[3/3] failed   on_arm  arm-32-linux  1 failing",
        "    At 9: a wrong value, as above",
        "1 passed, 2 failed",
    ]
    suite = ElementTree.parse(report).find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("skipped")) == ("3", "2", "0")
    assert "output[0] is 4322" in suite.find("testcase[@name='arm-64-linux']/failure").text
    assert suite.find("testcase[@name='host']/failure") is None


def test_qemu_passes_every_kind_of_argument_and_reports_a_crash(tmp_path):
    for tool in TOOLS["arm-32-linux"]:
        require_tool(tool)
    target = "arm-32-linux-user_context-no_runtime"
    options = "-g", "assorted", "-g", "lookup", "-t", target, "--size", "5", "index=10..10"
    found = results_of(RIGHT, *options, status=1, cwd=tmp_path)
    assert cases_of(found["assorted", target]) == ["5"]
    (finding,) = found["lookup", target]["findings"]
    assert (finding["kind"], blamed(finding)[0][0]) == ("crash", "unsafe_promise_clamped")
    assert list(tmp_path.iterdir()) == []


def test_a_target_that_cannot_run_is_not_run(tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    manifest = 'targets = ["arm-64-osx", "arm-32-linux"]\n[[library]]\nfile = "ramp.py"'
    write(tmp_path / "halogen.toml", manifest)
    bare = {"cwd": tmp_path, "env": {"PATH": str(tmp_path)}}
    printed = halogen("check", "--junit", "check.xml", **bare).stdout
    assert "not run  ramp  arm-64-osx    QEMU runs only Linux programs" in printed
    assert "arm-linux-gnueabihf-gcc and qemu-arm are not installed" in printed
    assert printed.endswith("Nothing was checked.\n")
    assert len(ElementTree.parse(tmp_path / "check.xml").findall(".//skipped")) == 2
    assert "--require-all" in refusal("check", "--require-all", **bare)


def test_a_param_is_set_as_a_scalar_is(tmp_path):
    text = RAMP.replace("vectorize(x, 8)", "vectorize(x, self.step, hl.TailStrategy.RoundUp)")
    file = write(tmp_path / "ramp.py", text)
    assert "a multiple of 6" in halogen("check", file, "step=6", "-t", "host", status=1).stdout


def test_a_hang_is_a_finding(tmp_path):
    # The definitions need one point, and the schedule computes fifty million.
    source = """
    import halogen_build as hl

    class Slow(hl.Generator, name="slow"):
        output = hl.Output(hl.Int(32), 1)

        def generate(self):
            x, r, steps = hl.Var("x"), hl.RDom([(0, 2000)]), hl.Func()
            steps[x] = x
            steps[x] = steps[x] * steps[x] / 3 + r.x
            self.output[x] = steps[x]
            steps.compute_root().bound(x, 0, 50_000_000)
    """
    file = write(tmp_path / "slow.py", source)
    found = results_of(file, "-t", "host", "--size", "1", "--seconds", "2", status=1)
    (finding,) = found["slow", "host"]["findings"]
    assert (finding["kind"], blamed(finding)[0][0]) == ("hang", "bound")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["--size", "3x0"], 2, '"3x0" is not a size'),
        (["--size", "3x3x3"], 1, "The size 3x3x3 has too many extents for tiled."),
        (["is_brite=1"], 1, "Did you mean is_bright?"),
        (["image=0..70000"], 1, 'from 0 to 65535, so it cannot be "70000"'),
        (["-P", "width=0"], 1, "right.py:"),
    ],
)
def test_bad_input_is_explained(arguments, status, words):
    done = halogen("check", RIGHT, "-g", "tiled", "-t", "host", *arguments, status=status)
    assert words in done.stderr
    assert "Traceback" not in done.stderr


def test_a_terminal_shows_progress():
    ours, theirs = pty.openpty()
    command = sys.executable, "-m", "halogen_build", "check", RIGHT, "-g", "tiled", "-t", "host"
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([*command, "--size", "3x2"], stdout=theirs, stderr=theirs, env=environment)
    shown = os.read(ours, 1 << 16).decode()
    os.close(ours)
    os.close(theirs)
    assert "tiled, host: case 1 of 1: 3x2" in shown
    assert "\x1b[32mpassed" in shown
