"""Which RVars are proved free to run in any order."""

import itertools
import random

import pytest

import halogen_build as hl
from tests.helpers.pipelines import x, y


def carrying(func):
    return [v.name for v in func.function.definitions[-1].schedule.loops if v.carries_dependence]


@pytest.mark.parametrize(
    ("update", "expected"),
    [
        ("f[r.x, r.y] += 1", ""),
        ("f[r.y, r.x] = hl.min(f[r.y, r.x], r.x)", ""),
        ("f[x, y] += r.x", "r.x r.y"),
        ("f[r.x, y] += r.y", "r.y"),
        ("f[r.x, r.y] += f[r.x, r.y - 1]", "r.y"),
        ("f[r.x, r.y] += f[r.x - 1, r.y - 1]", "r.x r.y"),
        ("f[r.x, r.y] = f[r.y, r.x]", "r.x r.y"),
        ("f[2 * r.x, r.y] = f[2 * r.x + 1, r.y + 1]", ""),
        ("f[r.x, r.y] += f[r.x + 8, r.y + 1]", ""),
        ("f[r.x, r.y] += f[r.x + 7, r.y + 1]", "r.x r.y"),
        ("f[r.x, r.y] += f[0, r.y + p]", ""),
        ("f[r.x, r.y] += f[0, r.y + q]", "r.x r.y"),
        ("f[r.x, r.y] += f[-1, 0]", ""),
        ("f[p - r.x, r.y] += 1", ""),
        ("f[r.x * p, r.y] += 1", ""),
        ("f[r.x * q, r.y] += 1", "r.x"),
        ("f[r.x / 2, r.y] += 1", "r.x"),
        ("f[r.x + 8 * r.y, y] += 1", ""),
        ("f[r.x + 7 * r.y, y] += 1", "r.x r.y"),
        ("f[r.x * p + r.y, y] += 1", ""),
        ("f[r.x + r.y * r.y, r.y] += 1", ""),
        ("f[r.x + f[0, 0], r.y] += 1", "r.x r.y"),
        ("f[hl.clamp(r.x, 0, 3), r.y] += 1", "r.x"),
        ("f[hl.scatter([r.x, r.x + 1]), r.y] = 0", "r.x"),
        ("f[hl.scatter([2 * r.x, 2 * r.x + 1]), r.y] = 0", ""),
        ("r.where(f[r.x - 1, r.y] > 0); f[r.x, r.y] = 1", "r.x"),
    ],
)
def test_update(update, expected):
    f, p, q = hl.Func("f"), hl.Param(hl.Int(32)), hl.Param(hl.Int(32))
    f[x, y] = 0
    r = hl.RDom([(0, 8), (0, p)], "r")
    exec(update, {"f": f, "p": p, "q": q, "r": r, "x": x, "y": y, "hl": hl})
    assert carrying(f) == expected.split()


def test_no_collision_is_missed():
    """Random affine sites, against a comparison of every pair of iterations."""
    draw = random.Random(0)
    proved = 0
    for _ in range(400):
        ranges = [(draw.randint(-2, 2), draw.randint(1, 4)) for _ in range(2)]
        write = [[draw.choice([0, 0, 1, 1, -1, 2, 4]) for _ in range(3)] for _ in range(2)]
        read = [[n + draw.choice([0] * 9 + [1, -1, 5]) for n in row] for row in write]

        def site(rows, point):
            return tuple(a * point[0] + b * point[1] + offset for a, b, offset in rows)

        f, r = hl.Func("f"), hl.RDom(ranges, "r")
        f[x, y] = 0
        f[site(write, r)] = f[site(read, r)] + r.x
        points = list(itertools.product(*(range(low, low + n) for low, n in ranges)))
        for axis in (axis for axis in (0, 1) if r[axis].name() not in carrying(f)):
            proved += 1
            for a, b in itertools.product(points, points):
                collides = site(write, a) in (site(write, b), site(read, b))
                assert a[axis] == b[axis] or not collides, (ranges, write, read)
    assert proved > 300
