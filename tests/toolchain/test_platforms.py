"""The same libraries on every platform: run where there is an emulator, and otherwise linked."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.tools import require_tool
from tests.toolchain.harness import (
    CLANG,
    NATIVE,
    PLATFORMS,
    SAMPLES,
    halogen,
    run,
    write,
    zig_folder,
)

NAMES = ("scalars", "smooth", "arithmetic")
SCALARS = [-8, 0.5, 200, -(2**40), -1600, 0.25, 60000, -32, 4096, 4e9, 1, 2**63, 1.5]


def build(target, folder, suffix=".a"):
    """The arguments with which a C compiler makes the sample program."""
    options = "-t", target, "-e", "static_library,o,h", "-o", folder
    halogen("build", SAMPLES / "pipelines.py", *options, env={"PATH": ""})  # It needs no compiler.
    libraries = [folder / target / f"{name}{suffix}" for name in NAMES]
    return ["-I", folder / target, SAMPLES / "print_pipelines.c", *libraries]


def scrambled(count):
    return np.arange(count, dtype=np.uint32) * np.uint32(2654435761)


def expected_smooth():
    image = (scrambled(83 * 70) >> 24).reshape(70, 83)
    table = np.pad(image, 1, "edge") ** 2 // 255
    rows = table[:, :-2] + 2 * table[:, 1:-1] + table[:, 2:]
    return (rows[:-2] + rows[1:-1] + rows[2:]) // 12


def expected_arithmetic():
    word = scrambled(29)
    signed = word.view(np.int32)
    wide = signed.astype(np.int64) * 1000003
    real = signed.astype(np.float32) / np.float32(1e6)
    double = real.astype(np.float64)
    subnormal = (word >> 10).view(np.float32)
    bits = real.view(np.uint32)
    brain = ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)
    with np.errstate(divide="ignore"):
        integers = [wide // (word % 97), wide % word, word // (word % 13)]
    integers += [(real * np.float32(1e9)).astype(np.int64), np.maximum(double * 1e12, 0)]
    integers += [np.array([int(each).bit_count() for each in wide.view(np.uint64)])]
    reals = [np.rint(real), np.floor(real), np.ceil(double), np.trunc(real)]
    reals += [real - 7 * np.floor(real / 7), np.sqrt(abs(real)), real * real + real]
    reals += [wide.astype(np.float32), wide.view(np.uint64).astype(np.float64)]
    reals += [real.astype(np.float16), (double / 3).astype(np.float16), brain]
    reals += [subnormal + subnormal, subnormal * np.float32(0.75)]
    rows = [each.astype(np.uint64) for each in integers]
    return np.array(rows + [each.astype(np.float64).view(np.uint64) for each in reals])


def check(output):
    scalars, smooth, arithmetic, *message, code = output.splitlines()
    assert list(map(float, scalars.split())) == SCALARS
    assert list(map(int, smooth.split())) == expected_smooth().ravel().tolist()
    results = np.array(list(map(int, arithmetic.split())), np.uint64).reshape(20, 29)
    np.testing.assert_array_equal(results, expected_arithmetic())
    assert "arithmetic" in message[0] and "bits" in message[0] and "29" in message[0]
    assert code == "-4"


@pytest.mark.parametrize(
    ("target", "cpu"),
    [
        ("host", None),
        ("x86-64-linux", "qemu64"),
        ("x86-64-linux-sse41", "Penryn"),
        ("x86-64-linux-avx2", "Haswell"),
        ("arm-64-linux", "cortex-a53"),
        ("arm-64-linux-arm_dot_prod-arm_fp16", "cortex-a76"),
        ("arm-32-linux", "cortex-a8"),
    ],
)
def test_linux_runs_on_the_least_processor_of_each_target(target, cpu, tmp_path):
    platform = PLATFORMS[hl.Target(target).platform]
    program = platform.link(tmp_path / "app", *build(f"{target}-strict_float", tmp_path))
    check(platform.run(program, cpu).stdout)


def test_avx512_uses_whole_registers(tmp_path):
    target = "x86-64-linux-avx512_skylake"
    halogen(
        "build", SAMPLES / "pipelines.py", "-gsmooth", "-t", target, "-eassembly", "-o", tmp_path
    )
    assert "zmm" in (tmp_path / target / "smooth.s").read_text()


def test_windows_runs_under_wine(wine, tmp_path):
    windows = PLATFORMS["x86-64-windows"]
    target = "x86-64-windows-avx2-strict_float,x86-64-windows-strict_float"
    program = windows.link(tmp_path / "app.exe", *build(target, tmp_path, ".lib"))
    check(windows.run(program, env=wine).stdout)


@pytest.mark.parametrize(("target", "arch"), [("arm-64-osx", "arm64"), ("x86-64-osx", "x86_64")])
def test_macos_links_with_nothing_but_libsystem(target, arch, tmp_path):
    headers = zig_folder() / "libc/include/any-darwin-any", zig_folder() / "include"
    *source, first, second, third = build(f"{target}-no_asserts,{target}", tmp_path)
    search = [word for folder in headers for word in ("-isystem", folder)]
    run(
        *CLANG, "-target", f"{arch}-apple-macos11", *search, "-c", *source, "-o", tmp_path / "app.o"
    )
    platform = "-arch", arch, "-platform_version", "macos", "11.0", "11.0", "-fatal_warnings"
    stubs = (zig_folder() / "libc/darwin/libSystem.tbd").read_text()
    system = write(tmp_path / "libSystem.tbd", stubs.replace("arm64e.x1", "arm64"))  # For LLD 14.
    inputs = tmp_path / "app.o", first, second, third, system
    run(require_tool("ld64.lld", "ld64.lld-14"), *platform, *inputs, "-o", tmp_path / "app")
    program = (tmp_path / "app").read_bytes()
    assert b"smooth" in program and b"_pthread_create" in program


def test_android_links_into_a_shared_library_with_nothing_undefined(tmp_path):
    """There is no Bionic here, so glibc stands in for the C library."""
    errno = write(tmp_path / "errno.c", "#include <errno.h>\nint *__errno(void) { return &errno; }")
    options = "-shared", "-fPIC", "-Wl,--no-undefined", "-Wl,-z,text", errno
    arguments = build("arm-64-android", tmp_path)
    library = PLATFORMS["arm-64-linux"].link(tmp_path / "app.so", *options, *arguments)
    code = run(require_tool("aarch64-linux-gnu-objdump"), "-d", arguments[-2]).stdout
    assert b"smooth_argv" in library.read_bytes()
    assert "\tx18," not in code and "\tw18," not in code  # Android reserves this register.


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_libraries_are_position_independent_and_link_together(linker, tmp_path):
    require_tool(f"ld.{linker}")
    *program, first, second, third = build("x86-64-linux-strict_float", tmp_path)
    whole = "-Wl,--whole-archive", first, second, third, "-Wl,--no-whole-archive"
    options = f"-fuse-ld={linker}", "-shared", "-Wl,-z,text", "-Wl,--fatal-warnings"
    library = NATIVE.link(tmp_path / "libpipelines.so", *options, *whole)
    check(NATIVE.run(NATIVE.link(tmp_path / "app", *program, library)).stdout)


@pytest.mark.parametrize(
    ("name", "linker"),
    [
        *(("x86-64-linux", linker) for linker in ("bfd", "gold", "lld")),
        *(("arm-64-linux", "bfd"), ("arm-32-linux", "bfd")),
    ],
)
def test_objects_each_hold_the_runtime_and_link_together(name, linker, tmp_path):
    require_tool(f"ld.{linker}")
    options = f"-fuse-ld={linker}", "-Wl,--fatal-warnings"
    objects = build(f"{name}-strict_float", tmp_path, ".o")
    check(PLATFORMS[name].run(PLATFORMS[name].link(tmp_path / "app", *options, *objects)).stdout)


def test_an_object_for_windows_has_the_runtime_beside_it(wine, tmp_path):
    *arguments, last = build("x86-64-windows-strict_float", tmp_path, ".obj")
    windows, runtime = PLATFORMS["x86-64-windows"], last.with_stem(f"{last.stem}_runtime")
    program = windows.link(tmp_path / "app.exe", *arguments, last, runtime)
    check(windows.run(program, env=wine).stdout)
