"""Target strings, and what a Target says about itself."""

import pytest

import halogen_build as hl
from halogen_build.codegen.entry_machine import MACHINES, pipeline_attributes
from halogen_build.support.target import PLATFORMS, parse_targets
from halogen_build.support.target_features import PROCESSOR_FEATURES
from halogen_build.support.target_host import x86_words
from halogen_build.toolchain.kinds import OutputFileType
from halogen_build.toolchain.llvm import run_llvm
from tests.helpers.tools import unavailable

Feature = hl.TargetFeature


@pytest.fixture
def halide():
    try:
        import halide
    except ImportError:
        unavailable("halide is not installed")
    return halide


def test_any_order_parses_and_printing_sorts_the_features():
    target = hl.Target("linux-sse41-x86-tune_znver3-no_runtime-64-avx2")
    assert str(target) == "x86-64-linux-tune_znver3-avx2-no_runtime-sse41"
    assert (target.arch, target.bits, target.os) == (hl.TargetArch.X86, 64, hl.TargetOS.Linux)
    tune, features = hl.TargetProcessorTune.TuneZnVer3, [Feature.AVX2, Feature.NoRuntime]
    assert target == hl.Target(hl.TargetOS.Linux, hl.TargetArch.X86, 64, tune, features)


def test_a_feature_implies_those_below_it():
    target = hl.Target("x86-64-linux-avx512_skylake")
    assert target.features_all_of([Feature.AVX2, Feature.FMA, Feature.F16C, Feature.SSE41])
    assert not target.has_feature(Feature.AVX512_Cannonlake)
    assert hl.Target("arm-64-linux-armv83a").has_feature(Feature.ARMv81a)


def test_removing_a_feature_removes_those_above_it_and_keeps_those_below():
    target = hl.Target("x86-64-linux-avx512_skylake-no_asserts")
    assert target.without_feature(Feature.AVX2) == hl.Target("x86-64-linux-fma-f16c-no_asserts")
    assert str(target.without_feature(Feature.NoAsserts)) == "x86-64-linux-avx512_skylake"
    assert str(hl.Target("x86-64-linux").without_feature(Feature.AVX2)) == "x86-64-linux"
    assert target.has_feature(Feature.NoAsserts)


def test_features_have_halides_names_words_and_bits(halide):
    for bit, feature in enumerate(Feature):
        theirs = getattr(halide.TargetFeature, feature.name)
        assert int(theirs) == bit
        assert feature.value in str(halide.Target().with_feature(theirs)).split("-")


@pytest.mark.parametrize("features", ["", "-avx", "-avx2", "-avx2-avx512", "-avx512_skylake"])
def test_natural_vector_sizes_are_halides(features, halide):
    for kind, bits in [("UInt", 8), ("Int", 32), ("Float", 32), ("Float", 64)]:
        ours, theirs = (
            each.Target(f"x86-64-linux{features}").natural_vector_size(getattr(each, kind)(bits))
            for each in (hl, halide)
        )
        assert ours == theirs


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("aarch64-linux", "arm-64-linux"),
        ("x86_64-unknown-linux-gnu", "x86-64-linux"),
        ("arm64-apple-darwin", "arm-64-osx"),
        ("aarch64-linux-android", "arm-64-android"),
        ("armv7-linux-gnueabihf", "arm-32-linux"),
        ("x86_64-w64-mingw32", "x86-64-windows"),
        ("X86-64-Linux-AVX2", "x86-64-linux-avx2"),
        ("arm-64-linux-neon-dotprod", "arm-64-linux-arm_dot_prod"),
        ("host-no_runtim", "host-no_runtime"),
        ("x86-linux", "x86-64-linux"),
    ],
)
def test_a_misspelt_target_gets_the_right_spelling(typed, meant):
    assert not hl.Target.validate_target_string(typed)
    with pytest.raises(hl.HalideError, match=rf"Did you mean {meant}\?"):
        hl.Target(typed)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("host-opencl", "feature opencl"),
        ("host-profile_by_timer", "feature profile_by_timer"),
        ("arm-64-linux-sve2", "feature sve2"),
        ("riscv-64-linux", "riscv-64-linux"),
        ("arm-32-linux-arm_fp16", "arm_fp16 needs a 64-bit"),
        ("arm-64-linux-tune_znver1", "tune_znver1"),
    ],
)
def test_an_unsupported_target_can_be_named_but_is_refused_by_name(text, named):
    assert not hl.Target(text).supported()
    with pytest.raises(hl.HalideError, match=named):
        parse_targets(text)


def test_a_feature_of_another_architecture_is_an_error():
    with pytest.raises(hl.HalideError, match="avx2 is a feature of x86"):
        hl.Target("arm-64-linux-avx2")


def test_the_environment_chooses_targets(monkeypatch):
    monkeypatch.setenv("HL_TARGET", "arm-64-osx")
    monkeypatch.setenv("HL_JIT_TARGET", "host-strict_float")
    assert str(hl.get_target_from_environment()) == "arm-64-osx"
    assert hl.get_jit_target_from_environment() == hl.Target("host-strict_float-jit")
    monkeypatch.setenv("HL_JIT_TARGET", "arm-64-android")
    with pytest.raises(hl.HalideError, match="HL_JIT_TARGET is arm-64-android"):
        hl.get_jit_target_from_environment()


def test_a_host_feature_counts_only_with_those_below_it():
    haswell = "sse4_1 avx f16c fma avx2 bmi1 bmi2"
    assert x86_words({"flags": haswell})[-1] == "avx2"
    assert x86_words({"flags": haswell.replace("fma", "avx512f avx512cd")})[-1] == "f16c"
    zen3 = {"flags": haswell, "vendor_id": "AuthenticAMD", "cpu family": "25"}
    assert x86_words(zen3)[-1] == "tune_znver3"


def test_llvm_knows_every_triple_feature_and_tuning(capsys):
    """It only warns of a name that it does not know."""
    words = [*PROCESSOR_FEATURES[hl.TargetArch.X86], *hl.TargetProcessorTune]
    targets = [*PLATFORMS, *(f"x86-64-linux-{word.value}" for word in words)]
    targets += [f"arm-64-linux-{word.value}" for word in PROCESSOR_FEATURES[hl.TargetArch.ARM]]
    assert set(MACHINES) == set(PLATFORMS)
    for target in map(hl.Target, targets):
        text = f"define void @f() {pipeline_attributes(target)} {{ ret void }}"
        assert run_llvm(text, target, [OutputFileType.object])
    assert capsys.readouterr().err == ""
