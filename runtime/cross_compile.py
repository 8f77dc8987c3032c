"""Compiles the runtime for one target: `cross_compile.py TARGET FOLDER`.

Writes FOLDER/TARGET.o, and FOLDER/TARGET.symbols with the external symbols that it defines, spelt
as the object spells them. FOLDER/TARGET-python.o is what the JIT adds to that.
TARGET-cuda, for a target that has one, is the runtime with CUDA.
"""

import os
import subprocess
import sys
from pathlib import Path

RUNTIME = Path(__file__).parent

TARGET_FLAGS = {
    "x86-64-linux": "-target x86_64-linux-gnu.2.17 -mcpu=baseline",
    "arm-64-linux": "-target aarch64-linux-gnu.2.17 -mcpu=baseline",
    # Unwind tables would make C programs link the unwinder.
    "arm-32-linux": "-target arm-linux-gnueabihf.2.17 -mcpu=generic+v7a+vfp3d16"
    " -fno-unwind-tables -fno-asynchronous-unwind-tables",
    "x86-64-osx": "-target x86_64-macos.10.15 -mcpu=baseline",
    "arm-64-osx": "-target aarch64-macos.11.0 -mcpu=baseline",
    "x86-64-windows": "-target x86_64-windows-gnu -mcpu=baseline",
    # Zig has no Bionic headers. The runtime keeps to the calls and types that musl shares with it,
    # and LLVM must not turn memcmp into bcmp, which Bionic lacks.
    "arm-64-android": "-target aarch64-linux-musl -mcpu=baseline+reserve_x18 -D__ANDROID__"
    " -fno-builtin-memcmp",
}
COMMON_FLAGS = (
    "-std=c11 -O2 -g0 -fPIC -fno-sanitize=all -fno-stack-protector"
    " -ffunction-sections -fdata-sections -Wall -Wextra -Werror"
)


def zig(folder: Path, *arguments: str | Path) -> None:
    cache = str(folder / "zig-cache")
    environment = os.environ | {"ZIG_GLOBAL_CACHE_DIR": cache, "ZIG_LOCAL_CACHE_DIR": cache}
    subprocess.run([sys.executable, "-m", "ziglang", *arguments], env=environment, check=True)


def defined_symbols(obj: Path) -> list[bytes]:
    """Has the archiver index the object, whatever its format, and reads that index."""
    archive = obj.with_suffix(".a")
    zig(obj.parent, "ar", "--format=gnu", "rcs", archive, obj)
    index = archive.read_bytes()[68:]  # past the magic number and the index's member header
    archive.unlink()
    count = int.from_bytes(index[:4], "big")
    return sorted(index[4 + 4 * count :].split(b"\0", count)[:count])


def main(target: str, folder: Path) -> None:
    obj = folder / f"{target}.o"
    platform = target.removesuffix("-cuda")
    flags = f"{TARGET_FLAGS[platform]} {COMMON_FLAGS}".split()
    objects = {"src/runtime.c": obj, "python/jit.c": folder / f"{target}-python.o"}
    if platform != target:
        objects = {"src/cuda.c": obj}
    for source, output in objects.items():
        zig(folder, "cc", *flags, "-I", RUNTIME / "include", "-c", RUNTIME / source, "-o", output)
    obj.with_suffix(".symbols").write_bytes(b"".join(name + b"\n" for name in defined_symbols(obj)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
