"""halogen bench. Nothing here depends on how long anything takes."""

import numpy as np
import pytest

from halogen_build.trial import timing
from tests.toolchain.harness import halogen

QUICK = "--seconds=0"


@pytest.fixture(autouse=True)
def usual_threads():
    before = timing.thread_count()
    yield
    timing.set_thread_count(before)


@pytest.fixture
def blur(generator):
    return generator(
        [
            "place = hl.GeneratorParam('root')",
            "image = hl.Input(hl.UInt(16), 2, estimate=(66, 42))",
            "mask = hl.Input(hl.UInt(8), 2, estimate=(66, 42))",
            "gain = hl.Input(hl.UInt(16), estimate=2)",
            "output = hl.Output(hl.UInt(16), 2, estimate=(64, 40))",
        ],
        "rows = hl.Func('rows')",
        "rows[x, y] = self.image[x, y] + self.image[x + 2, y]",
        "self.output[x, y] = (rows[x, y] + rows[x, y + 2]) * self.gain + self.mask[x, y]",
        "if self.using_autoscheduler(): return",
        "self.output.parallel(y).vectorize(x, 8)",
        "{'root': rows.compute_root, 'row': lambda: rows.compute_at(self.output, y)}[self.place]()",
    )


def test_every_combination_is_a_row(bench, blur):
    rows = bench.json(blur, QUICK, "-P", "place=root,row", "--threads=1,3")["rows"]
    wanted = [(place, threads) for place in ("root", "row") for threads in (1, 3)]
    assert [(row["params"]["place"], row["threads"]) for row in rows] == wanted
    for row in rows:
        assert row["sizes"] == {"image": [66, 42], "mask": [66, 42], "output": [64, 40]}
        assert row["bytes"] == 66 * 42 * 3 + 64 * 40 * 2
        times = list(row["seconds"].values())
        assert times == sorted(times) and times[0] > 0 and row["floor_seconds"] > 0


def test_each_entrant_runs_with_its_own_threads():
    seen = {2: set(), 5: set()}
    entrants = [timing.Entrant(lambda n=n: seen[n].add(timing.thread_count()), n, 0) for n in seen]
    timing.time_in_turns(entrants, lambda number: None)
    assert seen == {2: {2}, 5: {5}}


def test_the_floor_moves_as_many_bytes():
    copy = timing.copy_moving(1 << 20)
    copy()
    assert sum(int(np.asarray(buffer).sum()) for buffer in copy.args) == 1 << 20


@pytest.mark.parametrize(
    ("size", "image", "output"),
    [("30x20", [30, 20], [28, 18]), ("output=100x10", [102, 42], [100, 10])],
)
def test_other_buffers_follow_a_size(bench, blur, size, image, output):
    (row,) = bench.json(blur, QUICK, "--size", size)["rows"]
    assert (row["sizes"]["image"], row["sizes"]["output"]) == (image, output)


def test_a_file_gives_an_input(bench, blur):
    np.save("a.npy", np.ones((12, 9), np.uint16))
    (row,) = bench.json(blur, QUICK, "image=a.npy", "gain=3")["rows"]
    assert row["sizes"] == {"image": [9, 12], "mask": [9, 12], "output": [7, 10]}


def test_schedules_side_by_side_with_their_profiles(bench, blur):
    halogen("build", blur, "--autoschedule", "-e", "schedule", "-o", ".")
    schedules = "hand,auto,host/own.schedule.py"
    hand, auto, saved = bench.json(blur, QUICK, "--schedule", schedules, "--profile")["rows"]
    assert [row["schedule"] for row in (hand, auto, saved)] == schedules.split(",")
    heaps = [{f["name"]: f["heap_peak_bytes"] for f in r["profile"]} for r in (hand, auto, saved)]
    assert heaps[0]["rows"] >= 64 * 42 * 2 and heaps[0] != heaps[1] == heaps[2]


def test_the_table_shows_what_differs_and_survives_a_failure(bench, blur):
    done = bench(blur, QUICK, "place=root,nowhere,row", "--threads=1", "--profile", status=1)
    title, heading, root, nowhere, *rest = done.stdout.splitlines()
    assert title == "own: target=host threads=1; image 66x42, mask 66x42, output 64x40"
    assert heading.split()[:4] == ["place", "median", "spread", "quickest"] and "floor" in heading
    assert root.startswith("root ") and nowhere.split() == ["nowhere", "failed"]
    assert "Profile of place=row" in rest and rest[-1].endswith("fused into output")
    assert "KeyError: 'nowhere'" in done.stderr


def test_a_clamped_input_with_no_estimate_is_as_large_as_the_output(bench, generator):
    file = generator(
        ["image = hl.Input(hl.UInt(8), 2)", "output = hl.Output(hl.UInt(8), 2, estimate=(9, 5))"],
        "self.output[x, y] = hl.BoundaryConditions.repeat_edge(self.image)[x + 1, y]",
        "self.output.parallel(y)",
    )
    assert bench.json(file, QUICK)["rows"][0]["sizes"] == {"image": [9, 5], "output": [9, 5]}


def test_without_estimates_a_size_is_needed(bench, generator):
    fields = ["image = hl.Input(hl.UInt(8), 2)", "output = hl.Output(hl.UInt(8), 2)"]
    file = generator(fields, "self.output[x, y] = self.image[x + 1, y]", "self.output.parallel(y)")
    assert "--size image=1920x1080" in bench.refusal(file, QUICK)
    for size in ("9x5", "output=8x5"):
        assert bench.json(file, QUICK, "--size", size)["rows"][0]["sizes"]["output"] == [8, 5]
    assert "keeps its own schedule" in bench.refusal(file, QUICK, "--schedule=auto")
    assert "writes no file" in bench.refusal(file, QUICK, "output=a.png")
    assert "Cannot read the schedule" in bench.refusal(
        generator(fields, "self.output[x, y] = self.image[x, y]"), "--schedule=absent.py"
    )


@pytest.mark.parametrize(
    "words",
    ["--threads=0", "--threads=1,many", "--size=big", "--seconds=-1", "-s auto autoscheduler=none"],
)
def test_wrong_usage(bench, blur, words):
    assert "Usage:" in bench.refusal(blur, *words.split(), status=2)
