"""Runs each case in cases/ on the shipped objects, and on the sources under the sanitizers.

A case whose name starts with `native_` runs only on the host's shipped object, and one that starts
with `unemulated_` also under the sanitizers.
"""

import os
import re
from functools import cache

import pytest

from tests.helpers.tools import require_tool
from tests.runtime.build import (
    CASE_FLAGS,
    HERE,
    RUNTIME,
    SANITIZERS,
    build,
    run,
    shipped_runtime,
)

SOURCES = sorted((HERE / "cases").glob("*.c"))
CASES = [
    (source.stem, name)
    for source in SOURCES
    for name in re.findall(r"^TEST\((\w+)\)", source.read_text(), re.MULTILINE)
]
EMULATED = {
    "arm-64-linux": ("aarch64-linux-gnu-gcc", "qemu-aarch64"),
    "arm-32-linux": ("arm-linux-gnueabihf-gcc", "qemu-arm"),
}


def applies(variant, topic, name):
    if name.startswith("native_"):
        return variant == "shipped"
    if name.startswith("unemulated_"):
        return variant not in EMULATED
    return variant != "thread" or topic in ("threads", "scratch", "memoization")


@pytest.fixture(scope="module")
def command_for(tmp_path_factory):
    @cache
    def command(variant):
        program = tmp_path_factory.mktemp("cases") / variant
        if variant in EMULATED:
            compiler, emulator = EMULATED[variant]
            build(compiler, program, *CASE_FLAGS, *SOURCES, shipped_runtime(variant), "-static")
            return [require_tool(emulator), program]
        if variant == "shipped":
            return [build("gcc", program, *CASE_FLAGS, *SOURCES, shipped_runtime())]
        runtime = RUNTIME / "src/runtime.c"
        return [build("gcc", program, *CASE_FLAGS, *SANITIZERS[variant], *SOURCES, runtime)]

    return command


@pytest.mark.parametrize(
    ("variant", "name"),
    [
        (variant, name)
        for variant in ("shipped", *SANITIZERS, *EMULATED)
        for topic, name in CASES
        if applies(variant, topic, name)
    ],
)
def test_case(command_for, tmp_path, variant, name):
    environment = os.environ | {"TSAN_OPTIONS": "atexit_sleep_ms=0"}
    run(*command_for(variant), name, cwd=tmp_path, env=environment)
