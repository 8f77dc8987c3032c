"""halogen.toml, and the matrix that it describes."""

import json

from tests.toolchain.harness import RAMP, contents, halogen, ramp_value, refusal, write

MANIFEST = """
targets = ["host", "arm-64-osx"]
output = "out"

[[library]]
file = "ramp.py"

[[library]]
file = "ramp.py"
generator = "ramp"
name = "steep"
params = { step = 10 }
targets = ["host"]
"""


def cells(*arguments):
    return json.loads(halogen("matrix", *arguments).stdout)["include"]


def libraries(folder):
    return {name for name in contents(folder) if name.endswith((".a", ".lib"))}


def test_one_command_builds_every_cell_from_any_folder(project):
    write(project / "halogen.toml", MANIFEST)
    assert "[3/3]" in halogen("build", project, cwd=project.parent).stdout
    assert libraries(project / "out") == {"host/ramp.a", "host/steep.a", "arm-64-osx/ramp.a"}
    assert ramp_value(project / "out/host", name="steep") == 30
    assert "0 built, 3 cached, 0 failed" in halogen("build", "-j1").stdout


def test_cells_built_one_by_one_add_up_to_the_whole_matrix(project):
    write(project / "halogen.toml", MANIFEST)
    for cell in cells():
        halogen("build", "-g", cell["library"], "-t", cell["target"])
        assert (project / cell["folder"] / f"{cell['library']}.a").exists()
    halogen("build", "-o", "whole")
    assert contents(project / "out") == contents(project / "whole")


def test_a_chosen_target_replaces_the_projects_but_not_a_librarys_own(project):
    write(project / "halogen.toml", MANIFEST)
    assert [(c["library"], c["target"]) for c in cells("-t", "arm-32-linux")] == [
        ("ramp", "arm-32-linux")
    ]
    assert "There is no library" in refusal("build", "-g", "steep", "-t", "arm-64-osx")


def test_params_of_every_type_reach_the_command_line_form(project):
    params = 'params = { a = false, b = 0.5, c = "x y", image.type = ["uint8", "int8"], d = 1 }'
    write(project / "halogen.toml", f'[[library]]\nfile = "ramp.py"\n{params}')
    expected = {"a": "false", "b": "0.5", "c": "x y", "image.type": "uint8,int8", "d": "2"}
    assert cells("-P", "d=2")[0]["params"] == expected


def test_what_a_generator_prints_stays_out_of_the_json(project):
    write(project / "ramp.py", RAMP + "print('Loading')\n")
    assert [cell["generator"] for cell in cells("ramp.py")] == ["ramp"]


def test_cells_run_in_parallel_processes(project):
    """Each generator waits at a named pipe until the other one is there too."""
    meeting = """\
        with open("pipe", "w" if self.target().bits == 64 else "r"):
            pass
"""
    write(project / "ramp.py", RAMP + meeting + "import os; os.mkfifo('pipe')\n")
    done = halogen("build", "ramp.py", "-j2", "-eh", "-t", "arm-64-linux", "-t", "arm-32-linux")
    assert "0 failed" in done.stdout


def test_failing_cells_do_not_stop_the_others(project):
    write(project / "broken.py", RAMP.replace("self.step", "(1 // 0)"))
    write(project / "crashes.py", RAMP.replace("self.step", "__import__('os').abort()"))
    tables = [
        f'[[library]]\nfile = "{name}.py"\ngenerator = "ramp"\nname = "{name}"\n'
        for name in ("broken", "crashes", "missing", "ramp")
    ]
    write(project / "halogen.toml", "".join(tables))
    done = halogen("build", status=1)
    assert "3 failed" in done.stdout
    for expected in (
        "broken.py:9: Zero",
        "Aborted",
        "no file missing.py",
        "Failed: crashes for host",
    ):
        assert expected in done.stderr
    assert libraries(project / "build") == {"host/ramp.a"}


def test_generators_in_two_folders_each_import_their_own_helper(project):
    for step, name in enumerate(("first", "second"), 1):
        write(project / name / "helper.py", f"STEP = {step}")
        write(
            project / name / "ramp.py", "import helper\n" + RAMP.replace("self.step", "helper.STEP")
        )
    tables = [f'[[library]]\nfile = "{n}/ramp.py"\nname = "{n}"\n' for n in ("first", "second")]
    write(project / "halogen.toml", "".join(tables))
    halogen("build", "-j1")
    assert [ramp_value(project / "build/host", name=n) for n in ("first", "second")] == [3, 6]


def test_crlf_and_a_bom_change_nothing(project):
    write(project / "halogen.toml", MANIFEST)
    (project / "Windows.TOML").write_bytes(MANIFEST.replace("\n", "\r\n").encode("utf-8-sig"))
    assert cells("Windows.TOML") == cells()
