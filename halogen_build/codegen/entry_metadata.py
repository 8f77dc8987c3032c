"""The halide_filter_metadata_t that describes a pipeline's arguments, as LLVM text."""

from __future__ import annotations

from halogen_build.algebra.constants import bits_of
from halogen_build.codegen.text import quoted
from halogen_build.ir.ops import Op
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.term import Term
from halogen_build.support.target import Target

_ARGUMENT = "{ ptr, i32, i32, { i8, i8, i16 }, ptr, ptr, ptr, ptr, ptr }"
_VERSION = 1
SCALAR, INPUT_BUFFER, OUTPUT_BUFFER = range(3)  # halide_argument_kind_t


def constant_value(term: Term | None) -> int | float | None:
    """The number that a term spells out, if it is one."""
    if term is None or term.op is not Op.CONST:
        return None
    value: int | float = term.payload
    return value


def argument_kinds(program: Program) -> list[int]:
    inputs = [SCALAR if each.dims is None else INPUT_BUFFER for each in program.inputs]
    return inputs + [OUTPUT_BUFFER] * (len(program.arguments) - len(inputs))


class _Constants:
    """Private globals, each defined once."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def pointer_to(self, initializer: str) -> str:
        return "ptr " + self.names.setdefault(initializer, f"@entry.constant.{len(self.names)}")

    def string(self, text: str) -> str:
        text += "\0"
        return self.pointer_to(f"[{len(text.encode())} x i8] c{quoted(text)}")

    def array(self, type: str, items: list[str]) -> str:
        if not items:
            return "ptr null"
        return self.pointer_to(f"[{len(items)} x {type}] [{', '.join(items)}]")

    def scalar(self, term: Term | None) -> str:
        """A halide_scalar_value_t, or null unless the term is a constant."""
        value = constant_value(term)
        if term is None or value is None:
            return "ptr null"
        bits = bits_of(term.type, value) if term.type.is_float else int(value)
        return self.pointer_to(f"i64 {bits}, align 8")


def metadata_text(program: Program, target: Target, symbol: str) -> str:
    constants = _Constants()
    output_of = {buffer: output for output in program.outputs for buffer in output.output_buffers}

    def buffer_estimates(argument: Parameter) -> str:
        estimates = [dim.estimate for dim in argument.dims or ()]
        if output := output_of.get(argument):
            scheduled = (dim.estimate for dim in output.schedule.dims)
            estimates = [own or other for own, other in zip(estimates, scheduled, strict=True)]
        terms = [term for estimate in estimates for term in estimate or (None, None)]
        return constants.array("ptr", [constants.scalar(term) for term in terms])

    def describe(argument: Parameter, kind: int) -> str:
        values = (argument.default, argument.min_value, argument.max_value, argument.estimate)
        fields = [
            constants.string(argument.name),
            f"i32 {kind}",
            f"i32 {len(argument.dims or ())}",
            f"{{ i8, i8, i16 }} {{ i8 {argument.type.kind:d}, i8 {argument.type.bits}, i16 1 }}",
            *map(constants.scalar, values),
            buffer_estimates(argument),
        ]
        return f"{_ARGUMENT} {{ {', '.join(fields)} }}"

    arguments = list(map(describe, program.arguments, argument_kinds(program)))
    fields = [
        f"i32 {_VERSION}",
        f"i32 {len(arguments)}",
        constants.array(_ARGUMENT, arguments),
        constants.string(str(target)),
        constants.string(program.name.rpartition("::")[2]),
    ]
    lines = [f"{name} = private constant {value}" for value, name in constants.names.items()]
    layout = "{ i32, i32, ptr, ptr, ptr }"
    lines.append(f"@{quoted(symbol)} = private constant {layout} {{ {', '.join(fields)} }}")
    return "\n".join(lines)
