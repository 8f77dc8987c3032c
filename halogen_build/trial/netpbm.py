"""Reads binary PGM and PPM files, which C++ programs write with no image library.

Pillow would cut 16-bit colour to 8 bits, and give 16-bit grey a type that has no white.
"""

from __future__ import annotations

import re

import numpy

from halogen_build.frontend.buffer_memory import Array

_NUMBER = rb"(?:\s|#[^\r\n]*[\r\n])+(\d{1,10})"
_HEADER = re.compile(rb"P([56])" + 3 * _NUMBER + rb"\s")


def decode_netpbm(data: bytes, notes: list[str]) -> Array:
    """As [y, x, channel], with the type's largest value as white."""
    if not (header := _HEADER.match(data)):
        raise ValueError("its header is damaged")
    kind, width, height, white = map(int, header.groups())
    if not (width and height and 0 < white < 1 << 16):
        raise ValueError(f"its header gives {width}x{height} pixels from 0 to {white}")
    stored, channels = numpy.dtype("u1" if white < 256 else ">u2"), 1 if kind == 5 else 3
    count, rest = width * height * channels, len(data) - header.end()
    if rest < count * stored.itemsize:
        raise ValueError("it is cut short")
    if data[header.end() + count * stored.itemsize :].strip():
        notes.append("only its first picture is read")
    pixels = numpy.frombuffer(data, stored, count, header.end()).reshape(height, width, channels)
    if white != (full := numpy.iinfo(stored).max):
        if pixels.max() > white:
            raise ValueError(f"it has a value above its maximum of {white}")
        notes.append(f"its values from 0 to {white} are stretched to {full}")
        pixels = numpy.rint(pixels * (full / white))
    return pixels.astype(stored.name)
