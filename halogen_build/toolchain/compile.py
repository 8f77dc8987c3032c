"""From a Program to machine code, through the cache. A hit loads neither the compiler nor LLVM."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import TYPE_CHECKING

from halogen_build.codegen.entry_names import EntryPoints
from halogen_build.pipeline.program import Program
from halogen_build.support.options import compiler_options
from halogen_build.support.target import Target
from halogen_build.toolchain import cache
from halogen_build.toolchain.fingerprint import compiler_fingerprint, fingerprint
from halogen_build.toolchain.kinds import OutputFileType as Kind

if TYPE_CHECKING:
    from halogen_build.ir.statements import Module

Compiled = dict[Kind, bytes]

LLVM_KINDS = (Kind.object, Kind.assembly, Kind.llvm_assembly, Kind.bitcode)


def compile_object(program: Program, target: Target) -> bytes:
    """An object file without the runtime. codegen.entry_names.entry_points says what it exports."""
    return Compilation.of_program(program, target, [Kind.object]).finish()[Kind.object]


def program_key(program: Program, target: Target) -> str:
    """Two programs with the same key compile to the same code."""
    return fingerprint(program, target, compiler_options())


class Compilation:
    """Files to be made from one source. Those that the cache has are found at once."""

    def __init__(
        self, source: object, kinds: Collection[Kind], make: Callable[[list[Kind]], Compiled]
    ) -> None:
        digest = fingerprint(source, compiler_options(), compiler_fingerprint())
        self._keys = {kind: fingerprint(digest, kind) for kind in kinds}
        self._make = make
        cached = {kind: cache.load(key) for kind, key in self._keys.items()}
        self._found = {kind: data for kind, data in cached.items() if data is not None}
        self.missing = [kind for kind in kinds if kind not in self._found]

    @staticmethod
    def of_program(
        program: Program, target: Target, kinds: Collection[Kind], c_name: str | None = None
    ) -> Compilation:
        """The kinds are stmt, device_code and LLVM_KINDS. `c_name` renames the entry points."""
        target.require_supported()
        make = partial(_compile_program, program, target, c_name)
        return Compilation((program, target, c_name), kinds, make)

    @staticmethod
    def of_dispatcher(
        entries: EntryPoints, choices: Sequence[tuple[EntryPoints, Target]]
    ) -> Compilation:
        def make(kinds: list[Kind]) -> Compiled:
            from halogen_build.codegen.entry import dispatcher_text
            from halogen_build.toolchain.llvm import run_llvm

            return run_llvm(dispatcher_text(entries, choices), choices[-1][1], kinds)

        return Compilation((entries, choices), [Kind.object], make)

    def finish(self) -> Compiled:
        made = self._make(self.missing) if self.missing else {}
        for kind, data in made.items():
            cache.store(self._keys[kind], data)
        return self._found | made


def load_compiler() -> None:
    """Imports all that a miss needs, so that processes forked from now on share the cost."""
    import halogen_build.codegen.entry
    import halogen_build.codegen.llvm
    import halogen_build.lower.passes
    import halogen_build.toolchain.llvm  # noqa: F401


def _compile_program(
    program: Program, target: Target, c_name: str | None, kinds: list[Kind]
) -> Compiled:
    from halogen_build.lower.passes import lower

    return compile_module(lower(program, target), program, target, kinds, c_name)


def compile_module(
    module: Module,
    program: Program,
    target: Target,
    kinds: list[Kind],
    c_name: str | None = None,
    has_comments: bool = False,
) -> Compiled:
    """What follows lowering. `has_comments` is as for run_llvm."""
    made = {}
    if Kind.stmt in kinds:
        from halogen_build.ir.printer import module_text

        made[Kind.stmt] = module_text(module).encode()
    made[Kind.device_code] = f"// {program.name} has no device code for {target}.\n".encode()
    if module.device_code and kinds != [Kind.stmt]:
        from halogen_build.toolchain.ptx import compile_kernels

        made[Kind.device_code] = compile_kernels(module, target, has_comments)
        module.constants[module.device_code] = made[Kind.device_code] + b"\0"
    if llvm_kinds := [kind for kind in kinds if kind in LLVM_KINDS]:
        from halogen_build.codegen.entry import library_text
        from halogen_build.codegen.llvm import emit_body
        from halogen_build.toolchain.llvm import run_llvm

        text = library_text(program, target, partial(emit_body, module, target), c_name)
        made |= run_llvm(text, target, llvm_kinds, has_comments=has_comments)
    return {kind: made[kind] for kind in kinds}
