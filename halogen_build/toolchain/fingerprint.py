"""Digests of pipelines and of the compiler, which together say what code would be generated."""

from __future__ import annotations

import dataclasses
import hashlib
import os
import struct
from collections.abc import Callable, Sequence
from enum import Enum
from functools import cache
from importlib.util import find_spec
from typing import Any

from halogen_build.ir.types import Type
from halogen_build.support.errors import PACKAGE_FOLDER, InternalError, Location
from halogen_build.support.target import Target

# These only make Programs, run them, explain them or ask for them to be built.
_LAYERS_THAT_MAKE_NO_CODE = (
    *("interpret", "explain", "autoschedule", "frontend"),
    *("trial", "tune", "check", "cli", "templates"),
)

# A word that stands for a value, and the values inside it.
Description = tuple[str, Sequence[object]]


def fingerprint(*roots: object) -> str:
    """A digest of the structure of data classes, which is the same in any process or folder."""
    words = []
    numbers: dict[int, int] = {}
    stack: list[Any] = list(roots)
    while stack:
        value = stack.pop()
        if (number := numbers.get(id(value))) is not None:
            words.append(f"#{number}")
            continue
        describe, has_identity = _describer(value.__class__)
        if has_identity:
            numbers[id(value)] = len(numbers)
        word, parts = describe(value)
        words.append(word)
        stack += parts
    return hashlib.sha256("\n".join(words).encode()).hexdigest()


@cache
def _describer(kind: Any) -> tuple[Callable[[Any], Description], bool]:
    """How to describe values of a class, and whether it matters that two are the same object."""
    name = kind.__name__
    if dataclasses.is_dataclass(kind):
        fields = [f.name for f in dataclasses.fields(kind) if f.metadata.get("affects_code", True)]
        return lambda value: (name, [getattr(value, field) for field in fields]), True
    rules: list[tuple[Any, Callable[[Any], Description]]] = [
        (Enum, lambda value: (f"{name}.{value._name_}", ())),
        # Messages hold a file's name without its folder.
        (Location | Target, lambda value: (f"{name} {str(value)!a}", ())),
        (int | str | Type | None, lambda value: (ascii(value), ())),
        (float, lambda value: (f"float {struct.pack('<d', value).hex()}", ())),
        (bytes, lambda value: (f"bytes {hashlib.sha256(value).hexdigest()}", ())),
        (list | tuple, lambda value: (f"{name} {len(value)}", value)),
        (dict, lambda value: (f"dict {len(value)}", [*value, *value.values()])),
    ]
    for classes, describe in rules:
        if issubclass(kind, classes):
            return describe, False
    raise InternalError(f"A pipeline holds a {name}, which has no fingerprint.")


def compiler_sources() -> list[str]:
    """The files that decide what code a Program becomes."""
    sources = []
    for folder, inner, files in os.walk(PACKAGE_FOLDER):
        inner[:] = sorted(
            name for name in inner if name[0] != "_" and name not in _LAYERS_THAT_MAKE_NO_CODE
        )
        sources += [os.path.join(folder, name) for name in sorted(files) if name.endswith(".py")]
    # Reading llvmlite's version this way does not load LLVM.
    if (llvmlite := find_spec("llvmlite")) and llvmlite.origin:
        sources.append(os.path.join(os.path.dirname(llvmlite.origin), "_version.py"))
    return sources


@cache
def compiler_fingerprint() -> str:
    digest = hashlib.sha256()
    for path in compiler_sources():
        with open(path, "rb", buffering=0) as source:
            digest.update(source.read() + b"\0")
    return digest.hexdigest()
