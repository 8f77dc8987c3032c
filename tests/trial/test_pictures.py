"""Every kind of picture is read with the right values, or refused."""

import struct
import zlib
from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from halogen_build import HalideError, imageio
from halogen_build.trial.files import read_file
from halogen_build.trial.pictures import decode, encode
from tests.helpers.pipelines import noise, same

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def png(pixels, depth, colour_type=None, **chunks):
    """Written from the specification, so that no library is checked against itself."""
    height, width, channels = pixels.shape
    bits = pixels.reshape(height, -1, 1).astype(int) >> np.arange(depth)[::-1] & 1
    rows = b"".join(b"\0" + np.packbits(row).tobytes() for row in bits)
    kind = COLOUR_TYPES[channels] if colour_type is None else colour_type
    header = struct.pack(">IIBBxxx", width, height, depth, kind)
    data = b"\x89PNG\r\n\x1a\n"
    for name, body in {"IHDR": header, **chunks, "IDAT": zlib.compress(rows), "IEND": b""}.items():
        tagged = name.encode() + body
        data += struct.pack(">I", len(body)) + tagged + struct.pack(">I", zlib.crc32(tagged))
    return data


def tiff(pixels, **options):
    file = BytesIO()
    tifffile.imwrite(file, pixels, **options)
    return file.getvalue()


def saved(image, format, **options):
    file = BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def page(data):
    (pixels,) = decode(data).pages
    return pixels.astype(pixels.dtype.name)


def samples(channels, dtype):
    return noise((5, 7, channels), dtype, 0, np.iinfo(dtype).max + 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_every_bit_is_kept(channels, dtype):
    pixels = samples(channels, dtype)
    same(page(png(pixels, 8 * pixels.itemsize)), pixels)
    for format in ("PNG", "TIFF"):
        same(page(encode(pixels[None], format)), pixels)


@pytest.mark.parametrize("stored", ["u1", ">u2"])
@pytest.mark.parametrize(("kind", "channels"), [(5, 1), (6, 3)])
def test_pgm_and_ppm(kind, channels, stored):
    pixels = samples(channels, np.dtype(stored).name)
    header = f"P{kind}\n# 1 2\n7 5\n{np.iinfo(stored).max}\n".encode()
    same(page(header + pixels.astype(stored).tobytes()), pixels)


def test_the_maximum_of_a_pgm_is_white():
    same(page(b"P5 3 1 15\n\0\n\x0f").ravel(), np.array([0, 170, 255], np.uint8))


@pytest.mark.parametrize(
    "options", [{}, {"byteorder": ">"}, {"compression": "lzw"}, {"tile": (16, 16), "bigtiff": True}]
)
def test_sixteen_bit_colour_tiff(options):
    pixels = samples(3, np.uint16)
    same(page(tiff(pixels, photometric="rgb", **options)), pixels)
    planes = np.moveaxis(pixels, 2, 0)
    same(page(tiff(planes, photometric="rgb", planarconfig="separate", **options)), pixels)


@pytest.mark.parametrize("depth", [1, 2, 4])
def test_few_bits_reach_white(depth):
    white = 2**depth - 1
    pixels = noise((3, 11, 1), np.uint8, 0, white + 1)
    wanted = pixels.astype(bool) if depth == 1 else pixels * np.uint8(255 // white)
    same(page(png(pixels, depth)).view(np.uint8), wanted.view(np.uint8))


def test_twelve_bit_tiff_reaches_white():
    data = tiff(np.array([[0, 4095], [1365, 0]], np.uint16), bitspersample=12)
    assert page(data)[..., 0].tolist() == [[0, 65535], [21845, 0]]


def test_a_palette_with_transparency():
    indices = np.array([[[0], [1], [2]]])
    data = png(indices, 2, colour_type=3, PLTE=bytes(range(1, 10)), tRNS=bytes([0, 128]))
    assert page(data).tolist() == [[[1, 2, 3, 0], [4, 5, 6, 128], [7, 8, 9, 255]]]


@pytest.mark.parametrize(("depth", "channels"), [(2, 1), (8, 1), (16, 1), (8, 3), (16, 3)])
def test_a_transparent_colour_becomes_alpha(depth, channels):
    pixels = np.array([[[1] * channels, [2] * channels]])
    got = page(png(pixels, depth, tRNS=b"\0\2" * channels))
    one = 85 if depth == 2 else 1
    assert got.tolist() == [
        [[one] * channels + [np.iinfo(got.dtype).max], [2 * one] * channels + [0]]
    ]


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(orientation):
    pixels, exif = samples(3, np.uint8), Image.Exif()
    exif[274] = orientation
    for format in ("PNG", "JPEG"):
        data = saved(Image.fromarray(pixels), format, exif=exif)
        upright = np.asarray(ImageOps.exif_transpose(Image.open(BytesIO(data))))
        same(page(data), upright)
    wanted = page(saved(Image.fromarray(pixels), "PNG", exif=exif))
    same(page(tiff(pixels, photometric="rgb", extratags=[(274, "H", 1, orientation)])), wanted)


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_becomes_rgb(format):
    picture = decode(saved(Image.new("CMYK", (8, 8), (255, 0, 51, 0)), format))
    assert np.abs(picture.pages[0, 4, 4] - np.array([0, 255, 204])).max() <= 2
    assert picture.notes == ["CMYK is converted to RGB"]


def test_tiffs_that_do_not_store_plain_light():
    grey = np.array([[0, 55]], np.uint8)
    assert page(tiff(grey, photometric="miniswhite"))[0, :, 0].tolist() == [255, 200]
    bits = np.array([[True, False]])
    assert page(tiff(bits, photometric="miniswhite"))[0, :, 0].tolist() == [False, True]
    palette = Image.new("RGB", (2, 1), (255, 0, 102)).convert("P")
    assert page(saved(palette, "TIFF"))[0, 0].tolist() == [255, 0, 102]
    faint = np.array([[[51, 17, 0, 51]]], np.uint8)
    data = tiff(faint, photometric="rgb", extrasamples=["assocalpha"])
    assert page(data)[0, 0].tolist() == [255, 85, 0, 51]
    data = saved(
        Image.new("RGB", (16, 16), (200, 100, 50)).convert("YCbCr"), "TIFF", compression="jpeg"
    )
    assert np.abs(page(data)[8, 8] - np.array([200, 100, 50])).max() <= 3


def test_thumbnails_are_not_pages(folder):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(np.ones((4, 6), np.uint8))
        file.write(np.ones((2, 3), np.uint8), subfiletype=1)
    assert read_file("a.tif").pages.shape == (1, 4, 6, 1)
    tifffile.imwrite("a.tif", np.ones((5, 5), np.uint8), append=True)
    with pytest.raises(HalideError, match="2 pages differ in size"):
        read_file("a.tif")


def objects():
    np.save(file := BytesIO(), np.array([{}]), allow_pickle=True)
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is not a PNG, JPEG, TIFF, binary PGM or PPM, or .npy file"),
        (
            saved(Image.new("RGB", (2, 2)), "BMP"),
            "is not a PNG, JPEG, TIFF, binary PGM or PPM, or .npy file",
        ),
        (png(samples(3, np.uint8), 8)[:90], "Cannot read file as PNG"),
        (png(samples(3, np.uint16), 16)[:150], "Cannot read file as PNG"),
        (saved(Image.fromarray(noise((64, 64), np.uint8)), "JPEG")[:-400], "truncated"),
        (tiff(noise((64, 64), np.uint8))[:-400], "Cannot read file as TIFF"),
        (tiff(samples(3, np.uint8), photometric="cielab"), "colour space CIELAB"),
        (tiff(samples(5, np.uint8), photometric="minisblack", planarconfig="contig"), "5 channels"),
        (objects(), "Object arrays"),
        (b"P6 2 2 255\n" + bytes(11), "as PPM: it is cut short"),
        (b"P5 2 x 255\n", "as PGM: its header is damaged"),
        (b"P5 1 1 0\n\0", "1x1 pixels from 0 to 0"),
        (b"P5 1 1 3\n\4", "above its maximum of 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused(folder, data, cause):
    (folder / "file").write_bytes(data)
    with pytest.raises(HalideError, match=cause):
        read_file("file")


@pytest.mark.parametrize("name", ["a.png", "a.TIF"])
def test_imageio_keeps_sixteen_bit_colour(name):
    planes = np.moveaxis(samples(3, np.uint16), 2, 0).copy()
    imageio.imwrite(name, planes)
    same(imageio.imread(name), planes)
