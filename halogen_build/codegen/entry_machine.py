"""What LLVM is told about a target: its triple, and the attributes of generated functions."""

from __future__ import annotations

from typing import NamedTuple

from halogen_build.support.target import Target, TargetArch, TargetOS, TargetProcessorTune
from halogen_build.support.target import TargetFeature as Feature
from halogen_build.support.target_features import ARM_VERSIONS


class Machine(NamedTuple):
    """The least processor of a platform. Functions ask for more in their attributes."""

    triple: str
    cpu: str
    features: str = ""


MACHINES = {
    "x86-64-linux": Machine("x86_64-unknown-linux-gnu", "x86-64"),
    "arm-64-linux": Machine("aarch64-unknown-linux-gnu", "generic", "+neon"),
    "arm-32-linux": Machine("armv7-unknown-linux-gnueabihf", "generic", "+neon"),
    "arm-64-osx": Machine("arm64-apple-macosx11.0.0", "apple-m1"),
    "x86-64-osx": Machine("x86_64-apple-macosx10.15.0", "x86-64"),
    "x86-64-windows": Machine("x86_64-w64-windows-gnu", "x86-64"),
    "arm-64-android": Machine("aarch64-unknown-linux-android21", "generic", "+neon"),
}

# Instructions are enabled by feature and never by naming a processor, which would also enable
# some that the check on the first call does not look for.
_INSTRUCTIONS = {
    Feature.SSE41: "+sse4.1",
    Feature.AVX: "+avx,+popcnt",
    Feature.F16C: "+f16c",
    Feature.FMA: "+fma",
    Feature.FMA4: "+fma4",
    Feature.AVX2: "+avx2,+bmi,+bmi2,+lzcnt",
    Feature.AVXVNNI: "+avxvnni",
    Feature.AVX512: "+avx512f,+avx512cd",
    Feature.AVX512_Skylake: "+avx512bw,+avx512dq,+avx512vl",
    Feature.AVX512_Cannonlake: "+avx512ifma,+avx512vbmi",
    Feature.AVX512_Zen4: (
        "+avx512vbmi2,+avx512vnni,+avx512bf16,+avx512bitalg,+avx512vpopcntdq,+gfni"
    ),
    Feature.ARMDotProd: "+dotprod",
    Feature.ARMFp16: "+fullfp16",
    **{each: f"+v8.{minor}a" if minor else "+v8a" for minor, each in enumerate(ARM_VERSIONS)},
}

# The processor to tune for, by the best feature. Tuned for a generic one, LLVM splits every AVX2
# gather into scalar loads and avoids shuffles by a register.
_TUNING = {
    Feature.AVX512_SapphireRapids: "sapphirerapids",
    Feature.AVX512_Zen5: "znver5",
    Feature.AVX512_Zen4: "znver4",
    Feature.AVX512_Cannonlake: "icelake-server",
    Feature.AVX512: "skylake-avx512",
    Feature.AVX2: "skylake",
}


def baseline_attributes(target: Target) -> str:
    """For code that must run on any processor of the platform."""
    return _attributes(target, {})


def pipeline_attributes(target: Target, has_float_vectors: bool = False) -> str:
    """For the pipeline and its tasks."""
    features = [MACHINES[target.platform].features]
    features += [_INSTRUCTIONS.get(feature, "") for feature in target.processor_features]
    if has_float_vectors and target.bits == 32 and target.has_feature(Feature.StrictFloat):
        features = ["-neon"]  # On ARMv7 it flushes subnormal floats to zero.
    values = {"target-features": ",".join(filter(None, features))}
    if target.arch is TargetArch.X86:
        values["tune-cpu"] = _x86_tuning(target)
    if target.has_feature(Feature.AVX512):
        values["prefer-vector-width"] = "512"
    # A frame may be larger than the guard page below a thread's stack, so it is touched page by
    # page. MSVC and MinGW each lack the other's routine for that, so the runtime has its own.
    if target.os is TargetOS.Windows:
        values["probe-stack"] = "halogen_probe_stack"
    elif target.bits == 64:
        values["probe-stack"] = "inline-asm"
    # Without no-builtins, a short vector loop that fills or copies becomes a call into libc.
    return f'"no-builtins" {_attributes(target, values)}'


def _x86_tuning(target: Target) -> str:
    if target.processor_tune is not TargetProcessorTune.TuneGeneric:
        return str(target.processor_tune.value).removeprefix("tune_").replace("_", "-")
    return next((cpu for feature, cpu in _TUNING.items() if target.has_feature(feature)), "generic")


def _attributes(target: Target, values: dict[str, str]) -> str:
    if target.os in (TargetOS.OSX, TargetOS.Android):
        values = {**values, "frame-pointer": "non-leaf"}  # Their debuggers rely on it.
    # On 32-bit ARM, unwind tables would make C programs link the unwinder.
    unwinding = "nounwind uwtable" if target.bits == 64 else "nounwind"
    return " ".join([unwinding, *(f'"{key}"="{value}"' for key, value in values.items())])
