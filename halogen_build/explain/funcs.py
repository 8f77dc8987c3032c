"""Describes each Func and input: what it reads, where it is computed and where it is kept."""

from __future__ import annotations

from collections import defaultdict

from halogen_build.analysis.calls import algorithm_terms
from halogen_build.explain import report
from halogen_build.explain.code import Code
from halogen_build.explain.lowered import Lowered, extents_of
from halogen_build.explain.recomputation import Recomputation
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Allocate, walk
from halogen_build.ir.walk import postorder
from halogen_build.lower.plan import Func
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.wording import listed

Described = dict[Function | Parameter, report.Func]

_CALLERS = "caller's buffer"
_MOST_NAMES = 3


def describe_funcs(scheduled: Lowered, compiled: Lowered, code: Code) -> Described:
    """Inputs first, and then producers before their consumers."""
    plan, counts = compiled.record.plan, Recomputation(scheduled, compiled)
    described: Described = {}

    def add(source: Function | Parameter, types: list[str], dimensions: int) -> report.Func:
        where = source.location
        if isinstance(source, Function) and source.definitions:
            where = source.definitions[0].location or where
        entry = described[source] = report.Func(len(described), source.name, "input", types, where)
        if (bounds := counts.footprint(source, dimensions)) is not None:
            entry.footprint = extents_of(bounds)
        return entry

    for parameter, buffer in plan.arguments.buffers.items():
        if not parameter.is_output:
            entry = add(parameter, [str(parameter.type)], len(buffer.given))
            entry.memory = "built in" if parameter in plan.program.constants else _CALLERS
    kept = {func.function for func in scheduled.record.plan.funcs}
    # A buffer is often read through a Func that the user never sees, and that costs nothing.
    stand_ins = {f: _buffers_read_by(f)[0] for f in plan.calls.order if _is_bare_read(f)}
    stand_ins = {function: buffer for function, buffer in stand_ins.items() if function not in kept}
    for function in (each for each in plan.calls.order if each not in stand_ins):
        entry = add(function, list(map(str, function.types)), len(function.args))
        callees = (stand_ins.get(each, each) for each in plan.calls.callees[function])
        sources = dict.fromkeys([*_buffers_read_by(function), *callees])
        entry.reads = [described[each].id for each in sources if each in described]
        entry.recomputation = counts.factor(function)
        entry.placed_by = function.schedule.compute.location if function.schedule.compute else None
    _describe_places(described, compiled)
    _describe_memory(described, compiled, code)
    for loop in code.loops:
        described[next(reversed(loop.stores)).func.function].loops.append(loop.facts)
    for launch in code.launches:
        described[launch.stage.func.function].kernels.append(launch.facts)
    return described


def _buffers_read_by(function: Function) -> list[Parameter]:
    read = [term.payload for term in postorder(algorithm_terms(function)) if term.op is Op.READ]
    if function.extern:
        read += [each for each in function.extern.arguments if isinstance(each, Parameter)]
    return list(dict.fromkeys(read))


def _is_bare_read(function: Function) -> bool:
    if len(function.definitions) != 1:
        return False
    ((site, (value, *others)),) = function.definitions[0].assignments
    is_in_place = [each.payload for each in value.args] == [each.payload for each in site]
    return value.op is Op.READ and is_in_place and not others


def _describe_places(described: Described, compiled: Lowered) -> None:
    record = compiled.record
    hosts: dict[Function, dict[str, None]] = defaultdict(dict)
    for stage, inlined in record.inlined.items():
        for function in dict.fromkeys(function for function, _ in inlined):
            hosts[function][stage.func.name] = None
    for func, stage in record.fused.items():
        hosts[func.function][stage.func.name] = None
    fused = {func.function for func in record.fused}
    for function in filter(described.__contains__, record.plan.calls.order):
        entry = described[function]
        entry.role = "fused" if function in fused else "inlined"
        entry.computed = f"{entry.role} into {_some_of(list(hosts[function]))}"
        entry.memory = "registers" if function in fused else ""
    around: dict[Func, str] = {
        private: func.name
        for func in record.plan.funcs
        for stage in func.stages
        for private in stage.private_funcs
    }
    for func in record.plan.funcs:
        entry = described[func.function]
        entry.role, entry.memory = ("output", _CALLERS) if func.buffers else ("stored", "")
        entry.computed = f"at {func.compute or 'the root'}"
        if func in around:
            entry.computed = f"at each point of {around[func]}"
        elif func.store != func.compute:
            entry.computed += f", stored at {func.store or 'the root'}"
        if func.function.extern:
            entry.computed += f", by {func.function.extern.symbol}()"


def _some_of(names: list[str]) -> str:
    if len(names) > _MOST_NAMES:
        return f"{names[0]} and {len(names) - 1} others"
    return listed(names or ["nothing"])


def _describe_memory(described: Described, compiled: Lowered, code: Code) -> None:
    tally = compiled.tally
    for statement in dict.fromkeys(walk(compiled.record.nest)):
        if not isinstance(statement, Allocate) or statement.storage not in compiled.owners:
            continue
        func, runs = compiled.owners[statement.storage], tally.runs[statement]
        entry, size = described[func.function], tally.largest[statement.size]
        if runs != 0 or not entry.memory:
            entry.memory = "stack" if statement.on_stack else "heap"
        if runs != 0 and size is not None:
            entry.bytes = max(entry.bytes or 0, size * sum(type.bytes for type in func.types))
        if runs is not None:
            entry.allocations = max(entry.allocations or 0, runs)
    # Of two versions of a kernel, the one that runs has the last word.
    for launch in sorted(code.launches, key=lambda each: each.facts.launches != 0):
        for func, memory in launch.memory.items():
            if not func.buffers:
                described[func.function].memory = memory
