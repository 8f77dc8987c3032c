"""What NVIDIA's assembler makes of PTX. It needs no GPU."""

import re
import shutil
import sysconfig
import tempfile
from pathlib import Path
from typing import NamedTuple

import click

from benchmarks.compilers import run

_INSTRUCTION_BYTES = 16


class Assembled(NamedTuple):
    kernels: int
    registers: int  # Of the kernel that takes most.
    spilled_bytes: int
    local_bytes: int  # A thread's stack, in the kernel that takes most.
    instructions: int


def find_ptxas() -> str | None:
    """The CUDA toolkit's, or else the one that the development environment installs."""
    packaged = Path(sysconfig.get_path("purelib"), "nvidia", "cuda_nvcc", "bin")
    return shutil.which("ptxas") or shutil.which("ptxas", path=packaged)


def assemble(ptx: str, architecture: str) -> Assembled:
    ptxas = find_ptxas()
    if not ptxas:
        raise click.ClickException("ptxas is not installed: pip install nvidia-cuda-nvcc-cu12")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernels.ptx").write_text(ptx)
        command = [ptxas, "-v", "-arch", architecture, "kernels.ptx", "-o", "kernels.cubin"]
        report = run(command, Path(folder), with_messages=True)
        sections = run(["readelf", "--sections", "--wide", "kernels.cubin"], Path(folder))

    def numbers(pattern: str) -> list[int]:
        return list(map(int, re.findall(pattern, report)))

    registers = numbers(r"Used (\d+) registers")
    code = re.findall(r" \.text\.\S+ +PROGBITS +\w+ \w+ (\w+)", sections)
    return Assembled(
        len(registers),
        max(registers),
        sum(numbers(r"(\d+) bytes spill stores")),
        max(numbers(r"(\d+) bytes stack frame")),
        sum(int(size, 16) for size in code) // _INSTRUCTION_BYTES,
    )
