"""Every sample in the manual runs. A setting gives a page what it assumes, and checks results."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import halogen_build as hl
from halogen_build import imageio
from halogen_build.toolchain.installed import installed_path
from tests.docs.pages import PAGES, ROOT, Reader
from tests.helpers.pipelines import noise, same
from tests.helpers.tools import require_tool

CAT = ROOT / "examples/cpp_app/cat.ppm"
PROGRAMS = Path(__file__).with_name("programs")
SETTINGS = {}

TWO_STAGES = """
import halogen_build as hl
x, y, xo, yo, xi, yi = hl.vars("x y xo yo xi yi")
rows, output = hl.funcs("rows output")
rows[x, y] = x + y
output[x, y] = rows[x, y] + rows[x, y + 1]
"""
TWO_STAGES_RESULT = np.add.outer(np.arange(3), np.arange(5)).astype(np.int32) * 2 + 1


@pytest.mark.parametrize("name", PAGES)
def test_page(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(ROOT / "generators", "generators")
    if name != "tutorial.md":
        shutil.copy("generators/blur.py", ".")
    reader = Reader(PAGES[name].read_text("utf-8"), tmp_path)
    SETTINGS.get(name, Reader.follow)(reader)
    reader.finish()


def setting(name):
    assert name in PAGES
    return lambda function: SETTINGS.setdefault(name, function)


def box_sum(array):
    padded = np.pad(array.astype(np.float64), [(0, 0)] * (array.ndim - 2) + [(1, 1)] * 2, "edge")
    return np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (-2, -1)).sum((-2, -1))


def link(reader, program, *objects, target="host"):
    """Makes a.out from one of our programs, which includes sample.cpp, and the built blur."""
    sources = f'-I . -DSAMPLE=\'"sample.cpp"\' "{PROGRAMS / program}" {" ".join(objects)}'
    reader.shell(f"g++ -std=c++17 -I build/{target} {sources} build/{target}/blur.a -pthread")


@setting("README.md")
def _(reader):
    shutil.copytree(CAT.parent, "examples/cpp_app")
    reader.follow()
    assert Image.open("smooth.png").size == Image.open(CAT).size
    assert Path("build/arm-64-linux/smooth.a").exists()


@setting("tutorial.md")
def _(reader):
    require_tool("aarch64-linux-gnu-g++")
    require_tool("qemu-aarch64")
    shutil.copy(CAT, ".")
    reader.follow()
    for result in ("soft.png", "soft-arm.ppm"):
        same(imageio.imread(result), (box_sum(imageio.imread(CAT)) // 9).astype(np.uint8))


@setting("language.md")
def _(reader):
    reader.follow()
    names, pixels = reader.names, noise((5, 7), np.uint8, hi=256)
    names["image"].set(hl.Buffer(pixels))
    same(names["box"].realize([7, 5]), (box_sum(pixels) // 9).astype(np.uint8))
    counts = np.bincount(pixels.ravel(), minlength=256)
    same(names["counts"].realize([256]), counts.cumsum(dtype=np.int32))


@setting("scheduling.md")
def _(reader):
    pixels = noise((40, 7), np.uint8, hi=256)
    reader.names["image"] = hl.Buffer(pixels)
    reader.python(TWO_STAGES + "out, f, histogram = output, hl.lambda_func(x, x), hl.Func()")
    reader.python("r, strip, row, u = hl.RDom(image), hl.RVar('strip'), hl.RVar('row'), hl.Var()")
    reader.follow()
    same(reader.names["out"].realize([5, 3]), TWO_STAGES_RESULT)
    same(reader.names["f"].realize([17]), np.arange(17, dtype=np.int32))
    counts = np.bincount(pixels.ravel(), minlength=256).astype(np.int32)
    same(reader.names["histogram"].realize([256]), counts)


@setting("autoscheduler.md")
def _(reader):
    reader.python(TWO_STAGES)
    reader.follow()
    reader.python("schedule({'output': output, 'rows': rows}, {})")
    same(reader.names["output"].realize([5, 3]), TWO_STAGES_RESULT)


@setting("jit.md")
def _(reader):
    reader.follow()
    same(reader.names["result"], np.full((480, 640), 200, np.uint8))


@setting("generators.md")
def _(reader):
    pixels, blurred = noise((5, 7), np.float32), np.zeros((5, 7), np.float32)
    reader.names |= {"image_array": pixels, "output_array": blurred}
    reader.follow()
    assert blurred == pytest.approx(box_sum(pixels) / 9, rel=1e-5)
    bright = reader.names["Brighten"].call(hl.Buffer(np.array([[0, 250]], np.uint8)))
    same(bright.realize([2, 1]), np.array([[30, 255]], np.uint8))


@setting("cli.md")
def _(reader):
    shutil.copy(PROGRAMS / "app.cpp", ".")
    reader.follow()
    reader.shell("./a.out")
    reader.shell("sed -i 's/(edge\\[x - 1/(egde[x - 1/' blur.py")
    reader.shell("halogen build blur.py  # exits with 1")


@setting("cmake.md")
def _(reader):
    shutil.copy(PROGRAMS / "app.cpp", "main.cpp")
    reader.follow()
    reader.shell(f'cmake -B build -DHalogen_DIR="{installed_path("cmake")}"')
    reader.shell("cmake --build build && build/app && cmake --install build --prefix installed")
    assert Path("installed/lib/cmake/Filters/FiltersConfig.cmake").exists()


@setting("run.md")
def _(reader):
    Image.open(CAT).resize((60, 40)).save("photo.jpg")
    reader.follow()
    assert Image.open("small.png").size == (30, 20)


@setting("runtime.md")
def _(reader):
    reader.follow()
    reader.shell("halogen build blur.py")
    reader.shell("gcc -std=c99 -c -I build/host sample.c")
    link(reader, "calls.cpp", "sample.o")
    reader.shell("./a.out")


@setting("cpp-helpers.md")
def _(reader):
    pixels = noise((5, 7), np.uint8, hi=256)
    imageio.imwrite("grey.png", pixels)
    reader.follow()
    reader.shell("./a.out")
    blurred = imageio.imread("blurred.png")
    assert blurred / np.iinfo(blurred.dtype).max == pytest.approx(
        box_sum(pixels) / 9 / 255, abs=0.01
    )


@setting("cuda.md")
def _(reader):
    """The C++ is only linked. tests/gpu runs such calls."""
    reader.python(TWO_STAGES + "class self: target = lambda: hl.Target('host-cuda')")
    reader.follow()
    reader.python(
        "output.compile_to({hl.OutputFileType.device_code: 'ptx'}, [], 'f', self.target())"
    )
    assert ".shared" in Path("ptx").read_text()
    link(reader, "device.cpp", target="host-cuda")


@setting("ir.md")
def _(reader):
    x, image, out = hl.Var("x"), hl.ImageParam(hl.Float(32), 1, "image"), hl.Func("out")
    edge = hl.BoundaryConditions.repeat_edge(image)
    out[x] = hl.max(edge[x], edge[x + 1])
    out.vectorize(x, 16)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALOGEN_LITERAL", "1")
        out.compile_to_lowered_stmt("out.stmt", [image], target=hl.Target("x86-64-linux-avx512"))
    reader.shell("cat out.stmt")


@pytest.mark.parametrize(
    "sample",
    [
        "```\nno kind\n```",
        "```rust\nfn main() {}\n```",
        "Indented:\n\n    halogen nothing",
        "- In a list:\n  ```sh\n  false\n  ```",
        "```sh\nfalse\ntrue\n```",
        "```sh\ntrue  # exits with 1\n```",
        "```cpp\nnever compiled\n```",
        "```python\n# unused.py\n```",
        "```sh\necho one\n```\n```text\ntwo\n```",
    ],
)
def test_no_sample_escapes(sample, tmp_path):
    with pytest.raises(AssertionError):
        Reader(sample, tmp_path).finish()
