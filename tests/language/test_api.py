"""Every public name of Halide's, and every method of each class, exists or is refused by name."""

import enum
import inspect
import re
import subprocess
import sys
from pathlib import Path

import halide
import pytest

import halogen_build as hl

DOCS = Path(__file__).parents[2] / "docs"
# Halide's own implementation, which its package happens to expose.
INTERNAL = {"halide_", "imageio"}
NAMES = [name for name in dir(halide) if not re.match("_[a-z_]", name) and name not in INTERNAL]
NAMESPACES = [
    name
    for name in NAMES
    if inspect.isclass(getattr(halide, name)) or inspect.ismodule(getattr(halide, name))
]


def defined_func():
    return hl.lambda_func(hl.Var("x"), 0)


# Objects to look at in place of classes whose attributes belong to their instances.
EXAMPLES = {
    "ArgInfo": lambda: hl.ArgInfo(),
    "Argument": lambda: hl.Argument(),
    "ArgumentEstimates": lambda: hl.ArgumentEstimates(),
    "AutoSchedulerResults": lambda: hl.AutoSchedulerResults(),
    "AutoschedulerParams": lambda: hl.AutoschedulerParams(),
    "Range": lambda: hl.Range(),
    "Target": lambda: hl.Target(),
    "VarOrRVar": lambda: hl.VarOrRVar(hl.Var()),
    # Inside a generator, a field is its value.
    "InputBuffer": lambda: hl.ImageParam,
    "InputScalar": lambda: hl.Param,
    "OutputBuffer": lambda: hl.Func,
    "OutputScalar": lambda: hl.Func,
}

REFUSED = {
    "Derivative": lambda: hl.Derivative(),
    "propagate_adjoints": lambda: hl.propagate_adjoints(defined_func()),
    "serialize_pipeline": lambda: hl.serialize_pipeline(hl.Pipeline(defined_func())),
    "deserialize_pipeline": lambda: hl.deserialize_pipeline(b""),
    "deserialize_parameters": lambda: hl.deserialize_parameters(b""),
    "hexagon": lambda: defined_func().hexagon(),
    "VTCM": lambda: defined_func().store_in(hl.MemoryType.VTCM),
    "LockedCache": lambda: defined_func().store_in(hl.MemoryType.LockedCache),
    "c_source": lambda: defined_func().compile_to_c("unwritten.c", []),
    "OpenCL": lambda: defined_func().gpu_blocks(hl.Var("x"), hl.DeviceAPI.OpenCL),
    "device_api": lambda: hl.Func().define_extern(
        "c", [], hl.Int(32), 1, device_api=hl.DeviceAPI.Metal
    ),
}


def test_every_name_exists():
    assert len(NAMES) > 200
    assert not [name for name in NAMES if name not in hl.__all__ or name not in dir(hl)]


@pytest.mark.parametrize("name", [name for name in NAMESPACES if name not in REFUSED])
def test_every_member_exists(name):
    ours = EXAMPLES[name]() if name in EXAMPLES else getattr(hl, name)
    members = {member for member in dir(getattr(halide, name)) if not member.startswith("_")}
    if isinstance(ours, enum.EnumMeta):
        members -= {"name", "value", "FeatureEnd"}  # The last only counts the others.
    assert not sorted(member for member in members if not hasattr(ours, member))


@pytest.mark.parametrize(
    "name", [name for name in NAMESPACES if hasattr(getattr(halide, name), "__members__")]
)
def test_an_enum_has_halides_numbers(name):
    ours = getattr(hl, name)
    for member, theirs in getattr(halide, name).__members__.items():
        if member != "FeatureEnd":
            assert int(ours[member]) == int(theirs)
            assert ours(int(theirs)) is ours[member]


def test_each_overload_has_its_keyword():
    pixels, image = hl.Buffer(hl.UInt(8), [3, 2]), hl.ImageParam(hl.UInt(8), 3, "image")
    assert (len(hl.RDom(buffer=pixels)), len(hl.RDom(image_param=image))) == (2, 3)
    assert hl.Argument(im=image).name == hl.Parameter(p=image.parameter()).name() == "image"
    assert hl.AutoschedulerParams(target="Halogen", autoscheduler_params={"a": "1"}).extra["a"]
    with pytest.raises(hl.HalideError, match="no generator named absent"):
        hl.create_callable_from_generator(target=hl.get_host_target(), name="absent")
    for ambiguous in (
        lambda: hl.RDom([(0, 1)], buffer=pixels),
        lambda: hl.Argument(im=image, buffer=pixels),
    ):
        with pytest.raises(TypeError):
            ambiguous()


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_subject_and_is_documented(name):
    with pytest.raises(hl.HalideError, match=name):
        REFUSED[name]()
    assert name in (DOCS / "from-halide.md").read_text().partition("## Refused")[2]


def test_every_function_is_in_the_manual():
    words = set(re.findall(r"\w+", " ".join(page.read_text() for page in DOCS.glob("*.md"))))
    functions = [name for name in NAMES if inspect.isroutine(getattr(halide, name))]
    assert not [name for name in functions if name not in words]


def test_the_installation_has_the_headers_where_halide_does():
    assert Path(hl.install_dir(), "include", "HalideBuffer.h").is_file()


def test_the_host_supports_a_target_with_no_device_and_none_that_is_refused():
    assert hl.host_supports_target_device(hl.get_host_target())
    assert not hl.host_supports_target_device(hl.Target("host-opencl"))


def test_importing_loads_only_what_is_used():
    script = """
import sys
import halogen_build as hl
assert "halogen_build.frontend" not in sys.modules
f, x = hl.Func(), hl.Var()
f[x] = hl.lerp(0.0, 1.0, hl.sin(x))
assert not {"numpy", "llvmlite", "click"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=DOCS.parent)
