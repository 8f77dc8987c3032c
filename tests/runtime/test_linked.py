"""Compiled pipelines in programs that fuzz their arguments, starve them and call them at once.

HALOGEN_FUZZ_SEED and HALOGEN_FUZZ_CALLS choose other or more calls.
"""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import halogen_build as hl
from benchmarks.jit import generator_class
from benchmarks.operands import Operand, Shape
from benchmarks.workloads import UNTUNED
from tests.gallery.cases import WORKLOADS
from tests.gpu import device
from tests.runtime.build import (
    CASE_FLAGS,
    HERE,
    HOST,
    PROGRAMS,
    RUNTIME,
    SANITIZERS,
    build,
    run,
    shipped_runtime,
)
from tests.runtime.pipelines import PIPELINES, TALL, WIDE

SOURCES = HERE / "linked"
FLAGS = [*CASE_FLAGS, "-fPIC", f"-I{SOURCES}", f"-I{HERE / 'cases'}"]
WRAPPED = [f"-Wl,--wrap={name}" for name in ("malloc", "free", "mmap", "munmap", "pthread_create")]
TARGET = hl.Target("host-no_runtime")
# The C and C++ sources count on these being first in the table.
ALLOCATING = list(PIPELINES)[:6]

# One of each kind. The work of the first ones grows with their inputs.
SCANNING = ["compact", "convolve", "equalize", "histogram", "matmul", "recursive_blur"]
GALLERY = [
    *SCANNING,
    *("bilateral_grid", "blur_sliding", "conv_layer", "develop_raw", "local_laplacian", "median"),
    *("resize", "rgb_to_ycbcr", "rotate", "warp", "window_compare_specialize", "yuv_to_rgb"),
]


@dataclass
class Compiled:
    name: str
    objects: list[Path]
    shapes: dict
    scans: bool

    def table_row(self):
        functions = [f"{path.stem}_argv" for path in (self.objects[0], self.objects[-1])]
        samples = ", ".join(map(sample_text, self.shapes.values()))
        fields = f'"{self.name}"', *functions, f"{self.name}_metadata", str(int(self.scans))
        return f"{{{', '.join(fields)}, {{{samples}}}}},\n"


def sample_text(shape):
    if not isinstance(shape, Shape):
        return f"{{{shape}}}"
    pairs = zip(shape.dims, Operand(shape, np.random.default_rng(0)).strides, strict=True)
    dims = ", ".join(f"{{{dim.start}, {len(dim)}, {stride}}}" for dim, stride in pairs)
    return f"{{0, {{{dims}}}}}" if dims else "{0}"


def write_object(pipeline, arguments, path, target):
    files = {hl.OutputFileType.object: path, hl.OutputFileType.c_header: path.with_suffix(".h")}
    pipeline.compile_to(
        {kind: str(each) for kind, each in files.items()}, arguments, path.stem, target
    )
    return path


def compile_own(name, folder):
    """With its schedule, and with none and no freedom, which leaves plain scalar loops."""
    described = PIPELINES[name]
    image = hl.ImageParam(hl.Int(32), len(described.shapes["image"].dims), "image")
    scalar = hl.Float(32) if isinstance(described.shapes["n"], float) else hl.Int(32)
    arguments = [image, hl.Param(scalar, "n"), hl.Param(scalar, "m")]
    if name in ("rescaled", "wrapped", "memoized", "volume"):
        image.dim(0).set_stride(hl.Expr())
    steps = described.define(*arguments)
    outputs = next(steps)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HALOGEN_LITERAL", "1")
        plain = write_object(hl.Pipeline(outputs), arguments, folder / f"plain_{name}.o", TARGET)
    next(steps, None)
    target = TARGET.with_feature(hl.TargetFeature.CUDA) if name == "on_gpu" else TARGET
    scheduled = write_object(hl.Pipeline(outputs), arguments, folder / f"{name}.o", target)
    return Compiled(name, [scheduled, plain], described.shapes, described.scans)


def compile_from_gallery(name, folder):
    workload = (WORKLOADS | {each.name: each for each in UNTUNED})[name]
    with hl.GeneratorContext(TARGET):
        generator = generator_class(workload)(generator_params=workload.param_values)
        built = generator._generator_run
        path = write_object(built.pipeline(), built.inputs(), folder / f"{name}.o", TARGET)
    return Compiled(name, [path], workload.shapes(WIDE, TALL), name in SCANNING)


class Programs:
    """Builds each part once. A variant is a sanitizer, or "shipped" for none."""

    def __init__(self, folder):
        self.folder = folder
        self.compile, self.table, self.link = map(cache, (self.compile, self.table, self.link))

    def compile(self, source, variant):
        compiler = "g++" if source.suffix == ".cpp" else "gcc"
        # The rest is the test's own code, and sanitizers and optimisation take long to compile.
        level = ["-O0"] if compiler == "g++" or source.is_relative_to(RUNTIME) else []
        output = self.folder / f"{source.stem}-{variant}.o"
        return build(compiler, output, *FLAGS, *level, *SANITIZERS.get(variant, []), "-c", source)

    def table(self, group):
        make, names = (
            (compile_own, PIPELINES) if group == "own" else (compile_from_gallery, GALLERY)
        )
        compiled = [make(name, self.folder) for name in names]
        objects = [path for each in compiled for path in each.objects]
        includes = "".join(f'#include "{path.stem}.h"\n' for path in objects)
        rows = "".join(each.table_row() for each in compiled)
        source = self.folder / f"{group}.c"
        table = f"const struct pipeline pipelines[] = {{\n{rows}{{0}}}};\n"
        source.write_text(f'#include "pipelines.h"\n{includes}{table}')
        return [self.compile(source, "shipped"), *objects]

    def link(self, main, variant, runtime=None, group="own", is_plugin=False):
        """`runtime` is the variant of that, if it differs."""
        runtime, is_cpp = runtime or variant, main.endswith(".cpp")
        parts = [*self.table(group), self.compile(SOURCES / "shift_rows.c", variant)]
        if runtime == "shipped":
            parts.append(shipped_runtime(f"{HOST}-cuda"))
        else:
            parts.append(self.compile(RUNTIME / "src/cuda.c", runtime))
        own = [] if is_cpp else [SOURCES / "calls.c", HERE / "cases/harness.c"]
        parts += [
            self.compile(each, variant if is_cpp else "shipped") for each in (SOURCES / main, *own)
        ]
        options = [*SANITIZERS.get(variant, []), *["-shared"] * is_plugin, "-ldl"]
        options += WRAPPED if main == "allocations.c" else []
        output = self.folder / f"{Path(main).stem}-{variant}-{runtime}-{group}{'.so' * is_plugin}"
        return build("g++", output, *parts, *options)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("linked"))


def run_program(*command, **variables):
    return run(*command, env=device.environment(TSAN_OPTIONS="atexit_sleep_ms=0", **variables))


@pytest.mark.parametrize("name", [*PIPELINES, *GALLERY])
def test_spoilt_arguments_give_the_right_result_or_one_message(programs, name):
    program = programs.link(
        "descriptors.c", "address", group="own" if name in PIPELINES else "gallery"
    )
    calls = int(os.environ.get("HALOGEN_FUZZ_CALLS", 1000)) // (10 if name == "on_gpu" else 1)
    seed = os.environ.get("HALOGEN_FUZZ_SEED", "1")
    case = "spoilt_arguments_give_the_right_result_or_one_message"
    print(run_program(program, case, PIPELINE=name, SEED=seed, CALLS=str(calls)))


@pytest.mark.parametrize(
    ("case", "name"),
    [
        *(("each_request_for_memory_or_a_thread_may_fail", name) for name in ALLOCATING),
        ("each_request_for_a_large_block_may_fail", "nested"),
        pytest.param("each_request_for_gpu_memory_may_fail", "on_gpu", marks=device.simulated_only),
        ("a_long_message_is_cut_short_without_memory", ""),
        ("a_trace_packet_is_never_cut_short", ""),
    ],
)
def test_running_out_leaks_nothing(programs, case, name):
    run_program(programs.link("allocations.c", "address"), case, PIPELINE=name)


def test_memory_stays_flat_over_a_million_calls(programs):
    print(
        run_program(
            programs.link("allocations.c", "shipped"), "memory_stays_flat_over_a_million_calls"
        )
    )


# An application that is built with a sanitizer links the runtime as it is shipped.
BUILDS = [("address", "address"), ("thread", "thread"), ("thread", "shipped")]


@pytest.mark.parametrize("case", ["sixteen_callers", "fork", "exit"])
@pytest.mark.parametrize(("variant", "runtime"), BUILDS)
def test_threads(programs, variant, runtime, case):
    run_program(programs.link("callers.cpp", variant, runtime), case)


def test_a_fork_beside_running_pipelines(programs):
    """AddressSanitizer's own allocator may be left locked by such a fork."""
    run_program(programs.link("callers.cpp", "thread", "shipped"), "fork_beside_callers")


@pytest.mark.parametrize(("variant", "runtime"), BUILDS)
def test_unloading_a_shared_library(programs, variant, runtime):
    plugin = programs.link("callers.cpp", variant, runtime, is_plugin=True)
    source, host = PROGRAMS / "plugin_host.c", programs.folder / "host"
    run_program(build("g++", host, *SANITIZERS[variant], "-xc", source, "-ldl"), plugin)
