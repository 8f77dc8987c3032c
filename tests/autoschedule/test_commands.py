"""Asking for the autoscheduler, and keeping its schedules."""

import sys
from pathlib import Path

import pytest

import halogen_build as hl
from halogen_build.frontend.generator_file import build_program, load_generators
from tests.cmake.projects import Project
from tests.toolchain.harness import halogen, refusal, run

BY_HAND = "        self.output.vectorize(x, 4)\n"
SAVED = "build/host/blur.schedule.py"


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def program(path, **params):
    params = {key.replace("__", "."): value for key, value in params.items()}
    return build_program(load_generators(path)["blur"], hl.Target("host"), params, "blur")


def test_estimates_alone_are_enough(blur):
    notes = halogen("build", blur, "-e", "schedule", "-t", "x86-64-linux-avx2,x86-64-linux").stderr
    assert notes.count("\n") == 1 and "autoscheduler=none" in notes
    assert "parallel(" in program(blur).schedule_source
    assert program(blur, autoscheduler="none").schedule_source == ""


def test_a_generator_without_estimates_is_left_alone(blur):
    edit(blur, ", estimate=(640, 480)", "")
    assert program(blur).schedule_source == ""


def test_a_schedule_by_hand_is_never_overridden(blur):
    blur.write_text(blur.read_text() + BY_HAND)
    assert halogen("build", blur, "-e", "stmt", "-o", "own").stderr == ""
    notes = halogen("build", blur, "-e", "stmt", "--autoschedule").stderr
    assert "output is scheduled by hand" in notes
    assert Path("own/host/blur.stmt").read_text() == Path("build/host/blur.stmt").read_text()
    assert "was not autoscheduled" in refusal("build", blur, "-e", "schedule")


def test_a_build_with_a_schedule_by_hand_imports_none_of_the_search(blur):
    blur.write_text(blur.read_text() + BY_HAND + "hl.main()\n")
    command = sys.executable, "-X", "importtime", blur, "-o", "out", "-e", "stmt", "target=host"
    imported = run(*command).stderr
    assert "autoschedule.existing" in imported
    assert imported.count("halogen_build.autoschedule.") == 1


def test_halides_names_select_it_too(blur):
    params = "-P", "autoscheduler=Adams2019", "-P", "autoscheduler.beam_size=1"
    notes = halogen("build", blur, "-e", "schedule", *params).stderr
    assert notes == "note: Halogen's autoscheduler stands in for Adams2019, without beam_size.\n"
    assert Path(SAVED).read_text() == program(blur, autoscheduler="Halogen").schedule_source


@pytest.mark.parametrize(
    ("params", "words"),
    [
        ({"autoscheduler": "halogen"}, "Did you mean Halogen"),
        ({"autoscheduler": "Halogen", "autoscheduler__paralelism": "2"}, "mean parallelism"),
        ({"autoscheduler": "Halogen", "autoscheduler__parallelism": "0"}, "number of threads"),
        ({"autoscheduler__schedule": "absent.py"}, "Cannot read the schedule absent.py"),
        ({"autoscheduler__schedule": "blur.py"}, "not a saved schedule"),
    ],
)
def test_mistakes(blur, params, words):
    with pytest.raises(hl.HalideError, match=words):
        program(blur, **params)


@pytest.mark.parametrize("port", ["Input", "Output"])
def test_a_missing_estimate_shows_the_line_to_add(blur, port):
    edit(blur, f"{port}(hl.Float(32), 2, estimate=(640, 480))", f"{port}(hl.Float(32), 2)")
    name = "image" if port == "Input" else "output"
    with pytest.raises(hl.HalideError, match=f"estimate for dimension 0 of {name}") as raised:
        program(blur, autoscheduler="Halogen")
    line = next(each for each in str(raised.value).splitlines() if each.startswith("    "))
    blur.write_text(f"{blur.read_text()}        self.{line.strip()}\n")
    assert program(blur, autoscheduler="Halogen").schedule_source


def test_only_a_scalar_that_moves_coordinates_needs_an_estimate():
    x, shift, gain = hl.Var("x"), hl.Param(hl.Int(32), "shift"), hl.Param(hl.Int(32), "gain")
    ramp, out = hl.funcs("ramp out")
    ramp[x] = x * gain
    out[x] = ramp[x + shift]
    pipeline = hl.Pipeline(out.set_estimates([(0, 100)]))
    with pytest.raises(hl.HalideError, match=r"shift\.set_estimate\(1\)"):
        pipeline.apply_autoscheduler(hl.Target("host"), hl.AutoschedulerParams("Halogen"))
    shift.set_estimate(1)
    results = pipeline.apply_autoscheduler(hl.Target("host"), hl.AutoschedulerParams("Halogen"))
    assert "vectorize" in results.schedule_source


def test_a_saved_schedule_gives_the_same_code_on_each_target(blur):
    targets = "x86-64-linux-avx2,x86-64-linux"
    halogen("build", blur, "-t", targets, "--autoschedule", "-e", "static_library,schedule")
    folder = Path("build", targets)
    assert len({each.read_text() for each in folder.glob("*.schedule.py")}) == 2
    saved = f"autoscheduler.schedule={folder}/blur.schedule.py"
    assert halogen("build", blur, "-t", targets, "-P", saved, "-o", "again").stderr == ""
    assert (folder / "blur.a").read_bytes() == Path("again", targets, "blur.a").read_bytes()


def test_a_saved_schedule_can_be_edited_but_not_outlive_its_pipeline(blur):
    saved = blur.with_name("saved.py")
    saved.write_text(program(blur).schedule_source + "    output.no_such_directive()\n")
    assert "saved.py:" in refusal("build", blur, "-P", "autoscheduler.schedule=saved.py")
    edit(saved, "no_such_directive()", "unroll(x, 2)")
    edit(blur, "(640, 480)", "(64, 48)")
    (output,) = program(blur, autoscheduler__schedule="saved.py").outputs
    assert "x.copies" in [loop.name for loop in output.definitions[0].schedule.loops]

    edit(blur, "rows[x, y + 1]", "rows[x, y + 2]")
    with pytest.raises(hl.HalideError, match=r"saved.py:7: .*other definitions") as raised:
        program(blur, autoscheduler__schedule="saved.py")
    digest = raised.value.hint.split('"')[1]
    edit(saved, 'ALGORITHM = "', f'ALGORITHM = "{digest}"  # "')
    assert program(blur, autoscheduler__schedule="saved.py").schedule_source

    blur.write_text(blur.read_text() + BY_HAND)
    with pytest.raises(hl.HalideError, match="output is scheduled already"):
        program(blur, autoscheduler__schedule="saved.py")


def test_a_manifest_finds_a_schedule_beside_its_generator(blur, monkeypatch):
    source = program(blur).schedule_source + "# Edited.\n"
    blur.with_name("saved.py").write_text(source)
    library = '[[library]]\nfile = "blur.py"\nparams = { autoscheduler.schedule = "saved.py" }\n'
    blur.with_name("halogen.toml").write_text(library)
    monkeypatch.chdir(blur.parent.parent)
    halogen("build", blur.parent, "-e", "schedule")
    assert (blur.parent / SAVED).read_text() == source


def test_cmake_writes_the_schedule(blur, tmp_path):
    body = f"""
    find_package(Halogen REQUIRED)
    add_halide_generator(generators SOURCES "{blur}")
    add_halide_library(blur FROM generators AUTOSCHEDULER Halide::Adams2019 SCHEDULE written
                       TARGETS x86-64-linux-avx2 x86-64-linux)
    """
    (tmp_path / "project").mkdir()
    project = Project(tmp_path / "project", body, languages="NONE")
    project.configure()
    project.build("--target", "blur.update")
    written = list(tmp_path.rglob("blur-*.schedule.py"))
    assert len(written) == 2 and all("def schedule(" in each.read_text() for each in written)
