"""The two ways to get a Func's values: the reference evaluator and the compiler."""

import numpy as np

import halogen_build as hl
from halogen_build.interpret.evaluate import evaluate
from halogen_build.pipeline.program import Program


def evaluated(func, sizes, mins=None, target=None):
    """An array for each element of the Func's tuple."""
    region = list(zip(mins or [0] * len(sizes), sizes, strict=True))
    return evaluate(Program("test", [func.function], []), {}, [region], target)[0]


def compiled(func, sizes, mins=None, target=None):
    buffers = [hl.Buffer(type, list(sizes)) for type in func.types()]
    for buffer in buffers:
        buffer.set_min(list(mins or [0] * len(sizes)))
    func.realize(buffers, target or hl.get_jit_target_from_environment())
    return [np.asarray(buffer) for buffer in buffers]
