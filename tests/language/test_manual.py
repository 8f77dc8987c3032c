"""The Python in the manual runs. The samples of a page share their names."""

import re
from pathlib import Path

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import noise, same

DOCS = Path(__file__).parents[2] / "docs"


def run_samples(page, **names):
    samples = re.findall(r"^```python\n(.*?)^```", (DOCS / page).read_text(), re.DOTALL | re.M)
    names["__name__"] = "manual"
    for sample in samples:
        exec(compile(sample, page, "exec"), names)
    return names


def box_sum(array):
    return np.lib.stride_tricks.sliding_window_view(np.pad(array, 1, "edge"), (3, 3)).sum((2, 3))


def test_the_language():
    names, pixels = run_samples("language.md"), noise((5, 7), np.uint8, hi=256)
    names["image"].set(hl.Buffer(pixels))
    same(names["box"].realize([7, 5]), (box_sum(pixels) // 9).astype(np.uint8))
    counts = np.bincount(pixels.ravel(), minlength=256)
    same(names["counts"].realize([256]), counts.cumsum(dtype=np.int32))


def test_the_jit():
    same(run_samples("jit.md")["result"], np.full((480, 640), 200, np.uint8))


def test_generators():
    pixels, blurred = noise((5, 7), np.float32), np.zeros((5, 7), np.float32)
    names = run_samples("generators.md", image_array=pixels, output_array=blurred)
    assert blurred == pytest.approx(box_sum(pixels) / 9, rel=1e-5)
    result = names["Brighten"].call(hl.Buffer(np.array([[0, 250]], np.uint8))).realize([2, 1])
    same(result, np.array([[30, 255]], np.uint8))
