"""Tells Make and Ninja what a generator's outputs were made from."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from types import FrameType
from typing import Any

from halogen_build.support.errors import PACKAGE_FOLDER, HalideError
from halogen_build.toolchain.cache import cache_folder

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

    def dependencies(self, depfile: str) -> list[str]:
        """Those and the imported modules, but for Python's own and the system's.

        No build tool watches a variable, or a path that a depfile cannot spell, so each of those
        is a file that is never made. The generator then runs in every build, and leaves its
        outputs alone unless they have changed.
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
        found = [_plain_name(path, f"{depfile}.links") for path in found]
        unwatched = [f"environment-variable-{_as_word(name)}" for name in self._variables]
        unwatched += [f"file-{_as_word(path)}" for path in found if not _can_be_named(path)]
        return sorted(filter(_can_be_named, found)) + sorted(unwatched)


def _plain_name(path: str, folder: str) -> str:
    """CMake and Ninja garble most punctuation, so such a path is named by a link in the folder."""
    if re.fullmatch(r"[\w +,/.~(){}@!\x80-\U0010ffff-]*", _without_drive(path)):
        return path
    link = os.path.join(folder, hashlib.sha256(os.fsencode(path)).hexdigest()[:16])
    with suppress(OSError):  # It exists, or the system has no links.
        os.makedirs(folder, exist_ok=True)
        os.symlink(path, link, os.path.isdir(path))
    return link if os.path.exists(link) else path


def _without_drive(path: str) -> str:
    return os.path.splitdrive(path)[1].replace(os.sep, "/")


def _as_word(text: str) -> str:
    return re.sub(r"\W", "_", text, flags=re.ASCII)[-100:]


def _can_be_named(path: str) -> bool:
    """Make, Ninja and CMake share no way to escape these."""
    return not re.search(r"[\0-\x1f\\:;=|]", _without_drive(path))


def _is_for_user(frame: FrameType, go_betweens: Sequence[str]) -> bool:
    """Whether the user's code made this call, directly or through those modules."""
    prefixes = tuple(f"{name}." for name in go_betweens)
    while frame.f_back and f"{frame.f_globals.get('__name__')}.".startswith(prefixes):
        frame = frame.f_back
    file = frame.f_code.co_filename
    is_installed = "site-packages" in file or "dist-packages" in file
    return not (is_installed or file.startswith(("<", PACKAGE_FOLDER, _STANDARD_LIBRARY)))


def depfile_text(targets: Iterable[str], dependencies: Sequence[str]) -> bytes:
    """Each dependency also has an empty rule, without which Make stops at one that is gone."""

    def escape(path: str) -> str:
        if not _can_be_named(path):
            raise HalideError(
                f"A depfile cannot name {path!r}, because of its punctuation.",
                hint="Give --depfile-target a plainer name, or write to another folder.",
            )
        return re.sub(r"[ #]", r"\\\g<0>", path.replace(os.sep, "/")).replace("$", "$$")

    rule = " \\\n  ".join([" ".join(map(escape, targets)) + ":", *map(escape, dependencies)])
    return os.fsencode("\n".join([rule, *(f"{escape(path)}:" for path in dependencies), ""]))
