"""Which code a library runs on which processor."""

import pytest

from tests.toolchain.harness import (
    NATIVE,
    PLATFORMS,
    RAMP,
    SAMPLES,
    halogen,
    ramp_program,
    ramp_value,
    refusal,
    write,
)

# Its step is the number of processor features of the target that it was generated for.
COUNTING = RAMP.replace("self.step", "len(self.target().processor_features)")
X86 = "x86-64-linux-avx512_skylake,x86-64-linux-avx2,x86-64-linux-sse41,x86-64-linux"


def build(folder, target, *options):
    halogen("build", write(folder / "ramp.py", COUNTING), "-t", target, "-o", folder, *options)
    return folder / target


def test_x86_runs_the_first_target_that_it_can(tmp_path):
    program = ramp_program(build(tmp_path, X86))
    steps = {
        cpu: int(NATIVE.run(program, cpu).stdout) // 3 for cpu in ("qemu64", "IvyBridge", "Haswell")
    }
    assert steps == {"qemu64": 0, "IvyBridge": 1, "Haswell": 5}


def test_arm_runs_the_first_target_that_it_can(tmp_path):
    arm = PLATFORMS["arm-64-linux"]
    program = ramp_program(build(tmp_path, "arm-64-linux-arm_dot_prod,arm-64-linux"), platform=arm)
    assert [arm.run(program, cpu).stdout for cpu in ("cortex-a53", "cortex-a76")] == ["0\n", "3\n"]


@pytest.mark.parametrize(
    ("target", "cpu", "missing"),
    [
        ("x86-64-linux-avx2", "IvyBridge", "avx2"),
        ("x86-64-linux-avx2,x86-64-linux-sse41", "qemu64", "sse41"),
        ("arm-64-linux-arm_dot_prod", "cortex-a53", "arm_dot_prod"),
    ],
)
def test_an_older_processor_gets_an_error_that_names_the_feature(target, cpu, missing, tmp_path):
    platform = PLATFORMS["-".join(target.split("-")[:3])]
    program = ramp_program(build(tmp_path, target), platform=platform)
    message = platform.run(program, cpu, status=1).stderr
    assert "ramp" in message and missing in message.partition("it lacks")[2]


@pytest.mark.parametrize("name", ["x86-64-linux", "arm-64-linux", "arm-32-linux"])
def test_a_library_that_chooses_can_be_part_of_a_shared_one(name, tmp_path):
    folder, platform = build(tmp_path, f"{name}-no_asserts,{name}"), PLATFORMS[name]
    whole = "-Wl,--whole-archive", folder / "ramp.a", "-Wl,--no-whole-archive"
    shared = platform.link(folder / "libramp.so", "-shared", "-Wl,-z,text,--fatal-warnings", *whole)
    assert platform.run(ramp_program(folder, shared, platform=platform)).stdout == "0\n"


def test_a_program_can_choose_by_any_feature_and_is_asked_once(tmp_path):
    step = "(1 + self.target().has_feature(hl.TargetFeature.NoAsserts))"
    source = write(tmp_path / "ramp.py", RAMP.replace("self.step", step))
    halogen("generate", source, "-o", tmp_path, "target=x86-64-linux-no_asserts,x86-64-linux")
    hook = """
    #include <stdio.h>
    #include "ramp.h"
    int halide_can_use_target_features(int count, const uint64_t *features) {
        printf("%d %d\\n", count, (int)(features[0] >> halide_target_feature_no_asserts & 1));
        return 0;
    }
    __attribute__((destructor)) static void call_again(void) { if (!ramp(0)) puts("no error"); }
    """
    program = ramp_program(tmp_path, write(tmp_path / "hook.c", hook), tmp_path / "ramp.a")
    assert NATIVE.run(program).stdout == "2 1\n3\n"


def test_objects_have_the_names_that_halide_gives_them(tmp_path):
    source = write(tmp_path / "ramp.py", RAMP)
    out = tmp_path / "out"
    halogen("generate", source, "-o", out, "-e", "o,h,stmt", "target=host,x86-64-linux", "step=4")
    assert {path.name for path in out.iterdir()} == {
        *("ramp-host.o", "ramp-x86-64-linux.o", "ramp_wrapper.o", "ramp_runtime.o", "ramp.h"),
        *("ramp-host.stmt", "ramp-x86-64-linux.stmt"),
    }
    assert ramp_value(out, *out.glob("*.o")) == 12


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ("x86-64-linux,arm-64-linux", "cannot serve both x86-64-linux and arm-64-linux"),
        ("host-user_context,host", "Give user_context to all of a library's targets or to none"),
        ("host,", "A target is missing"),
    ],
)
def test_targets_that_cannot_share_a_library(targets, message, tmp_path):
    assert message in refusal("build", SAMPLES / "pipelines.py", "-t", targets, "-o", tmp_path)


def test_targets_in_the_wrong_order_get_a_warning(tmp_path):
    command = "generate", write(tmp_path / "ramp.py", RAMP), "-eh", "-o", tmp_path
    assert halogen(*command, f"target={X86}").stderr == ""
    warning = halogen(*command, "target=x86-64-linux,x86-64-linux-avx2").stderr
    assert "x86-64-linux-avx2 will never be chosen, since x86-64-linux comes before" in warning


def test_arguments_may_not_depend_on_the_target(tmp_path):
    configure = """
    def configure(self):
        if self.target().has_feature(hl.TargetFeature.AVX2):
            self.add_input("extra", hl.Input(hl.Int(32)))
"""
    source = write(tmp_path / "ramp.py", RAMP + configure)
    assert "takes different arguments" in refusal("build", source, "-t", X86, "-o", tmp_path)
