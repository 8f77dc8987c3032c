"""The words of a target string. Each member's value is its word."""

from __future__ import annotations

from enum import Enum

from halogen_build.support.numbered_enum import NumberedEnum


class TargetArch(NumberedEnum):
    ArchUnknown = "arch_unknown"
    X86 = "x86"
    ARM = "arm"
    Hexagon = "hexagon"
    POWERPC = "powerpc"
    WebAssembly = "wasm"
    RISCV = "riscv"


class TargetOS(NumberedEnum):
    OSUnknown = "os_unknown"
    Linux = "linux"
    Windows = "windows"
    OSX = "osx"
    Android = "android"
    IOS = "ios"
    QuRT = "qurt"
    NoOS = "noos"
    Fuchsia = "fuchsia"
    wasmrt = "wasmrt"


class TargetProcessorTune(NumberedEnum):
    TuneGeneric = "tune_generic"
    TuneK8 = "tune_k8"
    TuneK8_SSE3 = "tune_k8_sse3"
    TuneAMDFam10 = "tune_amdfam10"
    TuneBtVer1 = "tune_btver1"
    TuneBdVer1 = "tune_bdver1"
    TuneBdVer2 = "tune_bdver2"
    TuneBdVer3 = "tune_bdver3"
    TuneBdVer4 = "tune_bdver4"
    TuneBtVer2 = "tune_btver2"
    TuneZnVer1 = "tune_znver1"
    TuneZnVer2 = "tune_znver2"
    TuneZnVer3 = "tune_znver3"
    TuneZnVer4 = "tune_znver4"
    TuneZnVer5 = "tune_znver5"


class TargetFeature(NumberedEnum):
    """In the order of halide_target_feature_t: a member's position is its bit in a feature mask."""

    JIT = "jit"
    Debug = "debug"
    EnableBacktraces = "enable_backtraces"
    NoAsserts = "no_asserts"
    NoBoundsQuery = "no_bounds_query"
    SSE41 = "sse41"
    AVX = "avx"
    AVX2 = "avx2"
    AVXVNNI = "avxvnni"
    FMA = "fma"
    FMA4 = "fma4"
    F16C = "f16c"
    ARMv7s = "armv7s"
    NoNEON = "no_neon"
    VSX = "vsx"
    POWER_ARCH_2_07 = "power_arch_2_07"
    CUDA = "cuda"
    CUDACapability30 = "cuda_capability_30"
    CUDACapability32 = "cuda_capability_32"
    CUDACapability35 = "cuda_capability_35"
    CUDACapability50 = "cuda_capability_50"
    CUDACapability61 = "cuda_capability_61"
    CUDACapability70 = "cuda_capability_70"
    CUDACapability75 = "cuda_capability_75"
    CUDACapability80 = "cuda_capability_80"
    CUDACapability86 = "cuda_capability_86"
    OpenCL = "opencl"
    CLDoubles = "cl_doubles"
    CLAtomics64 = "cl_atomics64"
    UserContext = "user_context"
    Profile = "profile"
    NoRuntime = "no_runtime"
    Metal = "metal"
    CPlusPlusMangling = "c_plus_plus_name_mangling"
    LargeBuffers = "large_buffers"
    HVX = "hvx"
    HVX_v62 = "hvx_v62"
    FuzzFloatStores = "fuzz_float_stores"
    SoftFloatABI = "soft_float_abi"
    MSAN = "msan"
    AVX512 = "avx512"
    AVX512_KNL = "avx512_knl"
    AVX512_Skylake = "avx512_skylake"
    AVX512_Cannonlake = "avx512_cannonlake"
    AVX512_Zen4 = "avx512_zen4"
    AVX512_Zen5 = "avx512_zen5"
    AVX512_SapphireRapids = "avx512_sapphirerapids"
    TraceLoads = "trace_loads"
    TraceStores = "trace_stores"
    TraceRealizations = "trace_realizations"
    TracePipeline = "trace_pipeline"
    HVX_v65 = "hvx_v65"
    HVX_v66 = "hvx_v66"
    HVX_v68 = "hvx_v68"
    CLHalf = "cl_half"
    StrictFloat = "strict_float"
    TSAN = "tsan"
    ASAN = "asan"
    D3D12Compute = "d3d12compute"
    CheckUnsafePromises = "check_unsafe_promises"
    HexagonDma = "hexagon_dma"
    EmbedBitcode = "embed_bitcode"
    EnableLLVMLoopOpt = "enable_llvm_loop_opt"
    WasmMvpOnly = "wasm_mvponly"
    WasmSimd128 = "wasm_simd128"
    WasmThreads = "wasm_threads"
    WasmBulkMemory = "wasm_bulk_memory"
    WebGPU = "webgpu"
    SVE = "sve"
    SVE2 = "sve2"
    EGL = "egl"
    ARMDotProd = "arm_dot_prod"
    ARMFp16 = "arm_fp16"
    LLVMLargeCodeModel = "llvm_large_code_model"
    RVV = "rvv"
    ARMv8a = "armv8a"
    ARMv81a = "armv81a"
    ARMv82a = "armv82a"
    ARMv83a = "armv83a"
    ARMv84a = "armv84a"
    ARMv85a = "armv85a"
    ARMv86a = "armv86a"
    ARMv87a = "armv87a"
    ARMv88a = "armv88a"
    ARMv89a = "armv89a"
    SanitizerCoverage = "sanitizer_coverage"
    ProfileByTimer = "profile_by_timer"
    SPIRV = "spirv"
    Vulkan = "vulkan"
    VulkanInt8 = "vk_int8"
    VulkanInt16 = "vk_int16"
    VulkanInt64 = "vk_int64"
    VulkanFloat16 = "vk_float16"
    VulkanFloat64 = "vk_float64"
    VulkanV10 = "vk_v10"
    VulkanV12 = "vk_v12"
    VulkanV13 = "vk_v13"
    Semihosting = "semihosting"
    AVX10_1 = "avx10_1"
    X86APX = "x86apx"
    Simulator = "simulator"
    HVX_128 = HVX


# Made by a call, since a class body cannot hold a member named None.
DeviceAPI = Enum(
    "DeviceAPI",
    {
        "None": 0,
        "Host": 1,
        "Default_GPU": 2,
        "CUDA": 3,
        "OpenCL": 4,
        "Metal": 5,
        "Hexagon": 6,
        "Vulkan": 9,
    },
    type=NumberedEnum,
)
