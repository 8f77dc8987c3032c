"""The cache is never stale, survives abuse, and changes no byte of what is built."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

import halogen_build as hl
from halogen_build.frontend.generator_file import build_program, load_generators
from halogen_build.toolchain import cache
from halogen_build.toolchain.files import write_files
from halogen_build.toolchain.fingerprint import compiler_sources, fingerprint
from tests.toolchain.harness import (
    RAMP,
    SAMPLES,
    contents,
    halogen,
    ramp_value,
    refusal,
    run,
    write,
)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HALOGEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


def build(*options, **keywords):
    """Builds ramp.py, and returns "built" or "cached"."""
    return halogen("build", "ramp.py", *options, **keywords).stdout.split()[1]


def dates(folder):
    return {path: (path.stat().st_mtime_ns, path.stat().st_ino) for path in folder.iterdir()}


def test_a_hit_touches_no_file_and_loads_neither_llvm_nor_numpy(tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    assert build() == "built"
    before = dates(tmp_path / "build/host")
    done = halogen("build", "ramp.py", env={"PYTHONVERBOSE": "1"})
    assert "cached" in done.stdout
    assert "import 'halogen_build.toolchain.cache'" in done.stderr
    for module in ("llvmlite", "numpy", "halogen_build.lower"):
        assert f"import '{module}'" not in done.stderr
    assert dates(tmp_path / "build/host") == before


def test_modules_data_files_variables_and_params_all_take_effect(tmp_path):
    step = "(helper.STEP + int(open('step.txt').read()) + int(os.environ['STEP']) + self.step)"
    write(tmp_path / "ramp.py", "import os, helper\n" + RAMP.replace("self.step", step))
    steps = {"module": 0, "file": 0, "variable": 0, "param": 0}
    for changed in steps:
        steps[changed] = 1
        # With the same date and size, Python itself would trust the last .pyc.
        os.utime(write(tmp_path / "helper.py", f"STEP = {steps['module']}"), (1e9, 1e9))
        write(tmp_path / "step.txt", str(steps["file"]))
        environment = {"STEP": str(steps["variable"]), "PYTHONDONTWRITEBYTECODE": ""}
        build("-P", f"step={steps['param']}", env=environment)
        assert ramp_value(tmp_path / "build/host") == 3 * sum(steps.values())
    os.utime(write(tmp_path / "helper.py", "STEP = 5"), (1e9, 1e9))
    build("-P", "step=1", env=environment)
    assert ramp_value(tmp_path / "build/host") == 24


def test_an_edit_that_changes_no_pipeline_is_a_hit_but_a_compiler_option_is_not(tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    build()
    write(tmp_path / "ramp.py", RAMP + "# A comment.\n")
    assert build() == "cached"
    assert build(env={"HALOGEN_LITERAL": "1"}) == "built"


def test_every_way_of_starting_a_build_shares_one_entry(tmp_path):
    source = (SAMPLES / "pipelines.py").read_text() + "hl.main()\n"
    write(tmp_path / "pipelines.py", source)
    arguments = "pipelines.py", "-gscalars", "-o", "out"
    run(sys.executable, *arguments, "target=host")
    run(sys.executable, "-m", "halogen_build.cli.generator_main", *arguments, "target=host")
    assert "cached" in halogen("build", *arguments).stdout
    assert len(cache.entries()) == 1


def test_another_compiler_is_a_miss(tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    copy = tmp_path / "copy"
    for folder in hl.__path__:
        shutil.copytree(folder, copy / "halogen_build", dirs_exist_ok=True)
    # Without site, an editable install cannot redirect the imports.
    command = sys.executable, "-S", "-m", "halogen_build", "build", "ramp.py", "-estmt"
    environment = {"PYTHONPATH": os.pathsep.join([str(copy), *sys.path])}
    assert build("-estmt") == "built"
    assert "cached" in run(*command, env=environment).stdout
    with open(copy / "halogen_build/lower/passes.py", "a") as file:
        file.write("# A new release.\n")
    assert "built" in run(*command, env=environment).stdout
    assert any(path.endswith("llvmlite/_version.py") for path in compiler_sources())


def test_only_the_layers_that_make_code_are_in_the_compilers_fingerprint():
    folders = {os.path.basename(os.path.dirname(path)) for path in compiler_sources()}
    assert {"algebra", "lower", "codegen", "toolchain"} <= folders
    assert not {"frontend", "trial", "check", "cli"} & folders


def test_each_edit_of_a_pipeline_changes_its_fingerprint(tmp_path):
    def digest(old="", new=""):
        generator = load_generators(write(tmp_path / "ramp.py", RAMP.replace(old, new)))["ramp"]
        return fingerprint(build_program(generator, hl.Target("host"), {}, "ramp"))

    table = "hl.Buffer(__import__('numpy').array([1, {}], 'i4'), 'table')[x % 2]"
    edits = [("x * ", "x + "), ("x, 8", "x, 4"), ("vectorize", "unroll"), ("(1)", "(2)")]
    edits += [("x, 8", "x, 8, hl.TailStrategy.RoundUp"), ("32), 1", "32), 1, estimate=(9,)")]
    edits += [("self.step", table.format(n)) for n in (2, 3)]
    edits += [("self.step", f"hl.i32(1 / hl.f32({zero}))") for zero in ("0.0", "-0.0")]
    edits += [("import", "\nimport")]  # Messages hold line numbers.
    assert digest() == digest()
    assert len({digest(), *(digest(*edit) for edit in edits)}) == len(edits) + 1


def test_a_fingerprint_ignores_bound_values_and_takes_any_depth():
    gain = hl.Param(hl.Int(32), "gain")
    value = gain
    for _ in range(20000):
        value = value + value
    before = fingerprint(value.term)
    gain.set(5)
    assert fingerprint(value.term) == before != fingerprint(value.term.args[0])


def test_outputs_are_the_same_in_any_folder_with_any_hash_seed_and_any_neighbours(tmp_path):
    options = "-t", "x86-64-linux-avx2", "-e", "static_library,h,stmt,llvm_assembly,registration"
    built = []
    for seed, name, choice in (("1", "one", []), ("2", "twö (b)", []), ("3", "3", ["-gsmooth"])):
        folder = tmp_path / name
        write(folder / "pipelines.py", (SAMPLES / "pipelines.py").read_text())
        environment = {"PYTHONHASHSEED": seed, "HALOGEN_CACHE_DIR": str(folder / "cache")}
        halogen("build", folder / "pipelines.py", *options, *choice, cwd=folder, env=environment)
        built.append(contents(folder / "build"))
    assert built[0] == built[1]
    assert built[2] and built[2].items() <= built[0].items()


@pytest.mark.parametrize("damage", [lambda data: data[:-9] + b"x" + data[-8:], lambda data: b""])
def test_a_corrupt_entry_is_rebuilt(damage, tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    build()
    good = contents(tmp_path / "build")
    for path, data in contents(tmp_path / "cache").items():
        (tmp_path / "cache" / path).write_bytes(damage(data))
    assert [build(), build()] == ["built", "cached"]
    assert contents(tmp_path / "build") == good


def test_concurrent_builds_share_a_cache_and_a_folder(tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    command = [sys.executable, "-m", "halogen_build", "build", "-q", "ramp.py", "-Pstep=6"]
    builds = [subprocess.Popen(command) for _ in range(4)]
    assert [each.wait() for each in builds] == [0] * 4
    assert not list(tmp_path.rglob("*.tmp"))
    assert len(cache.entries()) == 1
    assert ramp_value(tmp_path / "build/host") == 18


@pytest.mark.parametrize("victim", ["cache", "ramp.a"])
def test_a_build_killed_as_it_writes_leaves_the_old_outputs_and_a_usable_cache(victim, tmp_path):
    killer = """\
import os, signal, sys
def die(event, arguments):
    if event == "os.rename" and os.environ.get("VICTIM", "nothing") in arguments[1].split(os.sep):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(die)
"""
    write(tmp_path / "ramp.py", RAMP + killer)
    build("-Pstep=2")
    halogen("build", "ramp.py", "-Pstep=3", env={"VICTIM": victim}, status=-signal.SIGKILL)
    assert ramp_value(tmp_path / "build/host") == 6
    build("-Pstep=3")
    assert ramp_value(tmp_path / "build/host") == 9


def test_a_failed_write_changes_nothing(tmp_path):
    good = write(tmp_path / "out/good", "old")
    (tmp_path / "out/folder").mkdir()
    with pytest.raises(hl.HalideError, match=r"Cannot write .*folder: Is a directory"):
        write_files({str(good): b"new", str(tmp_path / "out/folder"): b"new"})
    assert contents(tmp_path / "out") == {"good": b"old"}


def test_the_cache_keeps_within_its_limit_by_dropping_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setenv("HALOGEN_CACHE_MB", "1")
    keys = [fingerprint(n) for n in range(200)]
    for age, key in enumerate(keys):
        cache.store(key, bytes(20_000))
        os.utime(os.path.join(cache.cache_folder(), key[0], key), (age, age))
        assert cache.load(keys[0])
    assert 2**19 < sum(entry.size for entry in cache.entries()) <= 2**20
    assert cache.load(keys[-1]) and not cache.load(keys[1])


def test_the_cache_command_shows_and_clears_only_the_cache(tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    notes = write(tmp_path / "cache/a/notes.txt", "mine")
    build()
    assert "Entries: 1" in halogen("cache").stdout
    assert halogen("cache", "dir").stdout == f"{tmp_path / 'cache'}\n"
    assert "Entries: 0" in halogen("cache", "clear").stdout
    assert notes.exists()
    assert "HALOGEN_CACHE_MB must be" in refusal("cache", env={"HALOGEN_CACHE_MB": "1G"})


def test_a_cache_that_cannot_be_written_is_a_warning(tmp_path):
    write(tmp_path / "ramp.py", RAMP)
    write(tmp_path / "cache", "A file is in the way.")
    assert "Set HALOGEN_CACHE_DIR" in halogen("build", "ramp.py").stderr
    assert ramp_value(tmp_path / "build/host") == 3
