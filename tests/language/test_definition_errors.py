"""Each mistake is reported at the user's line, in the user's names."""

import re

import pytest

import halogen_build as hl

SETUP = """
x, y, z = hl.vars("x y z")
r, s = hl.RDom([(0, 4)], "r"), hl.RDom([(0, 4), (0, 4)], "s")
new, f, pair = hl.funcs("new f pair")
f[x, y] = x + y
pair[x] = (x, 0.5)
"""

MISTAKES = {
    "new[x] = y": "The Var y is undefined in this definition of new",
    "new[x, x] = 0": "The Var x appears twice",
    "new[3] = 0": "Coordinate 0 in the first definition of new is 3",
    "new[x] = r": "uses r.x, which only an update can",
    "new[x] = hl.gather([1, 2])": "uses gather, which only an update can",
    "new[x] = new[x - 1] + 1": "new is used before it has been defined",
    "new[x] = 1 + new[x]": "new is used before it has been defined",
    "f[x, y] = new[x] + 1": "new is used before it has been defined",
    "new[x] = f[x, hl._]": "needs the placeholder hl._",
    "new[x] = f[hl._, hl._]": "more than one placeholder",
    "new[x] = f[x]": "f has 2 dimensions, but is given 1 coordinate.",
    "new[x] = f[x, x / 2.0]": "Coordinate 1 of f is a float32",
    "new[x] = f[hl.u32(x), 0]": "Coordinate 0 of f is a uint32",
    "new[x] = f": "square brackets",
    "new[x] = f(x, x)": "square brackets: f[x, y]",
    "new[x] = ()": "empty tuple",
    "new[x] = pair[x] + 1": "pair holds a tuple of 2 values",
    "new[x] = pair[x][2]": "none is number 2",
    "f[x] = 0": "f has 2 dimensions",
    "f[x, y] = 0.5": "gives f the type float32, but its first definition gives it int32",
    "pair[x] = (1, 2)": "element 1 of pair",
    "pair[x] = 1": "has 1 value, but pair holds 2",
    "f[y, x] = 0": "same place as in the first definition: f[x, y]",
    "f[x + 1, y] = 0": "The Var x is undefined",
    "f[x, y] = f[x - 1, y]": "coordinate 0 must be x",
    "f[x, y] += r + s.x": "two RDoms, r and s",
    "r.where(s.x > 0); f[x, y] += r": "two RDoms, r and s",
    "r.where(z > 0); f[x, y] += r": "The Var z is undefined",
    "f[x, y] += s": "s has 2 dimensions, so it is not a single value",
    "f[x, y] += r.y": "r.y is not a dimension of an RDom",
    "new[x] = f[x, x]; f[x, y] += 1": "another Func already reads it",
    "f[x, y] = hl.sum(f[x, y] * r)": "An inline reduction such as hl.sum is another Func",
    "f[hl.scatter([0, 1]), y] = hl.gather([1, 2, 3])": "must be equally long",
    "f[x, y] += r; r.where(r > 0)": "r cannot take a new predicate",
    "r.where(r)": "must be a bool",
    "hl.RDom([(0, x)], 'q')": "The bounds of q.x depend on x",
    "f[0, 0] = 1; hl.RDom([(0, f[0, 0])])": "depend on f[0, 0]",
    "hl.RDom([(0, 2.5)])": "extent of a range must fit in int32",
    "hl.RDom((0, 4))": "a list of (min, extent) pairs",
    "hl.sum(x)": "uses no RDom",
    "hl.maximum(r + s.x)": "two RDoms",
    "hl.Func(hl.UInt(8), 1, 'g')[x] = x": "g is declared to hold uint8, but is defined as int32",
    "hl.Func(hl.Int(32), 2, 'g')[x] = x": "g is declared with 2 dimensions",
    "hl.select(x, 1, 2)": "The condition of a select must be a bool",
    "hl.select(x > 0, x, 0.5)": "x is int32 and 0.5f is float32",
    "hl.select(x > 0, 1)": "and then a default",
    "hl.mux(x, [hl.u8(x), 0])": "constants included",
    "hl.min(r)": "use hl.minimum",
    "hl.reinterpret(hl.UInt(8), x)": "widths differ",
    "hl.random_float(0.5)": "seed must be",
    "hl.BoundaryConditions.repeat_edge(f)": "needs the bounds of f",
    "hl.BoundaryConditions.mirror_image(pair, [(0, 1), (0, 1)])": "is given 2 bounds",
    "hl.BoundaryConditions.constant_exterior(f, 0.5, [(0, 1)])": "does not suit f",
    "f.define_extern('c', [], hl.Int(32), 1)": "f is already defined",
    "new.define_extern('c', [x], hl.Int(32), 1)": "uses x",
    "new.define_extern('c', [], hl.Int(32), 1); new[0] = 1": "cannot be updated",
    "pair.value()": "Call values() instead",
    "f.update_value(0)": "f has 0 updates",
}


@pytest.mark.parametrize(("mistake", "message"), MISTAKES.items(), ids=list(MISTAKES))
def test_mistake(mistake, message):
    names = {"hl": hl}
    exec(SETUP, names)
    with pytest.raises(hl.HalideError, match=re.escape(message)) as error:
        exec(compile(f"\n\n{mistake}", "/somewhere/mine.py", "exec"), names)
    assert str(error.value).startswith("mine.py:3: ")


def test_a_refused_definition_changes_nothing(run):
    x, f, r = hl.Var("x"), hl.Func("f"), hl.RDom([(0, 3)])
    with pytest.raises(hl.HalideError):
        f[x] = hl.Var("y")
    with pytest.raises(hl.HalideError):
        f[x] += hl.Var("y")
    assert not f.defined()
    f[x] = x
    with pytest.raises(hl.HalideError):
        f[x] = f[x + 1] + r
    r.where(r > 1)
    f[x] += r
    assert run(f, [2]).tolist() == [2, 3]
