"""Failures in LLVM and in other workers become errors."""

import os

import pytest

import halogen_build as hl
from halogen_build.toolchain.kinds import OutputFileType
from halogen_build.toolchain.llvm import run_llvm
from halogen_build.toolchain.workers import Worker, WorkerDiedError, run_in_parallel

NEEDS_AVX = """
define <8 x float> @f(<8 x float> %a) {
  %b = call <8 x float> @llvm.x86.avx.rcp.ps.256(<8 x float> %a)
  ret <8 x float> %b
}
"""


@pytest.mark.parametrize(
    ("text", "message"), [(NEEDS_AVX, "LLVM ERROR"), ("define nonsense", "expected type")]
)
def test_an_llvm_failure_is_an_error_with_its_message(text, message):
    with pytest.raises(hl.HalideError, match=f"(?s)the code for x86-64-linux.*{message}"):
        run_llvm(text, hl.Target("x86-64-linux"), [OutputFileType.object])


def test_results_and_messages_of_any_size_come_back():
    def work():
        os.write(2, b"warning\n" * 50_000)
        return bytes(3_000_000)

    worker = Worker(work)
    assert worker.result() == bytes(3_000_000)
    assert worker.stderr == "warning\n" * 50_000


@pytest.mark.parametrize("status", [0, 3])
def test_a_worker_that_exits_early_has_failed(status):
    with pytest.raises(WorkerDiedError, match=f"status {status} before"):
        Worker(lambda: os._exit(status)).result()


def test_works_run_at_the_same_time_and_finish_in_any_order():
    read_end, write_end = os.pipe()
    finished = run_in_parallel([lambda: os.read(read_end, 1), lambda: "quick"], jobs=2)
    position, worker = next(finished)
    assert (position, worker.result()) == (1, "quick")
    os.write(write_end, b"x")
    assert [(position, worker.result()) for position, worker in finished] == [(0, b"x")]
    os.close(read_end)
    os.close(write_end)
