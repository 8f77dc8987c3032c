"""Filters for 8-bit grey images, held in two-dimensional NumPy arrays."""

import numpy as np

from quick_filters import _native


def threshold(image, level):
    """255 where the image is above the level, and 0 elsewhere."""
    output = np.empty(image.shape, np.uint8)
    _native.threshold(image, level, output)
    return output


def dilate(image, radius):
    """The greatest value in the square around each pixel."""
    output = np.empty(image.shape, np.uint8)
    _native.dilate(image, radius, output)
    return output
