"""Ctrl-C ends a command at once, with a status that is not that of a finding."""

import signal
import subprocess
import sys

import pytest

from tests.toolchain.harness import write

ENDLESS = """\
import halogen_build as hl

class Endless(hl.Generator, name="endless"):
    total = hl.Output(hl.Float(32))

    def generate(self):
        r = hl.RDom([(0, 1 << 30), (0, 1 << 30)])
        self.total[()] = hl.print(1.0)
        self.total[()] = hl.sin(self.total[()] + r.x + r.y)
        self.total.compute_root()
"""


def interrupted(*arguments):
    """The status of a command that gets Ctrl-C once it has printed a line."""
    with subprocess.Popen(
        [sys.executable, "-u", "-m", "halogen_build", *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            assert command.stdout.readline().startswith(b"1.0")
            command.send_signal(signal.SIGINT)
            return command.wait(timeout=60)
        finally:
            command.kill()


@pytest.mark.parametrize("command", ["run", "bench"])
def test_inside_compiled_code(project, command):
    assert interrupted(command, write(project / "endless.py", ENDLESS)) == -signal.SIGINT


def test_inside_python(project):
    write(project / "waits.py", "import time\nprint(1.0)\ntime.sleep(100)\n")
    assert interrupted("explain", "waits.py") == 130
