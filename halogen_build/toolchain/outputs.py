"""Makes the files of one library, for one target or for several that it picks from at run time.

paths = default_paths("out/blur", parse_kinds("static_library,h"), target)
write_files(library_files([Variant(program, target)], paths).contents)
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from halogen_build.codegen.entry_names import EntryPoints, entry_points, linker_symbols
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import user_error
from halogen_build.support.target import Target, TargetFeature, TargetOS
from halogen_build.toolchain import header
from halogen_build.toolchain.archive import Member, archive
from halogen_build.toolchain.c_names import require_c_name, require_no_call_of_itself
from halogen_build.toolchain.compile import LLVM_KINDS, Compilation, Compiled, load_compiler
from halogen_build.toolchain.installed import read_installed, runtime_member
from halogen_build.toolchain.kinds import OutputFileType as Kind
from halogen_build.toolchain.kinds import file_suffix, require_supported_kinds

# What each kind that shows one target's code is made from. Our statements are already free of the
# closures and launches that Halide's "conceptual" ones leave out.
_MADE_FROM = {
    **{kind: kind for kind in (*LLVM_KINDS, Kind.device_code)},
    **dict.fromkeys((Kind.stmt, Kind.conceptual_stmt), Kind.stmt),
}
_PAGES = (Kind.stmt_html, Kind.conceptual_stmt_html)

# These decide how a library is called and linked, so all of its targets must agree on them.
_INTERFACE_FEATURES = (
    TargetFeature.UserContext,
    TargetFeature.CPlusPlusMangling,
    TargetFeature.NoRuntime,
)

_ELF_SYSTEMS = (TargetOS.Linux, TargetOS.Android)


class Variant(NamedTuple):
    """A pipeline as it was made for one target."""

    program: Program
    target: Target
    spelling: str = ""  # The target as the user typed it, for the names of files.


class LibraryFiles(NamedTuple):
    contents: dict[str, bytes]  # By path.
    was_cached: bool  # No code had to be compiled.


def library_files(
    variants: Sequence[Variant], paths: Mapping[Kind, str], header_stands_alone: bool = True
) -> LibraryFiles:
    """The variants are in order of preference.

    With several, each has a file of the kinds that show its code: out/f.s gives out/f-TARGET.s.
    """
    require_supported_kinds(paths)
    require_one_interface([variant.target for variant in variants])
    _require_same_arguments(variants)
    _warn_of_unreachable_targets([variant.target for variant in variants])
    program, target, _ = variants[-1]
    if any(_MADE_FROM.get(kind) is not Kind.stmt and kind not in _PAGES for kind in paths):
        require_c_name(program.name, target)
    compilations = _compilations(variants, paths)
    if any(kind is not Kind.stmt for each in compilations for kind in each.missing):
        require_no_call_of_itself(program)
    compiled = _finish(compilations)
    if has_pages := any(kind in paths for kind in _PAGES):
        for variant, made in zip(variants, compiled, strict=True):
            made |= dict.fromkeys(_PAGES, _page(variant))
    if Kind.schedule in paths:
        for variant, made in zip(variants, compiled, strict=True):
            made[Kind.schedule] = _schedule_file(variant.program)

    files = {}
    for kind, path in paths.items():
        if kind in (*_MADE_FROM, *_PAGES, Kind.schedule):
            for variant, made in zip(variants, compiled, strict=True):
                label = f"-{variant.spelling or variant.target}" if len(variants) > 1 else ""
                files[_labelled(path, label, kind, target)] = made[_MADE_FROM.get(kind, kind)]
        elif kind is not Kind.static_library:
            files[path] = _source_file(kind, variants, header_stands_alone).encode()
    if Kind.static_library in paths or Kind.object in paths:
        files |= _linkable_files(variants, compiled, paths)
    return LibraryFiles(files, not (has_pages or any(each.missing for each in compilations)))


def runtime_files(targets: Sequence[Target], paths: Mapping[Kind, str]) -> dict[str, bytes]:
    """The runtime alone, for libraries built with no_runtime. It is an object or a library."""
    _require_one_platform(targets)
    runtime = runtime_member(*targets)
    contents = {Kind.object: runtime.data, Kind.static_library: archive([runtime], targets[0])}
    if not contents.keys() & paths.keys():
        raise user_error("The runtime can be written only as an object or a static_library.")
    return {path: contents[kind] for kind, path in paths.items() if kind in contents}


def _require_one_platform(targets: Sequence[Target]) -> None:
    for target in targets:
        target.require_supported()
        if target.platform != targets[0].platform:
            raise user_error(
                f"One library cannot serve both {targets[0].platform} and {target.platform}.",
                "Targets joined by commas differ only in features. Build each platform separately.",
            )


def require_one_interface(targets: Sequence[Target]) -> None:
    """Refuses targets that cannot be the variants of one library."""
    _require_one_platform(targets)
    for feature in _INTERFACE_FEATURES:
        if len({target.has_feature(feature) for target in targets}) > 1:
            raise user_error(f"Give {feature.value} to all of a library's targets or to none.")


def _require_same_arguments(variants: Sequence[Variant]) -> None:
    def signature(variant: Variant) -> list[object]:
        arguments = variant.program.arguments
        return [(each.name, each.type, each.dims and len(each.dims)) for each in arguments]

    for variant in variants[1:]:
        if signature(variant) != signature(variants[0]):
            raise user_error(
                f"{variant.program.name} takes different arguments for {variants[0].target} and"
                f" for {variant.target}, so one library cannot hold both."
            )


def _warn_of_unreachable_targets(targets: Sequence[Target]) -> None:
    for earlier, later in combinations(targets, 2):
        needs_less = set(earlier.processor_features) < set(later.processor_features)
        if needs_less and earlier.features < later.features:
            sys.stderr.write(
                f"warning: {later} will never be chosen, since {earlier} comes before it.\n"
                "List the targets best first.\n"
            )
            return


def _variant_name(variants: Sequence[Variant], position: int) -> str | None:
    """Behind a dispatcher, each variant has a name of its own."""
    if len(variants) == 1:
        return None
    program, target, _ = variants[position]
    return f"{header.flat_name(program)}_{position}_" + re.sub(r"\W", "_", str(target))


def _compilations(variants: Sequence[Variant], paths: Mapping[Kind, str]) -> list[Compilation]:
    sources = {**_MADE_FROM, Kind.static_library: Kind.object}
    kinds = list(dict.fromkeys(sources[kind] for kind in paths if kind in sources))
    return [
        Compilation.of_program(program, target, kinds, _variant_name(variants, position))
        for position, (program, target, _) in enumerate(variants)
    ]


def _finish(compilations: Sequence[Compilation]) -> list[Compiled]:
    if sum(bool(compilation.missing) for compilation in compilations) < 2:
        return [compilation.finish() for compilation in compilations]

    from halogen_build.toolchain.workers import available_cores, run_in_parallel

    load_compiler()
    compiled = {}
    works = [compilation.finish for compilation in compilations]
    for position, worker in run_in_parallel(works, available_cores()):
        compiled[position] = worker.result()
        sys.stderr.write(worker.stderr)
    return [compiled[position] for position in range(len(compilations))]


def _labelled(path: str, label: str, kind: Kind, target: Target) -> str:
    suffix = file_suffix(kind, target)
    if not path.endswith(suffix):
        suffix = os.path.splitext(path)[1]
    return path.removesuffix(suffix) + label + suffix


def _page(variant: Variant) -> bytes:
    """It shows the user's source, comments and all, so no key of the cache would cover it."""
    from halogen_build.explain.page import page
    from halogen_build.toolchain.explanation import explain_program

    return page(explain_program(variant.program, variant.target), variant.program.schedule_source)


def _schedule_file(program: Program) -> bytes:
    if not program.schedule_source:
        raise user_error(
            f"{program.name} was not autoscheduled, so there is no schedule to write.",
            "Build its generator with autoscheduler=Halogen, or save the schedule_source that "
            "apply_autoscheduler returns.",
        )
    return program.schedule_source.encode()


def _source_file(kind: Kind, variants: Sequence[Variant], header_stands_alone: bool) -> str:
    program, target, _ = variants[-1]
    if kind is Kind.c_header:
        runtime = read_installed("_runtime", "include", "HalideRuntime.h").decode()
        targets = [variant.target for variant in variants]
        return header.c_header(program, targets, runtime if header_stands_alone else None)
    if kind is Kind.function_info_header:
        return header.function_info_header(program, target)
    if kind is Kind.registration:
        return header.registration_source(program, target)

    from halogen_build.toolchain.python_extension import python_extension_source

    return python_extension_source(program, target)


def _linkable_files(
    variants: Sequence[Variant], compiled: Sequence[Compiled], paths: Mapping[Kind, str]
) -> dict[str, bytes]:
    """The static library, and what a program must link along with the objects."""
    program, target, _ = variants[-1]

    def member(entries: EntryPoints, data: bytes) -> Member:
        name = entries.direct.name + file_suffix(Kind.object, target)
        return Member(name, data, linker_symbols(entries, target))

    choices = [
        (entry_points(each.program, each.target, _variant_name(variants, position)), each.target)
        for position, each in enumerate(variants)
    ]
    code = [
        member(entries, made[Kind.object])
        for (entries, _), made in zip(choices, compiled, strict=True)
    ]
    extras = {}
    if len(variants) > 1:
        entries = entry_points(program, target)
        dispatcher = Compilation.of_dispatcher(entries, choices).finish()[Kind.object]
        extras["_wrapper"] = member(entries, dispatcher)
    if not target.has_feature(TargetFeature.NoRuntime):
        extras["_runtime"] = runtime_member(*(each.target for each in variants))
    files = {}
    if Kind.static_library in paths:
        files[paths[Kind.static_library]] = archive([*code, *extras.values()], target)
    if Kind.object in paths and len(variants) == 1 and extras:
        files |= object_with_runtime(paths[Kind.object], code[0].data, target)
    elif Kind.object in paths:
        for label, extra in extras.items():
            files[_labelled(paths[Kind.object], label, Kind.object, target)] = extra.data
    return files


def object_with_runtime(path: str, code: bytes, target: Target) -> dict[str, bytes]:
    """Only an ELF object can hold the runtime. Any other has it in a file beside it."""
    runtime = runtime_member(target).data
    if target.os not in _ELF_SYSTEMS:
        return {path: code, _labelled(path, "_runtime", Kind.object, target): runtime}

    from halogen_build.toolchain.elf import join_objects

    return {path: join_objects([code, runtime])}
