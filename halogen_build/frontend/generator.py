"""Generator: a class that makes a pipeline, given a target and params."""

from __future__ import annotations

from collections.abc import Callable as Function
from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from halogen_build.frontend.callable import Callable
from halogen_build.frontend.expr import ExprLike
from halogen_build.frontend.func import Func
from halogen_build.frontend.generator_context import GeneratorContext, context_or_jit
from halogen_build.frontend.generator_fields import ArgInfo, Input, Output, declared_fields
from halogen_build.frontend.generator_methods import call_method, misspelt_method
from halogen_build.frontend.generator_run import GeneratorRun, check_name
from halogen_build.frontend.keywords import also_spelt
from halogen_build.frontend.naming import checked_name
from halogen_build.frontend.pipeline import AutoschedulerParams, new_requirement
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.type import Type
from halogen_build.support.errors import (
    HalideError,
    Location,
    suggest_spelling,
    user_error,
    user_location,
)
from halogen_build.support.target import Target

Value = TypeVar("Value")
Class = TypeVar("Class", bound=type)

# Every named generator so far, in order of definition.
definitions: list[type[Generator]] = []


class Generator:
    """Subclass it as `class Blur(hl.Generator, name="blur")`. Without a name it is only a base.

    Declare Inputs, Outputs and GeneratorParams as class attributes, and define generate(). An
    optional schedule() runs after that, unless an autoscheduler is in use.
    """

    _registered_name: ClassVar[str] = ""
    _location: ClassVar[Location | None] = None
    _presets: ClassVar[Mapping[str, object]] = {}  # The params that an alias sets.
    _has_schedule_step: ClassVar[bool] = True

    def __init_subclass__(cls, name: str = "", **others: Any) -> None:
        super().__init_subclass__(**others)
        name = checked_name(name, "a generator")
        # It also names files, which must stay in their folder.
        if not name.isprintable() or "/" in name or "\\" in name:
            raise user_error(f"{name!r} cannot name a generator.", "Use letters, digits and _.")
        cls._registered_name, cls._location = name, user_location()
        if name:
            definitions.append(cls)

    def __init__(self, generator_params: Mapping[str, object] | None = None) -> None:
        if not isinstance(generator_params, Mapping | None):
            raise WrongTypeError(f"generator_params must be a dict, not {generator_params!r}.")
        earlier = vars(self).get("_generator_run")
        settings = {**self._presets, **(generator_params or {})}
        settings |= earlier.given_settings if earlier else {}
        self._generator_run = GeneratorRun(self, context_or_jit(), settings)

    def __setattr__(self, name: str, value: Any) -> None:
        run = vars(self).get("_generator_run")
        if run is not None and run.has_field(name):
            raise _FieldAssignedError(
                f"Invalid write to field '{name}': params, inputs and outputs cannot be replaced.",
                user_location(),
                f"Define an output by its coordinates, as in self.{name}[x, y] = f[x, y]."
                if isinstance(vars(self).get(name), Func)
                else "Keep the new value under another name.",
            )
        super().__setattr__(name, value)

    # ---- For subclasses to define

    def configure(self) -> None:
        """May call add_input and add_output, for instance according to a param."""

    def generate(self) -> None:
        """Defines the outputs."""
        near = misspelt_method(self, "generate")
        raise HalideError(
            f"{self._generator_run.name} has no generate() method.",
            near[1] if near else self._location,
            f"Rename {near[0]} to generate." if near else "Define the outputs in generate(self).",
        )

    def allow_out_of_order_inputs_and_outputs(self) -> bool:
        """Has no effect: the inputs always come before the outputs in the compiled function."""
        return True

    # ---- For subclasses to call

    def context(self) -> GeneratorContext:
        return self._generator_run.context

    def target(self) -> Target:
        return self.context().target()

    def autoscheduler(self) -> AutoschedulerParams:
        return self.context().autoscheduler_params()

    def using_autoscheduler(self) -> bool:
        return bool(self.autoscheduler().name)

    def natural_vector_size(self, type: Type) -> int:
        return self.target().natural_vector_size(type)

    def add_input(self, name: str, io: Input[Value]) -> Value:
        """Returns the input, which also becomes the attribute of that name."""
        added: Value = self._generator_run.add_port(name, io, "input")
        return added

    def add_output(self, name: str, io: Output) -> Func:
        added: Func = self._generator_run.add_port(name, io, "output")
        return added

    def add_requirement(self, condition: ExprLike, *args: ExprLike | str) -> None:
        """The pipeline fails on entry, with `args` as its message, unless the condition holds."""
        self._generator_run.requirements.append(new_requirement(condition, args))

    # ---- For those who use a generator

    @classmethod
    def call(
        cls, *args: object, generator_params: Mapping[str, object] | None = None, **kwargs: object
    ) -> Any:
        """Builds the generator into the caller's pipeline. Returns its output Func, or a tuple."""
        run = _create(cls, generator_params)._generator_run
        run.bind_inputs(args, kwargs)
        outputs = run.generate_for_caller()
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    def compile_to_callable(self) -> Callable:
        run = self._generator_run
        return run.pipeline().compile_to_callable(run.inputs(), self.target())

    def _get_arginfos(self) -> list[ArgInfo]:
        return self._generator_run.configure()


class _FieldAssignedError(HalideError, AttributeError):
    pass


def _create(cls: type[Generator], settings: Mapping[str, object] | None) -> Generator:
    """A subclass's own __init__ need not take the params or call ours, so ours runs first."""
    generator = cls.__new__(cls)
    Generator.__init__(generator, settings)
    call_method(generator, "__init__")
    return generator


def create_generator(
    cls: type[Generator], context: GeneratorContext, settings: Mapping[str, object] | None
) -> Generator:
    with context:
        return _create(cls, settings)


def generator(name: str | type = "") -> Function[[type], Any]:
    """Halide's spelling: @hl.generator(name="blur") on a class, which need not be a Generator."""

    def register(cls: type) -> Any:
        if not isinstance(cls, type):
            raise WrongTypeError(f"@hl.generator goes on a class, not on {cls!r}.")
        # Halide never calls a method named schedule, so a class in its spelling calls its own.
        fields = declared_fields(cls).values()
        is_typed = any(type(field) in (Input, Output) for field in fields)
        bases = (cls,) if issubclass(cls, Generator) else (cls, Generator)
        given = name if isinstance(name, str) else ""
        return _subclass(cls, bases, given or cls.__name__, _has_schedule_step=is_typed)

    return register(name) if isinstance(name, type) else register


def alias(**aliases: Mapping[str, object]) -> Function[[Class], Class]:
    """@hl.alias(blur_wide={"radius": 9}) names the generator again, with those params set."""

    def register(cls: Class) -> Class:
        if not issubclass(cls, Generator):
            raise user_error("@hl.alias goes on a generator.", "Put it above @hl.generator.")
        for name, presets in aliases.items():
            check_name(name, user_location())
            if not isinstance(presets, Mapping):
                raise WrongTypeError(f"The alias {name} must be a dict of params, not {presets!r}.")
            _subclass(cls, (cls,), name, _presets={**cls._presets, **presets})
        return cls

    return register


def _subclass(original: type, bases: tuple[type, ...], name: str, **members: object) -> type:
    members |= {key: getattr(original, key) for key in ("__module__", "__qualname__", "__doc__")}
    return type(original.__name__, bases, members, name=name)


@also_spelt(target="context")
def create_callable_from_generator(
    context: GeneratorContext | Target,
    name: str,
    generator_params: Mapping[str, object] | None = None,
) -> Callable:
    """Compiles the latest generator to have been defined with that name."""
    known = {cls._registered_name: cls for cls in definitions}
    if name not in known:
        hint = suggest_spelling(name, known) or "Import the module that defines it first."
        raise user_error(f"There is no generator named {name}.", hint)
    if not isinstance(context, GeneratorContext):
        context = GeneratorContext(context)
    return create_generator(known[name], context, generator_params).compile_to_callable()
