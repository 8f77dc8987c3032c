import pytest

from halogen_build.support.wording import bytes_text, duration


@pytest.mark.parametrize(
    ("size", "text"),
    [(999, "999 B"), (1536, "1.5 KiB"), (1_023_700, "0.976 MiB"), (5 << 30, "5.0 GiB")],
)
def test_a_size_has_three_digits_and_no_exponent(size, text):
    assert bytes_text(size) == text


def test_durations_have_three_digits():
    seconds = 4e-8, 9.9996e-4, 0.01234, 1500
    assert list(map(duration, seconds)) == ["40.0 ns", "1.00 ms", "12.3 ms", "1500 s"]
