"""Reads a file as the samples of an input buffer, and makes a file's bytes from an output's.

Samples have a Buffer's order of axes, in which dimension 0 is the last.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from io import BytesIO
from typing import NamedTuple

import numpy

from halogen_build.frontend.buffer_memory import Array
from halogen_build.support.errors import HalideError
from halogen_build.support.wording import counted
from halogen_build.trial import pictures
from halogen_build.trial.conversion import (
    DType,
    MisfitError,
    as_brightness,
    as_numbers,
    has_white,
    with_channels,
)
from halogen_build.trial.layout import size_text
from halogen_build.trial.pictures import MOST_CHANNELS, Picture

ENDINGS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".npy": "NPY",
}
_NPY_SIGNATURE = b"\x93NUMPY"
_USE_NPY = "A .npy file holds any buffer as it is."
_UINT8, _UINT16 = numpy.dtype(numpy.uint8), numpy.dtype(numpy.uint16)


class Form(NamedTuple):
    """What is known of a buffer before it has a size."""

    name: str
    dtype: DType
    usual_extents: list[int | None]  # From its constraints or its estimates.

    @property
    def rank(self) -> int:
        return len(self.usual_extents)

    @property
    def channel_dimension(self) -> int | None:
        """The third, unless only the first is as short as channels are."""
        if self.rank < 3:
            return None
        first, _, third = self.usual_extents[:3]
        if third is None or third <= MOST_CHANNELS:
            return 0 if third is None and _is_few(first) else 2
        return 0 if _is_few(first) else None


def _is_few(extent: int | None) -> bool:
    return extent is not None and extent <= MOST_CHANNELS


def read_file(path: str) -> Array | Picture:
    """By what the file holds, whatever its name."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except OSError as error:
        raise HalideError(f"Cannot read {path}: {error.strerror}.") from None
    format = "NPY" if data.startswith(_NPY_SIGNATURE) else pictures.format_of(data)
    if format is None:
        raise HalideError(f"{path} is not a PNG, JPEG, TIFF, binary PGM or PPM, or .npy file.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if format != "NPY":
                return pictures.decode(data, format)
            array: Array = numpy.load(BytesIO(data), allow_pickle=False)
            return array
    except HalideError:
        raise
    except Exception as error:  # Each decoder has errors of its own for a damaged file.
        cause = str(error).partition(" <_io")[0].rstrip(".") or type(error).__name__
        raise HalideError(f"Cannot read {path} as {format}: {cause}.") from None


def fitted(
    content: Array | Picture, path: str, form: Form, channels: int | None, notes: list[str]
) -> Array:
    """`channels` overrides the number that the buffer usually has."""
    try:
        if isinstance(content, Picture):
            notes += content.notes
            return _fitted_picture(content.pages, form, channels, notes)
        _check_axes(content, form, channels, notes)
        return as_numbers(content, form.dtype, notes)
    except MisfitError as error:
        raise HalideError(f"{path} does not fit {form.name}: {error}.") from None


def _check_axes(array: Array, form: Form, channels: int | None, notes: list[str]) -> None:
    if array.ndim != form.rank:
        raise MisfitError(f"its shape is {array.shape}, but {form.name} is {_rank_text(form)}")
    if form.rank != 3 or not array.shape[2] <= MOST_CHANNELS < array.shape[0]:
        return
    first, _, third = form.usual_extents
    if _is_few(channels or third) and form.channel_dimension == 2:
        raise MisfitError(
            f"its shape {array.shape} looks like [y, x, c], and a buffer's axes are [c, y, x]. "
            "Save numpy.moveaxis(array, 2, 0) instead"
        )
    if first is None:
        notes.append(f"its last axis, of {array.shape[2]}, is dimension 0")


def _rank_text(form: Form) -> str:
    return f"a buffer of {counted(form.rank, 'dimension')}"


def _fitted_picture(pages: Array, form: Form, channels: int | None, notes: list[str]) -> Array:
    page_count, had = len(pages), pages.shape[3]
    axis = form.channel_dimension
    if page_count > 1 and had == 1 and form.usual_extents[2:] == [None] and axis == 2:
        axis = None
    has_pages = form.rank == (3 if axis is None else 4)
    if form.rank < 2 or form.rank > (3 if axis is None else 4):
        raise MisfitError(f"it is a picture, but {form.name} is {_rank_text(form)}. Use .npy")
    if page_count > 1 and not has_pages:
        raise MisfitError(f"it has {page_count} pages, and {form.name} has no dimension for them")
    if page_count == 1 and has_pages and axis is None:
        raise MisfitError(f"it is one picture, but {form.name} has no dimension of 1 to 4 channels")
    count = 1 if axis is None else channels or form.usual_extents[axis] or 4 - had % 2
    pixels = as_brightness(with_channels(pages, count, notes), form.dtype, notes, pages.dtype)
    pixels = pixels[..., 0] if axis is None else numpy.moveaxis(pixels, 3, 3 - axis)
    return pixels if has_pages else pixels[0]


def output_format(path: str, form: Form, extents: Sequence[int] | None = None) -> str:
    """From the path's ending. Refuses a format that cannot hold the buffer."""
    format = ENDINGS.get(os.path.splitext(path)[1].lower())
    if format is None:
        hint = f"End it with one of {', '.join(ENDINGS)}."
        raise HalideError(f'The name "{path}" does not say which format to write.', hint=hint)
    if format == "NPY":
        return format
    if form.rank < 2 or form.rank > (4 if format == "TIFF" else 3):
        raise HalideError(f"{path} cannot hold {form.name}, {_rank_text(form)}.", hint=_USE_NPY)
    if extents is not None:
        axis = _channel_axis(form, extents)
        is_stack = axis is None and form.rank > 2
        if 0 in extents or (is_stack and (format != "TIFF" or form.rank == 4)):
            message = f"{path} cannot hold {form.name}, which is {size_text(extents)}."
            raise HalideError(message, hint=f"A picture has 1 to 4 channels. {_USE_NPY}")
        if format == "JPEG" and axis is not None and extents[axis] % 2 == 0:
            raise HalideError(f"{path} cannot hold the alpha of {form.name}.", hint="PNG can.")
    return format


def _channel_axis(form: Form, extents: Sequence[int]) -> int | None:
    usual = form.channel_dimension
    if usual is not None and extents[usual] <= MOST_CHANNELS:
        return usual
    return form._replace(usual_extents=list(extents)).channel_dimension


def file_bytes(samples: Array, path: str, form: Form, notes: list[str]) -> bytes:
    extents = samples.shape[::-1]
    format = output_format(path, form, extents)
    if format == "NPY":
        file = BytesIO()
        numpy.save(file, samples.copy())
        return file.getvalue()
    axis = _channel_axis(form, extents)
    pages = samples[..., None] if axis is None else numpy.moveaxis(samples, -1 - axis, -1)
    pages = pages if pages.ndim == 4 else pages[None]
    dtype = _stored_type(samples.dtype, format)
    try:
        return pictures.encode(as_brightness(pages, dtype, notes, pages.dtype), format)
    except (ValueError, OSError) as error:
        hint = "TIFF and .npy hold every type." if not has_white(samples.dtype) else _USE_NPY
        raise HalideError(f"{path} cannot hold {form.name}: {error}.", hint=hint) from None


def _stored_type(dtype: DType, format: str) -> DType:
    if format == "JPEG" or dtype.kind == "b":
        return _UINT8
    return dtype if format == "TIFF" else _UINT8 if dtype.itemsize == 1 else _UINT16
