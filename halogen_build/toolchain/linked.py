"""Makes the files that hold several pipelines at once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from halogen_build.codegen.entry_names import entry_points, linker_symbols
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import user_error
from halogen_build.support.target import Target, TargetFeature
from halogen_build.toolchain.archive import Member, archive
from halogen_build.toolchain.c_names import require_c_name
from halogen_build.toolchain.compile import LLVM_KINDS, Compilation, Compiled, compile_object
from halogen_build.toolchain.header import flat_name
from halogen_build.toolchain.installed import runtime_member
from halogen_build.toolchain.kinds import OutputFileType as Kind
from halogen_build.toolchain.kinds import file_suffix, require_supported_kinds
from halogen_build.toolchain.outputs import Variant, library_files, object_with_runtime

_CONCATENATED = (Kind.c_header, Kind.stmt, Kind.conceptual_stmt)
_KINDS = (Kind.static_library, *LLVM_KINDS, *_CONCATENATED)


def linked_files(
    programs: Sequence[Program], target: Target, paths: Mapping[Kind, str]
) -> dict[str, bytes]:
    """The contents, by path."""
    require_supported_kinds(paths)
    if others := [kind.name for kind in paths if kind not in _KINDS]:
        raise user_error(
            f"A Module that links several functions has no single {others[0]}.",
            f"It can be written as {', '.join(kind.name for kind in _KINDS)}.",
        )
    has_runtime = not target.has_feature(TargetFeature.NoRuntime)
    code = linked_code(programs, target, [kind for kind in paths if kind in LLVM_KINDS])
    files = {paths[kind]: data for kind, data in code.items()}
    if Kind.object in paths and has_runtime:
        files |= object_with_runtime(paths[Kind.object], code[Kind.object], target)
    if Kind.static_library in paths:
        members = [_member(program, target) for program in programs]
        members += [runtime_member(target)] if has_runtime else []
        files[paths[Kind.static_library]] = archive(members, target)
    for kind, path in paths.items():
        if kind in _CONCATENATED:
            parts = (library_files([Variant(each, target)], {kind: path}) for each in programs)
            files[path] = b"\n".join(part.contents[path] for part in parts)
    return files


def linked_code(programs: Sequence[Program], target: Target, kinds: Sequence[Kind]) -> Compiled:
    """The pipelines as one LLVM module, without the runtime."""

    def make(missing: list[Kind]) -> Compiled:
        from halogen_build.toolchain.llvm import run_llvm

        texts = []
        for program in programs:
            require_c_name(program.name, target)
            made = Compilation.of_program(program, target, [Kind.llvm_assembly]).finish()
            texts.append(made[Kind.llvm_assembly].decode())
        return run_llvm(texts[0], target, missing, linked_in=texts[1:])

    return Compilation(("linked", list(programs), target), kinds, make).finish()


def _member(program: Program, target: Target) -> Member:
    require_c_name(program.name, target)
    name = flat_name(program) + file_suffix(Kind.object, target)
    symbols = linker_symbols(entry_points(program, target), target)
    return Member(name, compile_object(program, target), symbols)
