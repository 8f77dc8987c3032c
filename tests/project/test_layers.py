"""Each layer of the compiler imports only from those below it."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[2] / "halogen_build"
LAYERS = [
    *("support", "ir", "algebra", "pipeline", "analysis", "interpret", "lower", "codegen"),
    *("explain", "toolchain", "autoschedule", "frontend", "trial", "tune", "check", "cli"),
]


def upward_imports(source, layer):
    """Imports inside functions and under TYPE_CHECKING count too."""
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    if "frontend" in allowed[:-1]:
        allowed.append("api")  # It gathers the front end's public names.
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
    ours = (name for name in names if name.startswith(f"{PACKAGE.name}."))
    return [name for name in ours if name.split(".")[1] not in allowed]


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_go_downwards(layer):
    files = sorted((PACKAGE / layer).rglob("*.py"))
    found = {file.name: upward_imports(file.read_text("utf-8"), layer) for file in files}
    assert {name: imports for name, imports in found.items() if imports} == {}


@pytest.mark.parametrize(
    "source",
    [
        "import halogen_build.lower.passes",
        "from halogen_build import Func",
        "def late():\n    from halogen_build.cli.main import main",
    ],
)
def test_an_upward_import_is_noticed(source):
    assert upward_imports(source, "ir")
