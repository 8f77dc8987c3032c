"""What a command line needs of generators: find them, describe them and run them."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import NamedTuple

from halogen_build.frontend.generator import Generator, create_generator, definitions
from halogen_build.frontend.generator_context import GeneratorContext
from halogen_build.frontend.generator_fields import GeneratorParam, Port, declared_fields
from halogen_build.frontend.generator_imports import Folder
from halogen_build.frontend.generator_run import GeneratorRun
from halogen_build.frontend.generator_values import value_text
from halogen_build.frontend.naming import naming_scope
from halogen_build.frontend.programs import Interface
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target


class FieldSummary(NamedTuple):
    name: str
    kind: str  # "param", "input" or "output"
    description: str  # Such as "int = 256", "float32 buffer, 2 dimensions" or "float32 scalar".


_folders: dict[type[Generator], Folder] = {}


def load_generators(path: str | os.PathLike[str]) -> dict[str, type[Generator]]:
    """Runs a Python file, and returns by name the generators that it defines or imports."""
    path = os.path.abspath(path)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        raise HalideError(f"Cannot read {path}: {error.strerror}.") from None
    if b"\0" in source:
        raise HalideError(f"{os.path.basename(path)} has a null byte.", hint="Save it as UTF-8.")
    # A new one each time, so that loading a file again runs its siblings again.
    folder = Folder(os.path.dirname(os.path.realpath(path)))
    folder.activate()
    module = ModuleType(f"_generator_file_{len(sys.modules)}_{len(definitions)}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    first = len(definitions)
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    imported = [
        v for v in vars(module).values() if isinstance(v, type) and v in definitions[:first]
    ]
    found = _by_name([*imported, *definitions[first:]], module.__name__)
    _folders.update(dict.fromkeys(found.values(), folder))
    return found


def defined_in(
    path: str | os.PathLike[str], generators: Mapping[str, type[Generator]]
) -> dict[str, type[Generator]]:
    """Those that the file defines itself, or all of them if it only gathers those of others."""
    path = os.path.abspath(path)
    own = {n: g for n, g in generators.items() if g._location and g._location.file == path}
    return own or dict(generators)


def registered_generators() -> dict[str, type[Generator]]:
    """Every generator defined so far in this process: what hl.main() chooses from."""
    return _by_name(definitions, "__main__")


def _by_name(generators: Iterable[type[Generator]], module: str) -> dict[str, type[Generator]]:
    """A later generator hides an earlier one of its name, unless the module defines both."""
    found: dict[str, type[Generator]] = {}
    for generator in generators:
        name = generator._registered_name
        earlier = found.get(name)
        if earlier and earlier.__module__ == generator.__module__ == module:
            message = f"The generator name {name} is already in use, at {earlier._location}."
            raise HalideError(message, generator._location)
        found[name] = generator
    return found


def describe_fields(generator: type[Generator]) -> list[FieldSummary]:
    """The params, inputs and outputs that the class declares. It runs none of the user's code."""
    summaries = []
    for name, field in declared_fields(generator).items():
        presets = [
            f"{key}={value_text(value)}"
            for key, value in generator._presets.items()
            if key.partition(".")[0] == name
        ]
        note = f" (this alias sets {', '.join(presets)})" if presets else ""
        summaries.append(FieldSummary(name, field.kind, field.describe() + note))
    return summaries


def accepts_param(generator: type[Generator], key: str) -> bool:
    """Whether key=value can mean something to this generator."""
    name, dot, part = key.partition(".")
    field = declared_fields(generator).get(name)
    if name == "autoscheduler":
        return True
    if not dot:
        return isinstance(field, GeneratorParam)
    may_be_added = field is None and generator.configure is not Generator.configure
    return part in ("type", "dim") and (isinstance(field, Port) or may_be_added)


def start_run(
    generator: type[Generator], target: Target, params: Mapping[str, str]
) -> GeneratorRun:
    if folder := _folders.get(generator):
        folder.activate()
    return create_generator(generator, GeneratorContext(target), params)._generator_run


def build_program(
    generator: type[Generator], target: Target, params: Mapping[str, str], function_name: str
) -> Program:
    """Runs the generator. `params` holds the command line's key=value pairs but for the target:
    `input.type`, `input.dim`, `autoscheduler` and `autoscheduler.KEY` are among them.

    An exception of the user's own code passes through unchanged.
    """
    with naming_scope():
        run = start_run(generator, target, params)
        outputs = [func.function for func in run.pipeline().outputs()]
        interface = Interface(outputs, run.requirements)
    inputs = [each.ir for each in run.inputs()]
    for used in interface.inputs:
        if used not in inputs:
            raise HalideError(
                f"{run.name} uses {used.name}, which is not one of its inputs.",
                used.location,
                "Declare it in the class with hl.Input, or add it in configure with add_input.",
            )
    program = interface.program(function_name, inputs, target)
    program.schedule_source = run.schedule_source
    return program
