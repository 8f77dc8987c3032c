"""HalideBuffer.h and halide_benchmark.h."""

import signal

import pytest

from tests.runtime.build import (
    OUR_HEADERS,
    PROGRAMS,
    STRICT,
    build,
    build_both,
    failure,
    run,
)


def test_a_program_for_halides_buffer_behaves_alike(tmp_path):
    ours, halides = (run(program).splitlines() for program in build_both(tmp_path, "buffers.cpp"))
    assert ours == halides
    assert "Buffer<int>(table[1], 2, flipped): 4 5 6 1 2 3" in ours
    assert ours[-1] == "device: detach 70"


def test_a_program_for_halides_benchmark_header_behaves_alike(tmp_path):
    assert [run(program) for program in build_both(tmp_path, "timing.cpp")] == ["done\n"] * 2


@pytest.fixture(scope="module")
def misuse(tmp_path_factory):
    program = tmp_path_factory.mktemp("misuse") / "misuse"
    flags = ["-std=c++20", "-fsanitize=thread", "-Wconversion", "-Wshadow", *STRICT]
    return build("g++", program, *flags, *OUR_HEADERS, PROGRAMS / "buffer_misuse.cpp")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("negative", "an extent is negative"),
        ("stride", "a stride does not fit in 32 bits"),
        ("memory", "out of memory"),
        ("type", "The type or the number of dimensions differs"),
        ("dimensions", "The type or the number of dimensions differs"),
        ("dimension", "There is no such dimension"),
        ("coordinate", "A coordinate is outside the buffer"),
        ("crop", "A crop must lie inside"),
        ("shapes", "The shapes must match"),
        ("stale", "Call copy_to_host"),
    ],
)
def test_a_mistake_ends_the_program_with_its_cause(misuse, mistake, message):
    status, errors = failure(misuse, mistake)
    assert status == -signal.SIGABRT
    assert message in errors


def test_a_copy_keeps_the_order_of_dimensions_in_memory(misuse):
    assert run(misuse, "order") == "4 12 1\n"


def test_threads_may_take_views_and_write_different_elements(misuse):
    assert run(misuse, "threads") == "1 2\n"
