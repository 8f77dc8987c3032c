"""Compiles a case cheaply, and notes which kinds of code the compiler made of it."""

import contextlib
import os
from types import SimpleNamespace
from unittest import mock

from llvmlite import binding

from halogen_build.ir import statements
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.lower import nest, passes
from halogen_build.lower.axes import Axes
from halogen_build.lower.vector import reductions, strides
from halogen_build.toolchain import cache, llvm

_VECTOR_OPS = {
    Op.FIRST_LANES: "masks",
    Op.GATHER: "gathers",
    Op.PERMUTE: "permutes",
    Op.SHUFFLE: "shuffles",
    Op.REDUCE: "vector reductions",
}
_ARRAYS = {
    ".carried": "carried values",
    ".ledger": "ledgers",
    ".accumulator": "accumulators",
    ".stepped": "deferred reductions",
    ".extreme": "float extremes",
    ".copies": "spread histograms",
}

reached = set()  # By the latest case.


@contextlib.contextmanager
def compiling(is_literal, is_optimized):
    """LLVM runs in this process, which is the case's own, and nothing is cached."""
    lower, create_machine = passes.lower, binding.Target.create_target_machine

    def watched_lower(program, target):
        module = lower(program, target)
        reached.update(_kinds_of_code(module.body))
        return module

    def quick_machine(target, **options):
        return create_machine(target, **options | {"opt": 0})

    replacements = [
        (passes, "lower", watched_lower),
        _noting("vectorized scans", reductions, "vectorized_scan"),
        _noting("interleaved channels", strides, "still_interleaved"),
        _noting("whole blocks", Axes, "overlap_last_tiles"),
        _noting("squares", nest, "in_squares"),
        (llvm, "Worker", lambda work, **_: SimpleNamespace(result=work, stderr="")),
        (cache, "load", lambda key: None),
        (cache, "store", lambda key, data: None),
    ]
    if not is_optimized:
        replacements.append((llvm, "optimize", lambda *_: None))
        replacements.append((binding.Target, "create_target_machine", quick_machine))
    reached.clear()
    reached.add("optimized by LLVM" if is_optimized else "not optimized by LLVM")
    reached.update(["literal"] * is_literal)
    with contextlib.ExitStack() as stack:
        switches = {"HALOGEN_LITERAL": is_literal, "HALOGEN_VERIFY": is_optimized}
        stack.enter_context(mock.patch.dict(os.environ, {k: f"{v:d}" for k, v in switches.items()}))
        for replacement in replacements:
            stack.enter_context(mock.patch.object(*replacement))
        yield


def _noting(kind, owner, name):
    """A replacement for a function that gives nothing, or an argument, where it does not apply."""
    function = getattr(owner, name)

    def watched(*arguments):
        result = function(*arguments)
        if result and not any(result is each for each in arguments):
            reached.add(kind)
        return result

    return owner, name, watched


def _kinds_of_code(body):
    for statement in statements.walk(body):
        if isinstance(statement, statements.For) and statement.interior:
            yield "interiors"
        elif isinstance(statement, statements.Store) and statement.is_scan:
            if statement.targets[0].payload.name.endswith(".carried"):
                yield "recurrences"
        elif isinstance(statement, statements.Spawn):
            yield "jobs"
        elif isinstance(statement, statements.Allocate):
            yield from (v for k, v in _ARRAYS.items() if statement.storage.name.endswith(k))
    for node in postorder(statements.all_values(body)):
        if node.type.lanes > 1 or node.op is Op.REDUCE:
            yield _VECTOR_OPS.get(node.op, "vectors")
