"""Mistakes in a generator file, as `halogen build` reports them.

More are held by language/test_definition_errors.py, schedules/test_refusals.py and
generators/test_generator.py.
"""

import warnings

import pytest

import halogen_build as hl
from tests.mistakes.user import BLUR, LAST_LINE, assert_says, refusal

# A last line for Blur.generate, and what the message must say.
STATEMENTS = {
    # Python's habits
    "f[x, y] = hl.select(x > 0 and y > 0, 1, 0)": ["(0 < x) has no value", "&, | and ~ for and"],
    "f[x, y] = hl.select(0 < x < 9, 1, 0)": ["cannot branch", "(a < x) & (x < b)"],
    "f[x, y] = hl.select(x > 0 & y > 0, 1, 0)": ["Put each comparison in brackets"],
    "f[x, y] = 1 if self.gain > 2 else 0": ["(2.0f < gain) has no value", "hl.select for if"],
    "f[x, y] = max(rows[x, y], 3)": ["rows[x, y]", "hl.min and hl.max"],
    "f[x, y] = abs(x - y)": ["(x - y) has no value", "hl.abs"],
    "f[x, y] = round(self.gain)": ["gain has no value", "hl.round"],
    "f[x, y] = int(self.gain)": ["int() cannot convert it", "hl.i32()"],
    "f[x, y] = float(rows[x, y])": ["rows[x, y] has no value", "hl.f32()"],
    "f[x, y] = math.sqrt(self.gain)": ["the math module", "hl.sqrt"],
    "f[x, y] = [1, 2, 1][x]": ["x has no value", "hl.mux"],
    "f[y] = sum(rows[i, y] for i in range(self.image.width()))": ["cannot count", "hl.RDom"],
    "f[x][y] = 0": ["two pairs of brackets", "f[x, y] = value"],
    "f[x, y] = rows[x][y]": ["rows has 2 dimensions", "one pair of brackets"],
    "f['x', 'y'] = 0": ["hl.Var('x')"],
    "f[x, y] = print(x)": ["got None", "lacks a return"],
    # NumPy's habits
    "f[x, y] = self.image * 2": ["image is a whole image", "as in image[x, y]"],
    "f[x, y] = rows[x, y] + rows": ["rows is a whole image", "as in rows[x, y]"],
    "f[x, y] = self.image[1:3, y]": ["no slices", "hl.RDom"],
    "f[x, y] = np.sqrt(self.gain)": ["hl.sqrt, in place of NumPy's"],
    "f[x, y] = np.clip(rows[x, y], 1, 2)": ["rows[x, y]", "hl.min and hl.max"],
    "f[x, y] = np.array([1, 2, 1])[x]": ["hl.Buffer(array)[x]"],
    "f[x, y] = self.image.shape[0]": ["image has no attribute shape", "image.dim(i).extent()"],
    "f[x, y] = rows[x, y].astype(np.float32)": ["hl.cast"],
    "f[x, y] = hl.cast(np.uint16, x)": ["Write hl.UInt(16)."],
    "f[x, y] = hl.float32(x)": ["hl has no attribute float32", "hl.Float(32)"],
    "f[x, y] = hl.where(x > 0, 1, 2)": ["Use hl.select."],
    "hl.RDom([range(0, 2)])": ["(min, extent) pairs"],
    # The habits of Halide's C++
    "f[x, y] = self.image(x, y)": ["square brackets: image[x, y]"],
    "hl.RDom(-1, 3)": ["(min, extent) pairs", "[(0, width), (0, height)]"],
    "f[x, y] = hl.repeat_edge(self.image)[x, y]": ["hl.BoundaryConditions.repeat_edge?"],
    "self.output.dim(0).set_stride(3)": ["output.output_buffer().dim("],
    "self.get_target()": ["Use self.target()."],
    "self.target().has_feature(hl.Target.AVX2)": ["hl.TargetFeature.AVX2?"],
    "rows.compute_root().async()": ["async_()"],
    # Types
    "f[x, y] = rows[x, y] + 300": ["300 does not fit in uint8", "hl.i32()"],
    "f[x, y] = hl.clamp(rows[x, y], 0, 300)": ["must fit in uint8", "Use a value that uint8"],
    "f[x, y] = hl.lerp(rows[x, y], self.gain, 0.5)": ["not uint8 and float32", "Cast one"],
    "f[x, y] = hl.cast(x, hl.Float(32))": ["The type comes first"],
    "f[x, y] = hl.cast(hl.Float, x)": ["Write hl.Float(32)."],
    "f[x, y] = hl.Float(x)": ["number of bits", "hl.f32(value)"],
    "f[x, y] = hl.Float(32)(x)": ["hl.cast(type, value)"],
    "self.natural_vector_size(np.uint8)": ["a type such as hl.UInt(8)"],
    # Typos
    "f[x, y] = egde[x, y]": ["name 'egde' is not defined", "Did you mean edge?"],
    "f[x, y] = image[x, y]": ["Did you mean self.image?"],
    "f[x, y] = clamp(x, 0, 9)": ["Did you mean hl.clamp?"],
    "f[x, y, c] = 0": ['c = hl.Var("c")'],
    "f[x, y] = self.imge[x, y]": ["Blur has no attribute imge", "Did you mean image?"],
    "f[x, y] = hl.selct(x > 0, 1, 0)": ["Did you mean select?"],
    "hl.BoundaryConditions.mirror_imag(self.image)": ["Did you mean mirror_image?"],
    "self.output.vectorise(x, 8)": ["The Func output has no attribute", "mean vectorize?"],
    "self.output.vectorize(x, factr=8)": ["no argument named factr", "Did you mean factor?"],
    "self.output.unroll(x, 8, hl.TailStrategy.GuardWithIF)": ["Did you mean GuardWithIf?"],
    "self.output.unroll(x, 8, hl.GuardWithIf)": ["hl.TailStrategy.GuardWithIf"],
    "self.output.parallel(hl.Var('Y'))": ["output has no loop named Y", "Did you mean y?"],
    "self.image.dim(0).set_strides(3)": ["Did you mean set_stride?"],
    "f[x] = r.X": ["Did you mean x?"],
    # Calls
    "f[x, y] = self.image.width - x": ["width is a method", "width()"],
    "self.target.has_gpu_feature()": ["Call it first: target()."],
    "self.image.dim[0]": ["round brackets"],
    "f[x, y] = hl.sqrt(x, y)": ["sqrt is given too many arguments", "sqrt(value)"],
    "self.output.split(x, xo, xi)": ["split is missing factor", "split(old, outer, inner, factor"],
    "f[x, y] = hl.sum(rows, r)": ["as in hl.sum(f[x + r, y])"],
    "a, b = hl.Var('a b')": ['hl.vars("x y")'],
    "a, b = hl.vars('a,b')": ["spaces between them"],
    "a, b = hl.funcs(['a', 'b'])": ['hl.funcs("a b")'],
    "a = hl.vars('a'); f[a] = a + 1": ['hl.Var("x")'],
    "hl.Func(name=3)": ["The name of a Func must be a string"],
    "f[x, y] = self.gain[x, y]": ["is a scalar", "hl.Input(type, 2)"],
    "f[x, y] = Blur.radius * x": ["self.NAME"],
    "self.radius = 3": ["'radius'", "another name"],
    "self.output = rows": ["self.output[x, y] = f[x, y]"],
    # Schedules
    "rows.compute_at(self.output, xo)": ["output has no loop named xo", "output.y, output.x"],
    "rows.compute_at(x, self.output)": ["in that order", "rows.compute_at(consumer, x)"],
    "rows.compute_at(f, x)": ["f is not part of this pipeline", "the root, output.y"],
    "self.output.compute_at(rows, x)": ["output is an output", "at the root"],
    "rows.vectorize(x, 8)": ["rows is inlined", "no loop over x to", "rows.compute_root()"],
    "self.output.vectorize(x)": ["output.x cannot be vectorized", "vectorize(x, 8)"],
    "self.output.vectorize(8)": ["but got 8", "sizes after the loops"],
    "self.output.update(0)": ["output has 0 updates", "on output itself"],
    "self.output[x, y].vectorize(x, 8)": ["no coordinates: output.vectorize("],
    "f[x] = 0; f[x] += r; f.update().compute_root()": ["f.update(0)", "call it on the Func"],
    "self.image.compute_root()": ["image.in_()"],
    "self.image.set_stride(0, 3)": ["image.dim(0).set_stride("],
    "self.output.gpu_tile(x, y, xo, xi, 8, 8)": ["needs a GPU", "Add cuda to the target"],
    # Not ours to explain, but ours to place
    "import json; json.loads('')": ["json.decoder.JSONDecodeError"],
    "x * * 2": ["SyntaxError"],
    "exit(0)": ["The generator called sys.exit(0)."],
    "raise hl.HalideError('No.')": ["No."],
    "raise AttributeError('Mine.', name='a', obj=self)": ["AttributeError: Mine."],
}

IMAGE, GENERATE = "hl.Input(hl.UInt(8), 2)", "def generate(self)"
SCHEDULE = "pass\n    def schedule(self):\n        "

# Some text of the file, what is written in its place, and the line and words of the message.
EDITS = [
    ("import halogen_build", "import halogen", 3, "import halogen_build as hl"),
    ("import halogen_build", "import halide", 7, "This is Halide, not Halogen."),
    ("import halogen_build as hl", "", 5, "import halogen_build as hl"),
    (', name="blur"', "", 5, "Blur has no name", 'name="blur")'),
    ("hl.Generator, name", "name", 5, "class Blur(hl.Generator"),
    ('"blur"', '"my-blur"', 5, '"my-blur" cannot be the name of a C function', "letters, digits"),
    ('"blur"', "3", 5, "The name of a generator must be a string"),
    ("GeneratorParam(1)", "GeneratorParam(int)", 6, "Give it its default value"),
    ("GeneratorParam(1)", "GeneratorParam('radius', 1)", 6, "called as GeneratorParam(value)"),
    (IMAGE, "hl.Input(np.uint8, 2)", 7, "Write hl.UInt(8)."),
    (IMAGE, "hl.Input(2, hl.UInt(8))", 7, "The type comes first"),
    (IMAGE, "hl.Input(hl.UInt(12), 2)", 7, "uint12", "8, 16, 32, 64"),
    (IMAGE, "hl.Input(hl.UInt(8), (640, 480))", 7, "Sizes are given when it runs"),
    (IMAGE, "hl.Input(hl.UInt(8), 2, estimates=(9, 9))", 7, "Did you mean estimate?"),
    (IMAGE, "hl.Input(hl.UInt(8))", 14, "only if its dimensions are given"),
    (IMAGE, f"{IMAGE},", 7, "declaration of image", "Remove the comma."),
    ("image = ", "image: ", 14, "= in place of the colon"),
    ("Output(hl.UInt(8), 2)", "Output(hl.UInt(8))", 16, "with 0 dimensions", "Declare it with 2"),
    ("hl.Output(hl.UInt(8), 2)", "hl.Func()", 5, "has no outputs", "hl.Output("),
    (GENERATE, "def generat(self)", 11, "Rename generat to generate."),
    (GENERATE, "def generate()", 11, "def generate(self):"),
    (GENERATE, "def generate(self, image)", 11, "attributes of self"),
    (GENERATE, f"def __init__(self, radius): ...\n    {GENERATE}", 11, "def __init__(self):"),
    ("self.output[x, y] =", "self.output(x, y) =", 16, "square brackets"),
    ("pass", f"{SCHEDULE}self.output.parallel(y)", 19, "y is local to generate", "self.y = y"),
    ("pass", f"{SCHEDULE}self.rows.compute_root()", 19, "self.rows = rows"),
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_in_generate(statement, project):
    (project / "blur.py").write_text(BLUR.replace("pass", statement))
    message = refusal("build", "-q", "blur.py")
    assert message.startswith(f"error: blur.py:{LAST_LINE}: ")
    source = f"\n    {statement}\n"
    assert source in message
    assert_says(message.replace(source, " "), STATEMENTS[statement])


@pytest.mark.parametrize("edit", EDITS, ids=[" ".join(edit[1].split()) for edit in EDITS])
def test_elsewhere_in_the_file(edit, project):
    old, new, line, *phrases = edit
    (project / "blur.py").write_text(BLUR.replace(old, new))
    first, _source, *others = refusal("build", "-q", "blur.py").splitlines()
    assert first.startswith(f"error: blur.py:{line}: ")
    assert_says(" ".join([first, *others]), phrases)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [(BLUR.encode("utf-16"), "Save it as UTF-8."), (b"x = 1", "blur.py has no generators.")],
    ids=["UTF-16", "no generator"],
)
def test_a_file_that_is_no_generator(text, phrase, project):
    (project / "blur.py").write_bytes(text)
    assert phrase in refusal("build", "blur.py")


def test_a_function_of_the_users_is_not_taken_for_ours(project):
    (project / "blur.py").write_text(BLUR.replace("pass", "clamp(x)") + "def clamp(a, b): ...")
    assert "It is called as" not in refusal("build", "blur.py")


def test_a_misspelt_schedule_is_a_warning_unless_it_is_called():
    class Unscheduled(hl.Generator):
        output = hl.Output(int)

        def generate(self):
            self.output[()] = 0

        def shedule(self): ...

    class Calls(Unscheduled):
        def configure(self):
            self.shedule()

    with pytest.warns(RuntimeWarning, match="shedule is never called. Did you mean schedule?"):
        Unscheduled.call()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        Calls.call()
