"""Funcs that a C function computes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from halogen_build.frontend.changes import note_change
from halogen_build.frontend.coordinates import require_dimensions
from halogen_build.frontend.definitions import declare, mark_read
from halogen_build.frontend.expr import Expr, Operand, as_number
from halogen_build.frontend.func_ref import elements_of, is_defined, not_yet_defined
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.type import Type, value_type
from halogen_build.frontend.var import Var
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Extern, Function
from halogen_build.pipeline.linkage import is_spelt_as_c
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.pipeline.term_text import term_text
from halogen_build.support.errors import user_error, user_location
from halogen_build.support.numbered_enum import NumberedEnum
from halogen_build.support.target_names import DeviceAPI


class NameMangling(NumberedEnum):
    Default = 0
    C = 1
    CPlusPlus = 2


class ExternFuncArgument:
    """A Func, an image or a scalar to pass to an extern function."""

    def __init__(self, value: Any = None) -> None:
        self.ir: Term | Function | Parameter | None
        self._is_image_param = hasattr(value, "set_host_alignment")
        if value is None:
            self.ir = None
        elif isinstance(value, Operand | str) or as_number(value) is not None:
            self.ir = Expr(value).term
        elif isinstance(getattr(value, "ir", None), Parameter):
            self.ir = value.ir
        elif isinstance(getattr(value, "function", None), Function):
            self.ir = value.function
        else:
            raise WrongTypeError(
                f"An extern function takes Funcs, Buffers, ImageParams and Exprs, not {value!r}."
            )

    def defined(self) -> bool:
        return self.ir is not None

    def is_func(self) -> bool:
        return isinstance(self.ir, Function)

    def is_expr(self) -> bool:
        return isinstance(self.ir, Term)

    def is_buffer(self) -> bool:
        return isinstance(self.ir, Parameter) and not self._is_image_param

    def is_image_param(self) -> bool:
        return isinstance(self.ir, Parameter) and self._is_image_param


def _checked_argument(value: object, symbol: str) -> Term | Function | Parameter:
    argument = (value if isinstance(value, ExternFuncArgument) else ExternFuncArgument(value)).ir
    if argument is None:
        raise user_error(f"An argument of the extern function {symbol} is undefined.")
    if isinstance(argument, Function) and not is_defined(argument):
        raise not_yet_defined(argument)
    for term in postorder([argument] if isinstance(argument, Term) else []):
        if term.op in (Op.VAR, Op.RVAR, Op.RANDOM, Op.BUNDLE):
            raise user_error(
                f"An argument of the extern function {symbol} uses {term_text(term)}, "
                "but it is evaluated once for the whole region.",
                "Put the values in a Func, and pass that.",
            )
    return argument


class ExternDefinition:
    """A base class of Func."""

    function: Function

    def define_extern(
        self,
        function_name: str,
        params: Sequence[object],
        types: Type | Sequence[Type] | None = None,
        arguments: int | Sequence[Var] | None = None,
        mangling: NameMangling = NameMangling.Default,
        device_api: DeviceAPI = DeviceAPI.Host,
        *,
        type: Type | None = None,
        dimensionality: int | None = None,
    ) -> None:
        """Has a C function compute this Func, given its types and its Vars or their number.

        The function takes the params and then the output buffers. It must answer bounds queries.
        """
        function = self.function
        if is_defined(function):
            raise user_error(f"{function.name} is already defined, so it cannot be extern.")
        if device_api is not DeviceAPI.Host:
            raise user_error(
                f"define_extern does not support device_api={device_api.name}.",
                "An extern function gets buffers in host memory, and may copy them to a device.",
            )
        if not isinstance(function_name, str) or not is_spelt_as_c(function_name):
            raise user_error(
                f"{function_name!r} cannot be the name of the C function for {function.name}.",
                "Use letters, digits and _, with :: after a namespace.",
            )
        if mangling is NameMangling.C and "::" in function_name:
            raise user_error(
                f"{function_name} is in a namespace, so it cannot have C linkage.",
                "Pass mangling=hl.NameMangling.CPlusPlus, or leave the namespace out.",
            )
        variables = dimensionality if arguments is None else arguments
        if variables is None:
            raise WrongTypeError("define_extern needs the Func's Vars, or how many there are.")
        if isinstance(variables, int):
            require_dimensions(variables, function.name)
            variables = [Var.implicit(index) for index in range(variables)]
        inputs = [_checked_argument(param, function_name) for param in params]
        value_types = [value_type(each) for each in elements_of(types or type)]
        declare(function, [variable.name() for variable in variables], value_types)
        is_mangled = None if mangling is NameMangling.Default else mangling is not NameMangling.C
        function.extern = Extern(function_name, inputs, user_location(), is_mangled)
        for each in inputs:
            if isinstance(each, Function):
                each.is_used = True
        mark_read(list(postorder(each for each in inputs if isinstance(each, Term))), function)
        note_change()

    def is_extern(self) -> bool:
        return self.function.extern is not None

    def extern_function_name(self) -> str:
        return self.function.extern.symbol if self.function.extern else ""
