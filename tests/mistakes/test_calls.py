"""Mistakes in calling a pipeline, from C++ and through the JIT. jit/test_errors.py has more."""

import sys

import numpy as np
import pytest

import halogen_build as hl
from tests.mistakes.user import assert_says, halogen
from tests.toolchain.harness import NATIVE, run

SHARPEN = """\
import halogen_build as hl

class Sharpen(hl.Generator, name="sharpen"):
    photo = hl.Input(hl.UInt(8), 3)
    amount = hl.Input(hl.Int(32))
    result = hl.Output(hl.UInt(8), 3)

    def generate(self):
        x, y, c = hl.vars("x y c")
        detail = hl.Func()
        detail[x, y, c] = self.photo[x, y, c] - self.photo[x + 1, y, c]
        self.result[x, y, c] = hl.u8(detail[x, y, c] * self.amount)
        self.result.unroll(y, 2, hl.TailStrategy.RoundUp)
        self.amount.set_range(0, 10)
"""

# The arguments that C++ passes. Image(9, 8, 3), 1, Image(8, 8, 3) would be right.
FROM_CPP = {
    "Image(8, 8, 3), 1, Image(8, 8, 3)": [
        "input photo is accessed from 0 to 8 in dimension 0, but the buffer covers 0 to 7",
        "read by detail at sharpen.py:11",
        "hl.BoundaryConditions.repeat_edge(photo)",
    ],
    "Image::make_interleaved(9, 8, 3), 1, Image(8, 8, 3)": [
        "photo has stride 3 in dimension 0",
        "Pass a planar image, not an interleaved one.",
        "photo.dim(0).set_stride(hl.Expr())",
        "sharpen.py:4",
    ],
    "Image(9, 8, 3), 1, Image::make_interleaved(8, 8, 3)": [
        "result.output_buffer().dim(0).set_stride(hl.Expr())",
        "sharpen.py:6",
    ],
    "Image(9, 8, 3), 1, Image(8, 7, 3)": [
        "RoundUp at sharpen.py:13 needs a multiple of 2",
        "Guard",
    ],
    "Image(9, 8, 3), 11, Image(8, 8, 3)": ["amount is 11, but must be at most 10"],
    "Image(9, 8), 1, Image(8, 8, 3)": ["photo must have 3 dimensions", "passed has 2"],
    "Buffer<float>(9, 8, 3), 1, Image(8, 8, 3)": ["photo must have type uint8", "float32"],
    "nullptr, 1, Image(8, 8, 3)": ["input photo is a null pointer"],
}

PHOTO, RESULT = np.zeros((3, 8, 9), np.uint8), np.zeros((3, 8, 8), np.uint8)
FROM_PYTHON = {
    "sharpen(PHOTO, 1)": ["result is missing", "It takes photo, amount, result, and writes into"],
    "sharpen(PHOTO, amout=1, result=RESULT)": ["named amout", "It takes photo, amount, result"],
    "sharpen(PHOTO / 255, 1, RESULT)": ["photo must have type uint8", "float64"],
    "sharpen(np.zeros((8, 9, 3), 'u1').transpose(2, 0, 1), 1, RESULT)": ["not an interleaved"],
    "sharpen(PHOTO[:, :, :8], 1, RESULT)": ["read by detail at sharpen.py:11"],
}


def test_from_cpp(project):
    (project / "sharpen.py").write_text(SHARPEN)
    assert halogen("build", "sharpen.py")[0] == 0
    calls = "".join(f"if (sharpen({arguments}) >= 0) return 1;\n" for arguments in FROM_CPP)
    (project / "app.cpp").write_text(
        '#include "HalideBuffer.h"\n#include "sharpen.h"\n'
        "using Halide::Runtime::Buffer;\nusing Image = Buffer<uint8_t>;\n"
        f"int main() {{\n{calls}return sharpen(Image(9, 8, 3), 1, Image(8, 8, 3));\n}}\n"
    )
    inputs = "-std=c++17", "-Ibuild/host", "app.cpp", "build/host/sharpen.a"
    messages = NATIVE.run(NATIVE.link(project / "app", *inputs, language="g++")).stderr
    for message, phrases in zip(messages.splitlines(), FROM_CPP.values(), strict=True):
        assert_says(message, ["sharpen", *phrases])


@pytest.fixture(scope="module")
def sharpen():
    names = {"__name__": "sharpen"}
    exec(compile(SHARPEN, "sharpen.py", "exec"), names)
    return names["Sharpen"]().compile_to_callable()


@pytest.mark.parametrize("call", FROM_PYTHON)
def test_from_python(call, sharpen):
    with pytest.raises(hl.HalideError) as caught:
        eval(call, globals() | {"sharpen": sharpen})
    assert_says(str(caught.value), FROM_PYTHON[call])


def test_in_a_script_python_offers_the_nearest_spelling(project):
    (project / "script.py").write_text("import halogen_build as hl\nhl.Func().vectorise()\n")
    message = run(sys.executable, "script.py", status=1).stderr
    assert_says(message, ['script.py", line 2', "Did you mean: 'vectorize'?"])


def test_pythons_habits_raise_the_error_that_python_would():
    f = hl.lambda_func(x := hl.Var("x"), x)
    for habit in (lambda: float(x), lambda: range(x), lambda: abs(x), lambda: f + 1, lambda: f(x)):
        with pytest.raises(TypeError) as caught:
            habit()
        assert isinstance(caught.value, hl.HalideError)


def test_a_class_of_the_users_may_still_take_a_func_as_an_operand():
    class Scale:
        def __rmul__(self, func):
            return func.name()

    assert hl.Func("f") * Scale() == "f"
