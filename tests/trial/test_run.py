"""halogen run"""

import os
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from benchmarks.workloads import GENERATORS
from halogen_build import imageio
from tests.helpers.pipelines import noise, same
from tests.toolchain.harness import halogen

COPY = "self.output[hl._] = self.image[hl._]"
RGB = noise((9, 13, 3), np.uint8, 0, 256)
GREY = RGB[..., 0]


def ports(type="hl.UInt(8)", rank=2, estimate=None, output_rank=None):
    return [
        f"image = hl.Input({type}, {rank}, estimate={estimate})",
        f"output = hl.Output({type}, {rank if output_rank is None else output_rank})",
    ]


@pytest.fixture(autouse=True)
def pictures(folder):
    Image.fromarray(RGB).save("rgb.png")
    Image.fromarray(GREY).save("grey.png")


@pytest.fixture
def through(run, generator):
    """What a pipeline receives from a file, and the notes."""

    def receive(path, *words, **declared):
        file = generator(ports(**declared), COPY)
        notes = run.json(file, f"image={path}", "output=seen.npy", *words)["notes"]
        return np.load("seen.npy"), " ".join(notes)

    return receive


def test_the_command_as_a_user_types_it():
    words = "image=rgb.png", "gain=2", "output=new folder/é.PNG"
    lines = halogen("run", GENERATORS / "brighten.py", *words).stdout.splitlines()
    assert lines[0].split() == ["image", "uint8", "13x9x3", "rgb.png"]
    same(
        np.asarray(Image.open("new folder/é.PNG")), (2 * RGB.astype(int)).clip(0, 255).astype("u1")
    )


# ---- Conversion


@pytest.mark.parametrize(
    ("stored", "type", "wanted"),
    [
        (np.uint8([0, 51, 255]), "hl.Float(32)", np.float32([0, 0.2, 1])),
        (np.uint8([0, 1, 255]), "hl.UInt(16)", np.uint16([0, 257, 65535])),
        (np.uint16([128, 129, 65535]), "hl.UInt(8)", np.uint8([0, 1, 255])),
        (np.uint8([0, 127, 128]), "hl.Bool()", np.array([False, False, True])),
        (np.array([True, False]), "hl.UInt(8)", np.uint8([255, 0])),
        (np.float32([-1, 0.2, 2, np.nan]), "hl.UInt(8)", np.uint8([0, 51, 255, 0])),
        (np.uint8([0, 7, 255]), "hl.Int(32)", np.int32([0, 7, 255])),
        (np.int16([-300, 7]), "hl.Float(32)", np.float32([-300, 7])),
    ],
)
def test_white_stays_white_and_counts_stay_counts(through, stored, type, wanted):
    tifffile.imwrite("a.tif", stored[None], photometric="minisblack")
    got, notes = through("a.tif", type=type)
    same(got, wanted[None])
    assert stored.dtype.name in notes
    assert ("3 of 4 values are outside" in notes) == (stored.dtype.kind == "f")


def test_every_byte_comes_back_from_a_float(run, generator):
    ramp = np.arange(512).astype(np.uint8).reshape(16, 32)
    Image.fromarray(ramp).save("a.png")
    run(generator(ports("hl.Float(32)"), COPY), "image=a.png", "output=b.png")
    same(imageio.imread("b.png"), ramp.astype(np.uint16) * 257)


def test_colour_becomes_luma(through):
    Image.new("RGBA", (1, 1), (200, 100, 50, 9)).save("a.png")
    got, notes = through("a.png")
    assert got.tolist() == [[round(0.299 * 200 + 0.587 * 100 + 0.114 * 50)]]
    assert "RGBA becomes grey" in notes and "transparency is dropped" in notes


@pytest.mark.parametrize(
    ("mode", "estimate", "words", "wanted"),
    [
        ("L", None, [], [10, 10, 10]),
        ("LA", None, [], [10, 10, 10, 20]),
        ("LA", (64, 64, 3), [], [10, 10, 10]),
        ("RGBA", None, [], [10, 20, 30, 40]),
        ("RGBA", (64, 64, 3), [], [10, 20, 30]),
        ("RGBA", (64, 64, 3), ["--channels=4"], [10, 20, 30, 40]),
        ("RGB", (64, 64, 4), [], [10, 20, 30, 255]),
    ],
)
def test_channels_follow_the_estimate(through, mode, estimate, words, wanted):
    Image.new(mode, (1, 1), (10, 20, 30, 40)[: len(mode)]).save("a.png")
    assert through("a.png", *words, rank=3, estimate=estimate)[0].ravel().tolist() == wanted


def test_channels_may_be_the_first_dimension(run, generator):
    body = "self.output[c, x, y] = self.image[2 - c, x, y]"
    run(generator(ports(rank=3, estimate=(3, 64, 64)), body), "image=rgb.png", "output=a.png")
    same(np.asarray(Image.open("a.png")), RGB[..., ::-1])


def test_pages_are_a_last_dimension(run, generator):
    stack = noise((6, 5, 7), np.uint8)
    tifffile.imwrite("a.tif", stack, photometric="minisblack")
    run(generator(ports(rank=3), COPY), "image=a.tif", "output=b.tiff")
    same(tifffile.imread("b.tiff"), stack)
    for declared in (ports(), ports(rank=3, estimate=(64, 64, 3))):
        assert "has 6 pages" in run.refusal(
            generator(declared, COPY), "image=a.tif", "output=b.tif"
        )


@pytest.mark.parametrize("stored", [">u2", "<u2", "<i8", ">f8"])
def test_npy_keeps_its_values_in_any_order(through, stored):
    np.save("a.npy", np.asfortranarray(GREY.astype(stored)))
    same(through("a.npy", type="hl.Float(32)")[0], GREY.astype(np.float32))


@pytest.mark.parametrize(
    ("array", "declared", "cause"),
    [
        (np.array([[1, 256]]), {}, "the value 256, which uint8 cannot hold"),
        (np.int8([[-1]]), {}, "the value -1, which uint8 cannot hold"),
        (np.array([[0.5]]), {}, "the value 0.5"),
        (np.array([[np.nan]]), {}, "the value nan"),
        (np.array([[2.0**63]]), {"type": "hl.Int(64)"}, "int64 cannot hold"),
        (np.array([[2**24 + 1]]), {"type": "hl.Float(32)"}, "the value 16777217"),
        (np.array([[1e300]]), {"type": "hl.Float(32)"}, "the value 1e+300"),
        (np.array([[1j]]), {}, "not real numbers"),
        (RGB, {}, "its shape is (9, 13, 3), but image is a buffer of 2 dimensions"),
        (RGB, {"rank": 3, "estimate": (64, 64, 3)}, "looks like [y, x, c]"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(run, generator, array, declared, cause):
    np.save("a.npy", array)
    assert cause in run.refusal(generator(ports(**declared), COPY), "image=a.npy", "output=b.npy")


def test_an_open_declaration_takes_its_type_from_the_file(run, generator):
    fields = ["image = hl.Input(None, None)", "output = hl.Output(hl.Int(32), 0)"]
    file = generator(fields, "self.output[()] = self.image.type().bits() + self.image.dimensions()")
    assert run.json(file, "image=rgb.png")["outputs"][0]["value"] == 8 + 3
    assert run.json(file, "image=grey.png", "image.type=uint16")["outputs"][0]["value"] == 16 + 2


def test_floats_are_written_with_as_many_bits_as_the_format_has(run, generator):
    file = generator(ports("hl.Float(32)"), COPY)
    for name in ("a.png", "a.tif", "a.JPEG"):
        run(file, "image=grey.png", f"output={name}")
    same(imageio.imread("a.png"), GREY.astype(np.uint16) * 257)
    same(imageio.imread("a.tif"), (GREY / 255).astype(np.float32))
    assert np.abs(imageio.imread("a.JPEG") - GREY.astype(int)).max() < 16


# ---- Sizes and layouts


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("self.image[x - 1, y] | self.image[x + 1, y + 2]", GREY[:-2, :-2] | GREY[2:, 2:]),
        ("self.image[2 * x, 2 * y + 1]", GREY[1::2, ::2][:4, :6]),
        ("edge[x // 3, y // 2]", GREY.repeat(3, 1).repeat(2, 0)),
        ("edge[y, x]", GREY.T),
        ("self.image[self.image.width() - 1 - x, y]", GREY[:, ::-1]),
    ],
    ids=["stencil", "shrink", "enlarge", "transpose", "flip"],
)
def test_the_output_covers_the_input(run, generator, value, wanted):
    edge = "edge = hl.BoundaryConditions.repeat_edge(self.image)"
    run(generator(ports(), edge, f"self.output[x, y] = {value}"), "image=grey.png", "output=a.png")
    same(np.asarray(Image.open("a.png")), wanted)


@pytest.mark.parametrize(
    ("name", "words", "extents"),
    [
        ("rotate", [], [9, 13]),
        ("histogram", [], [256]),
        ("resize", ["scale=3"], [39, 27, 3]),
        ("resize", ["scale=0.5", "--size=5x4"], [5, 4, 3]),
        ("rgb_to_ycbcr", [], [13, 9, 3]),
    ],
)
def test_sizes_in_the_gallery(run, name, words, extents):
    run(GENERATORS / f"{name}.py", "image=rgb.png", "output=a.npy", *words)
    assert np.load("a.npy").shape == tuple(extents[::-1])


def test_a_matrix_product(run):
    left, right = noise((5, 7), np.int32, 0, 9), noise((7, 3), np.int32, 0, 9)
    np.save("left.npy", left)
    np.save("right.npy", right)
    run(GENERATORS / "matmul.py", "left=left.npy", "right=right.npy", "output=a.npy")
    same(np.load("a.npy"), (left @ right).astype(np.float32))


def test_constraints_choose_the_layout(run, generator):
    file = generator(
        ports(rank=3),
        "self.image.dim(0).set_stride(self.image.dim(2).extent()).set_min(5)",
        "self.image.dim(2).set_stride(1)",
        "self.output[x, y, c] = self.image[x + 5, y, c]",
        "rows = self.output.output_buffer().dim(1)",
        "rows.set_stride(rows.stride() // 32 * 32)",
        "self.output.split(x, x, w, 8, hl.TailStrategy.RoundUp).vectorize(w)",
    )
    wide = np.tile(RGB[:, :8], (1, 2, 1))
    Image.fromarray(wide).save("a.png")
    run(file, "image=a.png", "output=b.png")
    same(np.asarray(Image.open("b.png")), wide)
    run(file, "image=a.png", "output=b.png", "--size=output=11")
    same(np.asarray(Image.open("b.png")), wide[:, :11])


def test_updates_choose_a_size_when_nothing_else_does(run, generator):
    fields = [ports()[0], "output = hl.Output(hl.Int(32), 1)"]
    body = "r = hl.RDom(self.image)", "self.output[x] = 0", "self.output[self.image[r.x, r.y]] += 1"
    run(generator(fields, *body), "image=grey.png", "output=a.npy")
    same(np.load("a.npy"), np.bincount(GREY.ravel(), minlength=256).astype(np.int32))


def test_an_empty_array_gives_an_empty_array(run, generator):
    np.save("a.npy", np.zeros((0, 3), np.uint8))
    file = generator(ports(), COPY)
    run(file, "image=a.npy", "output=b.npy")
    assert np.load("b.npy").shape == (0, 3)
    assert "which is 3x0" in run.refusal(file, "image=a.npy", "output=b.png")


def test_an_output_that_is_cut_is_noted(run, generator):
    file = generator(ports(), "self.output[x, y] = self.image[x - 2, y]")
    done = run(file, "image=grey.png", "output=a.png")
    assert "output is cut to 11x9" in done.stderr and "11x9 from (2, 0)" in done.stdout


def test_a_size_that_cannot_be_inferred_is_asked_for(run, generator):
    file = generator(ports()[1:], "self.output[x, y] = hl.u8(x + y)")
    assert "--size output=640x480" in run.refusal(file, "output=a.png")
    run(file, "output=a.png", "--size=3x1")
    assert np.asarray(Image.open("a.png")).tolist() == [[0, 1, 2]]


# ---- The command line


@pytest.fixture
def several(generator):
    fields = [
        "step = hl.GeneratorParam(1)",
        "image = hl.Input(hl.UInt(8), 2)",
        "offset = hl.Input(hl.Int(8))",
        "pair = hl.Output([hl.UInt(8), hl.Int(32)], 2)",
        "corner = hl.Output(hl.Float(32), 0)",
    ]
    return generator(
        fields,
        "print('generating')",
        "self.offset.set_range(-100, 100)",
        "self.pair[x, y] = self.image[x, y], hl.i32(self.image[x, y]) * self.step + self.offset",
        "self.corner[()] = hl.f32(self.image[0, 0]) / hl.f32(self.offset - 5)",
    )


def test_params_scalars_tuples_and_scalar_outputs(run, several):
    report = run.json(several, "image=grey.png", "step=3", "offset=5", "pair.1=a.tif")
    same(tifffile.imread("a.tif"), GREY.astype(np.int32) * 3 + 5)
    assert [each["file"] for each in report["outputs"]] == [None, "a.tif", None]
    assert report["outputs"][2]["value"] == "inf"
    shown = run(several, "image=grey.png", "-P", "step=3", "offset=6").stdout
    assert ["corner", "float32", str(GREY[0, 0])] in [line.split() for line in shown.splitlines()]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("imgae=grey.png", "nothing named imgae.\nDid you mean image?"),
        ("offset=1", "needs a file for image.\nAdd image=FILE.png"),
        ("image=grey.png", "offset has no value and no estimate"),
        ("image=absent.png offset=1", "Cannot read absent.png: No such file"),
        ("image=grey.png offset=200", 'an integer from -128 to 127, so it cannot be "200"'),
        ("image=grey.png offset=1.5", 'cannot be "1.5"'),
        ("image=grey.png offset=101", "offset is 101, but must be at most 100"),
        ("image=grey.png offset=1 pair=a.png", "Name its elements: pair.0, pair.1"),
        ("image=grey.png offset=1 corner=a.png", "cannot hold corner, a buffer of 0 dimensions"),
        ("image=grey.png offset=1 pair.1=a.bmp", "End it with one of .png"),
        ("image=grey.png offset=1 pair.1=./old.png", "are both written to"),
        ("image=grey.png offset=-99 pair.1=a.png", "uint16 cannot hold"),
        ("image=grey.png offset=1 pair.1=grey.png/a.png", "Cannot write grey.png/a.png"),
        ("image=grey.png offset=1 --size=pair=99x99", "image"),
        ("image=grey.png offset=1 --size=2x2x2", "every buffer of own has fewer"),
        ("image=grey.png offset=1 --size=image=2x2", "has the size of its file"),
        ("image=grey.png offset=1 --size=2000000000x2000000000", "is too large"),
    ],
)
def test_a_failed_run_says_why_and_leaves_files_whole(run, several, words, cause):
    Path("old.png").write_bytes(b"old")
    before = sorted(os.listdir())
    assert cause in run.refusal(several, "pair.0=old.png", *words.split())
    assert Path("old.png").read_bytes() == b"old" and sorted(os.listdir()) == before


@pytest.mark.parametrize("words", ["grey.png", "image=a image=b", "--size=0x4", "step=1 -P step=2"])
def test_wrong_usage(run, several, words):
    assert "Usage:" in run.refusal(several, *words.split(), status=2)


def test_jpeg_has_no_alpha(run, generator):
    file = generator(ports(rank=3), COPY)
    assert "alpha" in run.refusal(file, "image=rgb.png", "output=a.jpg", "--channels=4")


def test_paths_survive_a_generator_that_changes_folder(run, generator):
    file = generator(ports(), "import os; os.chdir('..')", COPY)
    run(file, "image=grey.png", "output=grey.png")
    same(np.asarray(Image.open("grey.png")), GREY)


def test_a_generator_keeps_the_folder_that_it_changes_to(run, generator, folder):
    (folder / "data").mkdir()
    (folder / "data/notes.txt").touch()
    file = generator([*ports(), "import os; os.chdir('data')"], "open('notes.txt').close()", COPY)
    run(file, "image=grey.png", "output=copy.png")
    same(np.asarray(Image.open("copy.png")), GREY)


def test_a_missing_library_is_named(run, generator, monkeypatch):
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    message = run.refusal(generator(ports(), COPY), "image=grey.png", "output=a.npy")
    assert 'pip install "halogen-build[images]"' in message
