"""A seeded slice of the fuzzer's GPU schedules, and the benchmark's GPU modes."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.ptxas import find_ptxas
from tests.fuzz.gpu_schedules import draw_gpu_case
from tests.gallery.test_benchmarks import benchmark
from tests.gpu import device
from tests.helpers.tools import unavailable

CASES = 24
DIRECTIVES = """
    gpu_blocks gpu_lanes gpu_single_thread gpu_threads gpu_tile atomic rfactor specialize unroll
    vectorize store_at compute_with MemoryType.GPUShared MemoryType.Heap
"""


def test_fuzzed_schedules(tmp_path):
    counts = tmp_path / "counts.json"
    options = "--gpu", "--count", CASES, "--shrink", 0, "--failures", tmp_path, "--json", counts
    command = [sys.executable, "-m", "tests.fuzz", *map(str, options)]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert json.loads(counts.read_text())["verdicts"]["passed"] >= 0.75 * CASES, result.stdout


def test_the_fuzzer_draws_every_gpu_directive():
    drawn = {name for seed in range(80) for name in draw_gpu_case(seed).directives()}
    assert set(DIRECTIVES.split()) - drawn == set()


def test_the_benchmark_of_times_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", device.environment().get("LD_LIBRARY_PATH", ""))
    quick = "-s", "64x64", "--seconds", "0", "--rounds", "1", "--folder", tmp_path
    (row,) = benchmark("gpu", "rotate", *quick)
    assert row["Pipeline"] == "rotate" and row["Of copy bandwidth"].endswith("%")


@device.simulated_only
def test_the_comparison_of_code_runs(tmp_path):
    if not find_ptxas():
        unavailable("ptxas is not installed")
    (row,) = benchmark("ptx", "rotate", "-s", "64x64", "--folder", tmp_path)
    assert (row["Kernels"], row["Spilled bytes"]) == ("1 / 1", "0 / 0")
