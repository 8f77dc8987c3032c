"""halide_image_io.h, against Pillow, NumPy, SciPy and Halide's own header."""

import os
import resource

import numpy as np
import pytest
import scipy.io
from PIL import Image

from tests.runtime.build import OUR_HEADERS, STRICT, build, build_both, failure, run

KINDS = "iuf"  # in the order of halide_type_code_t
PICTURES = [
    ("a.pgm", "u1", 1),
    ("a.pgm", "u2", 1),
    ("a.ppm", "u1", 3),
    ("a.ppm", "u2", 3),
    *(("a.png", dtype, channels) for dtype in ("u1", "u2") for channels in (1, 2, 3, 4)),
    ("a.jpg", "u1", 1),
    ("a.jpg", "u1", 3),
]
NUMBERS = ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f4", "f8"]


class Program:
    """programs/images.cpp. Arrays are planar: (channel, y, x), or (y, x) if grey."""

    def __init__(self, path):
        self.path = path

    def read(self, file):
        run(self.path, "read", file)
        with open("samples", "rb") as samples:
            code, bits, is_host_dirty, *extents = map(int, samples.readline().split())
            dtype = "?" if bits == 1 else f"{KINDS[code]}{bits // 8}"
            assert is_host_dirty
            return np.frombuffer(samples.read(), dtype).reshape(extents[::-1])

    def command(self, verb, file, array):
        array.tofile("samples")
        kind = (
            (1, 1) if array.dtype == bool else (KINDS.index(array.dtype.kind), 8 * array.itemsize)
        )
        return self.path, verb, file, *map(str, (*kind, *array.shape[::-1]))

    def save(self, file, array, verb="save"):
        run(*self.command(verb, file, array))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    return [Program(path) for path in build_both(folder, "images.cpp", "-lpng", "-ljpeg")]


@pytest.fixture
def ours(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return programs[0]


@pytest.fixture
def halides(programs):
    return programs[1]


def noise(dtype, channels=1):
    shape = (7, 13) if channels == 1 else (channels, 7, 13)
    values = np.random.default_rng(1).integers(0, 2**63, shape)
    return (values % 2 if dtype == "?" else values % 999 if "f" in dtype else values).astype(dtype)


def planar(picture):
    array = np.asarray(picture)
    return array.transpose(2, 0, 1) if array.ndim == 3 else array


def picture_of(array):
    return Image.fromarray(array.transpose(1, 2, 0) if array.ndim == 3 else array)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


def write(path, contents):
    with open(path, "wb") as file:
        file.write(contents)


@pytest.mark.parametrize(("file", "dtype", "channels"), PICTURES)
def test_pictures_pass_to_and_from_halide(ours, halides, file, dtype, channels):
    array = noise(dtype, channels)
    halides.save(file, array)
    expected = halides.read(file) if file == "a.jpg" else array
    assert_same(ours.read(file), expected)
    ours.save(f"b{file}", array)
    assert_same(halides.read(f"b{file}"), expected)


@pytest.mark.parametrize(("file", "dtype", "channels"), [p for p in PICTURES if p[1] == "u1"])
def test_pictures_pass_to_and_from_pillow(ours, file, dtype, channels):
    array = noise(dtype, channels)
    if file == "a.jpg":
        array = (np.indices(array.shape).sum(axis=0) * 3).astype(dtype)
    tolerance = 2 if file == "a.jpg" else 0
    picture_of(array).save(file, quality=99)
    np.testing.assert_allclose(ours.read(file).astype(int), array, atol=tolerance)
    ours.save(file.upper(), array)
    np.testing.assert_allclose(planar(Image.open(file.upper())).astype(int), array, atol=tolerance)


@pytest.mark.parametrize(
    ("mode", "options", "read_as"),
    [("P", {}, "RGB"), ("P", {"transparency": 0}, "RGBA"), ("1", {}, "L")],
)
def test_palettes_and_bitmaps_become_samples(ours, mode, options, read_as):
    picture_of(noise("u1", 3)).convert(mode).save("a.png", **options)
    assert_same(ours.read("a.png"), planar(Image.open("a.png").convert(read_as)))


@pytest.mark.parametrize(
    ("contents", "expected"),
    [
        (b"P5 2 1 255 \n\x09", np.uint8([[10, 9]])),
        (b"P5\n# a comment\n2 # another\n1\n255\n\x01\x02", np.uint8([[1, 2]])),
        (b"P5\r\n2 1\r\n255\r\n\x01\x02", np.uint8([[1, 2]])),
        (b"P5 3 1 15\n\x00\x05\x0f", np.uint8([[0, 85, 255]])),
        (b"P5 2 1 65535\n\x01\x02\xff\x00", np.uint16([[258, 65280]])),
        (b"P5 2 1 1023\n\x00\x00\x03\xff", np.uint16([[0, 65535]])),
    ],
)
def test_pgm_as_other_programs_write_it(ours, contents, expected):
    write("a.pgm", contents)
    assert_same(ours.read("a.pgm"), expected)


@pytest.mark.parametrize("dtype", [*NUMBERS, "f2", "?"])
def test_arrays_pass_to_and_from_numpy(ours, dtype):
    array = noise(dtype, 3)
    ours.save("a.npy", array)
    assert_same(np.load("a.npy"), array)
    for original in (array, np.asfortranarray(array), array[0, 0], array[0, 0, 0], array[:0]):
        np.save("a.npy", original)
        assert_same(ours.read("a.npy"), original)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_mat_and_tmp_pass_to_and_from_other_programs(ours, halides, dtype):
    array = noise(dtype, 3)
    ours.save("1 a.mat", array)
    assert_same(scipy.io.loadmat("1 a.mat")["v1_a"].T, array)
    scipy.io.savemat("b.mat", {"b": array.T})
    assert_same(ours.read("b.mat"), array)
    for writer, reader in ((ours, halides), (halides, ours)):
        for file, original in (("c.mat", array), ("c.tmp", array[None])):
            writer.save(file, original)
            assert_same(reader.read(file), original)


@pytest.mark.parametrize(("dtype", "channels"), [("u1", 1), ("u1", 3), ("u1", 4), ("f4", 1)])
def test_pillow_reads_tiff(ours, dtype, channels):
    ours.save("a.tiff", noise(dtype, channels))
    assert_same(planar(Image.open("a.tiff")), noise(dtype, channels))


@pytest.mark.parametrize("file", ["a.ppm", "a.png", "a.npy"])
def test_a_view_is_saved_by_its_coordinates(ours, file):
    run(ours.path, "view", file)
    c, y, x = np.indices((3, 3, 4), np.uint8)
    assert_same(ours.read(file), (1 + x) + 10 * (4 - y) + 100 * c)


def test_typed_loads_rescale_only_when_asked(ours, halides):
    ours.save("a.png", np.full((3, 2, 2), 128, np.uint8))
    for program in (ours, halides):
        assert run(program.path, "typed", "a.png") == "128 32896 0.50196 0\n"


def test_conversions_between_all_types_are_halides(ours, halides):
    our_rows, their_rows = (
        dict(line.split(": ") for line in run(program.path, "rescale").splitlines())
        for program in (ours, halides)
    )
    assert our_rows["2/32 to 1/8"] == "0 0 40 4d 80 bf ff ff"
    # Halide rounds these through float.
    for source, top in (("1/8", 255), ("0/8", 255), ("1/16", 65535), ("0/16", 65535)):
        samples = [int(word, 16) for word in our_rows[f"{source} to {source}"].split()]
        exact = (np.array(samples) / top).view(np.uint64)
        their_rows[f"{source} to 2/64"] = " ".join(f"{bits:x}" for bits in exact)
    # Halide takes an int32 for the low half of an int64.
    for target in ("1/64", "0/64", "2/32", "2/64"):
        their_rows[f"0/32 to {target}"] = their_rows[f"1/32 to {target}"]
    assert our_rows == their_rows


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_floats_saturate_when_they_are_saved(ours, dtype):
    array = np.array([[-1, 0.5, 1, 7, np.inf, np.nan]], dtype)
    ours.save("a.png", array, "convert")
    assert_same(ours.read("a.png"), np.uint16([[0, 32768, 65535, 65535, 65535, 0]]))


@pytest.mark.parametrize(
    ("file", "contents", "cause"),
    [
        ("a.png", None, "No such file"),
        ("a.gif", b"GIF89a", "the extension must be"),
        ("a.tiff", b"II*\0", "TIFF can be saved but not loaded"),
        ("a.png", b"", "the file is cut short"),
        ("a.png", b"not a picture", "Not a PNG file"),
        ("a.jpg", b"not a picture", "Not a JPEG file"),
        ("a.pgm", b"P2 1 1 255\n7\n", "not a binary PGM or PPM"),
        ("a.pgm", b"P5 1 1 0\n\0", "its header is invalid"),
        ("a.pgm", b"P5 40000 40000 255\n\0", "the file is cut short"),
        ("a.ppm", b"P6 40000 40000 255\n\0", "over 2^31 samples"),
        ("a.npy", b"not an array", "not a .npy file"),
        ("a.mat", b"not an array", "level 5"),
    ],
)
def test_a_file_that_cannot_be_loaded(ours, file, contents, cause):
    if contents is not None:
        write(file, contents)
    status, errors = failure(ours.path, "read", file)
    assert status == 1
    assert errors.startswith(f"Cannot load {file}: ")
    assert cause in errors


def test_the_wrong_element_type_names_the_fix(ours):
    ours.save("a.png", noise("u2", 3))
    assert "use load_and_convert_image" in failure(ours.path, "typed", "a.png")[1]


@pytest.mark.parametrize(
    ("file", "array", "cause"),
    [
        ("a.png", noise("f4"), "use convert_and_save_image"),
        ("a.ppm", noise("u1", 4), "cannot hold 4 channels"),
        ("a.png", noise("u1")[0], "2 or 3 dimensions"),
        ("a.png", noise("u1")[:0], "the image is empty"),
        ("a.tmp", noise("f2"), "use .npy"),
        ("nowhere/a.png", noise("u1"), "No such file"),
    ],
)
def test_an_image_that_cannot_be_saved(ours, file, array, cause):
    status, errors = failure(*ours.command("save", file, array))
    assert status == 1
    assert errors.startswith(f"Cannot save {file}: ")
    assert cause in errors
    assert not os.path.exists(file)


@pytest.mark.parametrize("file", ["a.ppm", "a.png", "a.jpg", "a.npy"])
def test_a_full_disk_is_reported(ours, file):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    # Python ignores the signal that the limit would raise.
    command = ours.command("save", file, noise("u1", 3))
    _, errors = failure(*command, preexec_fn=limit_files, restore_signals=False)
    assert errors.startswith(f"Cannot save {file}: ")


@pytest.mark.parametrize("file", ["a.ppm", "a.png", "a.jpg", "a.npy", "a.mat", "a.tmp"])
def test_damaged_files_never_crash_or_leak_and_cut_ones_are_refused(ours, file):
    ours.save(file, noise("u1", 3))
    assert run(ours.path, "damage", file).startswith("0 cut ")


def test_without_libpng_and_libjpeg(ours, tmp_path):
    source = tmp_path / "plain.cpp"
    source.write_text(
        '#include "halide_image_io.h"\n'
        "using namespace Halide;\n"
        "int main(int, char **words) {\n"
        "    Runtime::Buffer<const uint8_t, 2> image = Tools::load_image(words[1]);\n"
        '    std::printf("%d", image(1, 0));\n'
        "}\n"
    )
    flags = ["-std=c++17", "-DHALIDE_NO_PNG", "-DHALIDE_NO_JPEG", *STRICT, *OUR_HEADERS]
    program = build("g++", tmp_path / "plain", *flags, source)
    write("a.pgm", b"P5 2 1 255\n\x01\x02")
    assert run(program, "a.pgm") == "2"
    assert "HALIDE_NO_PNG is defined" in failure(program, "a.png")[1]
    assert "HALIDE_NO_JPEG is defined" in failure(program, "a.jpg")[1]
