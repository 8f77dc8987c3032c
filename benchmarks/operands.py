"""The buffers that a pipeline is called with: their shapes, layouts and random contents."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Shape:
    """A buffer's type and coordinates, with dimension 0 first."""

    dtype: str
    dims: tuple[range, ...]
    is_output: bool = False
    interleaved: bool = False  # The last dimension is the innermost in memory.
    limit: int | None = None  # Random integers stay below this.
    signed: bool = False  # Random floats start from -0.5 instead of 0.


def source(dtype: str, *dims: range, **options: Any) -> Shape:
    return Shape(dtype, dims, **options)


def result(dtype: str, *dims: range, **options: Any) -> Shape:
    return Shape(dtype, dims, is_output=True, **options)


class Operand:
    """A buffer of random values. With padding it is a crop: its rows have gaps between them."""

    def __init__(self, shape: Shape, random: np.random.Generator, padding: int = 0) -> None:
        self.shape = shape
        rank = len(shape.dims)
        order = [rank - 1, *range(rank - 1)] if shape.interleaved else range(rank)
        self.strides = [0] * rank
        stride = 1
        for axis in order:
            self.strides[axis] = stride
            stride = stride * len(shape.dims[axis]) + (padding if axis == 0 else 0)
        span = 1 + sum((len(d) - 1) * s for d, s in zip(shape.dims, self.strides, strict=True))

        dtype = np.dtype(shape.dtype)
        self.storage: NDArray[Any]
        if dtype.kind == "f":
            self.storage = random.random(span, dtype) - (0.5 if shape.signed else 0)
        else:
            highest = shape.limit - 1 if shape.limit else np.iinfo(dtype).max
            self.storage = random.integers(0, highest, span, dtype, endpoint=True)

    @property
    def array(self) -> NDArray[Any]:
        """A view in NumPy's order, so dimension 0 is the last axis."""
        extents = [len(dim) for dim in reversed(self.shape.dims)]
        strides = [stride * self.storage.itemsize for stride in reversed(self.strides)]
        return np.lib.stride_tricks.as_strided(self.storage, extents, strides)


Arguments = dict[str, Operand | int | float]


def random_arguments(shapes: dict[str, Shape | int | float], padding: int = 0) -> Arguments:
    random = np.random.default_rng(0)
    return {
        name: Operand(shape, random, padding) if isinstance(shape, Shape) else shape
        for name, shape in shapes.items()
    }


def outputs(arguments: Arguments) -> dict[str, Operand]:
    return {
        name: value
        for name, value in arguments.items()
        if isinstance(value, Operand) and value.shape.is_output
    }
