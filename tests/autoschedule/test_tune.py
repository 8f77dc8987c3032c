"""halogen tune."""

import signal
import subprocess
import sys
from itertools import islice

import pytest

import halogen_build as hl
from halogen_build.autoschedule.search import write_schedule
from halogen_build.frontend.generator_file import load_generators, start_run
from halogen_build.tune.climb import climb
from halogen_build.tune.trials import Trials
from tests.toolchain.harness import halogen, refusal

HOST = hl.Target("host")


@pytest.fixture
def trials(blur):
    run = start_run(load_generators(blur)["blur"], HOST, {"autoscheduler": "Halogen"})
    return Trials(run.pipeline_as_written(), run.inputs(), HOST)


@pytest.mark.parametrize(
    ("line", "words", "limit"),
    [
        ("import os; os.abort()", "ended by a signal", 100),
        ("import time; time.sleep(600)", "stopped after", 0.2),
        ("output[0, 7] = 2.0", "output differs", 100),
    ],
)
def test_a_candidate_that_goes_wrong_does_not_count(trials, line, words, limit):
    source = write_schedule(trials.outputs, HOST, 2)
    trials.take_as_reference(source, None)
    with pytest.raises(hl.HalideError, match=words):
        trials.seconds_for(f"{source}    {line}\n", limit)
    assert trials.seconds_for(source, None) > 0


def test_the_search_goes_on_after_a_failure_and_keeps_only_gains(trials, monkeypatch):
    known, outcomes = {}, iter([10.0, None, 12.0, 5.0, 4.99])

    def seconds_for(source, limit):
        if source not in known:
            known[source] = next(outcomes)
        if known[source] is None:
            raise hl.HalideError("It crashed.")
        return known[source]

    monkeypatch.setattr(trials, "seconds_for", seconds_for)
    attempts = list(islice(climb(trials, HOST, 2, 600), 5))
    assert [each.is_best for each in attempts] == [True, False, False, True, False]
    assert attempts[1].failure == "It crashed."
    assert len({each.source for each in attempts}) == 5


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
