"""A Module as LLVM text."""

from __future__ import annotations

from halogen_build.codegen.globals import Globals
from halogen_build.codegen.host import HostFunction
from halogen_build.codegen.text import quoted
from halogen_build.ir.statements import Module
from halogen_build.support.target import Target


def emit_body(module: Module, target: Target, symbol: str, metadata_symbol: str) -> str:
    """Defines `i32 symbol(ptr argv)`, with the attributes #0. It exports nothing."""
    shared = Globals(symbol, module.constants)
    function = HostFunction.of_pipeline(
        shared, target, module.argv, metadata_symbol, module.has_user_context
    )
    function.define(f"@{quoted(symbol)}(ptr %argv)", module.body)
    return shared.text()
