"""Finds generators and runs them, for every command line."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from halogen_build.cli.failures import UsageError
from halogen_build.frontend.generator_file import build_program, defined_in, load_generators
from halogen_build.support.errors import HalideError, suggest_spelling
from halogen_build.support.target import parse_targets
from halogen_build.toolchain.outputs import Variant, require_one_interface

if TYPE_CHECKING:
    from halogen_build.frontend.generator import Generator

# The files being run for their generators. A call of hl.main() in one of them does nothing.
files_being_loaded: list[str] = []


@contextmanager
def exit_as_failure() -> Iterator[None]:
    """A generator that calls sys.exit has failed, whatever the status."""
    try:
        yield
    except SystemExit as exit:
        error = HalideError(f"The generator called sys.exit({exit.code!r}).")
        raise error.with_traceback(exit.__traceback__) from None


@cache
def generators_in(path: str) -> dict[str, type[Generator]]:
    if not os.path.isfile(path):
        raise _no_file(path)
    files_being_loaded.append(path)
    try:
        with exit_as_failure():
            generators = load_generators(path)
    finally:
        files_being_loaded.pop()
    if not generators:
        raise _no_generators(path)
    return generators


def _no_file(path: str) -> HalideError:
    import glob

    if os.path.isdir(path):
        return HalideError(f"{path} is a folder.", hint="Name a generator's Python file.")
    folder, name = os.path.split(path)
    neighbours = sorted(glob.glob("*.py", root_dir=folder or None))
    return HalideError(f"There is no file {path}.", hint=suggest_spelling(name, neighbours))


def _no_generators(path: str) -> HalideError:
    from halogen_build.frontend.generator import Generator

    for nameless in Generator.__subclasses__():
        if nameless._location and nameless._location.file == os.path.abspath(path):
            name = nameless.__name__
            return HalideError(
                f"{name} has no name, so it is only a base for other generators.",
                nameless._location,
                f'Write `class {name}(hl.Generator, name="{name.lower()}")`.',
            )
    return HalideError(
        f"{path} has no generators.",
        hint="A generator is a subclass of hl.Generator or a class marked @hl.generator,"
        " after `import halogen_build as hl`.",
    )


def choose_generator(path: str, name: str | None) -> tuple[str, type[Generator]]:
    """The one that -g names, or the only one that the file defines."""
    generators = generators_in(path)
    if name is None:
        name, *others = defined_in(path, generators)
        if others:
            raise HalideError(f"Choose a generator with -g: {', '.join([name, *others])}.")
    require_known(name, generators)
    return name, generators[name]


def require_known(name: str, names: Iterable[str], what: str = "generator") -> None:
    if name not in (known := list(names)):
        choices = f"The choices are {', '.join(known)}." if known else "None is defined."
        hint = f"{suggest_spelling(name, known)} {choices}".strip()
        raise HalideError(f'There is no {what} named "{name}".', hint=hint)


def split_assignments(words: Iterable[str], example: str = "radius=2") -> list[tuple[str, str]]:
    pairs = []
    for word in words:
        key, has_value, value = word.partition("=")
        if not key.strip() or not has_value:
            raise UsageError(f'Expected key=value, not "{word}".', hint=f"Write it as {example}.")
        pairs.append((key.strip(), value))
    return pairs


def run_generator(
    generator: type[Generator], target_list: str, params: Mapping[str, str], function_name: str
) -> list[Variant]:
    """Runs it once for each target, since its schedule may depend on the target."""
    targets = parse_targets(target_list)
    require_one_interface(targets)
    with exit_as_failure():
        return [
            Variant(build_program(generator, target, params, function_name), target, text.strip())
            for target, text in zip(targets, target_list.split(","), strict=True)
        ]
