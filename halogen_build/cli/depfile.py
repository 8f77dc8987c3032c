"""Tells Make and Ninja which files a generator's outputs were made from."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable
from typing import Any

from halogen_build.toolchain.cache import cache_folder


class FilesRead:
    """Notes each file that Python opens for reading from now on."""

    def __init__(self) -> None:
        self._opened: set[str] = set()
        sys.addaudithook(self._note)

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            if not flags & (os.O_WRONLY | os.O_RDWR):
                self._opened.add(os.path.abspath(os.fsdecode(path)))

    def dependencies(self) -> list[str]:
        """Those files and the imported modules, but for Python's own and the system's."""
        modules = (
            getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.values()
        )
        paths = self._opened | {os.path.abspath(path) for path in modules if isinstance(path, str)}
        standard_library = os.path.dirname(os.__file__) + os.sep
        ignored = ("/proc/", "/sys/", os.path.join(os.path.abspath(cache_folder()), ""))
        return sorted(
            path
            for path in paths
            if os.path.isfile(path)
            and not (path.endswith(".pyc") or path.startswith(ignored))
            and (not path.startswith(standard_library) or "site-packages" in path)
        )


def depfile_text(targets: Iterable[str], dependencies: Iterable[str]) -> bytes:
    def escape(path: str) -> str:
        return re.sub(r"[ #]", r"\\\g<0>", path.replace(os.sep, "/")).replace("$", "$$")

    rule = " \\\n  ".join([" ".join(map(escape, targets)) + ":", *map(escape, dependencies)])
    return os.fsencode(rule + "\n")
