"""Reads and writes image files as planar arrays, array[c, y, x], which a Buffer sees as [x, y, c].

It needs the image libraries: pip install "halogen-build[images]".
"""

from __future__ import annotations

import os
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy
from PIL import Image, ImageOps

from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.buffer_memory import Array
from halogen_build.trial import pictures
from halogen_build.trial.files import ENDINGS
from halogen_build.trial.pictures import MOST_CHANNELS

File: TypeAlias = "str | os.PathLike[str] | IO[bytes]"


def is_interleaved(im: Any) -> bool:
    """Whether it is array[y, x, c], with the few channels of each pixel side by side."""
    array = numpy.asarray(im)
    if array.ndim != 3 or not 1 <= array.shape[2] <= MOST_CHANNELS:
        return False
    return array.shape[2] == 1 or array.strides[2] == array.itemsize


def copy_to_interleaved(im: Any) -> Array:
    """A copy as array[y, x, c]."""
    array = numpy.asarray(im)
    is_planar = array.ndim == 3 and not is_interleaved(array)
    return (numpy.moveaxis(array, 0, 2) if is_planar else array).copy()


def copy_to_planar(im: Any) -> Array:
    """A copy as array[c, y, x]."""
    array = numpy.asarray(im)
    return (numpy.moveaxis(array, 2, 0) if is_interleaved(array) else array).copy()


def imread(
    uri: File | bytes, format: str | None = None, *, mode: str = "", pilmode: str = ""
) -> Array:
    """A grey image is array[y, x]. Palettes and CMYK become RGB, and EXIF's rotation is applied.

    `mode`, or `pilmode`, converts to one of Pillow's modes, such as "L" or "RGB".
    """
    if isinstance(uri, str | os.PathLike):
        uri = Path(uri).read_bytes()
    data = uri if isinstance(uri, bytes) else uri.read()
    if mode := mode or pilmode:
        with Image.open(BytesIO(data), formats=[format] if format else None) as image:
            return copy_to_planar(ImageOps.exif_transpose(image).convert(mode))
    planes = numpy.moveaxis(pictures.decode(data, format, most_pages=1).pages[0], 2, 0)
    return numpy.array(planes[0] if len(planes) == 1 else planes, planes.dtype.name, order="C")


def imwrite(uri: File, im: Any, format: str | None = None, **options: Any) -> None:
    """Takes a Buffer, or an array of either layout. The options are Pillow's, such as quality."""
    array = numpy.asarray(im)
    if array.ndim == 3:
        # A narrow image's shape fits both layouts, but a Buffer is always [x, y, c].
        is_planar = isinstance(im, Buffer) and array.shape[0] <= MOST_CHANNELS
        array = numpy.moveaxis(array, 0, 2) if is_planar else copy_to_interleaved(array)
        array = array[..., 0] if array.shape[2] == 1 else array
    name = uri if isinstance(uri, str | os.PathLike) else ""
    kind = format.upper() if format else ENDINGS.get(Path(name).suffix.lower(), "")
    is_held = kind == "TIFF" or (kind == "PNG" and array.dtype == numpy.uint16)
    if not (is_held and pictures.is_deep_colour(array)):
        Image.fromarray(array).save(uri, format, **options)
    elif options:
        raise ValueError(f"Colour of {array.dtype} takes no options, such as {min(options)}.")
    elif isinstance(uri, str | os.PathLike):
        Path(uri).write_bytes(pictures.encode(array[None], kind))
    else:
        uri.write(pictures.encode(array[None], kind))
