"""ImageParam, a buffer that a pipeline takes, and the constraints on inputs and outputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.changes import note_change
from halogen_build.frontend.coordinates import Index, call_coordinates
from halogen_build.frontend.expr import Expr, ExprLike
from halogen_build.frontend.func import Func
from halogen_build.frontend.naming import assigned_name
from halogen_build.frontend.param import Parameter, new_parameter
from halogen_build.frontend.python_habits import ReadByCoordinates
from halogen_build.frontend.range import RangeLike, to_region
from halogen_build.frontend.type import Type
from halogen_build.frontend.var import Var
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.pipeline import parameter
from halogen_build.pipeline.schedule import MemoryType
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error
from halogen_build.support.wording import counted

Image = TypeVar("Image", bound="OutputImageParam")


class Dimension:
    """One dimension of a buffer argument. A constraint is checked on entry and assumed after that.

    Setting a constraint to Expr() or None lifts it.
    """

    def __init__(self, owner: Parameter, index: int) -> None:
        owner.constraints_of(index)
        self._owner = owner
        self._index = index

    def _shape(self, field: str) -> Expr:
        return Expr(Term(Op.SHAPE, I32, (), (self._owner.ir, field, self._index)))

    def min(self) -> Expr:
        return self._shape("min")

    def extent(self) -> Expr:
        return self._shape("extent")

    def stride(self) -> Expr:
        return self._shape("stride")

    def max(self) -> Expr:
        return self.min() + self.extent() - 1

    def set_min(self, min: ExprLike | None) -> Dimension:
        self._owner.set_min_constraint(self._index, min)
        return self

    def set_extent(self, extent: ExprLike | None) -> Dimension:
        self._owner.set_extent_constraint(self._index, extent)
        return self

    def set_stride(self, stride: ExprLike | None) -> Dimension:
        self._owner.set_stride_constraint(self._index, stride)
        return self

    def set_bounds(self, min: ExprLike | None, extent: ExprLike | None) -> Dimension:
        return self.set_min(min).set_extent(extent)

    def set_estimate(self, min: ExprLike, extent: ExprLike) -> Dimension:
        self._owner.set_min_constraint_estimate(self._index, min)
        self._owner.set_extent_constraint_estimate(self._index, extent)
        return self

    def dim(self, dimension: int) -> Dimension:
        """Another dimension of the same buffer, so that calls can be chained."""
        return Dimension(self._owner, dimension)


class OutputImageParam:
    """The shape of a buffer argument. Func.output_buffer returns one."""

    def __init__(self, ir: parameter.Parameter | None = None) -> None:
        self._parameter = Parameter(ir)

    @property
    def ir(self) -> parameter.Parameter:
        return self._parameter.ir

    def parameter(self) -> Parameter:
        return self._parameter

    def defined(self) -> bool:
        return self._parameter.defined()

    def name(self) -> str:
        return self._parameter.name()

    def type(self) -> Type:
        return self._parameter.type()

    def dimensions(self) -> int:
        return self._parameter.dimensions()

    def dim(self, dimension: int) -> Dimension:
        return Dimension(self._parameter, dimension)

    def width(self) -> Expr:
        return self.dim(0).extent()

    def height(self) -> Expr:
        return self.dim(1).extent()

    def channels(self) -> Expr:
        return self.dim(2).extent()

    def left(self) -> Expr:
        return self.dim(0).min()

    def right(self) -> Expr:
        return self.dim(0).max()

    def top(self) -> Expr:
        return self.dim(1).min()

    def bottom(self) -> Expr:
        return self.dim(1).max()

    def host_alignment(self) -> int:
        return self._parameter.host_alignment()

    def set_host_alignment(self: Image, bytes: int) -> Image:
        self._parameter.set_host_alignment(bytes)
        return self

    def set_estimates(self: Image, estimates: Sequence[RangeLike]) -> Image:
        region = to_region(estimates, f"the estimates of {self.name()}")
        if len(region) != self.dimensions():
            raise user_error(
                f"{self.name()} has {counted(self.dimensions(), 'dimension')}, "
                f"but is given {counted(len(region), 'estimate')}."
            )
        for dimension, each in enumerate(region):
            self.dim(dimension).set_estimate(each.min, each.extent)
        return self

    def store_in(self: Image, memory_type: MemoryType) -> Image:
        self._parameter.store_in(memory_type)
        return self

    def __repr__(self) -> str:
        kind = self.__class__.__name__
        if not self.defined():
            return f"<undefined halide.{kind}>"
        return f"<halide.{kind} '{self.name()}', dims: {self.dimensions()}, type: {self.type()}>"


class ImageParam(OutputImageParam, ReadByCoordinates):
    """An image that is given when the pipeline runs: ImageParam(type, dimensions, name)."""

    def __init__(self, type: Type | None = None, dimensions: int = 0, name: str = "") -> None:
        super().__init__()
        if type is not None:
            self._attach(new_parameter(name or assigned_name() or "", type, dimensions))

    @staticmethod
    def wrap(ir: parameter.Parameter) -> ImageParam:
        image = ImageParam()
        image._attach(ir)
        return image

    def _attach(self, ir: parameter.Parameter) -> None:
        self._parameter = Parameter(ir)
        # Every read goes through this inlined Func, so that in_ has something to wrap.
        self.func = Func(f"{ir.name}_im")
        site = tuple(map(Var.implicit, range(self.dimensions())))
        self.func[site] = Expr(Term(Op.READ, ir.type, tuple(var.term for var in site), ir))

    def __getitem__(self, index: Index) -> Expr:
        coordinates = call_coordinates(index, self.name(), self.dimensions())
        return Expr(Term(Op.CALL, self.ir.type, coordinates, (self.func.function, 0)))

    def in_(self, f: Func | Sequence[Func] | None = None) -> Func:
        """A Func that reads the image for those consumers, or for all, and can be scheduled."""
        return self.func.in_() if f is None else self.func.in_(f)

    def trace_loads(self) -> None:
        self.ir.trace_loads = True
        note_change()

    def set(self, buffer: Buffer) -> None:
        """The image for later calls of realize. Changing it compiles nothing."""
        self._parameter.set_buffer(buffer)

    def get(self) -> Buffer:
        return self._parameter.buffer()

    def reset(self) -> None:
        self.set(Buffer())
