"""The kinds of file that a build can write."""

from __future__ import annotations

from collections.abc import Iterable

from halogen_build.support.errors import suggest_spelling, user_error
from halogen_build.support.numbered_enum import NumberedEnum
from halogen_build.support.target import Target, TargetOS


class OutputFileType(NumberedEnum):
    """Each member's value is the end of its file's name."""

    assembly = ".s"
    bitcode = ".bc"
    c_header = ".h"
    c_source = ".halide_generated.cpp"
    compiler_log = ".halide_compiler_log"
    cpp_stub = ".stub.h"
    featurization = ".featurization"
    function_info_header = ".function_info.h"
    hlpipe = ".hlpipe"
    llvm_assembly = ".ll"
    object = ".o"
    python_extension = ".py.cpp"
    pytorch_wrapper = ".pytorch.h"
    registration = ".registration.cpp"
    schedule = ".schedule.py"
    static_library = ".a"
    stmt = ".stmt"
    conceptual_stmt = ".conceptual.stmt"
    stmt_html = ".stmt.html"
    conceptual_stmt_html = ".conceptual.stmt.html"
    device_code = ".device_code"


_SHORT_NAMES = {"h": "c_header", "o": "object", "html": "stmt_html", "cpp": "c_source"}
_ON_WINDOWS = {OutputFileType.object: ".obj", OutputFileType.static_library: ".lib"}

_REFUSED = {
    OutputFileType.c_source: "it has no C back end",
    OutputFileType.compiler_log: "it keeps no such log",
    OutputFileType.cpp_stub: "stubs are for generators written in C++",
    OutputFileType.featurization: "those are the inputs of Halide's learned cost model",
    OutputFileType.hlpipe: "it does not serialise pipelines",
    OutputFileType.pytorch_wrapper: "it has no PyTorch wrapper",
}
SUPPORTED_KINDS = tuple(kind for kind in OutputFileType if kind not in _REFUSED)


def require_supported_kinds(kinds: Iterable[OutputFileType]) -> None:
    for kind in kinds:
        if kind in _REFUSED:
            raise user_error(f"Halogen does not write {kind.name}: {_REFUSED[kind]}.", _choices())


def parse_kinds(text: str) -> list[OutputFileType]:
    """The kinds in a comma-separated list."""
    kinds = []
    for word in map(str.strip, text.split(",")):
        kind = OutputFileType.__members__.get(_SHORT_NAMES.get(word, word))
        if kind is None:
            raise user_error(f'"{word}" is not a kind of output.', _meant(word) or _choices())
        kinds.append(kind)
    require_supported_kinds(kinds)
    return list(dict.fromkeys(kinds))


def _meant(word: str) -> str:
    ending = "." + word.lower().lstrip(".")
    if ending in (".so", ".dll", ".dylib", ".shared", ".shared_library"):
        return "Write a static_library, and link that into a shared library."
    ending = {".asm": ".s", ".lib": ".a", ".obj": ".o"}.get(ending, ending)
    named = (f"Did you mean {kind.name}?" for kind in OutputFileType if kind.value == ending)
    return next(named, "") or suggest_spelling(word, OutputFileType.__members__)


def _choices() -> str:
    return f"The kinds are {', '.join(kind.name for kind in SUPPORTED_KINDS)}."


def file_suffix(kind: OutputFileType, target: Target) -> str:
    return _ON_WINDOWS.get(kind, kind.value) if target.os is TargetOS.Windows else kind.value


def default_paths(
    base: str, kinds: Iterable[OutputFileType], target: Target
) -> dict[OutputFileType, str]:
    """The usual file names: "out/blur" gives "out/blur.a", "out/blur.h" and so on."""
    return {kind: base + file_suffix(kind, target) for kind in kinds}
