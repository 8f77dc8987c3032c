"""Module: compiled functions on their way to files."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.keywords import also_spelt
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.snapshot import snapshot
from halogen_build.support.errors import user_error
from halogen_build.support.numbered_enum import NumberedEnum
from halogen_build.support.target import Target
from halogen_build.toolchain.kinds import OutputFileType as Kind

if TYPE_CHECKING:
    from halogen_build.frontend.pipeline import AutoSchedulerResults

Path: TypeAlias = "str | os.PathLike[str]"


class LinkageType(NumberedEnum):
    """Every external function comes with NAME_argv and NAME_metadata."""

    External = 0
    ExternalPlusMetadata = 1
    ExternalPlusArgv = 2
    Internal = 3


class StmtOutputFormat(NumberedEnum):
    Text = 0
    HTML = 1


def _checked_paths(outputs: Mapping[Kind, Path]) -> dict[Kind, str]:
    if not isinstance(outputs, Mapping) or not all(isinstance(kind, Kind) for kind in outputs):
        raise WrongTypeError(
            f"Expected a path for each kind of output, but got {outputs!r}.",
            'Write it as {hl.OutputFileType.object: "f.o"}.',
        )
    return {kind: os.fspath(path) for kind, path in outputs.items()}


def write_library(
    variants: Sequence[tuple[Program, Target, str]], outputs: Mapping[Kind, Path]
) -> None:
    """Each variant is a program, its target and the label of its files."""
    from halogen_build.toolchain.files import write_files
    from halogen_build.toolchain.outputs import Variant, library_files

    write_files(
        library_files([Variant(*each) for each in variants], _checked_paths(outputs)).contents
    )


@also_spelt(outputs="filename")
def compile_standalone_runtime(
    filename: Path | Mapping[Kind, Path], target: Target
) -> dict[Kind, str] | None:
    """Writes the runtime for libraries built with no_runtime. A lone file name gets an object."""
    from halogen_build.toolchain.files import write_files
    from halogen_build.toolchain.outputs import runtime_files

    paths = _checked_paths(filename if isinstance(filename, Mapping) else {Kind.object: filename})
    files = runtime_files([target], paths)
    write_files(files)
    written = {kind: path for kind, path in paths.items() if path in files}
    return written if isinstance(filename, Mapping) else None


class Module:
    """What compile_to_module and link_modules return."""

    def __init__(self, name: str, target: Target, programs: Sequence[Program] = ()) -> None:
        self._name = name
        self._target = Target(target)
        self._programs = list(programs)
        self._buffers = [image.value for program in programs for image in program.constants]
        self._submodules: list[Module] = []
        self._new_names: dict[str, str] = {}
        self._results: AutoSchedulerResults | None = None

    def name(self) -> str:
        return self._name

    def target(self) -> Target:
        return Target(self._target)

    def buffers(self) -> list[Buffer]:
        """The Buffers that the functions embed, and any that have been appended."""
        return list(self._buffers)

    def submodules(self) -> list[Module]:
        return list(self._submodules)

    @also_spelt(buffer="item", module="item")
    def append(self, item: Buffer | Module) -> None:
        if isinstance(item, Module):
            self._submodules.append(item)
        else:
            self._buffers.append(item)

    def resolve_submodules(self) -> Module:
        """The same Module, with each submodule turned into a Buffer of its machine code."""
        resolved = Module(self._name, self._target, self._programs)
        resolved._buffers = self._buffers + [m.compile_to_buffer() for m in self._submodules]
        resolved._new_names = dict(self._new_names)
        return resolved

    def remap_metadata_name(self, old: str, new: str) -> None:
        """Gives an argument another name in the header and the metadata."""
        self._new_names[old] = new

    def get_metadata_name_map(self) -> dict[str, str]:
        return dict(self._new_names)

    def set_auto_scheduler_results(self, results: AutoSchedulerResults) -> None:
        self._results = results

    def get_auto_scheduler_results(self) -> AutoSchedulerResults | None:
        return self._results

    def _renamed_programs(self) -> list[Program]:
        if not self._programs:
            raise user_error(f"The Module {self._name} has no functions to compile.")
        programs = list(map(snapshot, self._programs))
        for argument in (each for program in programs for each in program.arguments):
            argument.name = self._new_names.get(argument.name, argument.name)
        return programs

    def compile_to_buffer(self) -> Buffer:
        """The bytes of the object file, without the runtime."""
        from halogen_build.toolchain.linked import linked_code

        code = linked_code(self._renamed_programs(), self._target, [Kind.object])
        return Buffer(bytearray(code[Kind.object]), self._name)

    def compile(self, outputs: Mapping[Kind, Path]) -> None:
        from halogen_build.toolchain.files import write_files
        from halogen_build.toolchain.linked import linked_files

        programs = self._renamed_programs()
        if len(programs) == 1:
            write_library([(programs[0], self._target, "")], outputs)
        else:
            write_files(linked_files(programs, self._target, _checked_paths(outputs)))

    def __repr__(self) -> str:
        return f"<halide.Module '{self._name}'>"


def link_modules(name: str, modules: Sequence[Module]) -> Module:
    """One Module with the functions of all, which must share a target."""
    if len({module.target() for module in modules}) != 1:
        raise user_error("link_modules needs one or more Modules that all have the same target.")
    programs = [program for module in modules for program in module._renamed_programs()]
    names = [program.name for program in programs]
    if repeated := [each for each in names if names.count(each) > 1]:
        raise user_error(f"Two of the Modules have a function named {repeated[0]}.")
    return Module(name, modules[0].target(), programs)
