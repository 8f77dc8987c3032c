"""Buffers and loops past 32 bits. Only the pages that are touched become resident."""

import mmap
import subprocess
import sys

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import image, noise, same, scalar, wrap, x, xi, y, yi

WIDTH = 2**31 - 4096


def sparse(shape, dtype=np.uint8):
    memory = mmap.mmap(-1, int(np.prod(shape)) * np.dtype(dtype).itemsize, mmap.MAP_PRIVATE)
    return np.frombuffer(memory, dtype).reshape(shape)


@pytest.mark.parametrize("lanes", [1, 16])
def test_dense_rows_far_apart(lanes):
    rows = sparse((3, WIDTH))
    a = rows[:, -40:]
    a[...] = noise((3, 40), np.uint8)
    f = hl.Func()
    f[x, y] = image(rows)[x + (WIDTH - 40), y] + 1
    out = sparse((3, WIDTH))[::-1, 8192 : 8192 + 40]
    f.vectorize(x, lanes).realize(hl.Buffer(out))
    same(out, a + 1)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("access", ["column", "gather", "clamped", "scatter"])
def test_lanes_far_apart(access, dtype):
    rows = sparse((20, 2**28 // np.dtype(dtype).itemsize), dtype)
    a, order = noise((20, 3), dtype), np.random.RandomState(0).permutation(20)
    rows[:, -3:] = a
    source, f, right = image(rows), hl.Func(), rows.shape[1] - 3
    if access == "scatter":
        f[x, y] = image(a)[x - right, y] + 1
        f.reorder(y, x).vectorize(y, 16).realize(wrap(rows[:, -3:], (right, 0)))
        same(rows[:, -3:], a + 1)
        return
    row, want = {
        "column": (x, a),
        "gather": (hl.min(image(order.astype(np.uint8))[x], 19), a[order]),
        "clamped": (hl.clamp(x + 2, 0, source.bottom()), a[np.minimum(np.arange(20) + 2, 19)]),
    }[access]
    f[x, y] = source[y + right, row]
    same(f.vectorize(x, 16).realize([20, 3]), want.T)


def test_the_last_coordinates_of_an_int32():
    a, f = noise((3, 21)), hl.Func()
    mins = 2**31 - 22, -(2**31)
    edge = hl.BoundaryConditions.repeat_edge(image(a, mins))
    f[x, y] = edge[x - 1, y] + x
    out = np.zeros_like(a)
    f.tile(x, y, xi, yi, 16, 2).vectorize(xi, 8).realize(wrap(out, mins))
    same(out, (a[:, np.maximum(np.arange(21) - 1, 0)] + np.arange(21) + mins[0]).astype(np.int32))


def test_a_func_is_stored_in_more_than_4_gib():
    far, scratch, f = scalar(hl.Int(32), 70_000), hl.Func(), hl.Func()
    r = hl.RDom([(0, 2), (0, 2)])
    scratch[x, y] = hl.undef(hl.UInt(8))
    scratch[r.x * far, r.y * far] = hl.u8(1 + r.x + 2 * r.y)
    f[x, y] = scratch[x * far, y * far]
    scratch.compute_root()
    same(f.realize([2, 2]), np.array([[1, 2], [3, 4]], np.uint8))


def test_code_is_linked_when_free_memory_lies_gigabytes_apart():
    script = """
import mmap
import halogen_build as hl
pages = [mmap.mmap(-1, 4096) for _ in range(20000)]
wall = mmap.mmap(-1, 3 << 30)
for page in pages[:-100:2]:
    page.close()
x, f = hl.Var(), hl.Func()
f[x] = x + 7
print(f.realize([1])[0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "7\n", done.stderr
