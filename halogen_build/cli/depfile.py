"""Tells Make and Ninja what a generator's outputs were made from."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Sequence
from types import FrameType
from typing import Any

from halogen_build.toolchain.cache import cache_folder

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Inputs:
    """From now on, notes each file that Python reads, and each folder that the user's own code
    lists and each environment variable that it looks up."""

    def __init__(self) -> None:
        self._paths: set[str] = set()
        variables = self._variables = set[str]()
        sys.addaudithook(self._note)

        class WatchedEnvironment(os._Environ[str]):
            def __getitem__(self, name: str) -> str:
                if _is_for_user(sys._getframe(1), ("os", "collections.abc")):
                    variables.add(name)
                return super().__getitem__(name)

        os.environ.__class__ = WatchedEnvironment

    def _note(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            is_input = not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        elif event in ("os.listdir", "os.scandir"):
            is_input = _is_for_user(sys._getframe(1), ("os", "glob", "pathlib"))
        else:
            return
        if is_input and not isinstance(arguments[0], int):
            self._paths.add(os.path.abspath(os.fsdecode(arguments[0] or os.curdir)))

    def dependencies(self) -> list[str]:
        """Those and the imported modules, but for Python's own and the system's.

        No build tool watches a variable, so each is a file that is never made. The generator then
        runs in every build, and leaves its outputs alone unless they have changed.
        """
        modules = (
            getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.values()
        )
        paths = self._paths | {os.path.abspath(path) for path in modules if isinstance(path, str)}
        ignored = ("/proc/", "/sys/", os.path.join(os.path.abspath(cache_folder()), ""))
        found = [
            path
            for path in paths
            if (os.path.isfile(path) or os.path.isdir(path))
            and not (path.endswith(".pyc") or path.startswith(ignored))
            and (not path.startswith(_STANDARD_LIBRARY) or "site-packages" in path)
        ]
        names = (re.sub(r"\W", "_", name, flags=re.ASCII) for name in self._variables)
        return sorted(found) + sorted(f"environment-variable-{name}" for name in names)


def _is_for_user(frame: FrameType, go_betweens: Sequence[str]) -> bool:
    """Whether the user's code made this call, directly or through those modules."""
    prefixes = tuple(f"{name}." for name in go_betweens)
    while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(prefixes):
        frame = frame.f_back
    file = frame.f_code.co_filename
    is_installed = "site-packages" in file or "dist-packages" in file
    return not (is_installed or file.startswith(("<", _PACKAGE, _STANDARD_LIBRARY)))


def depfile_text(targets: Iterable[str], dependencies: Sequence[str]) -> bytes:
    """Each dependency also has an empty rule, without which Make stops at one that is gone."""

    def escape(path: str) -> str:
        return re.sub(r"[ #]", r"\\\g<0>", path.replace(os.sep, "/")).replace("$", "$$")

    rule = " \\\n  ".join([" ".join(map(escape, targets)) + ":", *map(escape, dependencies)])
    return os.fsencode("\n".join([rule, *(f"{escape(path)}:" for path in dependencies), ""]))
