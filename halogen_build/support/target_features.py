"""What each target feature implies, and which platforms and features the compiler has."""

from __future__ import annotations

from functools import cache
from itertools import pairwise

from halogen_build.support.target_names import TargetArch
from halogen_build.support.target_names import TargetFeature as Feature


def _features(words: str) -> tuple[Feature, ...]:
    return tuple(Feature(word) for word in words.split())


ARM_VERSIONS = _features(
    "armv8a armv81a armv82a armv83a armv84a armv85a armv86a armv87a armv88a armv89a"
)
CUDA_CAPABILITIES = tuple(each for each in Feature if each.value.startswith("cuda_capability"))
PLATFORMS = (
    "x86-64-linux",
    "arm-64-linux",
    "arm-32-linux",
    "arm-64-osx",
    "x86-64-osx",
    "x86-64-windows",
    "arm-64-android",
)
CUDA_PLATFORMS = ("x86-64-linux", "arm-64-linux")
GPU_FEATURES = _features("cuda opencl metal d3d12compute vulkan webgpu")
TRACE_ALL = _features("trace_loads trace_stores trace_realizations")

# The features that a processor may lack, so that a library checks for them when it is first called.
PROCESSOR_FEATURES = {
    TargetArch.X86: _features(
        "sse41 avx f16c fma fma4 avx2 avxvnni avx512 avx512_skylake avx512_cannonlake avx512_zen4"
        " avx512_zen5 avx512_sapphirerapids"
    ),
    TargetArch.ARM: (Feature.ARMDotProd, Feature.ARMFp16, *ARM_VERSIONS),
}

# The features that change how a library behaves on any processor.
BEHAVIOUR_FEATURES = _features(
    "no_runtime user_context c_plus_plus_name_mangling strict_float no_asserts no_bounds_query"
    " large_buffers check_unsafe_promises trace_loads trace_stores trace_realizations"
    " trace_pipeline debug profile jit"
)

IMPLEMENTED_FEATURES = frozenset(
    (
        *PROCESSOR_FEATURES[TargetArch.X86],
        *PROCESSOR_FEATURES[TargetArch.ARM],
        *BEHAVIOUR_FEATURES,
        Feature.CUDA,
        *CUDA_CAPABILITIES,
    )
)

_DIRECTLY_IMPLIED = {
    Feature.AVX: _features("sse41"),
    Feature.F16C: _features("avx"),
    Feature.FMA: _features("avx"),
    Feature.FMA4: _features("avx"),
    Feature.AVX2: _features("fma f16c"),
    Feature.AVXVNNI: _features("avx2"),
    Feature.AVX512: _features("avx2"),
    Feature.AVX512_KNL: _features("avx512"),
    Feature.AVX512_Skylake: _features("avx512"),
    Feature.AVX512_Cannonlake: _features("avx512_skylake"),
    Feature.AVX512_Zen4: _features("avx512_cannonlake"),
    Feature.AVX512_Zen5: _features("avx512_zen4 avxvnni"),
    Feature.AVX512_SapphireRapids: _features("avx512_zen4 avxvnni"),
    **{newer: (older,) for older, newer in pairwise(ARM_VERSIONS)},
}


@cache
def with_implied(features: frozenset[Feature]) -> frozenset[Feature]:
    """The features, and all those that every processor which has them also has."""
    more = features.union(*(_DIRECTLY_IMPLIED.get(feature, ()) for feature in features))
    return features if more == features else with_implied(more)
