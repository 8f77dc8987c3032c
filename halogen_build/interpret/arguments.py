"""The values that a program is evaluated on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from halogen_build.interpret.arithmetic import Array, cast, dtype_of, from_stored, to_stored
from halogen_build.interpret.memo import Points
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError

Region = Sequence[tuple[int, int]]  # (min, extent) for each dimension, dimension 0 first.


class Image(NamedTuple):
    """Pixels in NumPy's order of axes, and the coordinates of the first, dimension 0 first."""

    array: Array
    mins: Sequence[int]
    junk: int | None = None  # What a read outside it gives. With None, that is an error.

    def shape(self, field: str, dimension: int) -> int:
        if field == "stride":
            return int(self.array.strides[-1 - dimension]) // self.array.itemsize
        return self.mins[dimension] if field == "min" else int(self.array.shape[-1 - dimension])


class OutOfBoundsError(HalideError):
    """The definitions read an input at a point that it does not have."""


def _blank(buffer: Parameter, region: Region) -> Image:
    stored = to_stored(buffer.type, np.zeros(0, dtype_of(buffer.type))).dtype
    array = np.zeros([extent for _, extent in reversed(region)], stored)
    return Image(array, [low for low, _ in region])


class Arguments:
    def __init__(
        self, program: Program, inputs: Mapping[Parameter, Any], regions: Sequence[Region]
    ) -> None:
        self._given: dict[Parameter, Any] = {}
        for buffer, constant in program.constants.items():
            blank, mins, _ = _blank(buffer, constant.bounds)
            pixels = np.frombuffer(constant.data, blank.dtype).reshape(blank.shape)
            self._given[buffer] = Image(pixels, mins)
        for output, region in zip(program.outputs, regions, strict=True):
            for buffer in output.output_buffers:
                blank, mins, _ = _blank(buffer, region)
                self._given[buffer] = Image(np.asarray(inputs.get(buffer, blank)), mins)
        self._given = {**inputs, **self._given}

    def _value(self, parameter: Parameter) -> Any:
        value = self._given.get(parameter, parameter.value)
        if value is None and parameter.default is not None:
            value = parameter.default.payload
        if value is None:
            raise HalideError(f"The input {parameter.name} has no value.", parameter.location)
        return value

    def scalar(self, parameter: Parameter) -> Array:
        value = self._value(parameter)
        if parameter.type.is_float:
            return cast(parameter.type, np.array([value], np.float64))
        return np.array([value], dtype_of(parameter.type))

    def image(self, buffer: Parameter) -> Image:
        value = self._value(buffer)
        if not isinstance(value, Image):
            array = np.asarray(value)
            value = self._given[buffer] = Image(array, getattr(value, "mins", [0] * array.ndim))
        return value

    def read(self, buffer: Parameter, points: Points, *, clamps: bool = False) -> Array:
        array, mins, junk = self.image(buffer)
        offsets, is_junk = [], np.zeros(points.size, bool)
        for dimension, coordinate in enumerate(points.coordinates):
            offset = coordinate.astype(np.int64) - mins[dimension]
            extent = array.shape[-1 - dimension]
            outside = offset.view(np.uint64) >= extent
            if outside.any():
                if junk is None and not clamps:
                    raise OutOfBoundsError(
                        f"{buffer.name} is read at {coordinate[outside][0]} in dimension "
                        f"{dimension}, but runs from {mins[dimension]} to "
                        f"{mins[dimension] + extent - 1}.",
                        buffer.location,
                    )
                offset, is_junk = offset.clip(0, extent - 1), is_junk | outside
            offsets.append(offset)
        if junk is None or not is_junk.any():
            return from_stored(buffer.type, np.atleast_1d(array[tuple(reversed(offsets))]))
        values = np.full(points.size, junk, array.dtype)
        values[~is_junk] = array[tuple(offset[~is_junk] for offset in reversed(offsets))]
        return from_stored(buffer.type, values)
