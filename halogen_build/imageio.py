"""Reads and writes image files as planar arrays, array[c, y, x], which a Buffer sees as [x, y, c].

It needs Pillow: pip install "halogen-build[images]".
"""

from __future__ import annotations

import os
from io import BytesIO
from typing import IO, Any, TypeAlias

import numpy
from PIL import Image

Array: TypeAlias = "numpy.ndarray[Any, Any]"
File: TypeAlias = "str | os.PathLike[str] | IO[bytes]"

_MOST_CHANNELS = 4


def is_interleaved(im: Any) -> bool:
    """Whether it is array[y, x, c], with the few channels of each pixel side by side."""
    array = numpy.asarray(im)
    if array.ndim != 3 or not 1 <= array.shape[2] <= _MOST_CHANNELS:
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
    """A grey image is array[y, x]. A palette is turned into its colours.

    `mode`, or `pilmode`, converts to one of Pillow's modes, such as "L" or "RGB".
    """
    file = BytesIO(uri) if isinstance(uri, bytes) else uri
    with Image.open(file, formats=[format] if format else None) as image:
        mode = mode or pilmode
        if image.mode == "P" and not mode:
            mode = "RGBA" if "transparency" in image.info else "RGB"
        return copy_to_planar(image.convert(mode) if mode else image)


def imwrite(uri: File, im: Any, format: str | None = None, **options: Any) -> None:
    """Takes a Buffer, or an array of either layout. The options are Pillow's, such as quality."""
    from halogen_build.frontend.buffer import Buffer

    array = numpy.asarray(im)
    if array.ndim == 3:
        # A narrow image's shape fits both layouts, but a Buffer is always [x, y, c].
        is_planar = isinstance(im, Buffer) and array.shape[0] <= _MOST_CHANNELS
        array = numpy.moveaxis(array, 0, 2) if is_planar else copy_to_interleaved(array)
        array = array[..., 0] if array.shape[2] == 1 else array
    Image.fromarray(array).save(uri, format, **options)
