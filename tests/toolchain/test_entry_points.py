"""Headers, C++ names, metadata and the other ways in which a program meets a library."""

import os

import pytest

import halogen_build as hl
from benchmarks.compilers import Compiler
from halogen_build.codegen.entry_names import entry_points
from halogen_build.frontend.generator_file import build_program, load_generators
from halogen_build.toolchain.installed import installed_path
from tests.cmake import projects
from tests.helpers.tools import require_tool, unavailable
from tests.toolchain.harness import (
    CLANG,
    NATIVE,
    PLATFORMS,
    RAMP,
    SAMPLES,
    STRICT,
    halogen,
    ramp_value,
    refusal,
    run,
    write,
    zig_folder,
)

OUR_HEADERS = installed_path("_runtime", "include")

SCALE = """\
import halogen_build as hl

class Scale(hl.Generator, name="scale"):
    image = hl.Input(hl.UInt(8), 2, estimate=(640, 480))
    gain = hl.Input(hl.Float(32), estimate=1.5)
    offset = hl.Input(hl.Int(16))
    output = hl.Output([hl.Float(32), hl.Int(32)], 2, estimate=(64, 48))

    def generate(self):
        x, y = hl.vars("x y")
        self.output[x, y] = (self.image[x, y] * self.gain, x + self.offset)
        self.offset.set_range(-5, 9)
        self.image.dim(1).set_min(0).set_stride(self.image.dim(0).extent())
        self.image.set_host_alignment(32)
"""

PORTABLE_RAMP = projects.RAMP + "        self.output.parallel(x)\n\nhl.main()\n"

CALL_SCALE = """
#include <cstdio>
#include "scale.h"
#include "HalideBuffer.h"
using Halide::Runtime::Buffer;

int main() {
    Buffer<uint8_t, 2> image(5, 4);
    Buffer<float, 2> scaled(5, 4);
    Buffer<int32_t, 2> moved(5, 4);
    image.fill(3);
    if (scale(image, 2.5f, -4, scaled, moved)) return 1;
    std::printf("%g %d\\n", scaled(4, 3), moved(1, 0));

    float gain = 2;
    int16_t offset = 7;
    void *args[] = {image.raw_buffer(), &gain, &offset, scaled.raw_buffer(), moved.raw_buffer()};
    if (scale_argv(args)) return 1;
    std::printf("%g %d\\n", scaled(4, 3), moved(1, 0));

    const halide_filter_metadata_t *metadata = scale_metadata();
    const halide_filter_argument_t *a = metadata->arguments;
    std::printf("%d %s %s\\n", metadata->version, metadata->name, metadata->target);
    for (int i = 0; i < metadata->num_arguments; i++) {
        std::printf("%s %d %d %d %d\\n", a[i].name, a[i].kind, a[i].dimensions, int(a[i].type.code),
                    a[i].type.bits);
    }
    std::printf("%d %g %d %d %d %d\\n", int(*a[0].buffer_estimates[3]), a[1].scalar_estimate->u.f32,
                a[1].scalar_min == nullptr, a[2].scalar_min->u.i16, a[2].scalar_max->u.i16,
                int(*a[4].buffer_estimates[1]));
}
"""


def halide_headers():
    try:
        import halide
    except ImportError:
        unavailable("halide is not installed")
    return os.path.join(halide.install_dir(), "include")


@pytest.mark.parametrize(
    ("target", "headers"),
    [("x86-64-linux", "ours"), ("x86-64-linux", "halide's"), ("arm-32-linux", "ours")],
)
def test_calls_and_metadata(target, headers, tmp_path):
    halogen("build", write(tmp_path / "scale.py", SCALE), "-t", target, "-o", tmp_path)
    folder = tmp_path / target
    search = ["-I", folder]
    if headers == "halide's":
        search = ["-isystem", halide_headers(), "-idirafter", folder]
    arguments = "-std=c++17", *search, write(tmp_path / "main.cpp", CALL_SCALE), folder / "scale.a"
    program = PLATFORMS[target].link(tmp_path / "app", *arguments, language="g++")
    assert PLATFORMS[target].run(program).stdout.splitlines() == [
        *("7.5 -3", "6 8", f"1 scale {target}"),
        *("image 1 2 1 8", "gain 0 0 2 32", "offset 0 0 0 16"),
        *("output.0 2 2 2 32", "output.1 2 2 0 32"),
        "480 1.5 1 -5 9 64",
    ]


def test_the_header_documents_each_argument_and_its_constraints(tmp_path):
    halogen("generate", write(tmp_path / "scale.py", SCALE), "-eh", "-o", tmp_path, "target=host")
    text = (tmp_path / "scale.h").read_text()
    for expected in (
        "@param[in] image_buffer image: uint8, 2 dimensions.",
        "Dimension 0 must have stride 1.",
        "Dimension 1 must have min 0, stride image.dim(0).extent().",
        "multiple of 32",
        "offset: int16, at least -5, at most 9.",
        "@param[out] output_1_buffer output.1: int32",
    ):
        assert expected in text


@pytest.mark.parametrize("target", ["host", "host-no_runtime-user_context"])
def test_the_header_is_valid_c_and_cpp_whatever_the_arguments_are_named(target, tmp_path):
    names = ["class", "errno", "a.b", "a_b", "*/ #error", "/*", "größe\n", "1", "??/", 'a"\\']
    params = [hl.Param(hl.Int(32), name) for name in names]
    f = hl.Func("f")
    f[hl.Var("x")] = sum(params[1:], params[0])
    kinds = hl.OutputFileType
    paths = {kinds.c_header: tmp_path / "f.h", kinds.function_info_header: tmp_path / "info.h"}
    f.compile_to({**paths, kinds.object: tmp_path / "f.o"}, params, "f", hl.Target(target))
    check = require_tool("gcc"), *STRICT, "-fsyntax-only"
    for language, standard in (("c", "c99"), ("c", "c2x"), ("c++", "c++11"), ("c++", "c++20")):
        run(*check, "-x", language, f"-std={standard}", tmp_path / "f.h")
    run(*check, "-xc++", "-std=c++17", "-I", OUR_HEADERS, tmp_path / "info.h")


@pytest.mark.parametrize("language", ["c", "c++"])
def test_ignoring_the_result_is_a_warning(language, tmp_path):
    halogen("generate", write(tmp_path / "ramp.py", RAMP), "-eh", "-o", tmp_path, "target=host")
    source = write(tmp_path / "main.c", '#include "ramp.h"\nvoid f(void) { ramp(0); }\n')
    compiled = run(require_tool("gcc"), "-c", "-x", language, source, "-o", tmp_path / "main.o")
    assert "unused-result" in compiled.stderr


TRIPLES = {
    "x86-64-linux": ["x86_64-linux-gnu"],
    "arm-32-linux": ["arm-linux-gnueabihf"],
    "arm-64-android": ["aarch64-linux-android"],
    "arm-64-osx": ["aarch64-apple-macos"],
    "x86-64-windows": ["x86_64-windows-gnu", "x86_64-windows-msvc"],
}


@pytest.mark.parametrize("platform", TRIPLES)
def test_cpp_names_are_the_ones_that_clang_gives(platform, tmp_path):
    headers = zig_folder() / "include"
    generators = load_generators(SAMPLES / "pipelines.py")
    deep = "::".join(f"n{depth % 11}" for depth in range(13))
    cases = [("scalars", "a::b::f"), ("scalars", "g"), ("smooth", "h::h"), ("smooth", f"{deep}::k")]
    source, entries = "#include <stdint.h>\nstruct halide_buffer_t;\n", []
    source += "struct halide_filter_metadata_t;\n"
    target = hl.Target(f"{platform}-c_plus_plus_name_mangling-user_context")
    for generator, name in cases:
        for entry in entry_points(build_program(generators[generator], target, {}, name), target):
            arguments = ", ".join(type.c for type in entry.arguments)
            source += "".join(f"namespace {namespace} {{" for namespace in entry.namespaces)
            source += f"{entry.result.c} {entry.name}({arguments}) {{ return 0; }}"
            source += "}" * len(entry.namespaces) + "\n"
            entries.append(entry)
    write(tmp_path / "names.cpp", source)
    for position, triple in enumerate(TRIPLES[platform]):
        clang = *CLANG, "-target", triple, "-ffreestanding"
        options = "-isystem", headers, "-S", "-emit-llvm", "-o", "-"
        text = run(*clang, *options, tmp_path / "names.cpp").stdout.replace('"', "")
        for entry in entries:
            assert f"@{entry.symbols[position]}(" in text


CALL_IN_NAMESPACE = """
#include <cstdio>
#include "ramp.function_info.h"
#include "ramp.h"

constexpr auto info = outer::inner::ramp_argument_info();
static_assert(info.size() == 2 && info[1].name == "output" && info[1].dimensions == 1, "");
static_assert(info[1].kind == HalideFunctionInfo::OutputBuffer && info[1].type.bits == 32, "");

extern "C" void halide_register_argv_and_metadata(int (*call)(void **),
                                                  const halide_filter_metadata_t *metadata,
                                                  const char *const *) {
    std::printf("%s %d\\n", metadata->name, call == outer::inner::ramp_argv);
}

int main() {
    halide_set_error_handler([](void *context, const char *) { std::puts((char *)context); });
    std::printf("%d\\n", outer::inner::ramp("my context", nullptr));
}
"""


@pytest.mark.parametrize("platform", ["x86-64-linux", "x86-64-windows"])
def test_namespace_user_context_registration_and_function_info(platform, tmp_path, request):
    target = f"target={platform}-avx2-user_context,{platform}-user_context"
    kinds = "static_library,h,registration,function_info_header"
    source = write(tmp_path / "ramp.py", RAMP)
    halogen("generate", source, "-f", "outer::inner::ramp", "-e", kinds, "-o", tmp_path, target)
    is_windows = "windows" in platform
    library = tmp_path / ("ramp.lib" if is_windows else "ramp.a")
    sources = write(tmp_path / "main.cpp", CALL_IN_NAMESPACE), tmp_path / "ramp.registration.cpp"
    arguments = "-std=c++17", "-I", OUR_HEADERS, *sources, library
    program = PLATFORMS[platform].link(tmp_path / "app.exe", *arguments, language="g++")
    done = PLATFORMS[platform].run(program, env=is_windows and request.getfixturevalue("wine"))
    assert done.stdout.splitlines() == ["ramp 1", "my context", "-12"]


def test_no_runtime_links_with_the_stand_alone_runtime(tmp_path):
    source = write(tmp_path / "ramp.py", RAMP)
    halogen("generate", source, "-o", tmp_path, "target=host-no_runtime", "step=2")
    halogen("generate", "-r", "runtime", "-e", "static_library,o", "-o", tmp_path, "target=host")
    assert " halide_malloc" not in run(require_tool("nm"), tmp_path / "ramp.a").stdout
    arguments = "-include", f"{OUR_HEADERS}/HalideRuntime.h", tmp_path / "ramp.a"
    for runtime in ("runtime.a", "runtime.o"):
        assert ramp_value(tmp_path, *arguments, tmp_path / runtime) == 6


def test_a_program_may_also_link_a_library_made_by_halide(tmp_path):
    headers = halide_headers()
    source = write(tmp_path / "ramp.py", PORTABLE_RAMP)
    for compiler, step in zip(Compiler, (2, 3), strict=True):
        options = "-g", "ramp", "-f", compiler.value, "-o", tmp_path, "target=host", f"step={step}"
        run(*compiler.python(source), *options)
    names = [compiler.value for compiler in Compiler]
    main = write(tmp_path / "main.cpp", projects.printer(*names))
    run(require_tool("g++"), "-c", "-isystem", headers, main, "-o", tmp_path / "main.o")
    for order in (names, names[::-1]):
        inputs = tmp_path / "main.o", *(tmp_path / f"{name}.a" for name in order)
        assert NATIVE.run(NATIVE.link(tmp_path / "app", *inputs, language="g++")).stdout == "6 9 "


def test_assembly_and_llvm_outputs_are_the_same_program(tmp_path):
    from llvmlite import binding

    kinds = "assembly,llvm_assembly,bitcode,h,stmt,html,conceptual_stmt,device_code"
    source = write(tmp_path / "ramp.py", RAMP)
    halogen(
        "generate",
        source,
        "-rruntime",
        "-gramp",
        f"-eo,{kinds}",
        "-o",
        tmp_path,
        "target=host",
        "step=77",
    )
    assert ramp_value(tmp_path, tmp_path / "ramp.s", tmp_path / "runtime.o") == 231
    text = binding.parse_assembly((tmp_path / "ramp.ll").read_text())
    bitcode = binding.parse_bitcode((tmp_path / "ramp.bc").read_bytes())
    assert str(text.get_function("ramp.body")) == str(bitcode.get_function("ramp.body"))
    for suffix in (".stmt", ".stmt.html", ".conceptual.stmt"):
        assert "77" in (tmp_path / f"ramp{suffix}").read_text()
    assert "no device" in (tmp_path / "ramp.device_code").read_text()


@pytest.mark.parametrize("name", ["my-ramp", "2x", "float", "a::", "größe"])
def test_a_function_needs_a_name_that_c_can_spell(name, tmp_path):
    source = write(tmp_path / "ramp.py", RAMP)
    message = refusal("generate", source, "-f", name, "-o", tmp_path, "target=host")
    assert f'"{name}" cannot be the name of a C function' in message


def test_the_stack_is_probed_page_by_page(tmp_path):
    """A frame larger than the guard page must fault on it, not write to what lies beyond."""
    halogen(
        "generate",
        SAMPLES / "pipelines.py",
        "-gsmooth",
        "-eassembly",
        "-o",
        tmp_path,
        "target=x86-64-linux",
    )
    assert "subq\t$4096, %rsp" in (tmp_path / "smooth.s").read_text()
