"""The benchmark runs, and compares like with like. Nothing here depends on a time."""

import sys

import click
import pytest

from benchmarks import build_time, run_time
from benchmarks.compilers import HERE, Compiler, run
from benchmarks.tables import read_rows
from benchmarks.workloads import PORTABLE
from tests.helpers.tools import require_tool


def benchmark(*arguments):
    return read_rows(run([sys.executable, "-m", "benchmarks", *arguments], HERE.parent))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    require_tool("g++")
    return tmp_path_factory.mktemp("benchmarks")


def test_run_time_has_a_row_for_each_setting(folder):
    quick = "--seconds", "0", "--rounds", "1", "--folder", folder
    rows = benchmark("run", "rotate", "-s", "70x66", "-t", "host", "-j", "1", "-j", "2", *quick)
    settings = [(row["Pipeline"], row["Size"], row["Threads"]) for row in rows]
    assert settings == [("rotate", "70x66", "1"), ("rotate", "70x66", "2")]
    for compiler in Compiler:
        assert (folder / "rotate" / "host" / compiler.value / "pipeline.s").exists()


def test_outputs_that_differ_are_not_timed(folder, monkeypatch):
    generate = Compiler.generate

    def with_another_sigma_on_halide(compiler, *arguments):
        return generate(compiler, *arguments) + ["sigma=1.1"] * (compiler is Compiler.HALIDE)

    monkeypatch.setattr(Compiler, "generate", with_another_sigma_on_halide)
    settings = run_time.RunTimeBenchmark([(70, 66)], ["host"], [1], folder, 0, 1, False, False)
    with pytest.raises(click.ClickException, match="output differs in"):
        settings.report([PORTABLE["gaussian_blur"]])


def test_build_time_and_jit_modes():
    assert benchmark("build", "rotate", "--rounds", "1")[0]["Pipeline"] == "rotate"
    measures = [row["Measure"] for row in benchmark("jit", "rotate")[:3]]
    assert measures == ["First realize", "Repeated realize", "Repeated Callable"]


def test_matrix_and_chain_modes(monkeypatch, capsys):
    monkeypatch.setattr(build_time, "MATRIX", build_time.MATRIX[-2:])
    monkeypatch.setattr(build_time, "CHAINS", [("root", 3, 2)])
    build_time.report_matrix([PORTABLE["sobel"]], cores=2)
    build_time.report_chains(list(Compiler), timeout=300)
    printed = capsys.readouterr().out
    assert "| 1 x 2 targets | 2 |" in printed
    assert printed.count(" MB |") == 2


@pytest.mark.parametrize("name", PORTABLE)
def test_halide_takes_the_same_source(name, tmp_path):
    workload = PORTABLE[name]
    run(Compiler.HALIDE.generate(workload, "host-no_runtime", tmp_path, "-e", "stmt"))
    assert "produce output" in (tmp_path / f"{workload.generator}.stmt").read_text()
