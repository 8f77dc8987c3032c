"""Whatever name a user picks is escaped or refused, in everything that it is written into."""

import os
import re
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import halogen_build as hl
from benchmarks.ptxas import find_ptxas
from halogen_build.toolchain.c_names import require_c_name
from halogen_build.toolchain.installed import installed_path
from tests.cmake.projects import Project
from tests.helpers.tools import python_headers, require_tool, unavailable
from tests.mistakes.user import BLUR, halogen, refusal
from tests.toolchain.harness import CLANG, NATIVE, RAMP, STRICT, run, write

Kind = hl.OutputFileType
HOST = hl.get_host_target()
NAMES = [
    *("class", "NULL", "lambda", "__debug__", "hl", "1", "a b", "a.b", "a_b", "größe", "画像 🙂"),
    *('a"b', "a'b", '"""', "*/ #error", "/*", "//", "a\\", "\\22", "??/", "%s%n", "{0}"),
    *("a\nb", "a\r\n#error", "\u2028", "\x1b[0m", "<script>", "a;b", "${X}$(y)$0", "@a", "]====]"),
]


def awkward_pipeline():
    """Each name is that of a Param, a Func, a Var and an RDom. Joined, they name the rest."""
    every = "".join(NAMES)
    image = hl.ImageParam(hl.Int(32), 2, every).set_estimates([(0, 512), (0, 512)])
    params, funcs, last, y = [], [], image, hl.Var("y")
    for name in NAMES:
        param, func, x = hl.Param(hl.Int(32), name), hl.Func(name), hl.Var(name)
        param.set_range(0, 9)
        param.set_estimate(1)
        func[x, y] = last[x, y] + param
        params, funcs, last = [*params, param], [*funcs, func], func
    output, r, x = hl.Func(every + "!"), hl.RDom([(0, 2)], every), hl.Var(every)
    output[x, y] = last[x, y]
    output[x, y] += r + 1
    return output.set_estimates([(0, 512), (0, 512)]), funcs, [image, *params]


def expected_sum():
    return len(NAMES) + 3


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The folder of a library in every form. Its function has the name of one in math.h."""
    folder = tmp_path_factory.mktemp("awkward")
    output, funcs, inputs = awkward_pipeline()
    for func in funcs:
        func.compute_root().parallel(func.args()[0])
    kinds = (
        *(Kind.c_header, Kind.static_library, Kind.assembly, Kind.llvm_assembly, Kind.stmt),
        *(Kind.registration, Kind.function_info_header, Kind.python_extension),
    )
    output.compile_to({kind: folder / f"gamma{kind.value}" for kind in kinds}, inputs, "gamma")
    hl.compile_standalone_runtime(folder / "runtime.o", HOST)
    return folder


CALLER = """\
#include <stdio.h>
#include "gamma.function_info.h"
#include "gamma.h"

extern "C" void halide_register_argv_and_metadata(
    int (*run)(void **), const halide_filter_metadata_t *metadata, const char *const *) {
    int in = 0, out = 0, one = 1, count = metadata->num_arguments;
    halide_dimension_t dims[] = {{0, 1, 1}, {0, 1, 1}};
    halide_buffer_t image = {0, 0, (uint8_t *)&in, 0, halide_type_of<int>(), 2, dims, 0};
    halide_buffer_t output = image;
    output.host = (uint8_t *)&out;
    void *arguments[99] = {&image};
    for (int i = 1; i < count; i++) arguments[i] = i < count - 1 ? (void *)&one : &output;
    int status = run(arguments);
    for (int i = 0; i < count; i++) {
        if (gamma_argument_info()[i].name != metadata->arguments[i].name) status = 1;
        for (const char *c = metadata->arguments[i].name; *c; c++) printf("%02x", *c & 255);
        printf(" ");
    }
    printf("%d %d", status, out);
}

int main() {}
"""


def test_headers_registration_assembly_and_llvm_text_compile_and_keep_each_name(library):
    caller = write(library / "caller.cpp", CALLER)
    flags = (
        "-std=c++17",
        "-Wno-builtin-declaration-mismatch",
        "-I",
        installed_path("_runtime/include"),
    )
    sources = caller, library / "gamma.registration.cpp"
    run(require_tool("g++"), *STRICT, *flags, "-c", *sources, cwd=library)
    run(*CLANG, "-c", "gamma.s", "-o", "assembled.o", cwd=library)
    objects = [library / name for name in ("caller.o", "gamma.registration.o")]
    for code in ([library / "gamma.a"], [library / "assembled.o", library / "runtime.o"]):
        program = NATIVE.link(library / "caller", *objects, *code, language="g++")
        *names, status, value = NATIVE.run(program).stdout.split()
        assert [bytes.fromhex(name).decode() for name in names][1:-1] == NAMES
        assert (int(status), int(value)) == (0, expected_sum())

    from llvmlite import binding

    binding.parse_assembly((library / "gamma.ll").read_text()).verify()


def test_the_python_extension_takes_each_name_as_a_keyword(library):
    module = library / f"gamma{sysconfig.get_config_var('EXT_SUFFIX')}"
    inputs = "-std=c++17", "-I", python_headers(), library / "gamma.py.cpp", library / "gamma.a"
    run(require_tool("g++"), "-shared", "-fPIC", *inputs, "-o", module)
    script = f"""
import gamma, numpy
names, image, out = {NAMES!a}, numpy.zeros((1, 1), "i4"), numpy.zeros((1, 1), "i4")
every = "".join(names)
gamma.gamma(image, **dict.fromkeys(names, 1), **{{every + "!": out}})
print(out[0, 0])
"""
    assert int(run(sys.executable, "-c", script, cwd=library).stdout) == expected_sum()


def test_a_message_at_run_time_has_the_name_as_it_was_typed():
    param = hl.Param(hl.Int(32), name := "%s%n {0} é\\", 10)
    param.set_max_value(9)
    with pytest.raises(hl.HalideError, match=re.escape(f"{name} is 10, but must be at most 9.")):
        hl.evaluate(param)


def test_ptxas_accepts_the_kernels(tmp_path):
    if not find_ptxas():
        unavailable("ptxas is not installed")
    output, funcs, inputs = awkward_pipeline()
    x = output.args()[0]
    output.gpu_tile(x, hl.Var("*/"), hl.Var('"\n'), 32)
    funcs[-1].compute_at(output, hl.Var("*/")).gpu_threads(funcs[-1].args()[0])
    target = hl.Target("x86-64-linux-cuda")
    output.compile_to({Kind.device_code: tmp_path / "f.ptx"}, inputs, "f", target)
    assert ".entry" in (tmp_path / "f.ptx").read_text()
    run(find_ptxas(), "-arch=sm_75", tmp_path / "f.ptx", "-o", tmp_path / "f.cubin")


@pytest.mark.parametrize("target", ["host", "x86-64-linux-cuda"])
def test_a_saved_schedule_is_python_that_finds_each_func(target, tmp_path):
    """Each name is in turn that of a Func and of a Var that the schedule must mention."""

    def pipeline():
        funcs = [hl.Func(name) for name in NAMES]
        for func in funcs:
            x = hl.Var(func.name())
            func[x] = x + 1
            func.set_estimate(x, 0, 100_000)
        return hl.Pipeline(funcs)

    def source(**options):
        params = hl.AutoschedulerParams("Halogen", options)
        return pipeline().apply_autoscheduler(hl.Target(target), params).schedule_source

    (tmp_path / "saved.py").write_text(written := source())
    assert written.count("= funcs[") == len(NAMES) and written.isascii()
    assert source(schedule=tmp_path / "saved.py") == written


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        *((name, "C cannot spell it") for name in NAMES[5:] if name != "a_b"),
        *((name, "reserved in C or C++") for name in ("class", "a::new::f", "main", "restrict")),
        *((name, "belongs to the compiler") for name in ("NULL", "linux::f", "_Bool", "__func__")),
        *((name, "a type or a namespace") for name in ("int32_t", "size_t::f", "std")),
        *((name, "the C library has") for name in ("malloc", "exp", "sqrtf", "select::f")),
        *(
            (name, "belongs to the runtime")
            for name in ("halide_error", "halide_buffer_t", "halogen_check_buffers", "halogen_slot")
        ),
    ],
)
def test_a_function_name_that_cannot_work_is_refused(name, reason):
    with pytest.raises(hl.HalideError, match=re.escape(reason)):
        hl.lambda_func(0).compile_to_header("f.h", [], name)


def test_the_usable_neighbours_of_those_names_compile_together(project):
    names = ["halide_blur", "filters::select", "filters::halide_error", "Halide::blur", "lambda"]
    for number, name in enumerate(names):
        hl.lambda_func(0).compile_to_header(f"f{number}.h", [], name)
    hl.lambda_func(0).compile_to_header(
        "exp.h", [], "exp", hl.Target("host-c_plus_plus_name_mangling")
    )
    includes = "".join(f'#include "{header}"\n' for header in sorted(project.glob("*.h")))
    source = write(project / "all.cpp", f"#include <math.h>\n#include <stdlib.h>\n{includes}")
    run(require_tool("g++"), *STRICT, "-fsyntax-only", source)


def test_no_function_can_replace_one_that_the_runtime_calls():
    objects = sorted(Path(installed_path("_runtime")).glob("x86-64-linux*.o"))
    listing = run(require_tool("nm"), "-u", *(o for o in objects if "python" not in o.name)).stdout
    called = set(re.findall(r" U (\w+)", listing))
    assert "malloc" in called
    for name in sorted(called):
        with pytest.raises(hl.HalideError, match=name):
            require_c_name(name, HOST)


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("../blur", "cannot name a generator"),
        ("a\\nb", "cannot name a generator"),
        ("exp", "as in filters::exp"),
        ("features", "would hide the system's"),
        ("HalideBuffer", "would hide the runtime's"),
    ],
)
def test_a_generator_name_that_cannot_work_is_refused_at_its_line(name, phrase, project):
    (project / "blur.py").write_text(BLUR.replace('"blur"', f'"{name}"'))
    message = refusal("build", "-q", "blur.py")
    assert message.startswith("error: blur.py:5: ") and phrase in message


def test_fields_may_be_named_by_keywords_and_in_any_alphabet(project):
    renamed = BLUR.replace("image", "größe").replace("gain", "double").replace("radius", "ρ")  # noqa: RUF001
    (project / "blur.py").write_text(renamed.replace("output", "template"), encoding="utf-8")
    assert halogen("build", "blur.py", "-e", "h", "-P", "ρ=2")[0] == 0  # noqa: RUF001
    for language in ("c", "c++"):
        run(require_tool("gcc"), *STRICT, "-fsyntax-only", "-x", language, "build/host/blur.h")


@pytest.mark.parametrize("name", ["a\0b", "\udc80"])
def test_a_name_that_no_c_string_holds_is_refused(name):
    makers = hl.Func, hl.Var, hl.RVar, lambda n: hl.RDom([(0, 1)], n)
    makers += lambda n: hl.Param(hl.Int(8), n), lambda n: hl.Buffer(np.zeros(1), n)[hl.Var()]
    for make in makers:
        with pytest.raises(hl.HalideError, match="cannot name"):
            make(name)


def test_a_name_cannot_be_mistaken_for_another_loops_or_functions():
    f, r, x = hl.Func("f"), hl.RDom([(0, 3)], "r"), hl.Var("r.x")
    with pytest.raises(hl.HalideError, match="is for schedules"):
        f[hl.Var("__outermost")] = 0
    f[x] = 0
    with pytest.raises(hl.HalideError, match=r"both a Var and an RVar named r\.x"):
        f[x] += r
    with pytest.raises(hl.HalideError, match="cannot be the name of the C function for g"):
        hl.Func("g").define_extern('a"b', [], hl.Int(32), 1)
    (g := hl.Func("g")).define_extern("blur", [], hl.Int(32), 1)
    with pytest.raises(hl.HalideError, match="would call itself"):
        g.compile_to_object("g.o", [], "blur")


@pytest.mark.parametrize("name", ["a:b", "a=b", "a;b", "a|b", "a\nb", "a\\", "a%b", "é '\"$(x)"])
def test_make_notices_a_change_to_a_file_of_any_name(name, project):
    data = write(project / name, "1")
    write(project / "ramp.py", f"open({name!r}).close()\n{RAMP}")
    options = "-o.", "-eh", "--depfile=ramp.d", "--depfile-target=stamp", "target=host"
    assert halogen("generate", "ramp.py", *options)[0] == 0
    write(project / "Makefile", "stamp:\n\techo rebuilt\ninclude ramp.d\n")
    later = write(project / "stamp", "").stat().st_mtime + 1000
    os.utime("stamp", (later, later))
    os.utime(data, (later + 1000, later + 1000))
    assert "rebuilt" in run(require_tool("make")).stdout


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_passes_a_params_text_unchanged(generator, tmp_path):
    text = "a \"b\" 'c' $HOME ${X} `z` \\n # é */ <script> & | [a] a;b"
    spelt = text.replace(";", "$<SEMICOLON>")
    body = f"""\
        find_package(Halogen REQUIRED)
        add_halide_generator(generators SOURCES "a$b [[]====].py")
        add_halide_library(ramp FROM generators PARAMS [=[label={spelt}]=])
    """
    project = Project(tmp_path, body, languages="NONE", generator=generator)
    checks = RAMP.replace("    step =", '    label = hl.GeneratorParam("")\n    step =')
    project.write("a$b [[]====].py", f"{checks}        assert self.label == {text!r}, self.label\n")
    project.configure()
    project.build()
    assert project.find("ramp.h")
