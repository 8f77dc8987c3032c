"""What a trace says of the pipeline as a whole."""

import re

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import noise, x, y


def test_tags_give_the_types_and_region_of_all_that_is_traced(capfd):
    source = hl.ImageParam(hl.UInt(8), 1, "source")
    source.set(hl.Buffer(noise(9, np.uint8)))
    pair, quiet, out = hl.funcs("pair quiet out")
    pair[x, y] = source[x], 1.5
    quiet[x] = pair[x + 1, 2][0]
    out[x] = quiet[x - 1]
    source.trace_loads()
    pair.compute_at(quiet, x).trace_stores()
    quiet.compute_root()
    out.trace_realizations().add_trace_tag("100% mine")
    out.realize([3])
    assert re.findall(r'Tag (\w+)\.0\(\) tag = "(.*)"', capfd.readouterr().out) == [
        ("source", "func_type_and_dim: 1 1 8 1 1 0 3"),
        ("pair", "func_type_and_dim: 2 1 8 1 2 32 1 2 0 3 2 1"),
        ("out", "func_type_and_dim: 1 1 8 1 1 0 3"),
        ("out", "100% mine"),
    ]
