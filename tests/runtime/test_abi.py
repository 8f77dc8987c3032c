"""HalideRuntime.h against Halide's own, and the runtime as a part of other programs."""

import re

import pytest

from tests.helpers.tools import require_tool
from tests.runtime.build import (
    ADDRESS_SANITIZER,
    OUR_HEADERS,
    PROGRAMS,
    RUNTIME,
    STRICT,
    build,
    halide_headers,
    run,
    shipped_runtime,
)

HEADER = RUNTIME / "include/HalideRuntime.h"
INTERNAL = ["-Wno-unused-parameter", *STRICT, *OUR_HEADERS, f"-I{RUNTIME / 'src'}"]
# Halide calls its default error handler only from inside its runtime.
OURS_ALONE = {
    "halide_default_error",
    "halogen_release_scratch",
    "halogen_set_scratch_limit",
    "halogen_profiler_remark",
}
PLATFORMS = [
    *("x86-64-linux", "arm-64-linux", "arm-32-linux", "x86-64-osx", "arm-64-osx"),
    *("x86-64-windows", "arm-64-android"),
]


@pytest.fixture(scope="module")
def declarations():
    """The header as a C compiler sees it, without what it includes."""
    source = re.sub(r"#include .*", "", HEADER.read_text())
    return run(require_tool("gcc"), "-E", "-P", "-xc", "-", input=source)


def functions_in(declarations):
    return set(re.findall(r"^(?!typedef)\w[\w *]*\b(hal\w+)\(", declarations, re.MULTILINE))


def layout_expressions(declarations):
    enumerators = re.findall(r"enum \w+\s*\{(.*?)\}", declarations, re.DOTALL)
    expressions = re.findall(r"halide_\w+", " ".join(enumerators))
    structs = re.findall(r"typedef struct (\w+) \{(.*?)\n\} \1;", declarations, re.DOTALL)
    for name, body in structs:
        expressions += [f"sizeof(struct {name})", f"__alignof__(struct {name})"]
        body = re.sub(r"union \{.*\}", "", body, flags=re.DOTALL)
        body = re.sub(r"\(\*(\w+)\)\(.*?\)", r"\1", body, flags=re.DOTALL)
        for field in re.findall(r"(\w+)[,;]", body):
            expressions += [f"offsetof(struct {name}, {field})"]
            expressions += [f"sizeof(((struct {name} *)0)->{field})"]
    return expressions


@pytest.mark.parametrize("language", ["c", "c++"])
@pytest.mark.parametrize(
    "target", ["x86_64-linux-gnu", "arm-linux-gnueabihf", "x86_64-w64-mingw32"]
)
def test_every_field_and_constant_is_halides(declarations, language, target):
    expressions = layout_expressions(declarations)
    assert "offsetof(struct halide_device_interface_t, detach_native)" in expressions
    assert {"halide_error_code_bad_type", "halide_target_feature_end"} <= set(expressions)
    lines = [f"extern const int value_{n} = {text};" for n, text in enumerate(expressions)]
    source = "\n".join(['#include "HalideRuntime.h"', *lines])
    compiler = require_tool(f"{target}-gcc")

    def values(headers):
        assembly = run(compiler, *headers, "-w", "-S", "-o-", f"-x{language}", "-", input=source)
        found = dict(re.findall(r"^value_(\d+):\s+\.(\w+\s+\S+)", assembly, re.MULTILINE))
        return {text: found[str(n)] for n, text in enumerate(expressions)}

    assert values(OUR_HEADERS) == values(halide_headers())


def test_every_function_has_halides_type(declarations, tmp_path):
    names = sorted(functions_in(declarations) - OURS_ALONE)
    assert {"halide_malloc", "halide_set_custom_can_use_target_features"} <= set(names)
    lines = [f'std::printf("{name} %s\\n", typeid({name}).name());' for name in names]
    includes = ["#include <cstdio>", "#include <typeinfo>", '#include "HalideRuntime.h"']
    source = tmp_path / "types.cpp"
    source.write_text("\n".join([*includes, "int main() {", *lines, "}"]))
    ours, halides = (
        run(build("g++", tmp_path / "types", *headers, source)).splitlines()
        for headers in (OUR_HEADERS, halide_headers())
    )
    assert ours == halides


@pytest.mark.parametrize("target", PLATFORMS)
def test_every_runtime_defines_what_the_headers_declare(declarations, target):
    abi = (RUNTIME / "src/halogen_abi.h").read_text()
    listing = shipped_runtime(target).with_suffix(".symbols").read_text()
    defined = {symbol.lstrip("_") for symbol in listing.split()}
    missing = (functions_in(declarations) | functions_in(abi)) - defined
    assert missing == {"halide_register_argv_and_metadata"}  # the program's to define
    assert all(symbol.startswith(("halide_", "halogen_")) for symbol in defined)


@pytest.mark.parametrize("standard", ["c99", "c17", "c++11", "c++20"])
def test_the_header_is_strictly_conforming(standard):
    language = standard.rstrip("0123456789")
    flags = [f"-std={standard}", "-pedantic", "-Wconversion", "-Wshadow", *STRICT]
    run(require_tool("gcc"), *flags, "-fsyntax-only", f"-x{language}", HEADER)


def test_a_program_can_define_the_hooks(tmp_path):
    sources = PROGRAMS / "own_hooks.c", shipped_runtime()
    uses = run(build("gcc", tmp_path / "hooks", *INTERNAL, *sources)).splitlines()
    assert uses == ["error one", "print two", "malloc", "free", "features", "loop", "task 0"]


@pytest.mark.parametrize("sanitizer", [[], ADDRESS_SANITIZER], ids=["shipped", "address"])
def test_unloading_a_shared_library_leaves_nothing_behind(sanitizer, tmp_path):
    runtime = RUNTIME / "src/runtime.c" if sanitizer else shipped_runtime()
    flags = [*INTERNAL, *sanitizer]
    plugin = tmp_path / "plugin.so"
    build("gcc", plugin, *flags, "-shared", "-fPIC", PROGRAMS / "plugin.c", runtime)
    host = build("gcc", tmp_path / "host", *flags, PROGRAMS / "plugin_host.c", "-ldl")
    assert int(run(host, plugin)) < 12  # MiB, which is one round's scratch
