"""Runs a case's static library for an Arm target under QEMU."""

import halogen_build as hl
from halogen_build.trial.emulation import TOOLS, EmulatedLibrary
from tests.helpers.tools import require_tool

EMULATED_TARGETS = ("arm-64-linux", "arm-32-linux", "arm-64-linux-arm_dot_prod")


class Emulated(EmulatedLibrary):
    """Bounds queries are answered by the same pipeline, compiled for this machine."""

    def __init__(self, pipeline, inputs, target):
        for tool in TOOLS[hl.Target(target).platform]:
            require_tool(tool)
        self.query = pipeline.compile_to_callable(inputs, hl.get_host_target())
        super().__init__(pipeline._program(inputs, "", hl.Target(target)), hl.Target(target))
