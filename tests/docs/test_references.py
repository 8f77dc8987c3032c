"""The manual's links lead somewhere, and the names and options in it exist."""

import re
from functools import reduce
from importlib import import_module

import pytest

import halogen_build as hl
from halogen_build.cli.generator_main import USAGE
from halogen_build.cli.main import _COMMANDS
from tests.docs.pages import PAGES, ROOT, prose_of, samples_of

OTHERS = [ROOT / "CHANGELOG.md", *ROOT.glob("[!.]*/README.md"), *ROOT.glob("examples/*/README.md")]
TEXTS = {path: path.read_text("utf-8") for path in (*PAGES.values(), *OTHERS)}
every_page = pytest.mark.parametrize("page", sorted(TEXTS), ids=lambda p: str(p.relative_to(ROOT)))

OPTION = re.compile(r"(?<![\w-])--?[A-Za-z][a-z-]*(?![\w-])")
SECTIONS = {
    "build": ("cli.md", "halogen build"),
    "run": ("run.md", "Running a generator on files"),
    "check": ("check.md", "Checking a pipeline"),
    "bench": ("profiling.md", "halogen bench"),
    "explain": ("explain.md", "Explaining a pipeline"),
    "tune": ("autoscheduler.md", "halogen tune"),
}


def links_of(page):
    links = re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", prose_of(TEXTS[page])))
    parts = (link.partition("#") for link in links if not link.startswith("https://"))
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def section(name, heading):
    return re.split(r"\n##+ ", TEXTS[PAGES[name]].partition(f"# {heading}\n")[2])[0]


def first_column(text):
    return " ".join(re.findall(r"^\|([^|]*)\|", text, re.MULTILINE))


def options_of(name):
    """The spellings of each."""
    command = import_module(f"halogen_build.cli.{name.replace('-', '_')}").command
    return [{*each.opts} for each in command.params if each.param_type_name == "option"]


@every_page
def test_links(page):
    for path, anchor in links_of(page):
        assert path.exists()
        assert not anchor or anchor in anchors_of(path), f"{path.name} has no #{anchor}"


def test_the_readme_links_every_page():
    readme = PAGES["README.md"]
    assert set(TEXTS) - {path for path, _ in links_of(readme)} == {readme}


@every_page
def test_python_names(page):
    for name in set(re.findall(r"\bhl\.([A-Za-z_][\w.]*\w|\w)", TEXTS[page])):
        reduce(getattr, name.split("."), hl)


@every_page
def test_commands_and_scripts(page):
    for name, rest in re.findall(r"(?:`|^)halogen ([a-z-]+)([^`\n]*)", TEXTS[page], re.MULTILINE):
        assert name in _COMMANDS
        known = OPTION.findall(USAGE) if name == "generate" else set().union(*options_of(name))
        assert set(OPTION.findall(rest)) <= set(known), f"halogen {name}{rest}"
    for script in re.findall(r"\bscripts/[\w.]+\w", TEXTS[page]):
        assert (ROOT / script).exists()
    for extra in re.findall(r"pip install \S*\[(\w+)\]", TEXTS[page]):
        assert f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text()


def test_the_table_of_commands_is_whole():
    table = first_column(section("cli.md", "The command line"))
    assert sorted(re.findall(r"`halogen ([a-z-]+)", table)) == sorted(_COMMANDS)


@pytest.mark.parametrize("name", SECTIONS)
def test_the_table_of_options_is_whole(name):
    listed, options = set(OPTION.findall(first_column(section(*SECTIONS[name])))), options_of(name)
    assert listed <= set().union(*options)
    listed.add("--json")  # cli.md has a table of its own for it.
    assert [each for each in options if not each & listed] == []


def test_cmake_keywords():
    source = (ROOT / "cmake/HalogenFunctions.cmake").read_text()
    bodies = dict(re.findall(r"^function\((add_\w+)(.*?)^endfunction", source, re.DOTALL | re.M))
    samples = (sample for text in TEXTS.values() for sample in samples_of(text))
    synopses = [text for kind, text in samples if kind == "cmake synopsis"]
    assert sorted(text.partition("(")[0] for text in synopses) == sorted(bodies)
    for synopsis in synopses:
        name, _, arguments = synopsis.partition("(")
        text = arguments.split(maxsplit=1)[1] + first_column(section("cmake.md", name))
        keywords = set(re.findall(r"\b[A-Z_]{2,}\b", text)) - {"FILE", "KEYWORD", "VALUE"}
        assert keywords <= set(re.findall(r"\w+", bodies[name]))
