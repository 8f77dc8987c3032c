"""halogen tune."""

import math
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from itertools import chain, repeat
from random import Random

import pytest

import halogen_build as hl
from halogen_build.autoschedule.choices import Decision, Key
from halogen_build.autoschedule.search import write_schedule
from halogen_build.frontend.generator_file import load_generators, start_run
from halogen_build.toolchain.workers import Worker
from halogen_build.trial.isolation import several_within
from halogen_build.tune.climb import Climb
from halogen_build.tune.moves import Guide
from halogen_build.tune.race import race
from halogen_build.tune.trials import Trials
from tests.toolchain.harness import halogen, refusal

HOST = hl.Target("host")


@pytest.fixture
def trials(blur):
    run = start_run(load_generators(blur)["blur"], HOST, {"autoscheduler": "Halogen"})
    with Trials(run) as trials:
        yield trials


def test_work_that_crashes_or_hangs_does_not_hold_up_the_rest():
    works = [os.abort, lambda: 1, lambda: 2]
    outcomes = dict(several_within(None, works, 2))
    assert "ended by a signal" in outcomes.pop(0).message
    assert outcomes == {1: 1, 2: 2}
    hangs = dict(several_within(0.05, [partial(time.sleep, 600)] * 3, 2))
    assert ["stopped after" in each.message for each in hangs.values()] == [True] * 3


def test_an_interrupt_during_a_fork_is_not_lost():
    script = (
        "import os, signal; from halogen_build.toolchain.workers import Worker\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))\n"
        "Worker(int).result()"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert ended.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    ("line", "words", "limit"),
    [
        ("output[0, 7] = 2.0", "output differs", 100),
        ("output[0, 0] += hl.sin(output[0, 0] + hl.RDom([(0, 2**31 - 1)]).x)", "stopped", 0.2),
        ("output.bound(x, 0, 3)", "output", 100),
    ],
)
def test_a_candidate_that_goes_wrong_does_not_count(trials, line, words, limit):
    source = write_schedule(trials.outputs, HOST, 2)
    trials.take_as_reference(source)
    good, bad = (
        Worker(partial(trials.compile, s)).result() for s in (source, f"{source}    {line}\n")
    )
    with pytest.raises(hl.HalideError, match=words):
        trials.turn(bad, limit)
    assert trials.turn(good, None) > 0


def on_a_noisy_machine(seed):
    """The code is its own time. The speed wanders by a factor of two, and turns are disturbed."""
    random, turns = Random(seed), []

    def turn(code):
        turns.append(code)
        drift = 1.5 + 0.5 * math.sin(seed + len(turns) / 60)
        return float(code) * drift * random.choices([1, 1.01, 1.3], [5, 4, 1])[0]

    return turn, turns


def test_a_race_sees_through_noise_and_soon_drops_a_clear_loser():
    wins = Counter()
    for seed in range(100):
        turn, turns = on_a_noisy_machine(seed)
        _, results = race(turn, b"1", [b"1.03", b"0.93", b"1.0", b"3"], 16, 600)
        wins.update(code for code, result in results.items() if result.has_won)
        assert turns.count(b"3") == 1
    assert wins[b"0.93"] > 70 and wins[b"1.0"] < 5 and not wins[b"1.03"]


def pretend(trials, monkeypatch, seconds_of):
    """A schedule's code is its source, so nothing is compiled or run."""
    monkeypatch.setattr(trials, "take_as_reference", lambda source: None)
    monkeypatch.setattr(trials, "compile", str.encode)
    monkeypatch.setattr(trials, "turn", lambda code, limit: seconds_of(code.decode()))
    climb = Climb(trials, 2, 1e6)
    batches = iter(range(4))
    monkeypatch.setattr(climb, "_compile_batch", limited(climb._compile_batch, batches))
    return climb


def limited(compile_batch, batches):
    return lambda: compile_batch() if next(batches, None) is not None else ([], [])


def test_the_search_goes_on_after_a_failure_and_keeps_only_gains(trials, monkeypatch):
    known, outcomes = {"by hand": 6.0}, chain([10.0, None, 12.0, 5.0], repeat(4.99))

    def seconds_of(source):
        if source not in known:
            known[source] = next(outcomes)
        if known[source] is None:
            raise hl.HalideError("It crashed.")
        return known[source]

    climb = pretend(trials, monkeypatch, seconds_of)
    attempts = list(climb.attempts(lambda: b"by hand"))
    first, gain, last = (each for each in attempts if each.is_best)
    assert (first.seconds, climb.untuned_seconds, climb.hand.seconds) == (10, 10, 6)
    assert last.source == gain.source and last.seconds == pytest.approx(known[last.source])
    assert last.seconds <= 5
    assert [each.failure for each in attempts if not each.seconds] == ["It crashed."]
    assert len({each.source for each in attempts}) == len(attempts) - 1 > 3


def test_a_gain_that_does_not_last_is_given_up(trials, monkeypatch):
    first, is_lucky = write_schedule(trials.outputs, HOST, 2), [True]
    climb = pretend(trials, monkeypatch, lambda s: 10 if s == first else 9 if is_lucky else 11)
    bests = []
    for attempt in climb.attempts(bytes):
        if attempt.is_best:
            bests.append(attempt.source)
            is_lucky *= attempt.source == first
    assert [source == first for source in bests] == [True, False, True]
    assert climb.hand is None


def test_one_move_can_change_every_stage():
    guide = Guide()
    heights = {Key(name, "tile height"): Decision(8, [16], 100) for name in "abc"}
    guide.start_from(heights | {Key("a", "lanes"): Decision(8, [16], 1)}, [])
    first, *rest = guide.proposals()
    assert guide.overrides(first) == dict.fromkeys(heights, 16)
    assert len(rest) == len(set(rest)) > 4


def test_the_generators_own_schedule_is_timed_too(blur):
    by_hand = "        if not self.using_autoscheduler():\n            rows.compute_root()\n"
    blur.write_text(blur.read_text() + by_hand)
    assert "as fast as the generator's own" in halogen("tune", blur, "--seconds", "0").stdout


def test_what_it_writes_can_be_built_from(blur):
    assert "The best takes" in halogen("tune", blur, "--seconds", "0").stdout
    halogen("build", blur, "-P", "autoscheduler.schedule=blur.schedule.py", "-e", "stmt")
    assert "may have been edited" in refusal("tune", blur)


def test_an_interrupt_keeps_the_best_so_far(blur):
    command = sys.executable, "-m", "halogen_build", "tune", blur, "--seconds", "600"
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        text=True,
        # A shell has its background jobs ignore this signal.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as tuner:
        assert "(best)" in tuner.stdout.readline()
        assert " ms " in tuner.stdout.readline()
        tuner.send_signal(signal.SIGINT)
        assert "Interrupted" in tuner.stdout.read()
    assert tuner.returncode == 0
    assert "def schedule(" in blur.with_name("blur.schedule.py").read_text()


def test_a_schedule_by_hand_is_not_tuned(blur):
    blur.write_text(blur.read_text() + "        rows.compute_root()\n")
    assert "rows is scheduled already" in refusal("tune", blur)
