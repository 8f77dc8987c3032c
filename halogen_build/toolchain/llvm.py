"""Optimises LLVM text and turns it into machine code. Importing this module loads LLVM."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from llvmlite import binding

from halogen_build.codegen.entry_machine import MACHINES
from halogen_build.support.errors import InternalError
from halogen_build.support.target import Target, TargetArch, TargetFeature
from halogen_build.toolchain.kinds import OutputFileType as Kind
from halogen_build.toolchain.llvm_lock import llvm_lock
from halogen_build.toolchain.workers import Worker, WorkerDiedError

binding.initialize_all_targets()
binding.initialize_all_asmprinters()
# Python warns of locks that other threads hold at a fork. The only one that we need is llvm_lock.
warnings.filterwarnings("ignore", ".*fork", DeprecationWarning, Worker.__module__)


def optimize(module: Any, machine: Any, target: Target) -> None:
    """The code arrives vectorised, unrolled, hoisted and with no repeats, so little is left."""
    # Strength reduction would give each row of a stencil a pointer to advance, and spill them.
    binding.set_option("halogen", "-disable-lsr")
    if target.has_feature(TargetFeature.AVX512_Cannonlake):
        # One byte permutation does what LLVM's own sequences for interleaved pixels take ten for.
        binding.set_option("halogen", "-lower-interleaved-accesses=false")
    if target.arch is TargetArch.ARM:
        # Widening by table lookups hides the operands of widening multiplies.
        binding.set_option("halogen", "-aarch64-enable-ext-to-tbl=false")
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_aggressive_dce_pass()
    options = binding.create_pipeline_tuning_options(speed_level=3)
    passes.run(module, binding.create_pass_builder(machine, options))


def optimize_kernels(module: Any, machine: Any) -> None:
    """Kernels are small, and count on LLVM for address spaces and for sums kept in registers."""
    options = binding.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    builder = binding.create_pass_builder(machine, options)
    builder.getModulePassManager().run(module, builder)


def run_llvm(
    text: str,
    target: Target,
    kinds: Collection[Kind],
    machine: Sequence[str] | None = None,
    linked_in: Sequence[str] = (),
    has_comments: bool = False,
) -> dict[Kind, bytes]:
    """Makes an object, assembly, llvm_assembly or bitcode from a module that names no target.

    `machine` is a triple, a processor and its features, if they are not those of the target's host.
    `linked_in` has further modules, which this function made as llvm_assembly for that target.
    With `has_comments`, the assembly names each block and says which loop it is in.
    LLVM ends the process when it fails, so it is given a process of its own.
    """
    names = machine or MACHINES[target.platform]
    emit = partial(_emit, text, linked_in, target, kinds, names, has_comments)
    try:
        worker = Worker(emit, may_print=False)
    except OSError:  # The system may refuse to fork a process that has mapped a lot of memory.
        with llvm_lock:
            return emit()
    try:
        outputs = worker.result()
    except WorkerDiedError as death:
        raise InternalError(f"LLVM failed on the code for {target}.\n{death.message}") from None
    sys.stderr.write(worker.stderr)
    return outputs


def _emit(
    text: str,
    linked_in: Sequence[str],
    target: Target,
    kinds: Collection[Kind],
    names: Sequence[str],
    has_comments: bool,
) -> dict[Kind, bytes]:
    triple, cpu, features = names
    machine = binding.Target.from_triple(triple).create_target_machine(
        cpu=cpu, features=features, opt=3, reloc="pic", codemodel="small"
    )
    machine.set_asm_verbosity(has_comments)
    text = f'target datalayout = "{machine.target_data}"\ntarget triple = "{triple}"\n{text}'
    try:
        module = binding.parse_assembly(text)
        for other in linked_in:
            module.link_in(binding.parse_assembly(other))
        module.verify()
    except RuntimeError as error:
        raise InternalError(f"LLVM rejected the code for {target}.\n{error}") from None
    if triple.startswith("nvptx"):
        optimize_kernels(module, machine)
    else:
        optimize(module, machine, target)
    # Making machine code alters a module, so the object comes last and the assembly from a copy.
    emitters = {
        Kind.llvm_assembly: lambda: str(module).encode(),
        Kind.bitcode: module.as_bitcode,
        Kind.assembly: lambda: machine.emit_assembly(module.clone()).encode(),
        Kind.object: lambda: machine.emit_object(module),
    }
    return {kind: emit() for kind, emit in emitters.items() if kind in kinds}
