"""Each generator as a CUDA library in a C++ program, and through NVIDIA's assembler."""

import pytest

import halogen_build as hl
from benchmarks import driver
from benchmarks.jit import generator_class
from benchmarks.operands import Operand, outputs
from benchmarks.ptxas import assemble, find_ptxas
from halogen_build.interpret.evaluate import Image, evaluate
from halogen_build.pipeline.program import Program
from halogen_build.toolchain.installed import installed_path
from tests.gallery.cases import ON_A_LATTICE, WORKLOADS, assert_matches, make_case
from tests.gpu import device
from tests.helpers.tools import require_tool, unavailable

TARGET = hl.Target("host-cuda")
# The last is wide enough for a block that touches no edge, and its rows are aligned.
SIZES = [(1, 1), (1, 37), (37, 1), (63, 63), (272, 72)]
# These take the simulator longest, and have small tiles.
SLOW = {
    "diffuse": (80, 80),
    "nl_means": (80, 24),
    "local_laplacian": (100, 40),
    "resize": (120, 50),
}


@pytest.fixture(scope="session")
def driver_object(tmp_path_factory):
    """It knows nothing of the GPU."""
    path = tmp_path_factory.mktemp("driver") / "driver.o"
    driver.compile_driver(installed_path("_runtime", "include"), path, require_tool("g++"))
    return path


def cases(workload):
    sizes = [*SIZES[:3], SLOW[workload.name]] if workload.name in SLOW else SIZES
    for width, height in sizes:
        yield make_case(workload, range(width), range(height))
    left, top = (256, -128) if workload.generator in ON_A_LATTICE else (-37, 11)
    # The margin comes off an output that may be an eighth of this.
    width, height = (41, 29) if workload.name in SLOW else (57, 57)
    x, y = range(left, left + width), range(top, top + height)
    yield make_case(workload, x, y, padding=5, margin=3)


def evaluated(case, funcs, inputs):
    """The case, with the reference evaluator's values in place of those from NumPy."""
    given = {}
    for each in inputs:
        value = case.arguments[each.name()]
        is_buffer = isinstance(value, Operand)
        given[each.ir] = (
            Image(value.array, [d.start for d in value.shape.dims]) if is_buffer else value
        )
    operands = outputs(case.arguments).values()
    regions = [[(dim.start, len(dim)) for dim in each.shape.dims] for each in operands]
    program = Program("reference", [func.function for func in funcs], list(given))
    for expected, (values,) in zip(
        case.expected.values(), evaluate(program, given, regions), strict=True
    ):
        expected.array[...] = values
    return case


@pytest.mark.parametrize("name", WORKLOADS)
def test_matches_its_references_and_assembles_without_spills(
    name, driver_object, tmp_path, monkeypatch
):
    workload = WORKLOADS[name]
    with hl.GeneratorContext(TARGET):
        run = generator_class(workload)(generator_params=workload.param_values)._generator_run
        pipeline = run.pipeline()
    library, ptx = tmp_path / "pipeline.a", tmp_path / "pipeline.ptx"
    kinds = {
        hl.OutputFileType.static_library: str(library),
        hl.OutputFileType.device_code: str(ptx),
    }
    pipeline.compile_to(kinds, run.inputs(), driver.FUNCTION, TARGET)
    program = [driver.link(driver_object, library)]
    monkeypatch.setenv("LD_LIBRARY_PATH", device.environment().get("LD_LIBRARY_PATH", ""))
    for case in cases(workload):
        results = driver.Call(case.arguments, tmp_path).results(program)
        assert_matches(workload, case, results)
        assert_matches(workload, evaluated(case, pipeline.outputs(), run.inputs()), results)

    if not find_ptxas():
        unavailable("ptxas is not installed")
    for architecture in ("sm_75", "sm_80", "sm_90"):
        assembled = assemble(ptx.read_text(), architecture)
        assert assembled.kernels and assembled.spilled_bytes == 0, architecture
