"""Finds out what the machine that runs the compiler is."""

from __future__ import annotations

import os
import sys
from functools import cache

# What Linux lists in /proc/cpuinfo for each feature. One counts only if those above it do too.
_X86_LADDER = {
    "sse41": "sse4_1",
    "avx": "avx",
    "f16c": "f16c",
    "fma": "fma",
    "avx2": "avx2 bmi1 bmi2",
    "avx512": "avx512f avx512cd",
    "avx512_skylake": "avx512bw avx512dq avx512vl",
    "avx512_cannonlake": "avx512ifma avx512vbmi",
    "avx512_zen4": "avx512_vbmi2 avx512_vnni avx512_bf16 avx512_bitalg avx512_vpopcntdq gfni",
}
_ARM_FLAGS = {"arm_dot_prod": "asimddp", "arm_fp16": "asimdhp"}
# The arguments of IsProcessorFeaturePresent.
_WINDOWS_QUESTIONS = {"sse41": 37, "avx": 39, "avx2": 40, "avx512_skylake": 41}


@cache
def host_target_words() -> tuple[str, ...]:
    bits = "64" if sys.maxsize > 2**32 else "32"
    if sys.platform == "win32":
        import ctypes

        present = ctypes.windll.kernel32.IsProcessorFeaturePresent
        features = [word for word, number in _WINDOWS_QUESTIONS.items() if present(number)]
        return "x86", bits, "windows", *features
    is_arm = os.uname().machine.startswith(("arm", "aarch64"))
    if sys.platform == "darwin":
        return ("arm", bits, "osx", *_ARM_FLAGS) if is_arm else ("x86", bits, "osx", "sse41")
    processor = _first_processor()
    if is_arm:
        flags = processor.get("Features", "").split() if bits == "64" else []
        return "arm", bits, "linux", *(word for word, flag in _ARM_FLAGS.items() if flag in flags)
    return "x86", bits, "linux", *x86_words(processor)


def _first_processor() -> dict[str, str]:
    # The kernel takes its time over each processor, so the others are left unread.
    fields = {}
    with open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
        for line in iter(lambda: lines.readline().strip(), ""):
            name, _, value = line.partition(":")
            fields[name.strip()] = value.strip()
    return fields


def x86_words(processor: dict[str, str]) -> list[str]:
    """The tuning and the features of the processor that these fields of /proc/cpuinfo describe."""
    flags = set(processor.get("flags", "").split())
    words = []
    for word, needed in _X86_LADDER.items():
        if not flags.issuperset(needed.split()):
            break
        words.append(word)
    is_amd = processor.get("vendor_id") == "AuthenticAMD"
    if "avx2" in words and "avx_vnni" in flags:
        words.append("avxvnni")
        if "avx512_zen4" in words:
            words.append("avx512_zen5" if is_amd else "avx512_sapphirerapids")
    if is_amd:
        generation = {
            "23": 2 if "clwb" in flags else 1,
            "25": 4 if "avx512" in words else 3,
            "26": 5,
        }.get(processor.get("cpu family", ""))
        if generation:
            words.append(f"tune_znver{generation}")
    return words
