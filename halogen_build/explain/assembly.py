"""Finds the code of each loop in LLVM's assembly, by the comments that LLVM puts on its blocks.

.LBB0_5:            # %L7_loop45
                    # =>  This Inner Loop Header: Depth=2
.LBB0_6:            # %done43
                    #   in Loop: Header=BB0_5 Depth=2
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from halogen_build.ir.statements import Block, For, Module, Statement, transform

_COMMENT = r"(?:#|//|;|@)"
_FUNCTION = re.compile(r"-- Begin function (\S+)")
_BLOCK = re.compile(rf"(?:(\S*?(BB\d+_\d+)):|{_COMMENT} (%bb\.\d+):)(?:\s+{_COMMENT} %(\S+))?")
_IN_LOOP = re.compile(r"in Loop: Header=(BB\d+_\d+)")
_PARENT = re.compile(r"Parent Loop (BB\d+_\d+)")
_HEADER_NAME = re.compile(r"L\d+_(?:loop|edges|border)")
_BORDER_NAME = re.compile(r"L\d+_border")
_TASK_NAME = re.compile(r"\.(L\d+_)\.\d+$")
_SPILL = re.compile(r"\d+-byte (?:Folded )?(?:Spill|Reload)")
_NOT_AN_INSTRUCTION = re.compile(r"\s*(?:$|[.#;{}()]|//|@\s|@APP|@NO_APP)|\S")
# What LLVM says of a shuffle's lanes or of a constant can be longer than the loop.
_REMARK = re.compile(r"\s+(?:# |// |; |@ ).*")


def label_loops(module: Module) -> None:
    """Gives each of the host's loops a name that its code will carry. It changes no code."""
    numbers = count()

    def label(statement: Statement) -> Block:
        if isinstance(statement, For):
            statement.label = f"L{next(numbers)}_"
        return (statement,)

    module.body = transform(module.body, label)


class _Block(NamedTuple):
    label: str  # Nothing, if no branch leads here.
    number: str
    name: str  # As it was emitted.
    header: str  # The number of the header of the innermost loop that it is in.
    parent: str  # For a header, that of the loop around its own.
    instructions: list[str]


@dataclass
class Listing:
    lines: list[str] = field(default_factory=list)
    instructions: int = 0
    spills: int = 0

    def add(self, block: _Block) -> None:
        self.lines += [f"{block.label}:"] if block.label else []
        self.instructions += len(block.instructions)
        for line in block.instructions:
            mnemonic, *operands = _REMARK.sub("", line).split()
            text = f"    {mnemonic:<13} {' '.join(operands)}".rstrip()
            if spill := _SPILL.search(line):
                text = f"{text:<56} ; {spill[0].lower()}"
                self.spills += 1
            self.lines.append(text)


class Assembly:
    def __init__(self, text: str) -> None:
        self.functions: dict[str, Listing] = {}  # Each whole, by name.
        self._named: dict[str, Listing] = {}
        for part in text.split("-- End function"):
            if start := _FUNCTION.search(part):
                self._read(start[1], part[start.end() :].splitlines())

    def of_loop(self, loop: For, part: str) -> Listing | None:
        """Without the loops inside it."""
        ending = {"task": "", "border": "edges"}.get(part, "loop")
        return self._named.get(loop.label + ending)

    def _read(self, function: str, lines: list[str]) -> None:
        blocks = list(_blocks_in(lines))
        whole, outside = Listing(), Listing()
        self.functions[function] = whole
        if task := _TASK_NAME.search(function):
            self._named[task[1]] = outside
        listings = {"": outside}  # By the header of the loop.
        # LLVM may have merged the header of a partitioned loop away, but not its border.
        for block in sorted(blocks, key=lambda each: each.header != each.number):
            ours = (_HEADER_NAME if block.header == block.number else _BORDER_NAME).match(
                block.name
            )
            if ours and block.header not in listings:
                name = ours[0].replace("border", "edges")
                listings[block.header] = self._named.setdefault(name, Listing())
        parents = {block.number: block.parent for block in blocks}
        for block in blocks:
            header = block.header
            while header not in listings:  # Such as a loop that stands in for a masked load.
                header = parents[header]
            for listing in (listings[header], whole):
                listing.add(block)


def _blocks_in(lines: list[str]) -> Iterator[_Block]:
    starts = [(i, found) for i, line in enumerate(lines) if (found := _BLOCK.match(line))]
    ends = [*(i for i, _ in starts[1:]), len(lines)]
    for (start, found), end in zip(starts, ends, strict=False):
        label, number, unlabelled, name = found.groups("")
        number, text = number or unlabelled, "\n".join(lines[start:end])
        header = number if "Loop Header: Depth" in text else "".join(_IN_LOOP.findall(text))
        parent = ["", *_PARENT.findall(text)][-1]
        code = [line for line in lines[start + 1 : end] if not _NOT_AN_INSTRUCTION.match(line)]
        yield _Block(label, number, name, header, parent, code)
