"""Each generator as a library in a C++ program, on this machine and on an emulated 64-bit ARM."""

import numpy as np
import pytest

import halogen_build as hl
from benchmarks import driver
from benchmarks.compilers import Compiler, run
from halogen_build.toolchain.installed import installed_path
from tests.gallery.cases import WORKLOADS, assert_matches, cases
from tests.helpers.tools import require_tool


class Machine:
    def __init__(self, target, compiler, emulator, folder):
        self.target, self.compiler, self.emulator = target, require_tool(compiler), emulator
        self.driver_object = folder / "driver.o"
        headers = installed_path("_runtime", "include")
        driver.compile_driver(headers, self.driver_object, self.compiler)

    def build(self, workload, folder):
        """Returns the command that runs the program."""
        folder /= self.target
        options = "-f", driver.FUNCTION, "-e", "static_library"
        run(Compiler.HALOGEN.generate(workload, f"{self.target}-strict_float", folder, *options))
        library = folder / f"{driver.FUNCTION}.a"
        return [*self.emulator, driver.link(self.driver_object, library, self.compiler)]


@pytest.fixture(scope="session")
def native(tmp_path_factory):
    # The JIT tests cover the host's widest vectors, so these take a narrower kind if there is one.
    host = hl.get_host_target()
    target = f"{host.platform}-avx2" if host.has_feature(hl.TargetFeature.AVX2) else "host"
    return Machine(target, "g++", [], tmp_path_factory.mktemp("native"))


@pytest.fixture(scope="session")
def arm(tmp_path_factory):
    emulator = [require_tool("qemu-aarch64"), "-L", "/usr/aarch64-linux-gnu"]
    folder = tmp_path_factory.mktemp("arm")
    return Machine("arm-64-linux", "aarch64-linux-gnu-g++", emulator, folder)


@pytest.mark.parametrize("name", WORKLOADS)
def test_matches_its_reference_with_the_same_bits_on_both(name, native, arm, tmp_path):
    workload = WORKLOADS[name]
    programs = [machine.build(workload, tmp_path) for machine in (native, arm)]
    for case in cases(workload):
        here, there = (driver.Call(case.arguments, tmp_path).results(each) for each in programs)
        assert_matches(workload, case, here)
        for output in here:
            bits = f"u{here[output].itemsize}"
            np.testing.assert_array_equal(
                here[output].view(bits), there[output].view(bits), case.label
            )
