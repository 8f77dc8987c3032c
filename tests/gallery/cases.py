"""The sizes and crops on which every generator is compared with its reference."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from benchmarks.operands import Operand, outputs, random_arguments
from benchmarks.workloads import BRIGHTEN, PORTABLE
from tests.gallery import references

WORKLOADS = {BRIGHTEN.name: BRIGHTEN, **PORTABLE}

SIZES = [(1, 1), (1, 37), (37, 1), (17, 13), (62, 62), (63, 63), (65, 65), (150, 70)]

# These sample on a lattice that is fixed to the origin, so only a whole step leaves them the same.
ON_A_LATTICE = {"bilateral_grid", "develop_raw", "local_laplacian", "resize"}


class Case(NamedTuple):
    label: str
    arguments: dict
    expected: dict  # For each output, an Operand that holds what its storage should.


def cases(workload):
    for width, height in SIZES:
        yield make_case(workload, range(width), range(height))
    left, top = (256, -128) if workload.generator in ON_A_LATTICE else (-37, 11)
    for width, height, margin in [(17, 13, 0), (83, 69, 0), (83, 69, 3)]:
        x, y = range(left, left + width), range(top, top + height)
        yield make_case(workload, x, y, padding=5, margin=margin)


def make_case(workload, x, y, padding=0, margin=0):
    """With a margin, the outputs cover only the middle of the image."""
    shapes = workload.shapes(x, y)
    windows = {}
    for name, shape in shapes.items():
        if getattr(shape, "is_output", False):
            # Only the dimensions that follow the image start away from zero.
            window = [
                slice(margin, -margin or None) if d.start else slice(None) for d in shape.dims
            ]
            dims = tuple(dim[part] for dim, part in zip(shape.dims, window, strict=True))
            shapes[name], windows[name] = replace(shape, dims=dims), tuple(reversed(window))

    arguments = random_arguments(shapes, padding)
    inputs = {
        name: value.array if isinstance(value, Operand) else value
        for name, value in arguments.items()
        if name not in windows
    }
    wholes = getattr(references, workload.generator)(**inputs)
    wholes = wholes if isinstance(wholes, tuple) else (wholes,)
    expected = copy.deepcopy(outputs(arguments))
    for (name, operand), whole in zip(expected.items(), wholes, strict=True):
        assert operand.array.shape == whole[windows[name]].shape
        operand.array[...] = whole[windows[name]]
    return Case(f"x in {x}, y in {y}, margin {margin}", arguments, expected)


def assert_matches(workload, case, results):
    """Compares whole storage, so a write between the rows of a crop is a mismatch too."""
    for name, expected in case.expected.items():
        got, wanted = results[name].astype(float), expected.storage.astype(float)
        label = f"{name} at {case.label}"
        np.testing.assert_allclose(got, wanted, rtol=0, atol=workload.tolerance, err_msg=label)
        if expected.storage.dtype.kind != "f":
            # Float rounding tips an integer over only now and then. More would be a bias.
            assert np.count_nonzero(got != wanted) <= 3 + got.size // 100, label
