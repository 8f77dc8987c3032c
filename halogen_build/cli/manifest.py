"""Reads halogen.toml, where a project lists its libraries and targets."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from halogen_build.cli.cells import Cell
from halogen_build.cli.plan import DEFAULT_KINDS, DEFAULT_OUTPUT, checked_target
from halogen_build.support.errors import HalideError, suggest_spelling
from halogen_build.support.target import parse_targets
from halogen_build.toolchain.c_names import require_c_name
from halogen_build.toolchain.kinds import parse_kinds

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_TEXT, _TEXTS = "a string that is not empty", "a list of strings"
_TABLE, _TABLES = "a table", "[[library]] tables"
_FORMS = {
    _TEXTS: 'Write it as {key} = ["first", "second"].',
    _TABLE: "Write it as {key} = {{ radius = 2 }}.",
    _TABLES: "Begin each with the line [[library]], in double brackets.",
}
_SHARED_KEYS = {"targets": _TEXTS, "emit": _TEXTS}
_PROJECT_KEYS = {**_SHARED_KEYS, "output": _TEXT, "library": _TABLES}
_LIBRARY_KEYS = {**_SHARED_KEYS, "file": _TEXT, "generator": _TEXT, "name": _TEXT, "params": _TABLE}


def read_manifest(path: str, chosen_targets: Sequence[str]) -> list[Cell]:
    """Chosen targets replace the project's. A library that lists its own keeps to those."""
    project = _parse(path)
    place = path
    try:
        _check_keys(project, _PROJECT_KEYS)
        if "library" not in project:
            raise HalideError("There is nothing to build.", hint='Add [[library]] and file = "…".')
        listed = _targets(project) or ["host"]
        if "emit" in project:
            parse_kinds(",".join(project["emit"]))
        cells = []
        for number, library in enumerate(project["library"], 1):
            place = f"{path}, library {number}"
            _check_keys(library, _LIBRARY_KEYS)
            targets = chosen_targets or listed
            if own := _targets(library):
                allowed = list(map(parse_targets, own))
                targets = [t for t in chosen_targets or own if parse_targets(t) in allowed]
            cells += _cells({**project, **library}, targets, os.path.dirname(path))
    except HalideError as error:
        raise HalideError(f"{place}: {error.message}", hint=error.hint) from None
    return cells


def _parse(path: str) -> dict[str, Any]:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return tomllib.loads(text := file.read())
    except OSError as error:
        hint = "Name a generator file, such as blur.py, or write a halogen.toml."
        raise HalideError(f"Cannot read {path}: {error.strerror}.", hint=hint) from None
    except UnicodeDecodeError:
        raise HalideError(f"{path} is not UTF-8, as TOML must be.") from None
    except RecursionError:
        raise HalideError(f"{path} is nested too deeply to read.") from None
    except ValueError as error:  # A TOMLDecodeError, or a number with thousands of digits.
        place = re.search(r"at line (\d+)", str(error))
        # repr shows a character that looks like a space and is not one.
        hint = "The line is " + repr(text.split("\n")[int(place[1]) - 1]) if place else ""
        raise HalideError(f"{path} is not valid TOML: {error}.", hint=hint) from None


def _check_keys(table: Mapping[str, Any], expected: Mapping[str, str]) -> None:
    for key, value in table.items():
        if key not in expected:
            if key in _PROJECT_KEYS:
                advice = "Put it above the first [[library]]."
            elif key in _LIBRARY_KEYS:
                advice = "Put it under a [[library]]."
            else:
                advice = suggest_spelling(key, expected)
            hint = f"{advice} The keys are {', '.join(expected)}."
            raise HalideError(f'"{key}" is not a key here.', hint=hint.strip())
        items = {type(item) for item in value} if isinstance(value, list) else None
        fits = {
            _TEXT: isinstance(value, str) and value != "" and "\0" not in value,
            _TEXTS: items == {str},
            _TABLE: isinstance(value, dict),
            _TABLES: items == {dict},
        }
        if not fits[expected[key]]:
            hint = _FORMS.get(expected[key], "").format(key=key)
            raise HalideError(f"{key} must be {expected[key]}, not {value!r}.", hint=hint)


def _targets(table: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(map(checked_target, table.get("targets", []))))


def _cells(settings: Mapping[str, Any], targets: Sequence[str], folder: str) -> list[Cell]:
    if "file" not in settings:
        raise HalideError("file is missing.", hint="It names the generator's Python file.")
    file = os.path.join(folder, settings["file"])
    generator = settings.get("generator", os.path.splitext(os.path.basename(file))[0])
    function = settings.get("name", generator)
    for target in targets:
        require_c_name(function, parse_targets(target)[-1])
    params = dict(_flatten(settings.get("params", {})))
    kinds = parse_kinds(",".join(settings["emit"])) if "emit" in settings else DEFAULT_KINDS
    output = os.path.join(folder, settings.get("output", DEFAULT_OUTPUT))
    return [Cell(file, generator, function, params, target, kinds, output) for target in targets]


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Params as the command line spells them. To TOML, `input.type` is a table in a table."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            items = value if isinstance(value, list) else [value]
            words = (str(item).lower() if isinstance(item, bool) else str(item) for item in items)
            yield prefix + key, ",".join(words)
