"""What a Func and a Pipeline have in common: they can be run and compiled."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from halogen_build.frontend import changes
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.callable import Callable, compile_function, given_target
from halogen_build.frontend.module import LinkageType, Module, Path, StmtOutputFormat, write_library
from halogen_build.frontend.param import Argument, HasParameter
from halogen_build.frontend.programs import Interface
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.program import Program, Requirement
from halogen_build.pipeline.snapshot import snapshot
from halogen_build.support.errors import user_error
from halogen_build.support.target import Target, TargetFeature, get_target_from_environment
from halogen_build.toolchain.kinds import OutputFileType as Kind
from halogen_build.toolchain.kinds import default_paths

if TYPE_CHECKING:
    from halogen_build.frontend.image_param import OutputImageParam
    from halogen_build.frontend.realizer import Realizer

Arguments = Sequence[HasParameter]


class Runnable:
    """A subclass needs no call to __init__. It has `function`, or overrides _output_functions.

    With no target, the JIT compiles for HL_JIT_TARGET, the rest for HL_TARGET, else for the host.
    """

    function: Function
    _requirements: Sequence[Requirement] = ()
    _realizer: Realizer | None = None

    def _output_functions(self) -> list[Function]:
        return [self.function]

    def _interface(self) -> Interface:
        return Interface(self._output_functions(), self._requirements)

    # ---- Running

    @overload
    def realize(self, sizes: Buffer | Sequence[Buffer], target: Target | None = None) -> None: ...
    @overload
    def realize(self, sizes: Sequence[int] = (), target: Target | None = None) -> Any: ...
    @overload
    def realize(self, *, dst: Buffer | Sequence[Buffer], target: Target | None = None) -> None: ...

    def realize(self, sizes: Any = (), target: Target | None = None, dst: Any = None) -> Any:
        """realize([width, height]) returns a new Buffer, or a tuple with one for each value.

        realize(buffer) and realize([buffer, ...]) fill in the caller's.
        """
        realizer = self._realizer
        if (
            realizer is None
            or realizer.change_count != changes.count
            or (target is not None and getattr(target, "__dict__", None) != realizer.target_fields)
        ):
            realizer = self._current_realizer(target)
        if sizes.__class__ is Buffer:
            return realizer.run(sizes)
        return realizer.realize(sizes if dst is None else dst)

    def _current_realizer(self, target: Target | None) -> Realizer:
        """As in Halide, a target that has been given holds until another is."""
        last = self._realizer
        target = given_target(target) or (last.target if last else None)
        if last is None or last.change_count != changes.count or target != last.target:
            from halogen_build.frontend.realizer import Realizer

            last = self._realizer = Realizer(self._output_functions(), self._requirements, target)
        return last

    def compile_jit(self, target: Target | None = None) -> None:
        """Compiles now what the first realize would."""
        self._current_realizer(target)

    def compile_to_callable(self, arguments: Arguments, target: Target | None = None) -> Callable:
        interface = self._interface()
        passed = interface.in_order_of(arguments)
        return Callable(compile_function(interface, [], passed, target))

    def infer_input_bounds(
        self, dst: Sequence[int] | Buffer | Sequence[Buffer], target: Target | None = None
    ) -> None:
        """Binds each unbound ImageParam to new memory for the region that those outputs need."""
        self._current_realizer(target).infer_input_bounds(dst)

    # ---- Asking

    def infer_arguments(self) -> list[Argument]:
        """The ImageParams and then the Params that the pipeline uses, each in order of name."""
        return [Argument(each) for each in self._interface().inputs]

    def output_buffers(self) -> list[OutputImageParam]:
        """Where the outputs' shapes are constrained."""
        from halogen_build.frontend.image_param import OutputImageParam

        for function in self._output_functions():
            if not function.output_buffers:
                raise user_error(f"{function.name} has no output buffer until it is defined.")
        return [OutputImageParam(b) for f in self._output_functions() for b in f.output_buffers]

    def output_buffer(self) -> OutputImageParam:
        first, *others = self.output_buffers()
        if others:
            raise user_error(
                f"{first.name()} is one of {len(others) + 1} output buffers.",
                "Call output_buffers() instead.",
            )
        return first

    def print_loop_nest(self) -> None:
        """Shows the loops that the schedule asks for. As in Halide, it writes to standard error."""
        from halogen_build.lower.loop_nest_text import loop_nest_text

        target = get_target_from_environment().with_feature(TargetFeature.UserContext)
        interface = self._interface()
        program = interface.program(interface.name, [*interface.images, *interface.inputs], target)
        print(loop_nest_text(program, target).rstrip("\n"), file=sys.stderr)

    # ---- Compiling ahead of time

    def _program(self, arguments: Arguments, fn_name: str, target: Target) -> Program:
        interface = self._interface()
        name = fn_name or re.sub(r"\W", "_", interface.name, flags=re.ASCII)
        return interface.program(name, interface.in_order_of(arguments), target)

    def compile_to(
        self,
        outputs: Mapping[Kind, Path],
        arguments: Arguments,
        fn_name: str | Target = "",
        target: Target | None = None,
    ) -> None:
        """Writes a file of each kind. The function takes `arguments` and then the outputs."""
        if isinstance(fn_name, Target):
            target = fn_name
            fn_name = ""
        target = _library_target(target)
        write_library([(self._program(arguments, fn_name, target), target, "")], outputs)

    def compile_to_module(
        self,
        arguments: Arguments,
        fn_name: str = "",
        target: Target | None = None,
        linkage: LinkageType = LinkageType.ExternalPlusMetadata,
    ) -> Module:
        """The pipeline as it is now, to be written later. Later edits do not affect it."""
        if linkage is LinkageType.Internal:
            raise user_error("LinkageType.Internal would leave nothing to call, so it is refused.")
        target = _library_target(target)
        program = snapshot(self._program(arguments, fn_name, target))
        return Module(program.name, target, [program])

    def compile_to_object(
        self,
        filename: Path,
        arguments: Arguments,
        fn_name: str | Target = "",
        target: Target | None = None,
    ) -> None:
        self.compile_to({Kind.object: filename}, arguments, fn_name, target)

    def compile_to_header(
        self, filename: Path, arguments: Arguments, fn_name: str = "", target: Target | None = None
    ) -> None:
        self.compile_to({Kind.c_header: filename}, arguments, fn_name, target)

    def compile_to_assembly(
        self,
        filename: Path,
        arguments: Arguments,
        fn_name: str | Target = "",
        target: Target | None = None,
    ) -> None:
        self.compile_to({Kind.assembly: filename}, arguments, fn_name, target)

    def compile_to_llvm_assembly(
        self,
        filename: Path,
        arguments: Arguments,
        fn_name: str | Target = "",
        target: Target | None = None,
    ) -> None:
        self.compile_to({Kind.llvm_assembly: filename}, arguments, fn_name, target)

    def compile_to_bitcode(
        self,
        filename: Path,
        arguments: Arguments,
        fn_name: str | Target = "",
        target: Target | None = None,
    ) -> None:
        self.compile_to({Kind.bitcode: filename}, arguments, fn_name, target)

    def compile_to_c(
        self, filename: Path, arguments: Arguments, fn_name: str = "", target: Target | None = None
    ) -> None:
        """Refused: there is no C back end."""
        self.compile_to({Kind.c_source: filename}, arguments, fn_name, target)

    def compile_to_lowered_stmt(
        self,
        filename: Path,
        arguments: Arguments,
        fmt: StmtOutputFormat = StmtOutputFormat.Text,
        target: Target | None = None,
    ) -> None:
        """Inputs that `arguments` leaves out are added, since nothing will call the result."""
        interface = self._interface()
        listed = {Argument(each).name for each in arguments}
        unlisted = [Argument(each) for each in interface.inputs if each.name not in listed]
        kind = Kind.stmt_html if fmt is StmtOutputFormat.HTML else Kind.stmt
        self.compile_to({kind: filename}, [*arguments, *unlisted], "", target)

    compile_to_conceptual_stmt = compile_to_lowered_stmt

    def compile_to_file(
        self,
        filename_prefix: Path,
        arguments: Arguments,
        fn_name: str = "",
        target: Target | None = None,
    ) -> None:
        """Writes an object file and its header."""
        target = _library_target(target)
        paths = _with_header(filename_prefix, Kind.object, target)
        self.compile_to(paths, arguments, fn_name, target)

    def compile_to_static_library(
        self,
        filename_prefix: Path,
        arguments: Arguments,
        fn_name: str = "",
        target: Target | None = None,
    ) -> None:
        """Writes a static library and its header."""
        target = _library_target(target)
        paths = _with_header(filename_prefix, Kind.static_library, target)
        self.compile_to(paths, arguments, fn_name, target)

    def compile_to_multitarget_static_library(
        self, filename_prefix: Path, arguments: Arguments, targets: Sequence[Target]
    ) -> None:
        """The library runs the code for the first target that the processor supports."""
        self._compile_for_each(filename_prefix, Kind.static_library, arguments, targets, [])

    def compile_to_multitarget_object_files(
        self,
        filename_prefix: Path,
        arguments: Arguments,
        targets: Sequence[Target],
        suffixes: Sequence[str] = (),
    ) -> None:
        """Writes PREFIX-SUFFIX.o for each target, and PREFIX_wrapper.o, which chooses one."""
        self._compile_for_each(filename_prefix, Kind.object, arguments, targets, suffixes)

    def _compile_for_each(
        self,
        prefix: Path,
        kind: Kind,
        arguments: Arguments,
        targets: Sequence[Target],
        suffixes: Sequence[str],
    ) -> None:
        if not targets or len(suffixes) not in (0, len(targets)):
            raise user_error("Give at least one target, and either no suffixes or one for each.")
        variants = [
            (self._program(arguments, "", target), target, suffix)
            for target, suffix in zip(targets, suffixes or [""] * len(targets), strict=True)
        ]
        write_library(variants, _with_header(prefix, kind, targets[0]))


def _library_target(target: Target | None) -> Target:
    return given_target(target) or get_target_from_environment()


def _with_header(prefix: Path, kind: Kind, target: Target) -> dict[Kind, str]:
    return default_paths(str(prefix), [kind, Kind.c_header], target)
