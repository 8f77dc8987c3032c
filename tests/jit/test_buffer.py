"""Buffers on their own: shapes, views, elements, and the memory that they share with NumPy."""

import array
import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.tools import unavailable


def shape(buffer):
    dims = map(buffer.dim, range(buffer.dimensions()))
    return [(dim.min(), dim.extent(), dim.stride()) for dim in dims]


def ramp(*sizes):
    return np.arange(np.prod(sizes), dtype=np.int32).reshape(sizes)


def test_memory_is_shared_both_ways():
    a = ramp(2, 3, 5)
    buffer = hl.Buffer(a)
    buffer[4, 1, 0] = -1
    a[1, 2, 3] = -2
    assert (a[0, 1, 4], buffer[3, 2, 1]) == (-1, -2)
    for view in (np.asarray(buffer), np.asarray(memoryview(buffer)), buffer.__array__()):
        assert np.shares_memory(view, a) and view.shape == a.shape and view.strides == a.strides
    assert not np.shares_memory(np.array(buffer), a)


def test_new_memory_is_zeroed_aligned_and_outlives_the_buffer():
    view = np.asarray(hl.Buffer(hl.Float(32), [7, 3]))
    gc.collect()
    assert view.ctypes.data % 128 == 0 and view.shape == (3, 7) and not view.any()


def test_an_array_lives_exactly_as_long_as_something_uses_it():
    a = np.arange(50)
    alive = weakref.ref(a)
    crop = hl.Buffer(a).cropped(0, 10, 5)
    f, x = hl.Func(), hl.Var()
    f[x] = crop[x]
    del a, crop
    assert alive() is not None
    del f
    gc.collect()
    assert alive() is None


def test_reshaping_the_array_leaves_the_buffer_alone():
    a = ramp(2, 6)
    buffer = hl.Buffer(a)
    a.resize((3, 4), refcheck=False)
    assert (buffer.width(), buffer.height()) == (6, 2)


def test_anything_with_the_buffer_protocol_can_be_wrapped():
    values = array.array("h", [1, 2, 3])
    hl.Buffer(values)[1] = 9
    assert values[1] == 9
    assert hl.Buffer(b"abc")[2] == 99


VIEWS = [
    ("cropped", 0, 1, 2),
    ("cropped", [(1, 2), (2, 1)]),
    ("sliced", 1),
    ("sliced", 2, 1),
    ("embedded", 0, 5),
    ("embedded", 3),
    ("translated", 1, -7),
    ("translated", [3, 4]),
    ("transposed", 0, 2),
    ("transposed", [2, 0, 1]),
    ("transposed", [1, 2, 0]),
    ("reverse_axes",),
]


@pytest.mark.parametrize("view", VIEWS, ids=str)
def test_views_and_their_copies_match_halide(view):
    try:
        import halide
    except ImportError:
        unavailable("halide is not installed")
    method, *arguments = view
    a = ramp(2, 3, 4)
    wholes = [module.Buffer(a) for module in (hl, halide)]
    ours, theirs = (getattr(whole, method)(*arguments) for whole in wholes)
    assert shape(ours) == shape(theirs)
    assert ours.size_in_bytes() == theirs.size_in_bytes()
    assert np.shares_memory(ours, a)
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(ours.copy(), theirs)
    assert [each[:2] for each in shape(ours.copy())] == [each[:2] for each in shape(ours)]
    assert shape(wholes[0]) == [(0, 4, 1), (0, 3, 4), (0, 2, 12)]


def test_changes_in_place_keep_coordinates():
    buffer = hl.Buffer(ramp(4, 5)[::-1])
    buffer.set_min([10, 20])
    buffer.crop([(12, 2), (21, 2)])
    assert (buffer.left(), buffer.right(), buffer.top(), buffer.bottom()) == (12, 13, 21, 22)
    assert buffer[13, 22] == 8 and buffer.contains([12, 22]) and not buffer.contains([14, 22])
    buffer.slice(1, 22)
    buffer.add_dimension()
    assert shape(buffer) == [(12, 2, 1), (0, 1, 2)] and buffer[13, 0] == 8


def test_storage_orders():
    interleaved = [(0, 4, 2), (0, 3, 8), (0, 2, 1)]
    assert shape(hl.Buffer(hl.UInt(8), [4, 3, 2], [2, 0, 1], "b")) == interleaved
    made = hl.Buffer.make_interleaved(hl.UInt(8), 4, 3, 2)
    assert shape(made) == shape(hl.Buffer.make_with_shape_of(made)) == interleaved
    assert shape(hl.Buffer(ramp(2, 3), reverse_axes=False)) == [(0, 2, 3), (0, 3, 1)]
    assert hl.Buffer(type=hl.Int(8), sizes=[2], name="n").name() == "n"


def test_copy_from_copies_the_common_coordinates():
    source, into = hl.Buffer(ramp(3, 3) + 1), hl.Buffer(hl.Int(32), [3, 3])
    source.translate([2, -1])
    into.copy_from(source)
    assert np.asarray(into).tolist() == [[0, 0, 4], [0, 0, 7], [0, 0, 0]]
    source.translate(0, 9)
    into.copy_from(source)
    assert np.asarray(into).sum() == 11


@pytest.mark.parametrize(
    ("type", "value", "stored"),
    [
        (hl.Bool(), 1, True),
        (hl.Int(8), -128, -128),
        (hl.UInt(64), 2**64 - 1, 2**64 - 1),
        (hl.Int(32), np.int16(7), 7),
        (hl.Float(16), 0.1, float(np.float16(0.1))),
        (hl.BFloat(16), -1.005, -1.0078125),
        (hl.Float(32), 0.1, float(np.float32(0.1))),
        (hl.Float(64), 0.1, 0.1),
    ],
    ids=str,
)
def test_elements_of_every_type(type, value, stored):
    buffer = hl.Buffer(type, [2])
    buffer[1] = value
    assert buffer[1] == stored and isinstance(buffer[1], stored.__class__)
    assert not buffer.all_equal(value)
    buffer.fill(value)
    assert buffer.all_equal(value) and buffer.copy().type() == type


def test_a_scalar_buffer():
    buffer = hl.Buffer.make_scalar(hl.Int(16))
    buffer[()] = 5
    assert (buffer[()], np.asarray(buffer).shape, buffer.number_of_elements()) == (5, (), 1)


def test_for_each_element_visits_dimension_0_fastest():
    seen = []
    hl.Buffer(hl.Int(8), [2, 2]).translated([5, 0]).for_each_element(seen.append)
    assert seen == [[5, 0], [6, 0], [5, 1], [6, 1]]


def test_a_shape_without_memory():
    buffer = hl.Buffer.make_bounds_query(hl.Int(32), [4, 3]).cropped(1, 1, 2)
    with pytest.raises(hl.HalideError, match="no memory"):
        buffer[0, 1]
    buffer.allocate()
    buffer[3, 2] = 6
    kept = np.asarray(buffer)
    buffer.deallocate()
    assert shape(buffer) == [(0, 4, 1), (1, 2, 4)] and kept[1, 3] == 6


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))])
def test_a_deep_copy_has_its_own_memory(duplicate):
    original = hl.Buffer(ramp(3, 4), "picture").translated([1, 2])
    twin = duplicate(original)
    original.fill(0)
    assert twin.mins == (1, 2) and twin[4, 4] == 11


def test_device_methods_find_no_device():
    buffer = hl.Buffer(hl.Int(32), [1])
    assert not buffer.host_dirty()
    buffer[0] = 1
    assert buffer.host_dirty() and not buffer.device_dirty() and not buffer.has_device_allocation()
    assert buffer.copy_to_host() == buffer.device_sync() == buffer.device_free() == 0
    with pytest.raises(hl.HalideError, match=r"cannot be put on DeviceAPI\.OpenCL"):
        buffer.copy_to_device(hl.DeviceAPI.OpenCL)


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda b: b[4, 0], IndexError, "out of bounds for axis 0"),
        (lambda b: b[0, -1], IndexError, "out of bounds for axis 1"),
        (lambda b: b[0], ValueError, "1 coordinate for 2 dimensions"),
        (lambda b: b.fill(256), ValueError, "cannot hold 256"),
        (lambda b: b.fill(1.5), ValueError, "cannot hold 1.5"),
        (lambda b: b.fill("1"), TypeError, "numbers of type uint8"),
        (lambda b: b.crop(0, 2, 3), hl.HalideError, "covers 0 to 3"),
        (lambda b: b.slice(1, 3), hl.HalideError, "covers 0 to 2"),
        (lambda b: b.dim(2), hl.HalideError, "no dimension 2"),
        (lambda b: b.transpose([0, 0]), hl.HalideError, "no way to reorder"),
        (lambda b: b.set_min([2**31 - 2]), hl.HalideError, "fit in an int32"),
        (lambda b: b.copy_from(hl.Buffer(ramp(3, 4))), hl.HalideError, "int32 Buffer"),
        (lambda b: hl.Buffer(hl.Int(8), [-1]), hl.HalideError, "negative extent"),
        (lambda b: hl.Buffer(hl.Int(8), [1.5]), TypeError, "integer sizes"),
        (lambda b: hl.Buffer([1, 2]), TypeError, "a list has none"),
        (lambda b: hl.Buffer(np.zeros(2, complex)), ValueError, "complex128"),
        (lambda b: hl.Buffer(np.zeros(2, ">i4")), ValueError, "byte order"),
        (lambda b: hl.Buffer(b"abc").fill(0), hl.HalideError, "read-only"),
        (lambda b: hl.Buffer().width(), hl.HalideError, "undefined"),
    ],
)
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(hl.Buffer(hl.UInt(8), [4, 3]))
