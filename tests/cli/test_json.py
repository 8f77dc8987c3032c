"""--json prints one object, and nothing else, on standard output."""

import json

from halogen_build.support.target import PLATFORMS, get_host_target
from tests.toolchain.harness import RAMP, halogen, write


def printed(*arguments, **options):
    return json.loads(halogen(*arguments, "--json", **options).stdout)


def test_build_gives_each_cells_outcome_and_cache_counts_it(project):
    chatty = (
        "        print('Generating')\n        assert self.target().bits == 64\nprint('Loading')"
    )
    write(project / "ramp.py", RAMP + chatty)
    options = {"env": {"HALOGEN_CACHE_DIR": str(project / "cache")}}
    targets = "-t", "arm-32-linux", "-t", "arm-64-osx"
    failed, built = printed("build", "ramp.py", *targets, status=1, **options)["cells"]
    assert (failed["status"], failed["target"]) == ("failed", "arm-32-linux")
    assert "ramp.py:12: AssertionError" in failed["messages"]
    assert (built["status"], built["library"]) == ("built", "ramp")
    assert (project / built["folder"] / "ramp.a").exists()
    cache = printed("cache", **options)
    assert cache["folder"] == str(project / "cache") and cache["entries"] == 1
    assert 0 < cache["bytes"] < cache["limit_bytes"]


def test_list(project):
    write(project / "ramp.py", RAMP + "print('Loading')")
    (ramp,) = printed("list", "ramp.py")["generators"]
    assert ramp["name"] == "ramp"
    assert ramp["fields"][0] == {"name": "step", "kind": "param", "description": "int = 1"}


def test_targets():
    targets = printed("targets")
    assert (targets["host"], targets["platforms"]) == (str(get_host_target()), list(PLATFORMS))
    assert "avx2" in targets["features"]["x86"]


def test_tune(project):
    unscheduled = RAMP.replace("self.output.vectorize(x, 8)", "self.output.set_estimate(x, 0, 99)")
    write(project / "ramp.py", unscheduled)
    result = printed("tune", "ramp.py", "--seconds", "0")
    assert "def schedule" in (project / result["schedule"]).read_text()
    assert 0 < result["seconds"] <= result["untuned_seconds"]
