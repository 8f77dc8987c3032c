"""halogen targets"""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterable
from enum import Enum

import click

from halogen_build.support.target import (
    PLATFORMS,
    TargetArch,
    TargetFeature,
    TargetProcessorTune,
    get_host_target,
)
from halogen_build.support.target_features import (
    BEHAVIOUR_FEATURES,
    CUDA_CAPABILITIES,
    PROCESSOR_FEATURES,
)

_USUAL_FEATURES = {
    "x86-64": ["sse41", "avx2", "avx512_skylake"],
    "arm-64": ["arm_dot_prod", "arm_fp16"],
}
_FEATURES: dict[str, tuple[str, Iterable[Enum]]] = {
    "x86": (
        "Features of x86-64, which imply those that they build on",
        PROCESSOR_FEATURES[TargetArch.X86],
    ),
    "tuning": ("Tuning for x86-64", TargetProcessorTune),
    "arm": (
        "Features of arm-64, which like arm-32 always has NEON",
        PROCESSOR_FEATURES[TargetArch.ARM],
    ),
    "gpu": ("GPU features", [TargetFeature.CUDA, *CUDA_CAPABILITIES]),
    "behaviour": ("Features that change behaviour", BEHAVIOUR_FEATURES),
}


@click.command("targets")
@click.option("--json", "as_json", is_flag=True, help="Prints JSON.")
def command(as_json: bool) -> None:
    """List the platforms and features that a target can name.

    \b
    Example:
      halogen targets | grep arm
    """
    if as_json:
        groups = {key: _words(members) for key, (_, members) in _FEATURES.items()}
        host = str(get_host_target())
        click.echo(json.dumps({"host": host, "platforms": PLATFORMS, "features": groups}))
        return
    click.echo("A target is a platform or host, and then any features, joined by dashes.")
    click.echo("Targets joined by commas, best first, make one library that chooses at run time.")
    _section("host", [str(get_host_target())])
    click.secho("\nPlatforms, and their usual targets", bold=True)
    for platform in PLATFORMS:
        features = _USUAL_FEATURES.get(platform.rpartition("-")[0], [])
        click.echo(f"  {platform}")
        for feature in features:
            click.echo(f"    {platform}-{feature}")
    for title, members in _FEATURES.values():
        _section(title, _words(members))


def _words(members: Iterable[Enum]) -> list[str]:
    return [member.value for member in members]


def _section(title: str, words: list[str]) -> None:
    click.secho(f"\n{title}", bold=True)
    lines = textwrap.wrap(" ".join(words), 90, break_long_words=False, break_on_hyphens=False)
    click.echo(textwrap.indent("\n".join(lines), "  "))
