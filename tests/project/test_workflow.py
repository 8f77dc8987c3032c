"""The GitHub Actions workflow that spreads a matrix over machines."""

import json
import re
import sys

from tests.cmake.projects import ROOT, run
from tests.helpers.tools import require_tool

WORKFLOW = ROOT / ".github" / "workflows" / "libraries.yml"


def test_actionlint_finds_nothing():
    assert run(require_tool("actionlint"), WORKFLOW) == ""


def test_a_cell_of_its_matrix_builds(tmp_path):
    text = WORKFLOW.read_text()
    manifest = ROOT / re.search(r"MANIFEST: (\S+)", text)[1]
    halogen = sys.executable, "-m", "halogen_build"
    cells = json.loads(run(*halogen, "matrix", manifest))["include"]
    assert set(re.findall(r"\{\{ matrix\.(\w+)", text)) <= cells[0].keys()

    library, target = cells[0]["library"], cells[0]["target"]
    run(*halogen, "build", manifest, "-g", library, "-t", target, "-o", tmp_path)
    assert list(tmp_path.rglob("*.a")) == [tmp_path / target / f"{library}.a"]
