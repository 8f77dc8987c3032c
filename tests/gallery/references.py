"""What each generator should compute, in NumPy and SciPy and mostly by another method.

A function takes the generator's inputs by name, with axes in NumPy's order, and returns its output,
or a tuple of them. Floats are worked in double precision.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage, signal

BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16


def to_bytes(values):
    return np.clip(np.floor(values + 0.5), 0, 255)


def correlate_each_axis(array, taps, axes=(0, 1), mode="nearest"):
    for axis in axes:
        array = ndimage.correlate1d(array, taps, axis, output=float, mode=mode)
    return array


def brighten(image, gain):
    return to_bytes(image * gain)


def blur(image):
    return ndimage.uniform_filter(image.astype(float), 3, mode="nearest")


def window_compare(first, second, radius):
    return correlate_each_axis(np.abs(first.astype(int) - second), np.ones(2 * radius + 1))


def box(image):
    return np.rint(ndimage.uniform_filter(image.astype(float), 7, mode="nearest"))


def histogram(image):
    return np.bincount(image.ravel(), minlength=256)


def compact(values, threshold):
    kept = values[values > threshold]
    return np.pad(kept, (0, values.size - kept.size)), np.array(kept.size)


def clear_first_ones(mask):
    cleared = mask.copy()
    cleared.flat[np.flatnonzero(mask == 1)[:100]] = 0
    return cleared


def gaussian_blur(image):
    return ndimage.gaussian_filter(image.astype(float), 1, mode="nearest", truncate=3)


def unsharp_mask(image, amount):
    luma = np.tensordot([0.299, 0.587, 0.114], image, 1)
    return np.clip(image + amount * (luma - correlate_each_axis(luma, BINOMIAL)), 0, 1)


def harris(image):
    padded = np.pad(image.astype(float), 2, "edge")
    dy, dx = (ndimage.sobel(padded, axis) / 8 for axis in (0, 1))
    tensor = np.array([[dx * dx, dx * dy], [dx * dy, dy * dy]]).transpose(2, 3, 0, 1)
    tensor = correlate_each_axis(tensor, np.ones(3))[2:-2, 2:-2]
    return np.linalg.det(tensor) - 0.04 * np.trace(tensor, axis1=2, axis2=3) ** 2


def sobel(image):
    slopes = [ndimage.sobel(image.astype(int), axis, mode="nearest") for axis in (0, 1)]
    return np.minimum(np.abs(slopes).sum(0), 255)


def median(image):
    return ndimage.median_filter(image, 3, mode="nearest")


def diffuse(image):
    heat = np.pad(image.astype(int), 32, "edge")
    for _ in range(32):
        heat = (signal.convolve2d(heat, np.outer([1, 2, 1], [1, 2, 1]), "valid") + 8) // 16
    return heat


def rgb_to_ycbcr(image):
    luma = np.array([0.299, 0.587, 0.114])
    red, _, blue = np.eye(3)
    matrix = np.rint(np.array([luma, (blue - luma) / 1.772, (red - luma) / 1.402]) * 2**14) / 2**14
    return to_bytes(np.tensordot(matrix, image, 1) + np.reshape([0, 128, 128], (3, 1, 1)))


def resize(image, scale):
    def matrix(length):
        margin = int(4 / min(scale, 1))
        sources = np.arange(-margin, length + margin)
        centres = (np.arange(np.ceil(length * scale)) + 0.5) / scale - 0.5
        d = np.abs(sources - centres[:, None]) * min(scale, 1)
        pieces = [np.polyval([3, -5, 0, 2], d), np.polyval([-1, 5, -8, 4], d)]
        weights = np.select([d < 1, d < 2], pieces)
        return weights / weights.sum(1, keepdims=True) @ np.eye(length)[sources.clip(0, length - 1)]

    return to_bytes(matrix(image.shape[1]) @ image @ matrix(image.shape[2]).T)


def rotate(image):
    return np.rot90(image, -1)


def local_laplacian(image, boost):
    levels, shades, margin = 6, np.linspace(0, 255, 8), 128
    spacing = shades[1]

    def gaussian_pyramid(plane):
        pyramid = [plane]
        for _ in range(levels - 1):
            smooth = correlate_each_axis(pyramid[-1], np.array([1, 3, 3, 1]) / 8)
            pyramid.append(smooth[1::2, 1::2])
        return pyramid

    def grow(plane):
        return ndimage.zoom(plane, 2, order=1, mode="nearest", grid_mode=True)

    padding = [(margin, margin + -length % 2**levels) for length in image.shape]
    grey = np.pad(image.astype(float), padding, "edge")
    means = gaussian_pyramid(grey)
    bands = [0] * levels
    for shade in shades:
        detail = grey - shade
        pyramid = gaussian_pyramid(grey + boost * detail * np.exp(-((detail / spacing) ** 2) / 2))
        for level, mean in enumerate(means):
            band = pyramid[level] - (grow(pyramid[level + 1]) if level + 1 < levels else 0)
            bands[level] += band * np.maximum(0, 1 - np.abs(mean - shade) / spacing)
    rebuilt = bands.pop()
    while bands:
        rebuilt = grow(rebuilt) + bands.pop()
    return to_bytes(rebuilt[margin:, margin:][: image.shape[0], : image.shape[1]])


def bilateral_grid(image):
    size, depth, margin = 8, 32, 32
    padded = np.pad(image.astype(float), margin, "edge")
    position = np.array([*np.indices(padded.shape) / size, padded / depth])
    cells = tuple(np.floor(position + 0.5).astype(int))

    def filtered(values):
        grid = np.zeros((cells[0].max() + 1, cells[1].max() + 1, 256 // depth + 1))
        np.add.at(grid, cells, values)
        grid = correlate_each_axis(grid, BINOMIAL, (0, 1, 2), "constant")
        return ndimage.map_coordinates(grid, position[:, margin:-margin, margin:-margin], order=1)

    return to_bytes(filtered(padded) / filtered(1))


def develop_raw(mosaic, black, curve):
    raw = np.pad(mosaic.astype(int), 4, "reflect")
    same_colour = np.zeros((5, 5), bool)
    same_colour[[0, 2, 2, 4], [2, 0, 4, 2]] = True
    clean = np.minimum(raw, ndimage.maximum_filter(raw, footprint=same_colour)) - black

    def estimate(quadrant):
        kernel = np.pad(quadrant, (0, 2), "reflect")
        return (ndimage.correlate(clean, kernel) + 8) // 16

    # The top left quarters of the paper's 5x5 filters, doubled.
    green = estimate([[0, 0, -2], [0, 0, 4], [-2, 4, 8]])
    in_row = estimate([[0, 0, 1], [0, -2, 0], [-2, 8, 10]])
    in_column = estimate([[0, 0, -2], [0, -2, 8], [1, 0, 10]])
    diagonal = estimate([[0, 0, -3], [0, 4, 0], [-3, 0, 12]])
    rows, columns = np.indices(raw.shape) % 2
    site = 2 * rows + columns
    camera = np.array(
        [
            site.choose([clean, in_row, in_column, diagonal]),
            site.choose([green, clean, clean, green]),
            site.choose([diagonal, in_column, in_row, clean]),
        ]
    )[:, 4:-4, 4:-4]
    matrix = np.array([[14, -4, -2], [-2, 12, -2], [0, -5, 13]])
    return curve[np.clip((np.tensordot(matrix, camera, 1) + 4) // 8, 0, 4095)]


def equalize(image):
    return 255 * np.searchsorted(np.sort(image, None), image, "right") // image.size


def recursive_blur(image, decay):
    def forwards(plane):
        return signal.lfilter([1 - decay], [1, -decay], plane, 0, zi=decay * plane[:1])[0]

    def both_ways(plane):
        return forwards(forwards(plane)[::-1])[::-1]

    return both_ways(both_ways(image.astype(float)).T).T


def nl_means(image, strength):
    patches = sliding_window_view(np.pad(image.astype(float), 5, "edge"), (5, 5))
    nearby = sliding_window_view(patches, (7, 7), (0, 1))
    distances = ((nearby - nearby[..., 3:4, 3:4]) ** 2).mean((2, 3))
    return np.average(nearby[:, :, 2, 2], (2, 3), np.exp(-distances / strength**2))


def conv_layer(image, weights, bias):
    windows = sliding_window_view(image.astype(float), (3, 3), (0, 1))
    return np.maximum(np.tensordot(windows, weights, ((3, 4, 2), (0, 1, 2))) + bias, 0)


def matmul(left, right):
    return left.astype(float) @ right
