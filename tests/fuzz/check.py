"""Compiles a scheduled pipeline, and compares its results with the reference evaluator's."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

import halogen_build as hl
from halogen_build.analysis.calls import reachable_functions
from halogen_build.frontend.naming import naming_scope
from halogen_build.interpret.evaluate import Image, evaluate
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.schedule import Split
from halogen_build.support.errors import InternalError
from halogen_build.trial.guard_pages import guarded_empty
from halogen_build.trial.guarded_scratch import OUT_OF_MEMORY, guarded_scratch, overruns
from tests.fuzz.compiling import compiling, reached
from tests.fuzz.emulated import EMULATED_TARGETS, Emulated
from tests.fuzz.regions import box_of, needed_boxes, region_of, union
from tests.gpu import device

_UNTOUCHED = 77
_MOST_ELEMENTS = 1 << 22
_MOST_INSTRUCTIONS = 30_000_000  # Of one run on the simulated GPU.
_TAILS_FOR_ANY_SIZE = ("Auto", "GuardWithIf", "Predicate", "PredicateStores")


class Run(NamedTuple):
    """A region is a list of (min, extent) pairs."""

    outputs: list  # The region asked of each output.
    images: dict  # The region of each image whose shape is used. The others get what they need.
    params: tuple
    seed: int  # For the pixels and their layout in memory.

    def known(self):
        return dict(zip(("p0", "p1"), self.params, strict=True)) | self.images


class Refused(Exception):
    """The compiler turned the schedule down, which is no fault in itself."""


class Fault(AssertionError):
    def __init__(self, kind, detail):
        super().__init__(f"{kind}: {detail}")
        self.kind = kind


def check(build, target, runs, is_literal=False, is_optimized=True):
    """Raises if any run goes wrong. Returns how many were compared, and why others were not."""
    with naming_scope():
        reference = build(is_scheduled=False)
    with naming_scope():
        outputs, images, params = build(is_scheduled=True)
    pipeline, inputs = hl.Pipeline(outputs), [*images, *params]
    try:
        with guarded_scratch(), compiling(is_literal, is_optimized):
            if target in EMULATED_TARGETS:
                compiled = Emulated(pipeline, inputs, target)
            else:
                compiled = pipeline.compile_to_callable(inputs, hl.Target(target))
    except InternalError:
        raise
    except hl.HalideError as error:
        raise Refused(error.message) from error
    if "cuda" in target:
        compiled = device.watched(compiled, True, _MOST_INSTRUCTIONS)
    trial = _Trial(compiled, reference, [output.function for output in outputs])
    return Counter(trial.attempt(run) for run in runs)


class _Trial:
    def __init__(self, compiled, reference, scheduled_outputs):
        self.compiled = compiled
        self.query = compiled.query if isinstance(compiled, Emulated) else compiled
        outputs, self.images, self.params = reference
        self.outputs = [output.function for output in outputs]
        self.types = [output.types() for output in outputs]
        functions = reachable_functions(scheduled_outputs)
        dims = [dim for function in functions for dim in function.schedule.dims]
        self.has_limits = any(dim.extent or dim.fold or dim.storage_extent for dim in dims)
        shapes = [dim for each in self.outputs for dim in each.output_buffers[0].dims]
        shapes += [dim for each in scheduled_outputs for dim in each.schedule.dims]
        self.has_fixed_output = any(dim.extent for dim in shapes)
        self.has_wide_bounds = any(dim.min or dim.remainder for dim in dims)
        self.is_memoized = any(function.schedule.is_memoized for function in functions)
        self.may_grow = any(dim.extent or dim.modulus for dim in dims) or any(
            _has_strict_tail(each.schedule) for f in scheduled_outputs for each in f.definitions
        )

    def attempt(self, run):
        try:
            regions, image_regions = self._regions(run)
            sizes = [math.prod(n for _, n in each) for each in (*regions, *image_regions)]
            if max(sizes) > _MOST_ELEMENTS:
                return "too large"
            self._compare(run, regions, image_regions)
        except device.TooLongError:
            return "too large"
        except hl.HalideError as error:
            if getattr(error, "code", 0) == OUT_OF_MEMORY:
                return "too large"
            if self._may_decline(run, error):
                return "declined"
            if "enough shared memory" in str(error):  # Only store_in(GPUShared) insists on it.
                return "declined"
            raise
        return "compared"

    def _may_decline(self, run, error):
        code, message = getattr(error, "code", 0), str(error)
        if code in (-2, -25, -26, -45):
            return self.has_limits  # A bound or a fold is too small for this size.
        if code != -4:
            return False
        if any(f"input {name} is accessed" in message for name in run.images):
            return self.has_wide_bounds
        # The fixed extent of an output may not be one that its tails or its updates accept.
        return self.has_fixed_output and "input" not in message

    def _regions(self, run):
        """The shapes that the pipeline asks for, which must not exceed what it needs."""
        known, regions = run.known(), run.outputs
        for _ in range(6):
            asked, (regions, image_regions) = regions, self._query(run, regions)
            if regions == asked:
                break
        else:
            raise Fault("unsettled query", f"{run.outputs} grew to {regions}")
        if self.may_grow:
            return regions, image_regions
        allowed = needed_boxes(self.outputs, run.outputs, known)
        granted = needed_boxes(self.outputs, regions, known)
        limits = [allowed[output] for output in self.outputs]
        limits += [granted.get(image.ir) for image in self.images]
        names = [each.name for each in self.outputs] + [each.name() for each in self.images]
        for name, region, limit in zip(names, [*regions, *image_regions], limits, strict=True):
            is_checked = limit and name not in run.images and all(n for _, n in region)
            if is_checked and union(box_of(region), limit) != limit:
                raise Fault("enlarged", f"{name} must cover {region}, not {region_of(limit)}")
        return regions, image_regions

    def _query(self, run, regions):
        def blank(type, region):
            buffer = hl.Buffer.make_bounds_query(type, [extent for _, extent in region])
            buffer.set_min([low for low, _ in region])
            return buffer

        def answer(buffer):
            return [(span.min, span.extent) for span in buffer.spans]

        # No image has pixels yet, so the answer must hold for any.
        fixed = [run.images.get(image.name()) for image in self.images]
        images = [
            blank(image.type(), region or [(0, 1)] * image.dimensions())
            for image, region in zip(self.images, fixed, strict=True)
        ]
        outputs = [[blank(t, r) for t in ts] for ts, r in zip(self.types, regions, strict=True)]
        self.query(*images, *run.params, *(each for group in outputs for each in group))
        needed = [region or answer(image) for image, region in zip(images, fixed, strict=True)]
        return [answer(group[0]) for group in outputs], needed

    def _compare(self, run, regions, image_regions):
        random = np.random.default_rng(run.seed)
        inputs = {param.ir: value for param, value in zip(self.params, run.params, strict=True)}
        images = []
        for image, region in zip(self.images, image_regions, strict=True):
            images.append(_Memory(image.ir, region, random))
            images[-1].fill_with_noise(random)
            # The compiler asks for no pixel whose value it knows to be unused. The evaluator reads
            # those too, so it is given junk there, which would show if it reached an output.
            junk = None if image.name() in run.images else _UNTOUCHED + 30
            inputs[image.ir] = Image(images[-1].array.copy(), images[-1].mins, junk)
        outputs = [
            _Memory(buffer, region, random)
            for function, region in zip(self.outputs, regions, strict=True)
            for buffer in function.output_buffers
        ]
        for _ in range(1 + self.is_memoized):  # The second time, the cache has entries.
            for memory in outputs:
                memory.array[...] = _UNTOUCHED
            self.compiled(*(m.buffer for m in images), *run.params, *(m.buffer for m in outputs))
        if overruns:
            raise Fault("stray write", f"beside the storage of {overruns.pop()} in {run}")
        groups = evaluate(Program("reference", self.outputs, list(inputs)), inputs, regions)
        wanted = [array for group in groups for array in group]
        wanted += [inputs[image.ir].array for image in self.images]
        for memory, want in zip([*outputs, *images], wanted, strict=True):
            memory.expect(want, run)
        is_local = self.query is self.compiled
        if (
            is_local
            and images
            and (self.types[0][0], regions[0]) == (self.images[0].type(), image_regions[0])
        ):
            for memory, pixels in zip(images, wanted[len(outputs) :], strict=True):
                memory.array[...] = pixels
            self._compare_in_place(run, images, outputs, wanted[0])

    def _compare_in_place(self, run, images, outputs, want):
        """With the first image as the first output, a call must be right or refused."""
        buffers = [memory.buffer for memory in (*images, images[0], *outputs[1:])]
        try:
            self.compiled(*buffers[: len(images)], *run.params, *buffers[len(images) :])
        except hl.HalideError as error:
            if "overlap" not in str(error) and "has stride" not in str(error):
                raise
        else:
            reached.add("calls in place")
            images[0].expect(want, run)


class _Memory:
    """A buffer against a guard page, perhaps padded, flipped or transposed."""

    def __init__(self, parameter, region, random):
        self.name = parameter.name
        self.mins = [low for low, _ in region]
        shape = [extent for _, extent in reversed(region)]
        movable = len(shape) - (bool(shape) and parameter.dims[0].stride is not None)
        is_odd = random.random() < 0.5
        order = [*random.permutation(movable), *range(movable, len(shape))]
        order = order if is_odd and random.random() < 0.3 else sorted(order)
        steps = [random.choice([1, 1, -1, 2]) if is_odd and i < movable else 1 for i in order]
        if len(shape) == 3 and parameter.dims[2].stride is not None:
            order, steps, is_odd = [1, 2, 0], [1, 1, 1], False  # Its channels are interleaved.
        sizes = [shape[axis] * abs(step) for axis, step in zip(order, steps, strict=True)]
        side = random.choice(["start", "end"])
        padding = int(random.integers(1, 4)) if is_odd and len(shape) > 1 else 0
        padded = [*sizes[:-1], *(size + padding for size in sizes[-1:])]
        self.whole = guarded_empty(padded, str(parameter.type), side)
        self.whole[...] = _UNTOUCHED
        array = self.whole
        if padding:
            array = array[..., padding:] if side == "end" else array[..., :-padding]
        array = array[(*(slice(None, None, step) for step in steps), ...)]
        self.array = array.transpose(np.argsort(order))
        self.buffer = hl.Buffer(self.array)
        self.buffer.set_min(self.mins)

    def fill_with_noise(self, random):
        is_small = self.array.dtype.kind == "f" or random.random() < 0.5
        low, high = (-40, 100) if is_small else (-(2**63), 2**63 - 1)
        low, high = (0, 2) if self.array.dtype == bool else (low, high)
        self.array[...] = np.asarray(random.integers(low, high, self.array.shape)).astype(
            self.array.dtype
        )

    def expect(self, want, run):
        wrong = np.argwhere(np.atleast_1d(self.array != want))
        if len(wrong):
            first = tuple(wrong[0])[: want.ndim]
            site = [int(at + low) for at, low in zip(reversed(first), self.mins, strict=True)]
            raise Fault(
                "mismatch",
                f"{self.name}{site} is {self.array[first]}, not {want[first]}. "
                f"{len(wrong)} of {want.size} values are wrong in {run}",
            )
        self.array[...] = _UNTOUCHED
        if (self.whole != self.whole.dtype.type(_UNTOUCHED)).any():
            raise Fault("stray write", f"between the rows of {self.name} in {run}")


def _has_strict_tail(schedule):
    splits = [step for step in schedule.transforms if isinstance(step, Split)]
    return any(split.tail.name not in _TAILS_FOR_ANY_SIZE for split in splits) or any(
        _has_strict_tail(branch.schedule) for branch in schedule.specializations
    )
