"""Decodes and encodes PNG, JPEG and TIFF files, with every bit of each sample.

Pillow does what it can. It would cut 16-bit colour to 8 bits, so libpng and tifffile do the rest.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from importlib import import_module
from io import BytesIO
from typing import Any

import numpy

from halogen_build.frontend.buffer_memory import Array
from halogen_build.support.errors import HalideError
from halogen_build.trial.netpbm import decode_netpbm

MOST_CHANNELS = 4
_SIGNATURES = {
    "PNG": (b"\x89PNG\r\n\x1a\n",),
    "JPEG": (b"\xff\xd8\xff",),
    "TIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "PGM": (b"P5",),
    "PPM": (b"P6",),
}
_PNG_DEPTH_OFFSET = 24
_ORIENTATION_TAG = 274
_PLAIN_MODES = ("1", "L", "LA", "RGB", "RGBA", "I", "I;16", "I;16B", "F")
_JPEG_QUALITY = 95


@dataclass
class Picture:
    """Its channels are grey, grey and alpha, RGB, or RGB and alpha."""

    pages: Array  # As [page, y, x, channel].
    notes: list[str] = field(default_factory=list)  # What had to be done to the stored samples.


class UnreadableError(ValueError):
    """The file is whole, but holds something that cannot be read as a Picture."""


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise HalideError(
            f"Image files need the module {name.partition('.')[0]}, which is not installed.",
            hint='Run: pip install "halogen-build[images]"',
        ) from None


def format_of(data: bytes) -> str | None:
    return next((name for name, starts in _SIGNATURES.items() if data.startswith(starts)), None)


def decode(data: bytes, format: str | None = None, most_pages: int | None = None) -> Picture:
    """Any format that Pillow knows. Only a TIFF has more than one page."""
    notes: list[str] = []
    if format_of(data) == "TIFF":
        return _decode_tiff(data, most_pages)
    if format_of(data) in ("PGM", "PPM"):
        return Picture(decode_netpbm(data, notes)[None], notes)
    with library("PIL.Image").open(BytesIO(data), formats=format and [format]) as image:
        if image.format == "PNG" and _is_beyond_pillow(image, data[_PNG_DEPTH_OFFSET]):
            pixels = library("imagecodecs").png_decode(data)
        elif image.has_transparency_data and image.mode not in ("LA", "RGBA"):
            pixels = numpy.asarray(image.convert("RGBA"))
        else:
            pixels = numpy.asarray(image if image.mode in _PLAIN_MODES else image.convert("RGB"))
            notes += ["CMYK is converted to RGB"] * (image.mode == "CMYK")
        if image.format == "PNG" and image.n_frames > 1:
            notes.append(f"only the first of {image.n_frames} frames is read")
        pixels = _upright(numpy.atleast_3d(pixels), image.getexif().get(_ORIENTATION_TAG), notes)
    # Pillow's true is the byte 255, and a pipeline's is 1.
    pixels = pixels.view(numpy.uint8) != 0 if pixels.dtype == bool else pixels
    return Picture(pixels[None], notes)


def _is_beyond_pillow(image: Any, depth: int) -> bool:
    has_colour_key = image.mode != "P" and "transparency" in image.info
    return has_colour_key or (depth > 8 and image.mode != "I;16")


def _upright(pixels: Array, orientation: int | None, notes: list[str]) -> Array:
    """EXIF's orientations: 1 is upright, and those from 5 on exchange rows and columns."""
    if orientation not in range(2, 9):
        return pixels
    notes.append("it is turned upright, as its orientation tag asks")
    pixels = pixels.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else pixels
    down = -1 if orientation in (3, 4, 7, 8) else 1
    across = -1 if orientation in (2, 3, 6, 7) else 1
    return pixels[::down, ::across]


def _decode_tiff(data: bytes, most_pages: int | None) -> Picture:
    notes: list[str] = []
    with library("tifffile").TiffFile(BytesIO(data)) as file:
        stored = [page for page in file.pages if not (page.is_reduced or page.is_mask)]
        pages = [_tiff_page(page, notes) for page in stored[:most_pages]]
    if not pages:
        raise UnreadableError("it has no pages")
    if len({(page.shape, page.dtype) for page in pages}) > 1:
        raise UnreadableError(f"its {len(pages)} pages differ in size, channels or type")
    return Picture(numpy.stack(pages), list(dict.fromkeys(notes)))


def _tiff_page(page: Any, notes: list[str]) -> Array:
    if page.imagedepth > 1:
        raise UnreadableError("it is a tiled volume")
    planes, _, height, width, samples = page.shaped
    pixels = numpy.moveaxis(page.asarray().reshape(planes, height, width, samples), 0, -1)
    pixels = pixels.reshape(height, width, -1)
    kind = getattr(page.photometric, "name", "unknown")
    is_jpeg = getattr(page.compression, "name", "") == "JPEG"
    kind = "RGB" if kind == "YCBCR" and is_jpeg and planes == 1 else kind
    counts = {"MINISBLACK": 1, "MINISWHITE": 1, "PALETTE": 1, "RGB": 3, "SEPARATED": 4}
    if kind not in counts or pixels.dtype.kind not in "buif":
        raise UnreadableError(f"its pixels are {pixels.dtype} in the colour space {kind}")
    extras = [getattr(each, "name", "") for each in page.extrasamples]
    colour, alpha = pixels[..., : counts[kind]], pixels[..., counts[kind] :]
    if alpha.size and (kind == "PALETTE" or extras not in (["ASSOCALPHA"], ["UNASSALPHA"])):
        raise UnreadableError(f"its {pixels.shape[2]} channels are not a colour and its alpha")
    if kind == "PALETTE":
        pixels = _palette(page.colormap)[colour[..., 0].astype(numpy.intp)]
    elif kind in ("MINISBLACK", "RGB") and extras != ["ASSOCALPHA"] and _fills_its_type(page):
        pass
    else:
        pixels = _as_light(colour, alpha, kind, extras, page.bitspersample, notes)
    return _upright(pixels, page.tags.valueof(_ORIENTATION_TAG), notes)


def _fills_its_type(page: Any) -> bool:
    return bool(page.dtype.kind != "u" or page.bitspersample == 8 * page.dtype.itemsize)


def _palette(colormap: Array) -> Array:
    """TIFF gives 16 bits to a palette, but most hold 8, spread out by 256 or 257."""
    high, low = colormap.T >> 8, colormap.T & 255
    if not high.any():
        return low.astype(numpy.uint8)
    return high.astype(numpy.uint8) if not low.any() or (low == high).all() else colormap.T


def _as_light(
    colour: Array, alpha: Array, kind: str, extras: list[str], bits: Any, notes: list[str]
) -> Array:
    """With zero as black, alpha apart from the colour, and the type's largest value as white."""
    dtype = colour.dtype
    if dtype.kind == "i" or not isinstance(bits, int) or (dtype.kind == "u" and bits > 16):
        raise UnreadableError(f"its {kind} samples, of {bits} bits, have no known white")
    stored_white = 1.0 if dtype.kind == "f" else 2.0**bits - 1
    light, opacity = colour / stored_white, alpha / stored_white
    if extras == ["ASSOCALPHA"]:
        notes.append("its colours are divided by their premultiplied alpha")
        light = numpy.divide(light, opacity, out=numpy.zeros_like(light), where=opacity > 0)
    if kind == "SEPARATED":
        notes.append("CMYK is converted to RGB")
        light = (1 - light[..., :3]) * (1 - light[..., 3:])
    light = numpy.concatenate([1 - light if kind == "MINISWHITE" else light, opacity], axis=2)
    if dtype.kind != "f":
        light = numpy.rint(light.clip(0, 1) * (numpy.iinfo(dtype).max if dtype.kind == "u" else 1))
    converted: Array = light.astype(dtype)
    return converted


def is_deep_colour(pixels: Array) -> bool:
    """Whether pixels[y, x, channel] have more bits than Pillow can write."""
    return pixels.ndim == 3 and pixels.shape[2] > 1 and pixels.dtype.itemsize > 1


def encode(pages: Array, format: str) -> bytes:
    """The samples must be of a type that the format holds. Only a TIFF takes several pages."""
    file, pages = BytesIO(), numpy.ascontiguousarray(pages)
    channels = pages.shape[3]
    pixels = pages[..., 0] if channels == 1 else pages
    if format == "TIFF":
        with library("tifffile").TiffWriter(file, bigtiff=pages.nbytes >= 1 << 31) as writer:
            for page in pixels:
                writer.write(
                    page,
                    photometric="rgb" if channels >= 3 else "minisblack",
                    planarconfig="contig" if channels > 1 else None,
                    extrasamples=["unassalpha"] * (channels % 2 == 0),
                    metadata=None,
                )
    elif is_deep_colour(pages[0]):
        file.write(library("imagecodecs").png_encode(pages[0]))
    else:
        options = {"quality": _JPEG_QUALITY, "subsampling": 0} if format == "JPEG" else {}
        library("PIL.Image").fromarray(pixels[0]).save(file, format, **options)
    return file.getvalue()
