"""Mistakes on the command line and in halogen.toml. cmake/test_refusals.py has CMake's."""

import pytest

from tests.mistakes.user import assert_says, refusal

WRONG_USAGE = {
    "biuld blur.py": ["Did you mean build?"],
    "compile blur.py": ["The commands are ", "build, "],
    "blur.py": ["Did you mean `halogen build blur.py`?"],
    "build blur.py radius=2": ["Did you mean -P radius=2?"],
    "build blur.py target=host": ["Did you mean -t host?"],
    "build blur.py --taget host": ["--target"],
    "build blur.py -j 0": ["x>=1"],
    "build blur.py -P radius": ['Expected key=value, not "radius".'],
    "explain blur.py -P radius": ["Write it as radius=2."],
    "run blur.py photo.png": ["Write it as image=photo.png."],
    "generate blur.py -o out target=host radius": ["Write it as radius=2."],
    "check blur.py --seconds nan": ["nan is not a number of seconds"],
    "cache clean": ["Did you mean clear?"],
    "list": ["FILE"],
    "generate blur.py target=host": ["-o DIR is missing", "Example:"],
    "generate blur.py -o out": ["target=TARGET is missing", "add target=host"],
    "generate blur.py -o out target=host -x": ["The option -x is not recognized", "Example:"],
    "generate blur.py -o out target=host -s Adams2019": ["Add autoscheduler=Adams2019."],
}

WRONG_REQUESTS = {
    "build": ["Cannot read halogen.toml", "a generator file, such as blur.py"],
    "build blur": ["There is no file blur.", "Did you mean blur.py?"],
    "list .": ["is a folder", "Python file"],
    "build blur.py -g Blur": ['no generator named "Blur"', "Did you mean blur?"],
    "tune blur.py -g blurr": ["Did you mean blur?"],
    "build blur.py -t aarch64-linux": ["Did you mean arm-64-linux?"],
    "build blur.py -t avx2": ["Did you mean host-avx2?"],
    "build blur.py -t host-metal": ["does not support the target feature metal", "halogen targets"],
    "build blur.py -P radus=2": ["blur has no param named radus", "Did you mean radius?"],
    "build blur.py -P radius=2.5": ["radius is an integer, so it cannot be '2.5'"],
    "build blur.py -P gain=2": ["gain is an input, given when it runs"],
    "build blur.py -P target=host": ["Use -t host."],
    "build blur.py -P image.type=uint16": ["blur.py:7: ", "Declare it as None"],
    "build blur.py -P autoscheduler=halogen": ["Did you mean Halogen?"],
    "build blur.py --autoschedule": ["needs an estimate", "self.output.set_estimates("],
    "explain blur.py --autoschedule autoscheduler=none": ["contradict each other"],
    "build blur.py -e objet": ["Did you mean object?"],
    "build blur.py -e asm": ["Did you mean assembly?"],
    "build blur.py -e so": ["link that into a shared library"],
    "build blur.py -e c_source": ["does not write c_source", "The kinds are"],
    "build blur.py -e pytorch_wrapper": ["does not write pytorch_wrapper"],
    "build blur.py -e h -o blur.py": ["Cannot write", "Not a directory"],
}

MANIFEST = """
targets = ["host", "arm-64-osx"]
output = "build"

[[library]]
file = "blur.py"

[[library]]
file = "blur.py"
name = "wide"
params = { radius = 10 }
targets = ["host"]
"""

MANIFEST_EDITS = [
    ("output =", "outputs =", 'halogen.toml: "outputs" is not a key here.', "mean output?"),
    ("params =", "parameters =", "library 2: ", "Did you mean params?"),
    ('name = "wide"', 'output = "out"', "Put it above the first [[library]]."),
    ('output = "build"', 'file = "blur.py"', "Put it under a [[library]]."),
    ('["host"]', '"host"', "library 2: targets must be a list", 'targets = ["first"'),
    ("{ radius = 10 }", '["radius=10"]', "params = { radius = 2 }"),
    (MANIFEST, '[library]\nfile = "blur.py"', "in double brackets"),
    ("arm-64-osx", "arm64-macos", "Did you mean arm-64-osx?"),
    ('name = "wide"', "", "Two libraries for host would have files named blur"),
    ('"wide"', '"../wide"', "cannot be the name of a C function"),
    ('file = "blur.py"\nname', "name", "library 2: file is missing"),
    ("{ radius = 10 }", "{ radius = 10", "is not valid TOML", "line 11"),
    ("name = ", "name =\N{NO-BREAK SPACE}", "is not valid TOML", "name =\\xa0"),
    (MANIFEST, "", "There is nothing to build", "[[library]]"),
]


@pytest.mark.parametrize("line", WRONG_USAGE)
def test_wrong_usage_has_status_2(line):
    assert_says(refusal(*line.split(), status=2), WRONG_USAGE[line])


@pytest.mark.parametrize("line", WRONG_REQUESTS)
def test_a_wrong_request_has_status_1(line):
    assert_says(refusal(*line.split()), WRONG_REQUESTS[line])


@pytest.mark.parametrize("command", ["build", "run", "explain", "tune"])
def test_a_generator_that_exits_has_failed(command, project):
    source = (project / "blur.py").read_text()
    exiting = source.replace(
        "def generate(self):", "def generate(self):\n        raise SystemExit(0)"
    )
    (project / "exits.py").write_text(exiting)
    assert_says(refusal(command, "exits.py"), ["exits.py:", "The generator called sys.exit(0)."])


@pytest.mark.parametrize("edit", MANIFEST_EDITS, ids=[edit[-1] for edit in MANIFEST_EDITS])
def test_in_the_manifest(edit, project):
    old, new, *phrases = edit
    (project / "halogen.toml").write_text(MANIFEST.replace(old, new))
    assert_says(refusal("build"), phrases)
