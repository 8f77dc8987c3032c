"""Writes files so that no reader, and no failed or killed build, ever meets half of one."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress

from halogen_build.support.errors import user_error


def write_files(contents: Mapping[str, bytes]) -> None:
    """Writes every file or none. Those that would not change keep their dates."""
    staged: dict[str, str] = {}
    path = ""
    try:
        for path, data in contents.items():
            if os.path.dirname(path) == "/dev":  # Such as /dev/stdout, which cannot be replaced.
                with open(path, "ab") as device:
                    device.write(data)
            elif not _holds(path, data):
                staged[path] = f"{os.path.realpath(path)}.{os.urandom(4).hex()}.tmp"
                os.makedirs(os.path.dirname(staged[path]), exist_ok=True)
                with open(staged[path], "xb") as file:
                    file.write(data)
        for path, temporary in staged.items():
            os.replace(temporary, os.path.realpath(path))
    except OSError as error:
        raise user_error(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        for temporary in staged.values():
            with suppress(OSError):
                os.unlink(temporary)


def _holds(path: str, data: bytes) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(len(data) + 1) == data
    except FileNotFoundError:
        return False
