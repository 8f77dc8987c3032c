"""A schedule as Python source. Applying a schedule is running this text, saved or not."""

from __future__ import annotations

import json
import keyword
import re
from collections.abc import Iterable, Mapping
from itertools import count

from halogen_build.pipeline.function import Function

_WIDTH = 96  # Without the indentation.
_RESERVED = ("hl", "funcs", "images", "schedule", "__debug__")


class Text(str):
    """An argument that is Python source already. Any other string is the name of a loop."""


class Script:
    def __init__(self, names: Mapping[Function, str]) -> None:
        self._names = names
        definitions = [each for function in names for each in function.definitions]
        self._taken_loops = {loop.name for each in definitions for loop in each.schedule.loops}
        self._reductions = {each.name for d in definitions for each in d.variables}
        self._new_loops: dict[str, str] = {}
        self._identifiers = set(_RESERVED)
        self._loops: dict[str, str] = {}
        self._funcs: dict[Function, Text] = {}
        self._stand_ins: list[str] = []
        self._lines: list[str] = []
        self._receiver = ""  # Of the last line, if more calls can be chained to it.

    def loop(self, stem: str, is_reduction: bool = False) -> str:
        """A name that no loop of the algorithm has. The same stem gives the same name."""
        if stem not in self._new_loops:
            name = self._new_loops[stem] = _unused(_identifier(stem), self._taken_loops)
            self._reductions.update([name] * is_reduction)
        return self._new_loops[stem]

    def part(self, loop: str, suffix: str) -> str:
        """A name for a loop that is split from another."""
        joint = "" if len(loop) == len(suffix) == 1 else "_"
        return self.loop(f"{loop}{joint}{suffix}", loop in self._reductions)

    def func(self, function: Function) -> Text:
        if function not in self._funcs:
            self._funcs[function] = self._variable(self._names[function])
        return self._funcs[function]

    def image(self, name: str) -> Text:
        return Text(f"images[{_quoted(name)}]")

    def stand_in(self, name: str, function: Function, directive: str, *arguments: object) -> Text:
        """A wrapper or a clone. These are all made first, so that a clone starts unscheduled."""
        call = self.expression(f"{self.func(function)}.{directive}", *arguments)
        variable = self._variable(name)
        self._stand_ins.append(f"{variable} = {call}")
        return variable

    def expression(self, function: str, *arguments: object) -> Text:
        return Text(f"{function}({', '.join(map(self._spelling, arguments))})")

    def call(self, receiver: str, directive: str, *arguments: object) -> None:
        call = self.expression(f".{directive}", *arguments)
        if receiver == self._receiver and len(self._lines[-1] + call) <= _WIDTH:
            self._lines[-1] += call
        else:
            self._lines.append(receiver + call)
        self._receiver = receiver

    def assign(self, name: str, value: str) -> Text:
        variable = self._variable(name)
        self.line(f"{variable} = {value}")
        return variable

    def line(self, text: str) -> None:
        self._lines.append(text)
        self._receiver = ""

    def paragraph(self, comment: str) -> None:
        self.line("")
        self.line(f"# {_quoted(comment)[1:-1]}")

    def source(self, title: str, digest: str) -> str:
        body = [
            *(f"{v} = funcs[{_quoted(self._names[f])}]" for f, v in self._funcs.items()),
            *self._declarations(),
            *self._stand_ins,
            *self._lines,
        ]
        if all(line[:1] in "#" for line in body):
            body.append("pass")
        lines = [
            f"# {_quoted(title)[1:-1]}",
            "# Edit it freely, and build from it with autoscheduler.schedule=THIS_FILE.",
            "",
            "import halogen_build as hl",
            "",
            "# A digest of the definitions that it was written for.",
            f'ALGORITHM = "{digest}"',
            "",
            "",
            "def schedule(funcs, images):",
            *(f"    {line}".rstrip() for line in body),
        ]
        return "\n".join(lines) + "\n"

    def _declarations(self) -> Iterable[str]:
        plain = [n for n, v in self._loops.items() if n == v and n not in self._reductions]
        for start in range(0, len(plain), 6):
            some = plain[start : start + 6]
            maker = "vars" if len(some) > 1 else "Var"
            yield f'{", ".join(some)} = hl.{maker}("{" ".join(some)}")'
        for name, variable in self._loops.items():
            if name not in plain:
                kind = "RVar" if name in self._reductions else "Var"
                yield f"{variable} = hl.{kind}({_quoted(name)})"

    def _spelling(self, argument: object) -> str:
        if isinstance(argument, list | tuple):
            inside = ", ".join(map(self._spelling, argument))
            return f"[{inside}]" if isinstance(argument, list) else f"({inside})"
        if isinstance(argument, Text) or not isinstance(argument, str):
            return str(argument)
        if argument not in self._loops:
            self._loops[argument] = self._variable(argument)
        return self._loops[argument]

    def _variable(self, name: str) -> Text:
        return Text(_unused(_identifier(name), self._identifiers))


def _identifier(name: str) -> str:
    word = re.sub(r"\W+", "_", name, flags=re.ASCII)
    return word if word.isidentifier() and not keyword.iskeyword(word) else f"_{word}_"


def _unused(stem: str, taken: set[str]) -> str:
    names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
    name = next(each for each in names if each not in taken)
    taken.add(name)
    return name


def _quoted(text: str) -> str:
    """Users choose these names, so they may hold anything."""
    return json.dumps(text) if text.isascii() else ascii(text)
