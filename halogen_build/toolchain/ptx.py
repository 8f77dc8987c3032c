"""Compiles a Module's kernels to the PTX that its library carries."""

from __future__ import annotations

import hashlib

from halogen_build.codegen.ptx import kernels_text
from halogen_build.ir.statements import Module
from halogen_build.support.target import Target
from halogen_build.toolchain.kinds import OutputFileType as Kind
from halogen_build.toolchain.llvm import run_llvm


def compile_kernels(module: Module, target: Target, has_comments: bool = False) -> bytes:
    """The runtime knows a module by the digest in its first line."""
    machine = "nvptx64-nvidia-cuda", f"sm_{target.cuda_capability}", ""
    text = kernels_text(module, target)
    ptx = run_llvm(text, target, [Kind.assembly], machine, (), has_comments)[Kind.assembly]
    return f"// {hashlib.sha256(ptx).hexdigest()}\n".encode() + ptx
