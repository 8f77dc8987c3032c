"""Answers the CMake package's questions at configure time. Each answer is a CMake list."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable

import halogen_build
from halogen_build.cli.failures import exits_on_failure
from halogen_build.support.errors import suggest_spelling
from halogen_build.support.target import get_host_target, parse_targets
from halogen_build.toolchain.installed import installed_path
from halogen_build.toolchain.kinds import OutputFileType as Kind
from halogen_build.toolchain.kinds import file_suffix, parse_kinds
from halogen_build.toolchain.outputs import require_one_interface

_ONE_FOR_ALL_TARGETS = (
    Kind.c_header,
    Kind.function_info_header,
    Kind.python_extension,
    Kind.registration,
    Kind.static_library,
)


def installation() -> list[str]:
    """The CMake package's folder, the Python package's first file and this machine's platform."""
    return [installed_path("cmake"), halogen_build.__file__, get_host_target().platform]


def library(target_list: str, kind_list: str) -> list[str]:
    """The platform, and then KIND=ENDING for each file of a library that has no runtime."""
    targets = parse_targets(target_list)
    require_one_interface(targets)
    labels = [f"-{spelling}-no_runtime" for spelling in target_list.split(",")]
    answer = [targets[0].platform]
    for kind in parse_kinds(kind_list):
        if len(targets) == 1 or kind in _ONE_FOR_ALL_TARGETS:
            stems = [""]
        else:
            stems = [*labels, "_wrapper"] if kind is Kind.object else labels
        answer += [f"{kind.name}={stem}{file_suffix(kind, targets[0])}" for stem in stems]
    return answer


def spelling(word: str, *keywords: str) -> list[str]:
    return [suggest_spelling(word, keywords) or f"The keywords are {', '.join(keywords)}."]


_QUESTIONS: dict[str, Callable[..., list[str]]] = {
    each.__name__: each for each in (installation, library, spelling)
}


@exits_on_failure
def main(question: str, *arguments: str) -> None:
    answer = _QUESTIONS[question](*arguments)
    sys.stdout.buffer.write(";".join(answer).replace(os.sep, "/").encode())


if __name__ == "__main__":
    main(*sys.argv[1:])
