"""What a run-time message tells the caller to do about a buffer that does not suit."""

from __future__ import annotations

from halogen_build.analysis.calls import CallGraph
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.lower.messages import at
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter

_MOST_READERS = 3


def advice_on_region(buffer: Parameter, calls: CallGraph) -> str:
    if buffer.is_output:
        return "Its updates, its bounds or another output need all of that region."
    readers = ", ".join(_readers(buffer, calls))
    return (f"It is read by {readers}. " if readers else "") + (
        "Pass a larger input or a smaller output, or read it through a boundary condition, such "
        f"as hl.BoundaryConditions.repeat_edge({buffer.name})."
    )


def _readers(buffer: Parameter, calls: CallGraph) -> list[str]:
    """Every read of an image goes through a Func that does nothing else."""

    def is_image(function: Function) -> bool:
        values = function.definitions[0].assignments[0].values if function.definitions else ()
        return any(value.op is Op.READ and value.payload is buffer for value in values)

    images = set(filter(is_image, calls.order))
    found: list[str] = []
    for function in calls.order:
        if len(found) < _MOST_READERS and not images.isdisjoint(calls.callees[function]):
            found += [
                f"{function.name}{at(definition.location)}"
                for definition in function.definitions
                if any(
                    term.op is Op.CALL and calls.resolve(function, term.payload[0]) in images
                    for term in postorder(definition.terms())
                )
            ]
    return found[:_MOST_READERS]


def advice_on_stride(buffer: Parameter, dimension: int) -> str:
    owner, dot, element = buffer.name.rpartition(".")
    if not buffer.is_output:
        owner = buffer.name
    elif dot and element.isdecimal():
        owner += f".output_buffers()[{element}]"
    else:
        owner = f"{buffer.name}.output_buffer()"
    is_planar = dimension == 0 and len(buffer.dims or ()) == 3
    is_dense = (stride := (buffer.dims or [])[dimension].stride) and stride.payload == 1
    start = "Pass a planar image, not an interleaved one. " if is_planar and is_dense else ""
    declared = f" It is declared{at(buffer.location)}." if buffer.location else ""
    return f" {start}To accept any, call {owner}.dim({dimension}).set_stride(hl.Expr()).{declared}"
