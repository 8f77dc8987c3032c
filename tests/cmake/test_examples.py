"""The two projects in examples/, built as their READMEs say."""

import sys
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

from tests.cmake.projects import ROOT, Project, environment, run
from tests.gallery import references
from tests.helpers.tools import python_headers, unavailable

APP = ROOT / "examples" / "cpp_app"


def read_planes(path):
    pixels = np.asarray(Image.open(path))
    return pixels if pixels.ndim == 2 else pixels.transpose(2, 0, 1)


def assert_pictures_are_right(folder, photo):
    green = photo[1]
    blurred = read_planes(next(folder.glob("blur.*")))
    expected = {
        "brighten": references.brighten(photo, 1.5),
        "blur": [references.blur(plane) for plane in photo],
        "window_compare": np.minimum(references.window_compare(green, blurred[1], 3) // 2, 255),
        "sobel": references.sobel(green),
        "local_laplacian": [references.local_laplacian(plane, 1) for plane in photo],
    }
    for name, wanted in expected.items():
        (path,) = folder.glob(f"{name}.*")
        np.testing.assert_allclose(read_planes(path), wanted, rtol=0, atol=1, err_msg=name)


def test_cpp_app(tmp_path):
    project = Project(tmp_path, source=APP)
    without = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("PNG", "JPEG")]
    project.configure(*without)
    project.build()
    app = project.find("photo_filters")
    run(app, APP / "cat.ppm", tmp_path / "cat")
    assert {path.suffix for path in (tmp_path / "cat").iterdir()} == {".ppm", ".pgm"}
    assert_pictures_are_right(tmp_path / "cat", read_planes(APP / "cat.ppm"))

    printed = project.configure("-UCMAKE_DISABLE_FIND_PACKAGE_*")
    if "NOTFOUND" in run(
        "grep", "-E", "^(PNG_PNG|JPEG)_INCLUDE_DIR:", project.find("CMakeCache.txt")
    ):
        unavailable(f"libpng or libjpeg is not installed: {printed}")
    project.build()
    corner = Image.open(APP / "cat.ppm").crop((150, 90, 213, 131))
    for name, mode in (("colour.jpg", "RGB"), ("grey.png", "L"), ("with alpha.png", "RGBA")):
        corner.convert(mode).save(tmp_path / name, subsampling=0)
        run(app, tmp_path / name, tmp_path / mode)
        assert {path.suffix for path in (tmp_path / mode).iterdir()} == {".png"}
        photo = np.asarray(Image.open(tmp_path / name).convert("RGB")).transpose(2, 0, 1)
        assert_pictures_are_right(tmp_path / mode, photo)


USE_THE_WHEEL = """
import importlib.util, sys, threading
import numpy as np
import quick_filters

assert importlib.util.find_spec("halogen_build") is None
image = np.zeros((5, 7), np.uint8)
image[1, 5] = 200
expected = np.zeros_like(image)
expected[0:3, 4:7] = 255
assert (quick_filters.dilate(quick_filters.threshold(image, 100), 1) == expected).all()

# With this interval the main thread runs again only when the other gives up the GIL.
sys.setswitchinterval(1000)
large, states = np.zeros((1000, 1000), np.uint8), []
output = large.copy()
def work():
    states.append("calling")
    while "seen" not in states and len(states) < 100:
        quick_filters._native.dilate(large, 20, output)
        states.append("calling")
    states.append("done")
worker = threading.Thread(target=work)
worker.start()
assert states[-1] == "calling"
states.append("seen")
worker.join()

try:
    quick_filters.dilate(image, -1)
except RuntimeError as error:
    print(error)
"""


def test_python_wheel(tmp_path):
    python_headers()
    build = "wheel", "--no-build-isolation", "--no-deps", "--no-index", "--wheel-dir", tmp_path
    run(sys.executable, "-m", "pip", *build, ROOT / "examples" / "python_wheel")
    site = tmp_path / "site"
    with zipfile.ZipFile(next(tmp_path.glob("quick_filters-*.whl"))) as wheel:
        wheel.extractall(site)
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (site / folder.name).symlink_to(folder)

    alone = {"env": environment(PYTHONPATH=site), "cwd": tmp_path}
    message = run(sys.executable, "-S", "-c", USE_THE_WHEEL, **alone)
    assert "dilate" in message
    assert "radius is -1" in message
