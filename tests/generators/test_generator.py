"""Generator classes, in both spellings, run through the JIT."""

import enum

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.frontend.generator_file import accepts_param, build_program, describe_fields
from tests.helpers.pipelines import image, noise, same, x, y

HOST = hl.get_host_target()


class Edge(enum.Enum):
    Clamp = 0
    Mirror = 1


class Scale(hl.Generator, name="scale"):
    offset = hl.GeneratorParam(0)
    source = hl.Input(hl.Int(32), 2, estimate=(1920, (4, 1080)))
    gain = hl.Input(int, estimate=3)
    output = hl.Output(hl.Int(32), 2, estimate=(1920, 1080))

    def generate(self):
        self.add_requirement(self.gain != 13, "unlucky")
        self.gain.set_max_value(1000)
        self.output[x, y] = self.source[x, y] * self.gain + self.offset

    def schedule(self):
        self.output.vectorize(x, self.natural_vector_size(hl.Int(32)))


@hl.alias(sum_of_three={"count": 3, "first.type": "uint8", "total.type": hl.UInt(16)})
@hl.generator(name="sum")
class Sum:
    count = hl.GeneratorParam(1)
    first = hl.InputBuffer(None, 1)
    total = hl.OutputBuffer(None, 1)

    def configure(g):
        for i in range(1, g.count):
            g.add_input(f"more{i}", hl.InputBuffer(g.first.type(), 1))
        g.add_output("terms", hl.OutputScalar(hl.Int(32)))

    def generate(g):
        inputs = [g.first, *(getattr(g, f"more{i}") for i in range(1, g.count))]
        g.total[x] = sum(hl.cast(g.total.type(), each[x]) for each in inputs)
        g.terms[()] = g.count


class Settings(hl.Generator):
    flag = hl.GeneratorParam(True)
    count = hl.GeneratorParam(1)
    sigma = hl.GeneratorParam(1.5)
    label = hl.GeneratorParam("a")
    kind = hl.GeneratorParam(hl.UInt(8))
    edge = hl.GeneratorParam(Edge.Clamp)


def program(generator, **params):
    return build_program(generator, HOST, params, "f")


def test_a_generator_as_a_callable():
    a, out = noise((3, 21)), np.zeros((3, 21), np.int32)
    hl.create_callable_from_generator(HOST, "scale", {"offset": "5"})(a, 2, out)
    same(out, a * 2 + 5)
    with hl.GeneratorContext(HOST):
        call = Scale(generator_params={"offset": 5}).compile_to_callable()
    with pytest.raises(hl.HalideError, match="unlucky"):
        call(source=a, gain=13, output=out)


def test_configure_aliases_and_types_given_at_build_time():
    a, total, terms = noise(9, np.uint8, 0, 256), np.zeros(9, np.uint16), np.zeros((), np.int32)
    hl.create_callable_from_generator(HOST, "sum_of_three")(a, a, a, total, terms)
    same(total, a.astype(np.uint16) * 3)
    assert terms == 3
    made = program(Sum, **{"count": "2", "first.type": "int64", "total.type": "float64"})
    arguments = [f"{each.type} {each.name}" for each in made.arguments]
    assert arguments == ["int64 first", "int64 more1", "float64 total", "int32 terms"]


def test_tuples_and_dimensions_given_at_build_time():
    class Split(hl.Generator):
        output = hl.Output(None, None)
        source = hl.Input(hl.Float(32), None)

        def generate(self):
            self.output[hl._] = tuple(hl.cast(t, self.source[hl._]) for t in self.output.types())

    made = program(Split, **{"source.dim": "3", "output.dim": "3", "output.type": "int8, bool"})
    arguments = [(each.name, str(each.type), len(each.dims)) for each in made.arguments]
    assert arguments == [("source", "float32", 3), ("output.0", "int8", 3), ("output.1", "bool", 3)]


def test_estimates_are_recorded():
    made = program(Scale)
    source, gain = made.inputs

    def numbers(dims):
        return [[term.payload for term in dim.estimate] for dim in dims]

    assert numbers(source.dims) == [[0, 1920], [4, 1080]] and gain.estimate.payload == 3
    assert numbers(made.outputs[0].schedule.dims) == [[0, 1920], [0, 1080]]


def test_one_generator_calls_another():
    class Outer(hl.Generator):
        source = hl.Input(hl.Int(32), 2)
        gain = hl.Input(hl.Int(32))
        output = hl.Output(hl.Int(32), 2)

        def generate(self):
            once = Scale.call(self.source, self.gain).compute_root()
            twice = Scale.call(gain=self.gain + 1, source=once, generator_params={"offset": 7})
            table = Scale.call(hl.Buffer(np.ones((2, 9), np.int32)), 1000)
            self.output[x, y] = twice.compute_root()[x, y] + table.compute_root()[x, y]

    call, a, out = Outer().compile_to_callable(), noise((2, 9)), np.zeros((2, 9), np.int32)
    call(a, 2, out)
    same(out, a * 6 + 1007)
    with pytest.raises(hl.HalideError, match="unlucky"):
        call(a, 12, out)
    with pytest.raises(hl.HalideError, match="gain of scale is out of range: 1001"):
        call(a, 1000, out)
    made = program(Outer)
    assert [each.name for each in made.inputs] == ["source", "gain"] and len(made.constants) == 1


def test_calling_a_generator_gives_a_func_to_realize():
    a = noise((2, 3))
    same(Scale.call(image(a), 4).realize([3, 2]), a * 4)
    with pytest.raises(hl.HalideError, match="unlucky"):
        Scale.call(image(a), 13).realize([3, 2])


def test_the_context_reaches_called_generators():
    seen = []

    class Inner(hl.Generator):
        output = hl.Output(int)

        def generate(self):
            seen.append((self.target(), hl.active_generator_context().target()))
            self.output[()] = 0

    class Outer(hl.Generator):
        output = hl.Output(int)

        def generate(self):
            self.output[()] = Inner.call()[()]

    build_program(Outer, arm := hl.Target("arm-64-linux"), {}, "f")
    assert seen == [(arm, arm)]
    with pytest.raises(hl.HalideError, match="no active GeneratorContext"):
        hl.active_generator_context()


def test_when_schedule_is_called():
    calls = []

    class Typed(hl.Generator):
        output = hl.Output(int)

        def generate(self):
            self.output[()] = 0

        def schedule(self):
            calls.append(type(self).__name__)

    @hl.generator()
    class Halides:
        output = hl.OutputScalar(int)
        generate, schedule = Typed.generate, Typed.schedule

    class WithAParam(Typed):
        schedule = hl.GeneratorParam("fast")

    for generator in (Typed, Halides, WithAParam):
        program(generator)
    program(Typed, autoscheduler="Adams2019")
    assert calls == ["Typed"]


def test_a_subclass_keeps_its_bases_order_and_may_have_an_init():
    class Wide(Scale):
        source = hl.Input(hl.Int(16), 2)
        extra = hl.Input(bool)

        def __init__(self):
            super().__init__()
            self._name = self.run = "mine"
            assert self.offset == 1

    assert [each.name for each in program(Wide, offset="1").inputs] == ["source", "gain", "extra"]


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        *(("flag", text, False) for text in ("false", "False", "OFF", "0", "no", False)),
        *(("flag", text, True) for text in ("true", "ON", " 1", True)),
        *(("count", text, 16) for text in ("16", "016", "0x10", "+16", 16.0, np.int8(16))),
        ("sigma", "1e-3", 0.001),
        ("sigma", 2, 2.0),
        ("label", " a=b ", " a=b "),
        ("kind", "int64", hl.Int(64)),
        ("kind", "BFloat16", hl.BFloat(16)),
        ("kind", hl.Float(64), hl.Float(64)),
        ("kind", float, hl.Float(32)),
        ("edge", "mirror", Edge.Mirror),
        ("edge", Edge.Mirror, Edge.Mirror),
    ],
)
def test_params_are_parsed(name, given, value):
    got = getattr(Settings({name: given}), name)
    assert got == value and type(got) is type(value)


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("flag", "maybe"),
        ("flag", ""),
        ("flag", 2),
        ("count", "1.5"),
        ("count", 1.5),
        ("count", ""),
        ("sigma", "1,5"),
        ("kind", "uint7"),
        ("edge", "wrap"),
    ],
)
def test_an_unclear_param_is_an_error(name, given):
    with pytest.raises(hl.HalideError, match=f"The param {name} "):
        Settings({name: given})


def test_what_a_command_line_is_told():
    assert [tuple(each) for each in describe_fields(Scale)] == [
        ("offset", "param", "int = 0"),
        ("source", "input", "int32 buffer, 2 dimensions"),
        ("gain", "input", "int32 scalar"),
        ("output", "output", "int32 buffer, 2 dimensions"),
    ]
    keys = ("offset", "source.type", "autoscheduler.parallelism", "gain", "more.dim", "offset.type")
    assert [accepts_param(Scale, key) for key in keys] == [True] * 3 + [False] * 3
    assert accepts_param(Sum, "more.dim")


def made_with(generate, **fields):
    members = {"output": hl.Output(hl.Int(32), 1), "generate": generate, **fields}
    return program(type("Mistaken", (hl.Generator,), members))


def defines(value):
    return lambda self: self.output.__setitem__(x, value)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: program(Scale, ofset="1"), "no param named ofset.\nDid you mean offset"),
        (lambda: program(Scale, gain="1"), "gain is an input"),
        (lambda: program(Scale, **{"source.dim": "2"}), "the declaration fixes it"),
        (lambda: program(Scale, **{"autoscheduler.x": "1"}), "no autoscheduler is"),
        (lambda: program(Sum), r"test_generator.py:\d+: .*leaves first.type open"),
        (lambda: program(Settings), "has no outputs"),
        (lambda: made_with(lambda self: None), "never defines its output output"),
        (lambda: made_with(hl.Generator.generate), r"no generate\(\) method"),
        (lambda: made_with(defines(0.5)), "float32"),
        (
            lambda: made_with(defines(hl.Param(hl.Int(32), "p"))),
            "p, which is not one of its inputs",
        ),
        (lambda: made_with(lambda self: setattr(self, "output", 1)), "Invalid write to field"),
        (lambda: made_with(lambda self: self.add_input("p", hl.Input(int))), "only from configure"),
        (lambda: made_with(defines(0), target=hl.GeneratorParam(1)), "target means something else"),
        (lambda: made_with(defines(0), _p=hl.Input(int)), "no underscore first"),
        (lambda: made_with(defines(0), p=hl.Input(int, 2, estimate=(1,))), "its estimate is"),
        (lambda: hl.GeneratorParam([1]), "bool, int, float, str, Type or Enum"),
        (lambda: hl.Input("uint8", 2), "Expected a type"),
        (lambda: Scale.call(image(noise((1, 1)))), "not given its input gain"),
        (lambda: Scale.call(image(noise(1)), 1), "int32 ImageParam, Buffer or Func of 2"),
        (lambda: Scale.call(image(noise((1, 1))), hl.f32(1)), "int32 number, Param or Expr"),
        (lambda: Scale.call(1, source=1), "given source twice"),
        (lambda: hl.create_callable_from_generator(HOST, "scael"), "Did you mean scale"),
    ],
)
def test_mistakes(mistake, words):
    with pytest.raises(hl.HalideError, match=words):
        mistake()
