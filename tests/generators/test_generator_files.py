"""Generator files, as users save them."""

import os
import py_compile
import subprocess
import sys

import pytest

import halogen_build as hl
from halogen_build.frontend.generator_file import build_program, defined_in, load_generators
from halogen_build.toolchain.compile import program_key

HOST = hl.get_host_target()
SOURCE = """\
import dataclasses
import halogen_build as hl

@dataclasses.dataclass
class Größe:
    n: "int" = 1

class Fill(hl.Generator, name="fill"):
    output = hl.Output(hl.Int(32), 1)

    def generate(self):
        from common import VALUE
        f = hl.lambda_func(hl.Var(), VALUE)
        self.output[hl.Var()] = VALUE

if __name__ == "__main__":
    hl.main()
"""


@pytest.fixture(autouse=True)
def restore_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))


def save(folder, source=SOURCE, value=1):
    folder.mkdir(exist_ok=True)
    (folder / "common.py").write_text(f"VALUE = {value}\n")
    (folder / "fill.py").write_bytes(source if isinstance(source, bytes) else source.encode())
    return folder / "fill.py"


def built(generators):
    return build_program(generators["fill"], HOST, {}, "fill")


def value_of(generators):
    return built(generators).outputs[0].definitions[0].assignments[0].values[0].payload


def test_the_encoding_the_line_ends_and_the_folder_change_nothing(tmp_path):
    paths = [
        save(tmp_path / "plain"),
        save(tmp_path / "mes générateurs (2)", SOURCE.replace("\n", "\r\n").encode("utf-8-sig")),
    ]
    assert len({program_key(built(load_generators(path)), HOST) for path in paths * 2}) == 1


def test_each_file_has_its_own_siblings(tmp_path):
    first = load_generators(save(tmp_path / "a", value=1))
    second = load_generators(save(tmp_path / "b", value=2))
    assert [value_of(each) for each in (first, second, first)] == [1, 2, 1]


def test_an_edit_that_python_would_miss_is_seen(tmp_path):
    path, common = save(tmp_path, value=1), tmp_path / "common.py"
    py_compile.compile(common)
    stamp = common.stat().st_mtime_ns
    assert value_of(load_generators(path)) == 1
    save(tmp_path, value=2)
    os.utime(common, ns=(stamp, stamp))
    assert value_of(load_generators(path)) == 2


def test_imported_generators_are_found_but_are_not_the_files_own(tmp_path):
    save(tmp_path)
    (tmp_path / "all.py").write_text("import fill\n")
    (tmp_path / "more.py").write_text("import fill\nclass More(fill.Fill, name='more'): pass\n")
    for name, found, own in [("all.py", "fill", "fill"), ("more.py", "fill more", "more")]:
        generators = load_generators(tmp_path / name)
        assert list(generators) == found.split()
        assert list(defined_in(tmp_path / name, generators)) == own.split()


def test_a_name_used_twice_is_refused_with_both_lines(tmp_path):
    path = save(tmp_path, SOURCE + 'class Again(Fill, name="fill"): pass\n')
    with pytest.raises(hl.HalideError, match=r"fill.py:18: .*already in use, at fill.py:8"):
        load_generators(path)


def test_run_as_a_script(tmp_path):
    path = save(tmp_path / "é x")
    command = [sys.executable, path, "-g", "fill", "-o", tmp_path, "-e", "h", "target=host"]
    subprocess.run(command, check=True)
    assert "int fill(" in (tmp_path / "fill.h").read_text()
