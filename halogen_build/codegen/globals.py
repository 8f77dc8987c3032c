"""What the functions of one LLVM module share: declarations, strings and constant images."""

from __future__ import annotations

from collections.abc import Mapping

from halogen_build.codegen.text import Value, quoted
from halogen_build.ir.node import Storage, Symbol
from halogen_build.ir.types import HANDLE


class Globals:
    def __init__(self, stem: str, images: Mapping[Storage, bytes]) -> None:
        self._stem = stem
        self._strings: dict[str, Value] = {}
        self._count = 0
        self.declarations: dict[str, str] = {}
        self.definitions: list[str] = []
        self.constants: dict[Symbol, str] = {s: self.data(data, 64) for s, data in images.items()}

    def name(self, hint: str) -> str:
        self._count += 1
        return f"@{quoted(f'{self._stem}.{hint}.{self._count}')}"

    def data(self, data: bytes, alignment: int) -> str:
        name = self.name("data")
        escaped = "\\" + data.hex("\\") if data else ""
        self.definitions.append(
            f"{name} = private unnamed_addr constant [{len(data)} x i8] "
            f'c"{escaped}", align {alignment}'
        )
        return name

    def string(self, text: str) -> Value:
        if text not in self._strings:
            self._strings[text] = Value(HANDLE, self.data(f"{text}\0".encode(errors="replace"), 1))
        return self._strings[text]

    def text(self) -> str:
        return "\n\n".join([*self.definitions, "\n".join(self.declarations.values())])
