"""Prints the seconds of a first realize, a repeated one and a repeated call of a Callable."""

import sys
import time
import timeit
from collections.abc import Callable

import halogen_build as hl
from benchmarks.jit import as_buffers, generator_class
from benchmarks.operands import outputs, random_arguments
from benchmarks.workloads import PORTABLE


def repeated(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=20, repeat=20)) / 20


def main(name: str) -> None:
    workload = PORTABLE[name]
    arguments = random_arguments(workload.shapes(range(128), range(128)))
    values = as_buffers(arguments)
    results = [values[name] for name in outputs(arguments)]
    inputs = list(values.values())[: -len(results)]
    generator, params = generator_class(workload), workload.param_values

    with hl.GeneratorContext(hl.get_jit_target_from_environment()):
        start = time.perf_counter()
        funcs = generator.call(*inputs, generator_params=params)
        pipeline = hl.Pipeline(list(funcs) if isinstance(funcs, tuple) else funcs)
        pipeline.realize(results)
        first = time.perf_counter() - start
        function = generator(generator_params=params).compile_to_callable()
    again = repeated(lambda: pipeline.realize(results))
    print(first, again, repeated(lambda: function(*inputs, *results)))


if __name__ == "__main__":
    main(sys.argv[1])
