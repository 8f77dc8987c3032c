"""A CUDA library in a C++ program: the device API, the errors of the driver, ARM and CMake."""

import subprocess
from pathlib import Path

import pytest
from PIL import Image

import halogen_build as hl
from halogen_build.toolchain.installed import installed_path
from tests.cmake.projects import Project, printer, run
from tests.cmake.test_examples import APP, assert_pictures_are_right, read_planes
from tests.gpu import device
from tests.helpers.pipelines import x, xi, y, yi
from tests.helpers.tools import require_tool


def build_caller(folder, target, compiler):
    image, (doubled, out) = hl.ImageParam(hl.Int(32), 2, "image"), hl.funcs("doubled out")
    doubled[x, y] = 2 * image[x, y]
    out[x, y] = doubled[x, y] + doubled[x + 1, y]
    for each in (doubled.compute_root(), out):
        each.gpu_tile(x, y, xi, yi, 16, 4)
    out.compile_to_static_library(str(folder / "pipeline"), [image], "pipeline", hl.Target(target))
    source, headers = Path(__file__).with_name("caller.cpp"), installed_path("_runtime", "include")
    flags = "-std=c++17", "-I", headers, "-I", folder, "-pthread", "-o", folder / "caller"
    run(require_tool(compiler), *flags, source, folder / "pipeline.a", "-ldl")
    return folder / "caller"


@pytest.fixture(scope="module")
def caller(tmp_path_factory):
    return build_caller(tmp_path_factory.mktemp("caller"), "host-cuda", "g++")


@pytest.mark.parametrize(
    "case",
    [
        *("resident", "own_context"),
        *(
            pytest.param(c, marks=device.simulated_only)
            for c in ("only_own_context", "pool", "failures")
        ),
    ],
)
def test_case(caller, case):
    assert run(caller, case, env=device.environment()) == ""


def test_the_driver_is_not_linked(caller):
    assert "cuda" not in run(require_tool("readelf"), "--dynamic", caller)


@device.simulated_only
@pytest.mark.parametrize(
    ("variables", "code", "message"),
    [
        ({"SIMULATED_GPUS": "0"}, -29, "could not find a GPU"),
        ({"HL_GPU_DEVICE": "3"}, -29, "could not open GPU 3"),
        ({"SIMULATED_GPU_BYTES": "2000"}, -16, "out of GPU memory: could not allocate"),
        ({"LD_LIBRARY_PATH": "."}, -29, "could not load NVIDIA's driver"),
    ],
)
def test_a_machine_that_cannot_run_it_gets_an_error(caller, variables, code, message, tmp_path):
    (tmp_path / "libcuda.so.1").touch()  # Hides any real one.
    options = {"env": device.environment(**variables), "cwd": tmp_path, "text": True}
    done = subprocess.run([caller, "plain"], capture_output=True, check=True, **options)
    assert int(done.stdout) == code
    assert f"pipeline: {message}" in done.stderr and done.stderr.count("\n") == 1


@device.simulated_only
def test_on_64_bit_arm(tmp_path):
    compiler, emulator = "aarch64-linux-gnu-g++", require_tool("qemu-aarch64")
    program = build_caller(tmp_path, "arm-64-linux-cuda", compiler)
    folder = device.simulator_folder(compiler, "-O0 -D_Float16=__fp16")
    options = "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_LIBRARY_PATH={folder}"
    assert run(emulator, *options, program, "plain") == "0"


def test_cmake_libraries_with_and_without_cuda_in_one_program(tmp_path):
    project = Project(
        tmp_path,
        """
        find_package(Halogen REQUIRED)
        add_halide_generator(ramp.generator SOURCES ramp.py)
        add_halide_library(on_cpu FROM ramp.generator GENERATOR ramp)
        add_halide_library(on_gpu FROM ramp.generator GENERATOR ramp PARAMS step=2 FEATURES cuda)
        add_executable(demo main.cpp)
        target_link_libraries(demo PRIVATE on_cpu on_gpu)
        """,
    )
    schedule = "\n        if self.target().has_gpu_feature(): self.output.gpu_blocks(x)"
    project.edit("ramp.py", "x * self.step", f"x * self.step{schedule}")
    project.write("main.cpp", printer("on_cpu", "on_gpu"))
    project.configure()
    project.build()
    assert run(project.find("demo"), env=device.environment()) == "3 6"


def test_the_example_with_its_cuda_option(tmp_path):
    project = Project(tmp_path, source=APP)
    without = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("PNG", "JPEG")]
    project.configure("-DUSE_CUDA=ON", *without)
    project.build()
    Image.open(APP / "cat.ppm").crop((150, 90, 183, 111)).save(photo := tmp_path / "corner.ppm")
    report = tmp_path / "instructions.txt"
    environment = device.environment(SIMULATED_GPU_REPORT=str(report))
    run(project.find("photo_filters"), photo, tmp_path / "pictures", env=environment)
    assert_pictures_are_right(tmp_path / "pictures", read_planes(photo))
    assert device.IS_REAL or int(report.read_text()) > 0
