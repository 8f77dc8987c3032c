from types import SimpleNamespace

import halogen_build as hl
from halogen_build.frontend.naming import naming_scope


def stems(*things):
    return " ".join(thing.name().split("$")[0] for thing in things)


def test_a_nameless_func_is_named_after_its_variable():
    self = SimpleNamespace(inner=SimpleNamespace())
    rows = hl.Func()
    shared = self.alias = hl.Func()
    self.inner.columns = hl.Func()
    annotated: hl.Func = hl.Func(hl.Int(32), 2)
    names = [each.name() for each in (rows, shared, self.inner.columns, annotated)]
    assert names == ["rows", "shared", "columns", "annotated"]


def test_several_assigned_at_once():
    self = SimpleNamespace()
    a, b = hl.Func(), hl.Var()
    c, self.d, e = hl.Func(), hl.Func(), hl.Func()
    f, g, h, i, j = hl.Var(), hl.Var(), 7, hl.Func("named"), hl.Var()
    assert stems(a, b, c, self.d, e, f, g, i, j) == "a b c d e f g named j" and h == 7


def test_at_module_level():
    names = {"hl": hl}
    exec("top = hl.Func()\nleft, right = hl.Var(), hl.Var()", names)
    assert stems(names["top"], names["left"], names["right"]) == "top left right"


def test_a_value_that_is_used_first_does_not_take_the_name():
    listed = [hl.Func(), hl.Func()]
    text = hl.Func().name()
    result = str(hl.Var())
    names = [listed[0].name(), listed[1].name(), text]
    assert len(set(names)) == 3 and all(name[1:].isdecimal() for name in names)
    assert result.startswith("v$")


def test_nameless_vars_are_never_the_same_var(run):
    def make():
        x = hl.Var()
        return x

    first, second, named = make(), make(), hl.Var("x")
    assert named.same_as(hl.Var("x")) and not first.same_as(second)
    f = hl.Func()
    f[first, second, named] = first + 10 * second + 100 * named
    assert run(f, [2, 2, 2]).ravel().tolist() == [0, 1, 10, 11, 100, 101, 110, 111]


def test_names_inside_a_scope_do_not_depend_on_earlier_scopes():
    outside = hl.Var()

    def names():
        with naming_scope():
            outside, r = hl.Var(), hl.RDom([(0, 1)])
            return [outside.name(), r.x.name(), hl.Func().name(), hl.RVar().name()]

    assert names() == names()
    assert outside.name() not in names()
