import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import image, noise, same, scalar, x


def test_require_passes_its_value_or_fails_with_its_message(run):
    limit, f = scalar(hl.Int(32), 10), hl.Func()
    f[x] = hl.require(x < limit, x * 2, "too far:", x)
    f.vectorize(x, 4)
    assert run(f, [10]).tolist() == list(range(0, 20, 2))
    with pytest.raises(hl.HalideError, match=r"test_checks_and_printing.py:\d+: .* too far: 10"):
        run(f, [11])


def test_print_writes_a_line_at_each_point(capfd):
    f = hl.Func()
    f[x] = hl.print(x * 2, "at", hl.f32(x), x > 0) + hl.print_when(x == 1, hl.u8(x), "only")
    assert np.asarray(f.realize([2])).tolist() == [0, 3]
    lines = capfd.readouterr().out.splitlines()
    assert sorted(lines) == ["0 at 0.000000 false", "1 only", "2 at 1.000000 true"]


def test_marks_leave_the_value_alone(run):
    f = hl.Func()
    f[x] = hl.select(x < 1, -1, hl.likely(x)) + hl.memoize_tag(hl.likely_if_innermost(x), 7)
    assert run(f, [3]).tolist() == [-1, 2, 4]


def test_a_promise_bounds_a_data_dependent_read(run):
    table, indices = noise(5), np.array([4, 0, 2], np.int32)
    f = hl.Func()
    f[x] = image(table)[hl.unsafe_promise_clamped(image(indices)[x], 0, 4)]
    same(run(f, [3]), table[indices])


def test_target_queries_answer_for_the_target_compiled_for(run):
    target = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.StrictFloat)
    f = hl.Func()
    f[()] = (
        hl.target_arch_is(target.arch),
        hl.target_os_is(hl.TargetOS.QuRT),
        hl.target_has_feature(hl.TargetFeature.StrictFloat),
        hl.target_bits(),
        hl.target_natural_vector_size(hl.Int(16)),
    )
    want = [True, False, True, 64, target.natural_vector_size(hl.Int(16))]
    assert [each.item() for each in run(f, [], target=target)] == want


def test_evaluate_gives_python_numbers():
    assert hl.evaluate(scalar(hl.Int(32), 4) * 2) == 8
    assert hl.evaluate((hl.f32(1.5), hl.sum(hl.RDom([(0, 4)])) > 5)) == (1.5, True)
