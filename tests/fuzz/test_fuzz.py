"""A seeded slice of the fuzzer, and checks that it can find what it looks for."""

import json
import mmap
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from tests.fuzz.case import Case
from tests.fuzz.check import Run
from tests.fuzz.draw import draw_case
from tests.fuzz.isolation import run_isolated
from tests.fuzz.shrink import shrink
from tests.helpers.tools import require_tool

SLICES = 4
CASES_IN_A_SLICE = 50
KINDS_OF_CODE = {"vectors", "masks", "gathers", "shuffles", "permutes", "interiors", "literal"}
PATTERNS = {"deferred reductions", "float extremes", "vectorized scans", "spread histograms"}
PATTERNS |= {"accumulators", "recurrences", "whole blocks", "squares", "interleaved channels"}
DIRECTIVES = """
    align_bounds align_extent align_storage allow_race_conditions always_partition async_ atomic
    bound bound_extent bound_storage clone_in compute_at compute_root compute_with fold_storage fuse
    hoist_storage hoist_storage_root in_ LoopLevel memoize never_partition parallel partition
    prefetch rename reorder reorder_storage rfactor ring_buffer serial specialize specialize_fail
    split store_at store_in store_root tile unroll update vectorize
    TailStrategy.GuardWithIf TailStrategy.Predicate TailStrategy.PredicateLoads
    TailStrategy.PredicateStores TailStrategy.RoundUp TailStrategy.RoundUpAndBlend
    TailStrategy.ShiftInwards TailStrategy.ShiftInwardsAndBlend
"""

# run_isolated forks, as the JIT allows even after its threads have started.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def fuzz(folder, seed, count, *options):
    counts = folder / "counts.json"
    options += "--seed", seed, "--count", count, "--shrink", 0, "--optimize-every", 4
    options += "--failures", folder, "--json", counts
    command = [sys.executable, "-m", "tests.fuzz", *map(str, options)]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    tally = json.loads(counts.read_text())
    assert tally["verdicts"]["passed"] >= 0.85 * count, result.stdout
    assert tally["runs"]["compared"] >= 0.85 * sum(tally["runs"].values()), result.stdout
    return tally


@pytest.mark.parametrize("number", range(SLICES))
def test_slice(number, tmp_path):
    tally = fuzz(tmp_path, number * CASES_IN_A_SLICE, CASES_IN_A_SLICE)
    assert KINDS_OF_CODE - set(tally["code"]) == set()


def test_slice_of_patterns(tmp_path):
    assert PATTERNS - set(fuzz(tmp_path, 0, 80, "--patterns")["code"]) == set()


def test_slice_for_arm(tmp_path):
    require_tool("aarch64-linux-gnu-gcc")
    require_tool("qemu-aarch64")
    assert list(fuzz(tmp_path, 1000, 8, "--emulate", "arm-64-linux")["targets"]) == ["arm-64-linux"]


def test_the_slices_draw_every_directive():
    cases = map(draw_case, range(SLICES * CASES_IN_A_SLICE))
    drawn = {name for case in cases for name in case.directives()}
    assert set(DIRECTIVES.split()) - drawn == set()


def test_a_seed_gives_the_same_case_again():
    assert draw_case(7) == draw_case(7) != draw_case(8)


SOUND = Case(
    seed=0,
    target="host",
    algorithm=[
        'in0 = hl.ImageParam(hl.Int(32), 1, "in0")',
        'f0 = hl.Func("f0")',
        "f0[x] = in0[x] * 3 + in0[x + 1]",
        'f1 = hl.Func("f1")',
        "f1[x] = f0[x] - p0",
    ],
    schedule=["f0.compute_root()", "f1.vectorize(x, 4)"],
    images=["in0"],
    outputs=["f1"],
    runs=[Run([[(2, 9)]], {}, (1, 2), seed) for seed in range(4)],
)


def planted(line):
    """Only the compiled pipeline sees the schedule, so a definition there acts as a fault would."""
    return replace(SOUND, schedule=[*SOUND.schedule, line])


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("f1[x] += hl.i32(x == 7)", "mismatch"),
        ("f1[x] += in0[x + 2] / 1000 / 1000 / 1000 / 1000", "enlarged"),
        ("f1[x] += in0[hl.unsafe_promise_clamped(x + p0 * 4000, 2, 3)]", "crash: SIGSEGV"),
        ("f1[x] += f0[hl.unsafe_promise_clamped(x + p0 * 4000, 2, 3)]", "crash: SIGSEGV"),
    ],
)
def test_a_planted_fault_is_found(line, kind):
    assert run_isolated(SOUND).runs == {"compared": 4}
    assert run_isolated(planted(line))[:2] == ("failed", kind)


def test_shrinking_keeps_only_what_the_failure_needs():
    case = planted("f1[x] += 1")
    smaller, outcome = shrink(case, run_isolated(case))
    assert outcome.kind == "mismatch"
    assert smaller.schedule == ["f1[x] += 1"]
    assert [run.outputs for run in smaller.runs] == [[[(0, 1)]]]
    assert smaller.algorithm[2::2] == ["f0[x] = in0[x]", "f1[x] = f0[x]"]


def test_a_subscript_that_the_fuzzer_cannot_bound_takes_no_memory():
    lines = [line.replace("x + 1", "x >> 1") for line in SOUND.algorithm]
    most = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE + (4 << 30)
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({most}, {most}))"
    assert run_isolated(replace(SOUND, algorithm=[limit, *lines])).runs == {"compared": 4}
