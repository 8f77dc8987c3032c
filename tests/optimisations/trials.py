"""Shows what the compiler made of a pipeline, and runs it at awkward sizes against guard pages.

Each pipeline runs on a few targets. With HALOGEN_TEST_EVERY_TARGET=1 it runs on all of them.
"""

import os
from collections import Counter

import pytest

import halogen_build as hl
from halogen_build.ir import statements as s
from halogen_build.ir.node import storage_of
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.lower.passes import lower
from halogen_build.pipeline.program import Program
from tests.fuzz import check as checker
from tests.fuzz.emulated import EMULATED_TARGETS

BASELINE, HOST = "x86-64-linux", "host"
SSE41, AVX, AVX2, SKYLAKE = (f"{BASELINE}-{n}" for n in ("sse41", "avx", "avx2", "avx512_skylake"))
ARM_64, ARM_32, ARM_DOT = EMULATED_TARGETS
EVERY_TARGET = (BASELINE, SSE41, AVX, AVX2, SKYLAKE, HOST, ARM_64, ARM_32)

U8, U16, U32, U64 = map(hl.UInt, (8, 16, 32, 64))
I8, I16, I32, I64 = map(hl.Int, (8, 16, 32, 64))
F32, F64, BOOL = hl.Float(32), hl.Float(64), hl.Bool()

# Widths lie around each vector width, and heights around each count of jammed rows.
_SIZES = [(1, 1), (2, 9), (3, 2), (7, 3), (8, 8), (15, 5), (17, 4), (31, 7), (33, 1), (63, 2)]
_SIZES += [(64, 3), (65, 17), (129, 6), (200, 11)]
_EMULATED_SIZES = [(1, 1), (7, 3), (17, 9), (65, 6)]
_CHANNELS = 3

_images = {}


def source(type, dimensions=2):
    """An input that is given just the region that the pipeline asks for."""
    return _image("source", type, dimensions)


def picture(type, dimensions=2):
    """An input whose own shape matters. It is given about the output's size."""
    return _image("picture", type, dimensions)


def _image(stem, type, dimensions):
    name = f"{stem}{len(_images)}"
    return _images.setdefault(name, hl.ImageParam(type, dimensions, name))


def _images_of(func):
    return [_images[argument.name] for argument in func.infer_arguments()]


class Code:
    """The lowered statements of a Func."""

    def __init__(self, func, target=AVX2):
        program = Program("f", [func.function], [each.ir for each in _images_of(func)])
        self.body = lower(program, hl.Target(target)).body
        self.statements = list(s.walk(self.body))
        self.nodes = list(postorder(s.all_values(self.body)))

    def each(self, kind):
        """The statements of a class, or the values of an operation."""
        if isinstance(kind, Op):
            return [node for node in self.nodes if node.op is kind]
        return [statement for statement in self.statements if isinstance(statement, kind)]

    @property
    def arrays(self):
        """Counts the allocations by the last part of their names, without any number."""
        names = (each.storage.name.rpartition(".")[2] for each in self.each(s.Allocate))
        return Counter(name.partition("$")[0] for name in names)

    @property
    def outputs(self):
        """The places in the caller's memory that are written."""
        targets = (target for store in self.each(s.Store) for target in store.targets)
        return [each for each in targets if storage_of(each).end]


def targets(*usual):
    return EVERY_TARGET if os.environ.get("HALOGEN_TEST_EVERY_TARGET") == "1" else usual


def trials(*rows):
    """Parametrizes `func` and `target`. A row has a function that makes a Func, the arguments for
    it in a tuple if there are any, and then targets."""
    found = []
    for make, *rest in rows:
        arguments = rest.pop(0) if isinstance(rest[0], tuple) else ()
        name = "-".join([make.__name__, *(getattr(a, "__name__", str(a)) for a in arguments)])
        for target in targets(*rest):
            short = target.removeprefix(f"{BASELINE}-")
            found.append(pytest.param(make, arguments, target, id=f"{name}-{short}"))
    return pytest.mark.parametrize(("make", "arguments", "target"), found)


def runnable(target):
    """An x86 level that this processor lacks is replaced by its own."""
    host, wanted = hl.get_host_target(), hl.Target(target)
    is_native = host.platform == wanted.platform and host.features_all_of(wanted.features)
    return target if is_native or target in EMULATED_TARGETS else HOST


def agrees(func, target, sizes=None, mins=((0, 0), (-3, 2), (5, -1))):
    """With the reference evaluator, in buffers that are cropped, padded, flipped and transposed."""
    sizes = sizes or (_EMULATED_SIZES if target in EMULATED_TARGETS else _SIZES)
    images, runs = _images_of(func), []
    for seed, (width, height) in enumerate(sizes):
        region = list(zip((*mins[seed % len(mins)], 0), (width, height, _CHANNELS), strict=True))
        shape = [(0, max(width - seed % 4, 1)), (0, height + seed % 2), (0, _CHANNELS)]
        shapes = {i.name(): shape[: i.dimensions()] for i in images if "picture" in i.name()}
        runs.append(checker.Run([region[: func.dimensions()]], shapes, (0, 0), seed))
    params = [hl.Param(I32), hl.Param(I32)]  # The checker passes two.
    outcomes = checker.check(lambda is_scheduled: ([func], images, params), runnable(target), runs)
    assert outcomes == {"compared": len(runs)}


def asked_for(func, sizes, target):
    """By name, the region that a bounds query gives each buffer."""
    images = _images_of(func)
    buffers = [hl.Buffer.make_bounds_query(e.type(), [1] * e.dimensions()) for e in images]
    buffers.append(hl.Buffer.make_bounds_query(func.type(), sizes))
    func.compile_to_callable(images, hl.Target(runnable(target)))(*buffers)
    regions = ([(span.min, span.extent) for span in buffer.spans] for buffer in buffers)
    return dict(zip((each.name() for each in (*images, func)), regions, strict=True))
