"""The build cache: one file for each result, named by the digest of all that it was made from.

It needs no lock. An entry appears whole or not at all, and carries a checksum against damage.
"""

from __future__ import annotations

import hashlib
import os
import re
import sys
import warnings
from contextlib import suppress
from typing import NamedTuple

from halogen_build.support.errors import HalideError, user_error
from halogen_build.toolchain.files import write_files

DEFAULT_LIMIT_MB = 1024
# Each shelf has an equal share of the limit, so that a build looks over just one when it evicts.
_SHELVES = "0123456789abcdef"
# The folder may be one that holds other things, so only files named like ours are ever removed.
_OUR_FILES = r"[0-9a-f]{64}(\.[0-9a-f]+\.tmp)?"
_CHECKSUM_BYTES = 32


class Entry(NamedTuple):
    last_used: float
    size: int
    path: str


def cache_folder() -> str:
    if chosen := os.environ.get("HALOGEN_CACHE_DIR"):
        return os.path.expanduser(chosen)
    usual = {"darwin": "~/Library/Caches", "win32": "~/AppData/Local"}.get(sys.platform, "~/.cache")
    return os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser(usual), "halogen")


def limit_bytes() -> int:
    text = os.environ.get("HALOGEN_CACHE_MB") or str(DEFAULT_LIMIT_MB)
    if not text.strip().isdecimal():
        raise user_error(f'HALOGEN_CACHE_MB must be a whole number of megabytes, not "{text}".')
    return int(text) << 20


def load(key: str) -> bytes | None:
    try:
        with open(_path(key), "rb") as file:
            checksum, data = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    if checksum != _checksum(key, data):
        return None
    with suppress(OSError):
        os.utime(_path(key))
    return data


def store(key: str, data: bytes) -> None:
    """Keeps the data if it fits, at the cost of the entries that have gone longest unused."""
    room = limit_bytes() // len(_SHELVES)
    if _CHECKSUM_BYTES + len(data) > room:
        return
    try:
        write_files({_path(key): _checksum(key, data) + data})
    except HalideError:
        message = f"Cannot write to {cache_folder()}, so nothing is cached. Set HALOGEN_CACHE_DIR."
        warnings.warn(message, stacklevel=1)
        return
    for entry in sorted(entries(key[0]), reverse=True):
        room -= entry.size
        if room < 0:
            _remove(entry)


def entries(shelves: str = _SHELVES) -> list[Entry]:
    found = []
    for shelf in shelves:
        with suppress(OSError), os.scandir(os.path.join(cache_folder(), shelf)) as files:
            for file in files:
                if re.fullmatch(_OUR_FILES, file.name):
                    with suppress(FileNotFoundError):  # Another build has just evicted it.
                        status = file.stat()
                        found.append(Entry(status.st_mtime, status.st_size, file.path))
    return found


def clear() -> None:
    for entry in entries():
        _remove(entry)


def _remove(entry: Entry) -> None:
    with suppress(OSError):
        os.unlink(entry.path)


def _path(key: str) -> str:
    return os.path.join(cache_folder(), key[0], key)


def _checksum(key: str, data: bytes) -> bytes:
    return hashlib.sha256(key.encode() + data).digest()
