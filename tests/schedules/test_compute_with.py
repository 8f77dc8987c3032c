"""compute_with."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import check, grid, x, y, yi, yo
from tests.schedules.support import AWKWARD_SIZES, events

Align = hl.LoopAlignStrategy


def siblings():
    """For an output of height 2, p is needed in rows 0 and 1, and q in rows 3 to 5."""
    p, q, f = hl.funcs("p q f")
    p[x, y] = x + 10 * y
    q[x, y] = x * y
    f[x, y] = p[x, y] - q[x + 1, 2 * y + 3]
    return p.compute_root(), q.compute_root(), f


def check_sizes(f, sizes=AWKWARD_SIZES):
    for size in sizes:
        X, Y = grid(*size)
        check(f, X + 10 * Y - (X + 1) * (2 * Y + 3), np.int32)


@pytest.mark.parametrize(
    ("align", "order"),
    [
        (Align.NoAlign, "p0 p1 q3 q4 q5"),
        (Align.AlignStart, "p0 q3 p1 q4 q5"),
        (Align.AlignEnd, "q3 p0 q4 p1 q5"),
        ([(y, Align.AlignStart)], "p0 q3 p1 q4 q5"),
    ],
)
def test_rows_are_interleaved(align, order, capfd):
    p, q, f = siblings()
    q.compute_with(p.trace_stores(), y, align).trace_stores()
    check_sizes(f, [(1, 2)])
    rows = [f"{name}{site[1]}" for kind, name, site in events(capfd) if kind == "Store"]
    assert " ".join(rows) == order


@pytest.mark.parametrize("align", Align)
@pytest.mark.parametrize("loop", [yo, x])
def test_every_size(loop, align):
    p, q, f = siblings()
    for func in (p, q):
        func.split(y, yo, yi, 4).parallel(yo).vectorize(x, 4)
    q.compute_with(hl.LoopLevel(p, loop), align)
    check_sizes(f)


def test_updates_share_loops(capfd):
    p, q, f = hl.funcs("p q f")
    for func in (p, q):
        func[x] = x
        func[x] += 5
        func.compute_root().trace_stores()
    f[x] = p[x] * q[x]
    q.compute_with(p, x)
    q.update().compute_with(p.update(), x)
    check(f, np.array([25, 36]), np.int32)
    assert "".join(name for kind, name, _ in events(capfd) if kind == "Store") == "pq" * 4


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p, q, f: q.reorder(y, x),
        lambda p, q, f: q.split(y, yo, yi, 2),
        lambda p, q, f: q.parallel(y),
        lambda p, q, f: q.compute_at(f, y),
        lambda p, q, f: p.compute_inline(),
    ],
)
def test_loops_that_differ_cannot_be_shared(spoil):
    p, q, f = siblings()
    q.compute_with(p, x)
    spoil(p, q, f)
    with pytest.raises(hl.HalideError, match=r"(?s)test_compute_with.py:\d+: (?=.*\bp\b).*\bq\b"):
        f.realize([4, 4])


def test_a_func_cannot_share_loops_with_its_producer():
    p, q, f = hl.funcs("p q f")
    p[x] = x
    q[x] = p[x + 1]
    f[x] = q[x]
    q.compute_root().compute_with(p.compute_root(), x)
    with pytest.raises(hl.HalideError, match=r"(?s)test_compute_with.py:\d+: (?=.*\bp\b).*\bq\b"):
        f.realize([4])
