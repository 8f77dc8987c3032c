"""Programs past the limits are refused early, in a process with little time and memory."""

import re
import resource
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import halogen_build as hl
from halogen_build.algebra import graph
from halogen_build.lower import passes
from halogen_build.support import limits
from tests.helpers.pipelines import x, xi, y, yi
from tests.mistakes.user import assert_says

START = """\
import halogen_build as hl

class Large(hl.Generator, name="large"):
    image = hl.Input(hl.Int(32), 2)
    n = hl.Input(hl.Int(32))
    output = hl.Output(hl.Int(32), 2)

    def generate(self):
        x, y, xi, yi = hl.vars("x y xi yi")
        f, out, n = self.image, self.output, self.n
        g = hl.Func()
"""
COPY = "out[x, y] = f[x, y]\n"


def chain(length, step):
    return f"for i in range({length}):\n    g = hl.Func(); {step}; f = g\n{COPY}"


PROGRAMS = {
    "unrolling": (COPY + "out.unroll(x, 10**6)", "output.x", "limit of 4,096"),
    "unrolling an RDom": (
        COPY + "r = hl.RDom([(0, 10**6)]); out[x, y] ^= r; out.update().unroll(r)",
        *("output.r.x", "limit of 4,096"),
    ),
    "lanes": (COPY + "out.vectorize(x, 2**30)", "output.x", "limit of 1,024"),
    "nested unrolling": (
        COPY + "r = hl.RDom([(0, 4000)] * 3); out[x, y] ^= r.x * r.y + r.z\n"
        "out.update().unroll(r.x).unroll(r.y).unroll(r.z)",
        *("output.r.x (4,000) and output.r.y (4,000)", "limit of 65,536"),
    ),
    "nested vectors": (
        COPY + "out.tile(x, y, xi, yi, 1024, 1024).vectorize(xi).vectorize(yi)",
        *("1,048,576 points", "limit of 65,536"),
    ),
    "unrolling around another Func's": (
        "g[x, y] = f[x, y]; g[x, y] += 1; r = hl.RDom([(0, 4000)]); out[x, y] = 0\n"
        "out[x, y] ^= g[x, y + r]; out.update().unroll(r)\n"
        "g.compute_at(out, r).update().unroll(x, 4000)",
        *("g.x.copies (4,000) and output.r.x (4,000)", "limit of 65,536"),
    ),
    "unrolling a long body": (
        COPY + "r = hl.RDom([(0, 4000)]); value = r\n"
        "for i in range(300): value = value * value ^ i\n"
        "out[x, y] ^= value; out.update().unroll(r)",
        *("Unrolling output.r.x 4,000 times", "limit of 1,000,000"),
    ),
    "dimensions of a Func": ("g[[hl.Var() for _ in range(65)]] = 0", "g cannot", "limit of 64"),
    "dimensions of an image": ("hl.ImageParam(hl.Int(8), 10**9, 'big')", "big", "limit of 64"),
    "dimensions of an RDom": ("r = hl.RDom([(0, 2)] * 65)", "r cannot", "limit of 64"),
    "a tuple": ("g[x] = (x,) * 1025", "g is a tuple of 1,025", "limit of 1,024"),
    "loops": (COPY + "while True: out.split(x, x, hl.Var(), 2)", "output", "limit of 1,024 loops"),
    "specializations": (COPY + "for i in range(10**6): out.specialize(n == i)", "limit of 256"),
    "specializations inside one another": (
        chain(
            40,
            "g[x, y] = f[x, y] ^ i; g.compute_root().specialize(n % (i + 2) == 0)\n"
            "    if i: f.compute_at(g, y)\n    pass",
        ),
        *("limit of 10,000 stages", "compute_root"),
    ),
    "a deep expression": (
        "value = x\nfor i in range(101_000): value = ~value\ng[x] = value",
        *("definition of g", "limit of 100,000 operations"),
    ),
    "a long chain": (chain(10_001, "g[x, y] = f[x, y]"), "limit of 10,000 stages"),
    "exponential inlining": (
        chain(60, "g[x, y] = f[2 * x, y] + f[2 * x + 1, y]"),
        *("limit of 50,000 calls", "g.compute_root()"),
    ),
    "exponential inlining of updates": (
        chain(
            60,
            "a, b = hl.funcs('a b'); a[x, y] += f[x, y]; b[x, y] -= f[x, y]; "
            "g[x, y] = a[x, y] * b[x, y]",
        ),
        *("limit of 10,000 stages", "compute_root"),
    ),
}


def confine():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)


@pytest.mark.parametrize("name", PROGRAMS)
def test_refused_within_2_gb(name, project):
    body, *phrases = PROGRAMS[name]
    (project / "large.py").write_text(START + textwrap.indent(body, " " * 8))
    command = sys.executable, "-m", "halogen_build", "build", "-q", "large.py"
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=confine)
    assert done.returncode == 1 and re.match(r"error: large.py:\d+: ", done.stderr), done.stderr
    assert_says(done.stderr, phrases)


def test_the_limit_on_operations_holds_wherever_they_are_made(monkeypatch):
    monkeypatch.setattr(graph, "OPERATIONS", 2000)
    f = hl.lambda_func(x, sum(x * x ^ i for i in range(1000)))
    with pytest.raises(hl.HalideError, match="more than 2,000 operations"):
        f.compile_jit()


def test_a_chain_too_deep_for_pythons_stack_is_refused(monkeypatch):
    f = hl.lambda_func(x, x)
    for _ in range(600):
        f = hl.lambda_func(x, f[x] + 1)
    monkeypatch.setattr(passes, "_RECURSION_LIMIT", 0)
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(1000)
    try:
        with pytest.raises(hl.HalideError, match="nested too deeply"):
            f.compile_jit()
    finally:
        sys.setrecursionlimit(usual)


def test_a_program_at_the_limits_is_right():
    wide, variables = hl.Func(), [hl.Var() for _ in range(limits.DIMENSIONS)]
    wide[variables] = tuple(variables[-1] + i for i in range(limits.TUPLE_VALUES))
    f = hl.lambda_func(x, y, wide[[y] * (limits.DIMENSIONS - 1) + [x]][-1] + y)
    f.tile(x, y, xi, yi, limits.LANES, 64).vectorize(xi).unroll(yi)
    assert f.realize([1030, 70])[1029, 69] == 1029 + 1023 + 69


def test_one_condition_in_many_funcs_is_counted_once():
    flag, f = hl.Param(hl.Bool(), "flag", True), hl.lambda_func(x, x)
    for _ in range(15):
        consumer = hl.lambda_func(x, f[x] + 1)
        f.compute_at(consumer, hl.Var.outermost()).specialize(flag)
        f = consumer
    assert f.realize([2])[1] == 16


def test_the_manual_states_each_limit():
    manual = (Path(__file__).parents[2] / "docs/architecture.md").read_text()
    stated = re.findall(r"\| ([\d,]+) \|$", manual.partition("## Limits")[2], re.MULTILINE)
    assert stated == [f"{value:,}" for name, value in vars(limits).items() if name.isupper()]
