"""Reads the manual, and follows a page's samples in order as a reader would, in one folder.

| A sample | Is |
|---|---|
| whose first line is a comment with a file's name | written to that file |
| `python` | run, sharing names with the page's other samples |
| `sh` | run. Each line must succeed, unless it ends with `# exits with N`. |
| `cmake` | added to CMakeLists.txt |
| `cmake synopsis` | left to test_references.py |
| `c`, `cpp` | written to sample.c or sample.cpp |
| `text`, `json` | looked for in what was printed. `...` stands for any part of a line. |

Any other sample fails, and so does a file that no later command uses.
"""

import os
import re
import subprocess
import sysconfig
from pathlib import Path
from typing import NamedTuple

from tests.helpers.tools import require_tool

ROOT = Path(__file__).parents[2]
PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}

_FENCE = re.compile(r"^ *(```+|~~~+)([^\n]*)\n(.*?)^ *\1$", re.DOTALL | re.MULTILINE)
_INSTALLERS = (
    "pip install ",
    "scripts/",
)  # They take minutes. test_references.py checks their words.
_TOOLS = "cmake", "g++", "gcc", "qemu-aarch64"
_IMPLIED_READERS = {"CMakeLists.txt": "cmake -B", "halogen.toml": "halogen matrix"}
_SHORT_TIMINGS = """halogen() { case $1 in
    bench) command halogen "$@" --seconds 0.01 ;;
    tune) command halogen "$@" --seconds 0.1 -o blur.schedule.py ;;
    *) command halogen "$@" ;;
esac; }
"""


class Sample(NamedTuple):
    kind: str
    text: str


def samples_of(text):
    assert not re.search(r"```|~~~|<pre|\n\n {4}", prose_of(text)), "Put each sample in a fence."
    return [Sample(kind.strip(), body) for _, kind, body in _FENCE.findall(text)]


def prose_of(text):
    return _FENCE.sub("", text)


class Reader:
    def __init__(self, text, folder):
        self.folder, self.names, self.printed = folder, {"__name__": "manual"}, ""
        self._samples, self._unused, self._outputs = samples_of(text), set(), []

    def follow(self):
        while self._samples:
            self._take(self._samples.pop(0))

    def finish(self):
        self.follow()
        assert not self._unused, "Nothing builds or runs these samples."
        for line in "".join(self._outputs).splitlines():
            parts = (r"\s+".join(map(re.escape, part.split())) for part in line.split("..."))
            assert re.search(".*".join(parts), self.printed), f"Not printed: {line}\n{self.printed}"

    def python(self, source):
        exec(compile(source, "sample", "exec"), self.names)

    def shell(self, *lines):
        script = _SHORT_TIMINGS
        for line in lines:
            if (program := line.split()[0]) in _TOOLS:
                require_tool(program)
            stated = re.search(r"# exits with (\d+)$", line)
            script += f"{line}\n[ $? = {stated[1] if stated else 0} ] || exit 1\n"
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
        done = subprocess.run(
            [require_tool("bash"), "-o", "pipefail", "-c", script],
            cwd=self.folder,
            env=os.environ | {"PATH": path, "HALOGEN_VERIFY": ""},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
        assert done.returncode == 0, "\n".join([*lines, done.stdout])
        self.printed += done.stdout
        self._note_uses("\n".join(lines))

    def _take(self, sample):
        kind, text = sample
        if named := re.match(r"(?:#|//) ([\w.]+\.\w+)\n", text):
            self._add(named[1], text)
        elif kind == "python":
            self.python(text)
        elif kind == "sh":
            self.shell(*(line for line in text.splitlines() if not line.startswith(_INSTALLERS)))
        elif kind in ("c", "cpp", "cmake"):
            self._add("CMakeLists.txt" if kind == "cmake" else f"sample.{kind}", text)
        elif kind in ("text", "json"):
            self._outputs.append(text)
        else:
            assert kind == "cmake synopsis", f'No test follows a sample of the kind "{kind}".'

    def _add(self, name, text):
        with (self.folder / name).open("a", encoding="utf-8") as file:
            file.write(text)
        self._unused.add(name)

    def _note_uses(self, command):
        """A command uses the files that it names, and a build those that its project names."""
        if "cmake --build" in command:
            command += (self.folder / "CMakeLists.txt").read_text("utf-8")
        self._unused = {n for n in self._unused if _IMPLIED_READERS.get(n, n) not in command}
