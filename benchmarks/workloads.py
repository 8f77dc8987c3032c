"""Every pipeline of generators/, with the arguments that it takes for an image of any size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.operands import Shape, result, source

GENERATORS = Path(__file__).resolve().parents[1] / "generators"
RGB = range(3)

Shapes = dict[str, Shape | int | float]


@dataclass(frozen=True)
class Workload:
    generator: str
    shapes: Callable[[range, range], Shapes]  # From the image's x and y coordinates.
    params: tuple[str, ...] = ()
    tolerance: float = 0  # The most that float rounding can move an output.
    module: str = ""  # If the file is not named after the generator.
    has_schedule: bool = True
    folder: Path = GENERATORS

    @property
    def name(self) -> str:
        return "_".join([self.generator, *self.param_values.values()])

    @property
    def param_values(self) -> dict[str, str]:
        return dict(param.split("=", 1) for param in self.params)

    @property
    def file(self) -> Path:
        return self.folder / f"{self.module or self.generator}.py"


def image_filter(
    dtype: str, *channels: range, interleaved: bool = False, **scalars: float
) -> Callable[[range, range], Shapes]:
    """An image, then any scalars, then an output of the image's shape."""
    return lambda x, y: {
        "image": source(dtype, x, y, *channels, interleaved=interleaved),
        **scalars,
        "output": result(dtype, x, y, *channels, interleaved=interleaved),
    }


def scaled(coordinates: range, factor: float) -> range:
    return range(math.floor(coordinates.start * factor), math.ceil(coordinates.stop * factor))


def window_compare(x: range, y: range) -> Shapes:
    image = source("uint8", x, y)
    return {"first": image, "second": image, "radius": 3, "output": result("uint32", x, y)}


def histogram(x: range, y: range) -> Shapes:
    return {"image": source("uint8", x, y), "output": result("uint64", range(256))}


def compact(x: range, y: range) -> Shapes:
    line = range(x.start, x.start + len(x) * len(y))
    return {
        "values": source("int32", line, limit=1000),
        "threshold": 500,
        "output": result("int32", line),
        "count": result("int32"),
    }


def clear_first_ones(x: range, y: range) -> Shapes:
    dims = scaled(x, 1 / 2), scaled(y, 1 / 3), RGB, range(2)
    return {"mask": source("uint8", *dims, limit=3), "output": result("uint8", *dims)}


def resize(x: range, y: range) -> Shapes:
    scale = 0.625
    return {
        "image": source("uint8", x, y, RGB),
        "scale": scale,
        "output": result("uint8", scaled(x, scale), scaled(y, scale), RGB),
    }


def matmul(x: range, y: range) -> Shapes:
    inner = range(min(256, (len(x) + len(y)) // 2))
    return {
        "left": source("float32", inner, y),
        "right": source("float32", x, inner),
        "output": result("float32", x, y),
    }


def conv_layer(x: range, y: range) -> Shapes:
    x, y = scaled(x, 1 / 8), scaled(y, 1 / 8)
    inputs, outputs, taps = range(32), range(64), range(3)
    return {
        "image": source("float32", inputs, range(x.start, x.stop + 2), range(y.start, y.stop + 2)),
        "weights": source("float32", outputs, inputs, taps, taps, signed=True),
        "bias": source("float32", outputs),
        "output": result("float32", outputs, x, y),
    }


def diffuse(x: range, y: range) -> Shapes:
    return {"image": source("uint16", x, y, limit=4096), "output": result("uint16", x, y)}


def rotate(x: range, y: range) -> Shapes:
    return {"image": source("uint8", x, y), "output": result("uint8", y, x)}


def develop_raw(x: range, y: range) -> Shapes:
    return {
        "mosaic": source("uint16", x, y, limit=4096),
        "black": 64,
        "curve": source("uint8", range(4096)),
        "output": result("uint8", x, y, RGB),
    }


def blur(strategy: str) -> Workload:
    return Workload("blur", image_filter("float32"), (f"strategy={strategy}",), tolerance=1e-6)


# In the typed class style, which Halide cannot run.
BRIGHTEN = Workload("brighten", image_filter("uint8", RGB, gain=1.5))

# Schedules that teach rather than win, and scans with nothing to tune.
EXAMPLES = [
    *map(blur, ("inline", "root", "tiled", "fused", "sliding")),
    Workload("window_compare", window_compare, ("small_inputs=guard",)),
    Workload("compact", compact, module="compaction"),
    Workload("clear_first_ones", clear_first_ones, module="compaction"),
]

GALLERY = [
    Workload("box", image_filter("uint8")),
    Workload("window_compare", window_compare, ("small_inputs=specialize",)),
    Workload("histogram", histogram),
    Workload("gaussian_blur", image_filter("float32"), tolerance=1e-6),
    Workload("unsharp_mask", image_filter("float32", RGB, amount=0.75), tolerance=1e-6),
    Workload("harris", image_filter("float32"), tolerance=1e-6),
    Workload("sobel", image_filter("uint8")),
    Workload("median", image_filter("uint8")),
    Workload("diffuse", diffuse),
    Workload("rgb_to_ycbcr", image_filter("uint8", RGB, interleaved=True)),
    Workload("resize", resize, tolerance=1),
    Workload("rotate", rotate),
    Workload("local_laplacian", image_filter("uint8", boost=1.0), tolerance=1),
    Workload("bilateral_grid", image_filter("uint8"), tolerance=1),
    Workload("develop_raw", develop_raw),
    Workload("equalize", image_filter("uint8")),
    Workload("recursive_blur", image_filter("float32", decay=0.875), tolerance=1e-5),
    Workload("nl_means", image_filter("float32", strength=0.25), tolerance=1e-4),
    Workload("conv_layer", conv_layer, tolerance=1e-4),
    Workload("matmul", matmul, tolerance=1e-3),
]


def stereo(x: range, y: range) -> Shapes:
    image = source("uint8", x, y)
    return {"left": image, "right": image, "output": result("uint8", x, y)}


def yuv_to_rgb(x: range, y: range) -> Shapes:
    return {
        "luma": source("uint8", x, y),
        "chroma": source("uint8", scaled(x, 1 / 2), scaled(y, 1 / 2), range(2)),
        "output": result("uint8", x, y, RGB),
    }


def convolve(x: range, y: range) -> Shapes:
    image, taps = source("float32", x, y), source("float32", range(-5, 6))
    return {"image": image, "taps": taps, "output": result("float32", x, y)}


def optical_flow(x: range, y: range) -> Shapes:
    image = source("float32", x, y)
    return {"first": image, "second": image, "output": result("float32", x, y, range(2))}


def tone_map(x: range, y: range) -> Shapes:
    return {"image": source("float32", x, y, RGB), "output": result("uint8", x, y, RGB)}


def palette(x: range, y: range) -> Shapes:
    return {
        "image": source("uint8", x, y, RGB, interleaved=True),
        "colours": source("uint8", RGB, range(16)),
        "output": result("uint8", x, y),
    }


def blend(x: range, y: range) -> Shapes:
    image = source("float32", x, y)
    return {"first": image, "second": image, "mask": image, "output": result("float32", x, y)}


def colour_cube(x: range, y: range) -> Shapes:
    return {
        "image": source("uint8", x, y, RGB),
        "cube": source("float32", RGB, *[range(17)] * 3),
        "output": result("uint8", x, y, RGB),
    }


def mandelbrot(x: range, y: range) -> Shapes:
    return {"step": 2 / len(y), "output": result("uint8", x, y)}


def bytes_to_floats(x: range, y: range) -> Shapes:
    return {"image": source("uint8", x, y), "output": result("float32", x, y)}


# Written apart from the gallery, with the first schedule that came to mind.
UNTUNED = [
    replace(workload, folder=Path(__file__).resolve().parent / "untuned")
    for workload in (
        Workload("dilate", image_filter("uint8")),
        Workload("warp", image_filter("float32", cosine=0.96, sine=0.28), tolerance=2e-3),
        Workload("stereo", stereo),
        Workload("yuv_to_rgb", yuv_to_rgb),
        Workload("convolve", convolve, tolerance=1e-4),
        Workload("optical_flow", optical_flow, tolerance=1e-3),
        Workload("tone_map", tone_map, tolerance=1),
        Workload("palette", palette),
        Workload("integral_mean", image_filter("uint8")),
        Workload("block_dct", bytes_to_floats, tolerance=1e-2),
        Workload("blend", blend, tolerance=1e-5),
        Workload("softmax", image_filter("float32"), tolerance=1e-7),
        Workload("lens_blur", image_filter("uint16", radius=3), tolerance=1),
        Workload("colour_cube", colour_cube, tolerance=1),
        Workload("mandelbrot", mandelbrot, tolerance=24),
    )
]

PORTABLE = {workload.name: workload for workload in EXAMPLES + GALLERY}


def separable_layer(x: range, y: range) -> Shapes:
    shapes = conv_layer(x, y)
    return {
        "image": shapes["image"],
        "taps": source("float32", range(32), range(3), range(3), signed=True),
        "mix": source("float32", range(64), range(32), signed=True),
        "output": shapes["output"],
    }


UNSCHEDULED = {
    name: Workload(name, shapes, (), tolerance, "unscheduled", False, Path(__file__).parent)
    for name, shapes, tolerance in [
        ("opening", image_filter("uint8"), 0),
        ("thin_edges", image_filter("uint8"), 0),
        ("adaptive_threshold", image_filter("uint8"), 0),
        ("stereo", stereo, 0),
        ("bloom", image_filter("float32", RGB), 1e-5),
        ("standardize", bytes_to_floats, 1e-4),
        ("separable_layer", separable_layer, 1e-4),
        ("undistort", image_filter("float32"), 1e-3),
    ]
}
