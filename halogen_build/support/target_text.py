"""Reads a target string, and guesses what was meant by one that is misspelt."""

from __future__ import annotations

from halogen_build.support.errors import HalideError, suggest_spelling, user_error
from halogen_build.support.target_features import PLATFORMS, TRACE_ALL
from halogen_build.support.target_host import host_target_words
from halogen_build.support.target_names import (
    TargetArch,
    TargetFeature,
    TargetOS,
    TargetProcessorTune,
)

_MEANINGS: dict[str, object] = {
    "32": 32,
    "64": 64,
    "trace_all": TRACE_ALL,
    "hvx_128": TargetFeature.HVX,
    **{
        member.value: member
        for names in (TargetArch, TargetOS, TargetProcessorTune, TargetFeature)
        for member in names
    },
}

# What other tools call our words. An empty entry is a part of a GNU triple that we do without.
_FOREIGN_WORDS = {
    **dict.fromkeys(("aarch64", "arm64", "armv8"), "arm-64"),
    **dict.fromkeys(("armv7", "armv7a", "armv7l", "armhf", "arm32"), "arm-32"),
    **dict.fromkeys(("x86_64", "amd64", "x64"), "x86-64"),
    **dict.fromkeys(("darwin", "mac", "macos", "macosx"), "osx"),
    **dict.fromkeys(("win", "win32", "win64", "mingw32"), "windows"),
    **dict.fromkeys(("unknown", "pc", "apple", "w64", "gnu", "gnueabihf", "musl", "msvc"), ""),
    **dict.fromkeys(("neon", "sse2", ""), ""),
    "native": "host",
    "dotprod": "arm_dot_prod",
    "fp16": "arm_fp16",
}


def parts_of(text: str) -> list[object]:
    """What each word stands for: an arch, a width, an OS, a tuning or some features."""
    words = (text.strip() or "host").split("-")
    if not _is_well_formed(words):
        raise _misspelt(text, words)
    if words[0] == "host":
        words[:1] = host_target_words()
    return [_MEANINGS[word] for word in words]


def _is_well_formed(words: list[str]) -> bool:
    """Each word is known, and the string has one arch, width and OS, or leaves them to the host."""
    from_host = words[0] == "host"
    kinds = [type(_MEANINGS.get(word)) for word in words[from_host:]]
    counts = {kinds.count(kind) for kind in (TargetArch, int, TargetOS)}
    is_complete = counts <= {0, 1} if from_host else counts == {1}
    return is_complete and type(None) not in kinds and kinds.count(TargetProcessorTune) < 2


def _misspelt(text: str, words: list[str]) -> HalideError:
    import difflib

    unknown = [word for word in words[words[0] == "host" :] if word not in _MEANINGS]
    cause = f'"{unknown[0]}" is no part of one' if unknown else "it needs one arch, width and OS"
    repaired: list[str] = []
    for word in map(str.lower, words):
        nearest = difflib.get_close_matches(word, [*_MEANINGS, *_FOREIGN_WORDS, "host"], n=1)
        word = nearest[0] if nearest else word
        repaired += filter(None, _FOREIGN_WORDS.get(word, word).split("-"))
    if "android" in repaired and "linux" in repaired:
        repaired.remove("linux")
    guess = "-".join(dict.fromkeys(repaired))
    if repaired and _is_well_formed(guess.split("-")):
        suggestion = f"Did you mean {guess}?"
    elif all(isinstance(_MEANINGS.get(word), TargetFeature) for word in repaired or [""]):
        suggestion = f"Did you mean host-{guess}?"
    else:
        suggestion = suggest_spelling(guess, PLATFORMS)
    form = "A target is arch-bits-os or host, and then features; `halogen targets` lists them."
    return user_error(f'"{text}" is not a target: {cause}.', f"{suggestion} {form}".strip())
