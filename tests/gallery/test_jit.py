"""Each generator, through the JIT with default floats."""

import pytest

import halogen_build as hl
from benchmarks.jit import as_buffers, generator_class
from benchmarks.operands import outputs
from benchmarks.workloads import GENERATORS
from halogen_build.frontend.generator_file import load_generators
from tests.gallery.cases import WORKLOADS, assert_matches, cases


@pytest.mark.parametrize("name", WORKLOADS)
def test_matches_its_reference(name):
    workload = WORKLOADS[name]
    with hl.GeneratorContext(hl.get_jit_target_from_environment()):
        generator = generator_class(workload)(generator_params=workload.param_values)
        function = generator.compile_to_callable()
    for case in cases(workload):
        function(*as_buffers(case.arguments).values())
        results = {name: output.storage for name, output in outputs(case.arguments).items()}
        assert_matches(workload, case, results)


def test_every_generator_has_a_workload():
    defined = {name for file in GENERATORS.glob("*.py") for name in load_generators(file)}
    assert defined == {workload.generator for workload in WORKLOADS.values()}
