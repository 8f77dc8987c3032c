"""Image files become planar arrays, and arrays of either layout become image files."""

import numpy as np
import pytest
from PIL import Image

import halogen_build as hl
from halogen_build import imageio
from tests.helpers.pipelines import noise, same


@pytest.mark.parametrize("shape", [(3, 6, 9), (4, 5, 7), (6, 9)])
def test_round_trip(tmp_path, shape):
    a, path = noise(shape, np.uint8, 0, 256), tmp_path / "é picture.png"
    for source in (a, hl.Buffer(a), imageio.copy_to_interleaved(a)):
        imageio.imwrite(path, source)
        got = imageio.imread(path)
        same(got, a)
        assert got.flags.c_contiguous and got.flags.writeable
        with Image.open(path) as image:
            assert image.size == (9 if shape[-1] == 9 else 7, shape[-2])


def test_sixteen_bits_are_kept(tmp_path):
    a = noise((4, 5), np.uint16, 0, 65536)
    imageio.imwrite(tmp_path / "a.png", a)
    same(imageio.imread(tmp_path / "a.png"), a)


def test_a_narrow_buffer_is_not_taken_for_channels(tmp_path):
    a = noise((3, 5, 3), np.uint8)
    imageio.imwrite(tmp_path / "a.png", hl.Buffer(a))
    same(imageio.imread(tmp_path / "a.png"), a)


def test_a_palette_gives_colours(tmp_path):
    Image.new("RGB", (5, 2), (255, 0, 102)).convert("P").save(tmp_path / "a.png")
    assert imageio.imread(tmp_path / "a.png")[:, 1, 4].tolist() == [255, 0, 102]


def test_reading_bytes_in_another_mode(tmp_path):
    grey = noise((5, 7), np.uint8)
    imageio.imwrite(tmp_path / "grey.png", grey)
    same(imageio.imread((tmp_path / "grey.png").read_bytes(), mode="RGB"), np.stack([grey] * 3))
