"""Each generator as a library in a C++ program, on this machine and under emulators."""

from functools import cache
from itertools import cycle, product

import numpy as np
import pytest

import halogen_build as hl
from benchmarks import driver
from benchmarks.compilers import Compiler, run
from halogen_build.support.target import parse_targets
from halogen_build.toolchain.installed import installed_path
from tests.gallery.cases import WORKLOADS, assert_matches, cases
from tests.helpers.tools import require_tool
from tests.toolchain.harness import PLATFORMS

# The generators take these in turn.
OTHER_TARGETS = [
    "x86-64-linux",
    "arm-32-linux",
    "x86-64-linux-sse41",
    "arm-64-linux-arm_dot_prod-arm_fp16",
    "x86-64-windows-avx2,x86-64-windows",
]


class Machine:
    def __init__(self, platform, folder):
        self.platform, self.driver_object = PLATFORMS[platform], folder / "driver.o"
        self.emulator = self.platform.emulator
        if self.emulator:
            require_tool(self.emulator[0])
        compiler = require_tool(f"{self.platform.prefix}g++")
        driver.compile_driver(installed_path("_runtime", "include"), self.driver_object, compiler)

    def build(self, workload, target, folder):
        """Returns the command that runs the program."""
        folder /= target
        strict = ",".join(f"{each}-strict_float" for each in target.split(","))
        options = "-f", driver.FUNCTION, "-e", "static_library"
        run(Compiler.HALOGEN.generate(workload, strict, folder, *options))
        inputs = self.driver_object, *folder.iterdir()
        return [*self.emulator, self.platform.link(folder / "driver.exe", *inputs, language="g++")]


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    return cache(lambda platform: Machine(platform, tmp_path_factory.mktemp(platform)))


@pytest.mark.parametrize(("name", "third"), list(zip(WORKLOADS, cycle(OTHER_TARGETS))))
def test_matches_its_reference_with_the_same_bits_everywhere(
    name, third, machine, tmp_path, request
):
    if "windows" in third:
        for variable in request.getfixturevalue("wine").items():
            request.getfixturevalue("monkeypatch").setenv(*variable)
    # The JIT tests cover the host's widest vectors, so these take a narrower kind if there is one.
    host = hl.get_host_target()
    native = f"{host.platform}-avx2" if host.has_feature(hl.TargetFeature.AVX2) else "host"
    workload = WORKLOADS[name]
    programs = {
        target: machine(parse_targets(target)[0].platform).build(workload, target, tmp_path)
        for target in (native, "arm-64-linux", third)
    }
    for case in cases(workload):
        call = driver.Call(case.arguments, tmp_path)
        results = {target: call.results(program) for target, program in programs.items()}
        here = results.pop(native)
        assert_matches(workload, case, here)
        for (target, there), output in product(results.items(), here):
            bits, label = f"u{here[output].itemsize}", f"{target}, {case.label}"
            np.testing.assert_array_equal(there[output].view(bits), here[output].view(bits), label)
