"""halogen new"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

import click

from halogen_build.cli.failures import exits_on_failure
from halogen_build.support.errors import PACKAGE_FOLDER, HalideError

_NEEDED = ("sharpen.py", "main.cpp", "CMakeLists.txt", "halogen.toml", ".github/workflows/ci.yml")
_OPTIONAL = ("README.md", ".gitignore")  # A new repository often has its own.
_TEMPLATES = os.path.join(PACKAGE_FOLDER, "templates")


@click.command("new")
@click.argument("folder")
@click.option("--json", "as_json", is_flag=True, help="Prints the files' names as JSON.")
@exits_on_failure
def command(folder: str, as_json: bool) -> None:
    """Make a small project that builds and runs as it is.

    FOLDER gets a generator, a C++ program that calls it, CMakeLists.txt, halogen.toml and a
    workflow for GitHub Actions. It may exist already, but no file is ever replaced.

    \b
    Example:
      halogen new filters
    """
    import json
    import shlex

    if not folder:
        raise click.UsageError("FOLDER is empty. For the working folder, use a dot.")
    existing = [n for n in (*_NEEDED, *_OPTIONAL) if os.path.lexists(os.path.join(folder, n))]
    if taken := [name for name in existing if name in _NEEDED]:
        message = f"{folder} already has {', '.join(taken)}, so nothing was written."
        raise HalideError(message, hint="Name a new folder.")
    written = [name for name in (*_NEEDED, *_OPTIONAL) if name not in existing]
    project = _project_name(folder)
    _create({os.path.join(folder, name): _render(name, project) for name in written})
    if as_json:
        click.echo(json.dumps({"folder": folder, "written": written, "kept": existing}))
        return
    for verb, names in (("Wrote", written), ("Kept ", existing)):
        for name in names:
            click.echo(f"{verb} {click.format_filename(os.path.join(folder, name))}")
    (steps,) = re.findall(r"```sh\n(.*?)\n```", _render("README.md", project), re.DOTALL)
    path = click.format_filename(os.path.join(os.curdir, folder) if folder[0] == "-" else folder)
    click.echo("\nTo build, run and test it:")
    for line in (f"cd {shlex.quote(path)}", *steps.splitlines()):
        click.echo(f"  {line}")


def _project_name(folder: str) -> str:
    """The folder's, in the characters that CMake takes in a target's name."""
    import unicodedata

    name = unicodedata.normalize("NFKD", os.path.basename(os.path.abspath(folder)))
    words = re.findall(r"[A-Za-z0-9]+", name.encode("ascii", "ignore").decode())
    return "_".join(words) or "filters"


def _render(name: str, project: str) -> str:
    template = os.path.join(_TEMPLATES, f"{os.path.basename(name).lstrip('.')}.in")
    with open(template, encoding="utf-8") as file:
        return file.read().replace("@PROJECT@", project)


def _create(contents: Mapping[str, str]) -> None:
    """Every file or none. One that has appeared meanwhile is an error too."""
    created = []
    for path, text in contents.items():
        try:
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "x", encoding="utf-8", newline="\n") as file:
                created.append(path)
                file.write(text)
        except OSError as error:
            for ours in created:
                os.unlink(ours)
            raise HalideError(f"Cannot write {path}: {error.strerror}.") from None
