"""The JIT under Python's threads and processes."""

import errno
import multiprocessing
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import x, y


def parallel_fill():
    value, f = hl.Param(hl.Int(32)), hl.Func()
    f[x, y] = hl.require((value % 3 != 0) | (y != 37), value + y, "caller", value, "failed")
    return f.parallel(y).compile_to_callable([value])


def fill(call, value):
    out = np.zeros((64, 64), np.int32)
    call(value, out)
    return int(out[63, 63])


def test_each_thread_gets_its_own_result_or_error():
    call = parallel_fill()

    def run(value):
        if value % 3:
            assert fill(call, value) == value + 63
        else:
            with pytest.raises(hl.HalideError, match=f"caller {value} failed"):
                fill(call, value)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(1500)))


def compile_and_run(value):
    f = hl.Func("f")
    f[x] = x + value
    return f.parallel(x).realize([8])[7]


def test_threads_can_compile_at_once():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(compile_and_run, [1, 2, 3, 1, 2, 3])) == [8, 9, 10] * 2


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_can_run_and_compile_whatever_the_parent_was_doing():
    call, stop = parallel_fill(), threading.Event()

    def stay_busy():
        while not stop.is_set():
            fill(call, 1)
            compile_and_run(5)

    def child():
        sys.exit((fill(call, 2), compile_and_run(6)) != (65, 13))

    with ThreadPoolExecutor() as pool:
        busy = pool.submit(stay_busy)
        try:
            for _ in range(8):
                process = multiprocessing.get_context("fork").Process(target=child)
                process.start()
                process.join(60)
                process.kill()
                assert process.exitcode == 0
        finally:
            stop.set()
    busy.result()


def test_the_process_can_exit_during_a_call():
    script = """
import threading, halogen_build as hl
f, x = hl.Func("f"), hl.Var("x")
f[x] = x * x
f.parallel(x, 1000).realize([100000])
def run():
    while True: f.realize([100000])
threading.Thread(target=run, daemon=True).start()
print(f.realize([100000])[9])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"81\n", b"")


def test_a_process_that_cannot_fork_still_compiles(monkeypatch):
    def refuse():
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    monkeypatch.setattr(os, "fork", refuse)
    assert hl.evaluate(hl.Param(hl.Int(32), "never_forked", 20) + 1) == 21


def test_compiling_goes_on_while_another_thread_forks_and_prints(tmp_path):
    """Its fork takes a lock that was made after ours, and its child outlives our compiler."""
    script = """
import os, sys, threading, time, halogen_build as hl
hl.evaluate(0)
other, is_forking, pipe = threading.Lock(), threading.Event(), os.pipe
def before():
    other.acquire()
    is_forking.set()
    time.sleep(0.05)
os.register_at_fork(before=before, after_in_parent=other.release, after_in_child=other.release)
waiting, finished = os.pipe()
def fork():
    if os.fork() == 0:
        os.close(finished)
        os._exit(len(os.read(waiting, 1)))
def pipe_and_fork():
    ends = pipe()
    threading.Thread(target=fork).start()
    is_forking.wait()
    return ends
def chatter():
    while True: print("." * 10000, flush=True)
os.pipe = pipe_and_fork
threading.Thread(target=chatter, daemon=True).start()
for value in range(1, 6):
    is_forking.clear()
    assert hl.evaluate(value) == value
os._exit(0)
"""
    environment = {**os.environ, "PYTHONUNBUFFERED": "", "HALOGEN_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", script]
    subprocess.run(command, check=True, env=environment, stdout=subprocess.DEVNULL, timeout=60)
