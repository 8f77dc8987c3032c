"""Changes the type and the channels of samples, and says what it did.

A picture holds brightness, so white stays white. An array holds numbers, which stay as they are.
"""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy

from halogen_build.frontend.buffer_memory import Array

DType: TypeAlias = "numpy.dtype[Any]"

CHANNEL_NAMES = {1: "grey", 2: "grey and alpha", 3: "RGB", 4: "RGBA"}
_LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601
_WHITES = {"bool": 1, "uint8": 255, "uint16": 65535, "float16": 1, "float32": 1, "float64": 1}


class MisfitError(ValueError):
    """Why some samples cannot be converted."""


def has_white(dtype: DType) -> bool:
    """Signed and wide integers are counts or coordinates, and not brightness."""
    return dtype.name in _WHITES


def as_brightness(samples: Array, dtype: DType, notes: list[str], source: DType) -> Array:
    """`source` is the type that the samples had before any channels were mixed."""
    if not (has_white(source) and has_white(dtype)):
        is_mixed = samples.dtype != source and dtype.kind != "f"
        return as_numbers(numpy.rint(samples) if is_mixed else samples, dtype, notes, source)
    if samples.dtype == dtype or source.kind == dtype.kind == "f":
        return as_numbers(samples, dtype, notes, source)
    old, new = _WHITES[source.name], _WHITES[dtype.name]
    if source != dtype:
        notes.append(f"{source.name} from 0 to {old} is scaled to {dtype.name} from 0 to {new}")
    if samples.dtype.kind == "u" and samples.size > old:  # A table is quicker, and far smaller.
        table = _rescaled(numpy.arange(old + 1), old, dtype, notes)
        converted: Array = table[samples]
        return converted
    return _rescaled(samples, old, dtype, notes)


def _rescaled(samples: Array, white: int, dtype: DType, notes: list[str]) -> Array:
    new = _WHITES[dtype.name]
    scaled = samples.astype(numpy.float64)
    with numpy.errstate(all="ignore"):
        scaled *= new
        scaled /= white
    if dtype.kind != "f":
        numpy.rint(scaled, out=scaled)
        if outside := scaled.size - numpy.count_nonzero((scaled >= 0) & (scaled <= new)):
            notes.append(
                f"{outside} of {scaled.size} values are outside that range, and are clipped"
            )
            numpy.fmin(numpy.fmax(scaled, 0, out=scaled), new, out=scaled)
    return scaled.astype(dtype)


def as_numbers(
    samples: Array, dtype: DType, notes: list[str], source: DType | None = None
) -> Array:
    """Each value must fit, though a float may be rounded to a narrower one."""
    source = samples.dtype if source is None else source
    if samples.dtype.name == dtype.name:
        return samples
    if source.kind not in "buif":
        raise MisfitError(f"its elements are {source}, and not real numbers")
    with numpy.errstate(all="ignore"):
        converted = samples.astype(dtype)
        if samples.dtype.kind == dtype.kind == "f":
            fits = numpy.isfinite(converted) == numpy.isfinite(samples)
        else:
            fits = (converted == samples) & (converted.astype(samples.dtype) == samples)
            if dtype.kind in "ui" and samples.dtype.kind == "f":
                fits &= samples.astype(float) < float(numpy.iinfo(dtype).max + 1)
    if not fits.all():
        raise MisfitError(f"it has the value {samples[~fits].flat[0]}, which {dtype} cannot hold")
    if source != dtype:
        notes.append(f"{source.name} becomes {dtype.name}, with its values unscaled")
    return converted


def with_channels(pixels: Array, count: int, notes: list[str]) -> Array:
    """For pixels[..., channel]. Grey that is made from colour is left as float64."""
    had = pixels.shape[-1]
    if had == count:
        return pixels
    notes.append(f"{CHANNEL_NAMES[had]} becomes {CHANNEL_NAMES[count]}")
    colour, alpha = numpy.split(pixels, [3 if had >= 3 else 1], axis=-1)
    white = _WHITES.get(pixels.dtype.name)
    if count < 3 <= had:
        colour = (colour @ numpy.array(_LUMA))[..., None]
    elif had < 3 <= count:
        colour = colour.repeat(3, axis=-1)
    if count % 2:
        if (alpha != white).any():
            notes.append("its transparency is dropped")
        return colour
    if not alpha.size:
        if white is None:
            raise MisfitError(f"it has no alpha, and no {pixels.dtype} value stands for opaque")
        alpha = numpy.full((*pixels.shape[:-1], 1), white, pixels.dtype)
    return numpy.concatenate([colour, alpha], axis=-1)
