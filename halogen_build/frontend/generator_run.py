"""One run of a generator: its params are set, it is configured, and it generates a Pipeline."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple

from halogen_build.frontend.autoscheduling import OURS, has_only_estimates, notice, saved_schedule
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.expr import Expr, Operand, as_number
from halogen_build.frontend.func import Func
from halogen_build.frontend.generator_context import GeneratorContext
from halogen_build.frontend.generator_fields import (
    ArgInfo,
    ArgInfoDirection,
    ArgInfoKind,
    Field,
    GeneratorParam,
    Input,
    Port,
    declared_fields,
)
from halogen_build.frontend.generator_methods import call_method, warn_of_misspelt_schedule
from halogen_build.frontend.image_param import ImageParam
from halogen_build.frontend.param import Param
from halogen_build.frontend.pipeline import Pipeline, new_requirement
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.pipeline.program import Requirement
from halogen_build.support.errors import HalideError, Location, suggest_spelling, user_error
from halogen_build.support.target import Target
from halogen_build.support.wording import counted

if TYPE_CHECKING:
    from halogen_build.frontend.generator import Generator

_generating: ContextVar[GeneratorRun | None] = ContextVar("running_generator", default=None)


class _Resolved(NamedTuple):
    declaration: Port[Any]
    info: ArgInfo


def check_name(name: str, where: Location | None) -> None:
    if not re.fullmatch(r"[^\W_]\w*", name) or "__" in name:
        raise HalideError(
            f'"{name}" cannot name a generator or one of its fields.',
            where,
            "Use letters, digits and single underscores, with no underscore first.",
        )


class GeneratorRun:
    """Holds all the state, so that a user's class is free to name its own attributes."""

    def __init__(
        self, generator: Generator, context: GeneratorContext, settings: Mapping[str, object]
    ) -> None:
        self._generator = generator
        self.name = generator._registered_name or type(generator).__name__
        self._declared = declared_fields(type(generator))
        self.given_settings = settings
        self._settings = dict(settings)  # Each is removed as it is used.
        self._ports: dict[str, _Resolved] = {}
        self._stand_ins: list[Param] = []
        self._is_configuring = False
        self._is_configured = False
        self._pipeline: Pipeline | None = None
        self.requirements: list[Requirement] = []
        self.schedule_source = ""
        self._declines_autoscheduler = False
        self.context = self._with_autoscheduler(context)
        for name, field in self._declared.items():
            self._check_field_name(name, field)
            if isinstance(field, GeneratorParam):
                self._assign(name, field.parse(name, self._settings.pop(name, field.default)))

    def _with_autoscheduler(self, context: GeneratorContext) -> GeneratorContext:
        autoscheduler = context.autoscheduler_params()
        autoscheduler.name = str(self._settings.pop("autoscheduler", autoscheduler.name))
        if autoscheduler.name == "none":
            autoscheduler.name, self._declines_autoscheduler = "", True
        elif "autoscheduler.schedule" in self._settings:
            autoscheduler.name = autoscheduler.name or OURS
        for key in [key for key in self._settings if key.startswith("autoscheduler.")]:
            if not autoscheduler.name:
                raise user_error(f"{key} is set, but no autoscheduler is.")
            autoscheduler.extra[key.partition(".")[2]] = str(self._settings.pop(key))
        if saved := autoscheduler.extra.get("schedule"):
            autoscheduler.extra["schedule"] = self._found(saved, context.target())
        return GeneratorContext(context.target(), autoscheduler)

    def _found(self, path: str, target: Target) -> str:
        """A relative path is looked for in the working folder, and then beside the generator."""
        location = self._generator._location
        beside = os.path.join(os.path.dirname(location.file), path) if location else path
        return saved_schedule(path, target) or saved_schedule(beside, target) or path

    def _check_field_name(self, name: str, field: Field[Any]) -> None:
        from halogen_build.frontend.generator import Generator

        check_name(name, field.location)
        if name == "generator_params" or hasattr(Generator, name):
            message = (
                f"{name} means something else to every generator, so no field can be named so."
            )
            raise HalideError(message, field.location, "Give it another name.")

    def has_field(self, name: str) -> bool:
        return name in self._declared or name in self._ports

    def _assign(self, name: str, value: object) -> None:
        vars(self._generator)[name] = value

    def _value(self, name: str) -> Any:
        return vars(self._generator)[name]

    # ---- Inputs and outputs

    def configure(self) -> list[ArgInfo]:
        """Settles what the inputs and outputs are, and returns them with the inputs first."""
        if not self._is_configured:
            for name, field in self._declared.items():
                if isinstance(field, Port):
                    self._create(name, field)
            self._is_configuring = True
            with self.context:
                call_method(self._generator, "configure")
            self._is_configuring, self._is_configured = False, True
            self._refuse_unused_settings()
        return sorted((port.info for port in self._ports.values()), key=lambda info: info.dir.value)

    def add_port(self, name: str, port: object, kind: str) -> Any:
        if not self._is_configuring:
            raise user_error(f"add_{kind} can be called only from configure().")
        if not isinstance(port, Port) or port.kind != kind:
            raise WrongTypeError(f"add_{kind} takes an hl.{kind.title()}, not {port!r}.")
        self._check_field_name(name, port)
        if hasattr(self._generator, name):
            raise user_error(f"{self.name} already has a member named {name}.")
        self._create(name, port)
        return self._value(name)

    def _create(self, name: str, port: Port[Any]) -> None:
        types, dimensions = port.resolve(name, self._settings)
        is_input = isinstance(port, Input)
        direction = ArgInfoDirection.Input if is_input else ArgInfoDirection.Output
        kind = ArgInfoKind.Scalar if is_input and port.is_scalar else ArgInfoKind.Buffer
        self._ports[name] = _Resolved(port, ArgInfo(name, direction, kind, types, dimensions))
        value: Func | Param | ImageParam
        if not is_input:
            value = Func(types, dimensions, name)
        elif port.is_scalar:
            value = Param(types[0], name)
            if port.estimate is not None:
                value.set_estimate(port.estimate)
        else:
            value = ImageParam(types[0], dimensions, name)
            if port.estimate is not None:
                value.set_estimates(port.estimated_region(name, dimensions))
        (value.function if isinstance(value, Func) else value.ir).location = port.location
        for buffer in value.function.output_buffers if isinstance(value, Func) else ():
            buffer.location = port.location
        self._assign(name, value)

    def _refuse_unused_settings(self) -> None:
        known = [name for name, field in self._declared.items() if field.kind == "param"]
        for key in self._settings:
            if key in self._ports:
                hint = f"{key} is an {self._ports[key].declaration.kind}, given when it runs."
            else:
                listing = f"Its params are {', '.join(known)}." if known else "It has no params."
                dotted = [f"{name}.{part}" for name in self._ports for part in ("type", "dim")]
                hint = suggest_spelling(key, known + dotted) or listing
            raise user_error(f"The generator {self.name} has no param named {key}.", hint)

    def _names(self, direction: ArgInfoDirection) -> list[str]:
        return [info.name for info in self.configure() if info.dir is direction]

    def inputs(self) -> list[Any]:
        return [self._value(name) for name in self._names(ArgInfoDirection.Input)]

    def bind_inputs(self, positional: Sequence[object], named: Mapping[str, object]) -> None:
        """Makes the inputs stand for another generator's values."""
        names = self._names(ArgInfoDirection.Input)
        takes = f"Its inputs are {', '.join(names)}." if names else "It has no inputs."
        if len(positional) > len(names):
            raise user_error(f"{self.name} is given {counted(len(positional), 'input')}.", takes)
        given = dict(zip(names, positional, strict=False))
        for name in named:
            if name in given or name not in names:
                fault = f"is given {name} twice" if name in given else f"has no input named {name}"
                raise user_error(f"{self.name} {fault}.", takes)
        given |= named
        for name in names:
            if name not in given:
                raise user_error(f"{self.name} is not given its input {name}.", takes)
            info = self._ports[name].info
            bind = self._bound_scalar if info.kind is ArgInfoKind.Scalar else self._bound_image
            self._assign(name, bind(info, given[name]))

    def _bound_scalar(self, info: ArgInfo, value: object) -> Param:
        param: Param = self._value(info.name)
        if as_number(value) is not None:
            param.set(value)
            value = param.parameter().scalar_expr()
        if not isinstance(value, Operand) or Expr(value).type() != info.types[0]:
            raise self._mismatch(info, value, f"a {info.types[0]} number, Param or Expr")
        if isinstance(value, Param):
            return value
        param.stand_for(value)
        self._stand_ins.append(param)
        return param

    def _bound_image(self, info: ArgInfo, value: object) -> ImageParam | Func:
        if isinstance(value, Buffer | ImageParam | Func) and value.defined():
            types = value.types() if isinstance(value, Func) else [value.type()]
            if (types, value.dimensions()) == (info.types, info.dimensions):
                if isinstance(value, Buffer):
                    return ImageParam.wrap(value.new_embedding(info.name))
                return value
        rank = counted(info.dimensions, "dimension")
        wanted = f"a {info.types[0]} ImageParam, Buffer or Func of {rank}"
        raise self._mismatch(info, value, wanted)

    def _mismatch(self, info: ArgInfo, value: object, wanted: str) -> HalideError:
        return user_error(f"The input {info.name} of {self.name} must be {wanted}, not {value!r}.")

    # ---- Generating

    def generate_for_caller(self) -> list[Func]:
        """The generator that is calling this one takes on its requirements."""
        outputs = self._generate()
        self._require_ranges()
        if caller := _generating.get():
            caller.requirements += self.requirements
        elif self.requirements:
            for output in outputs:
                output._requirements = self.requirements
        return outputs

    def _require_ranges(self) -> None:
        """An input that stands for an Expr is no argument, so nothing else checks its range."""
        for param in self._stand_ins:
            low, high = param.min_value(), param.max_value()
            limits = [param >= low] if low.defined() else []
            limits += [param <= high] if high.defined() else []
            message = (f"The input {param.name()} of {self.name} is out of range:", param)
            self.requirements += [new_requirement(limit, message) for limit in limits]

    def _generate(self) -> list[Func]:
        token = _generating.set(self)
        try:
            return self._define_outputs()
        finally:
            _generating.reset(token)

    def _define_outputs(self) -> list[Func]:
        """Runs the user's generate and schedule, and returns the outputs."""
        names = self._names(ArgInfoDirection.Output)
        generator = self._generator
        if not names:
            hint = "Declare one in the class, as in output = hl.Output(hl.UInt(8), 2)."
            message = f"The generator {self.name} has no outputs."
            raise HalideError(message, generator._location, hint)
        with self.context:
            call_method(generator, "generate")
            for name in names:
                if not self._value(name).defined():
                    raise HalideError(
                        f"{self.name} never defines its output {name}.",
                        self._ports[name].declaration.location,
                        f"Assign to it in generate, as in self.{name}[x, y] = value.",
                    )
            schedule = getattr(generator, "schedule", None)
            is_ours_to_call = generator._has_schedule_step and not self.has_field("schedule")
            if is_ours_to_call and schedule is None:
                warn_of_misspelt_schedule(generator)
            elif is_ours_to_call and callable(schedule) and not generator.using_autoscheduler():
                call_method(generator, "schedule")
        return [self._value(name) for name in names]

    def pipeline(self) -> Pipeline:
        """The generator as a whole pipeline, where its estimates and autoscheduler apply."""
        if self._pipeline is None:
            pipeline = self.pipeline_as_written()
            params = self.context.autoscheduler_params()
            outputs = [func.function for func in pipeline.outputs()]
            if not (params.name or self._declines_autoscheduler) and has_only_estimates(outputs):
                params.name = OURS
                notice(
                    f"{self.name} has estimates and no schedule, so it is autoscheduled. "
                    "autoscheduler=none turns that off."
                )
            if params.name:
                results = pipeline.apply_autoscheduler(self.context.target(), params)
                self.schedule_source = results.schedule_source
            self._pipeline = pipeline
        return self._pipeline

    def pipeline_as_written(self) -> Pipeline:
        """With its estimates, but before any autoscheduler."""
        outputs = self._generate()
        for output in outputs:
            self._apply_estimate(output)
        return Pipeline(outputs, self.requirements)

    def _apply_estimate(self, output: Func) -> None:
        port = self._ports[output.name()].declaration
        if port.estimate is not None:
            region = port.estimated_region(output.name(), output.dimensions())
            for dimension, each in zip(output.function.schedule.dims, region, strict=True):
                dimension.estimate = dimension.estimate or (each.min.term, each.extent.term)
