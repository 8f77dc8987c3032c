"""Cross-compiling, and installing for a machine that has no Halogen."""

import shutil

from halogen_build.toolchain.installed import installed_path
from tests.cmake.projects import Project, printer, run
from tests.helpers.tools import require_tool

START = "find_package(Halogen REQUIRED)\nadd_halide_generator(generators SOURCES ramp.py)\n"

TOOLCHAIN = """
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
foreach(kind LIBRARY INCLUDE PACKAGE)
    set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
"""


def test_an_ordinary_toolchain_file_is_enough(tmp_path):
    require_tool("aarch64-linux-gnu-g++")
    body = """
add_halide_library(ramp FROM generators PARAMS step=5)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE ramp Halide::ImageIO)
"""
    project = Project(tmp_path, START + body)
    project.write("main.cpp", printer("ramp"))
    project.write("arm.cmake", TOOLCHAIN)
    project.configure("--toolchain", project.source / "arm.cmake")
    project.build()
    emulator = require_tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"
    assert run(*emulator, project.find("app")) == "15"


def test_a_library_for_another_platform_is_imported(tmp_path):
    body = """
add_halide_library(ramp FROM generators TARGETS x86-64-windows-avx2 x86-64-windows)
install(FILES $<TARGET_FILE:ramp> $<TARGET_FILE:ramp.runtime> DESTINATION .)
"""
    project = Project(tmp_path, START + body)
    project.configure("--install-prefix", tmp_path / "prefix")
    project.build("--target", "install")
    for name, symbol in (("ramp.lib", "ramp_argv"), ("ramp.runtime.lib", "halide_do_par_for")):
        assert symbol.encode() in (tmp_path / "prefix" / name).read_bytes()


def test_a_project_in_c(tmp_path):
    body = """
add_halide_library(ramp FROM generators)
add_executable(app main.c)
target_link_libraries(app PRIVATE ramp)
"""
    program = """
    #include <stdio.h>
    #include "HalideRuntime.h"
    #include "ramp.h"
    int main(void) { puts(ramp_metadata()->name); }
    """
    project = Project(tmp_path, START + body, languages="C")
    project.write("main.c", program)
    project.configure()
    project.build()
    assert run(project.find("app")) == "ramp"


def test_an_installed_export_needs_nothing_of_halogen(tmp_path):
    body = """
add_halide_library(ramp FROM generators PARAMS step=7)
install(TARGETS ramp ramp.runtime EXPORT ramps FILE_SET HEADERS)
install(EXPORT ramps FILE RampsConfig.cmake NAMESPACE Ramps:: DESTINATION lib/cmake/Ramps)
"""
    producer = Project(tmp_path / "producer", START + body)
    producer.configure("--install-prefix", tmp_path / "producer" / "prefix")
    producer.build("--target", "install")
    prefix = shutil.move(tmp_path / "producer" / "prefix", tmp_path / "moved prefix")
    shutil.rmtree(tmp_path / "producer")
    for config in prefix.rglob("*.cmake"):
        assert installed_path("_runtime") not in config.read_text()

    body = """
    find_package(Ramps REQUIRED)
    add_executable(app main.cpp)
    target_link_libraries(app PRIVATE Ramps::ramp)
    """
    consumer = Project(tmp_path / "consumer", body)
    consumer.write("main.cpp", printer("ramp"))
    consumer.configure(f"-DCMAKE_PREFIX_PATH={prefix}", finds_halogen=False)
    consumer.build()
    assert run(consumer.find("app")) == "21"
