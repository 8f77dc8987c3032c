"""A Module as text, for the stmt output and for errors. A value that is used twice gets a name."""

from __future__ import annotations

from collections import ChainMap, Counter
from collections.abc import Iterable

from halogen_build.ir import statements as s
from halogen_build.ir.node import READS_MEMORY, Node, Symbol, mask_of, storage_of
from halogen_build.ir.ops import INFIX, Op
from halogen_build.ir.types import BOOL, I32, INDEX
from halogen_build.ir.walk import postorder

_SHORTEST_NAMED = 24
_LONGEST_UNNAMED = 200


def module_text(module: s.Module) -> str:
    printer = _Printer(module.body + tuple(each for k in module.kernels for each in k.body))
    printer.nested(f"pipeline {module.name}({module.argv.name})", module.body)
    for kernel in module.kernels:
        parameters = ", ".join(map(printer.name, kernel.parameters))
        printer.nested(f"{kernel.name}({parameters})", kernel.body)
    return "".join(f"{line}\n" for line in printer.lines)


def value_text(value: Node) -> str:
    printer = _Printer(())
    text = printer._value(value)
    return "; ".join([*printer.lines, text])


class _Printer:
    def __init__(self, body: s.Block) -> None:
        roots = s.all_values(body)
        self._uses = Counter([*roots, *(arg for node in postorder(roots) for arg in node.args)])
        self._texts: ChainMap[Node, str] = ChainMap()
        self._reads: dict[Node, str] = {}  # These hold only until the next statement.
        self._names: dict[Symbol, str] = {}
        self._taken: Counter[str] = Counter()
        self.lines: list[str] = []

    def _line(self, text: str) -> None:
        self.lines.append("  " * (len(self._texts.maps) - 1) + text)

    def _unique(self, name: str) -> str:
        self._taken[name] += 1
        return name if self._taken[name] == 1 else f"{name}${self._taken[name]}"

    def name(self, symbol: Symbol) -> str:
        if symbol not in self._names:
            self._names[symbol] = self._unique(symbol.name)
        return self._names[symbol]

    def nested(self, heading: str, block: s.Block) -> None:
        self._line(f"{heading}:")
        self._texts = self._texts.new_child()
        for statement in block:
            self._reads = {}
            self._statement(statement)
        self._texts = self._texts.parents

    def _statement(self, statement: s.Statement) -> None:
        if isinstance(statement, s.For):
            counter, extent = self.name(statement.symbol), self._value(statement.extent)
            limits = [self._value(each) for each in statement.interior_range]
            heading = f"{statement.style.value} {counter} < {extent}"
            if limits:
                self.nested(
                    f"{heading}, in the interior from {limits[0]} until {limits[1]}",
                    statement.interior,
                )
            self.nested("and at the border" if limits else heading, statement.body)
        elif isinstance(statement, s.If):
            self.nested(f"if {self._value(statement.condition)}", statement.then)
            if statement.otherwise:
                self.nested("else", statement.otherwise)
        elif isinstance(statement, s.Produce):
            self.nested(f"produce {statement.name}", statement.body)
        elif isinstance(statement, s.Spawn):
            self.nested(f"spawn {self.name(statement.job)}", statement.body)
        elif statement.blocks():
            self.nested(self._simple(statement), tuple(e for b in statement.blocks() for e in b))
        else:
            self._line(self._simple(statement))

    def _simple(self, statement: s.Statement) -> str:
        if isinstance(statement, s.Store):
            places = [self._text(t, [self._value(a) for a in t.args]) for t in statement.targets]
            prefix = "atomic " if statement.is_contended else ""
            return f"{prefix}{', '.join(places)} = {self._list(statement.sources)}"
        if isinstance(statement, s.Let):
            return f"{self.name(statement.symbol)} = {self._value(statement.value)}"
        if isinstance(statement, s.Allocate):
            storage, where = statement.storage, "stack" if statement.on_stack else "heap"
            size = self._value(statement.size)
            return f"allocate {self.name(storage)}: {storage.type}[{size}] on the {where}"
        if isinstance(statement, s.Free):
            return f"free {self.name(statement.storage)}"
        if isinstance(statement, s.Join):
            return f"join {self.name(statement.job)}"
        if isinstance(statement, s.Check):
            message = f"{statement.message!r}({self._list(statement.details)})"
            return f"check {self._value(statement.condition)} else {statement.code.name} {message}"
        if isinstance(statement, s.Call):
            result = f"{self.name(statement.result)} = " if statement.result else ""
            return f"{result}{statement.function}({self._list(statement.arguments)})"
        return f"{type(statement).__name__.lower()} {self._list(statement.values())}".rstrip()

    def _list(self, values: Iterable[Node]) -> str:
        return ", ".join(map(self._value, values))

    def _known(self, node: Node) -> str | None:
        return self._reads.get(node) or self._texts.get(node)

    def _value(self, root: Node) -> str:
        for node in postorder((root,), self._known):
            text = self._text(node, [self._known(arg) or "" for arg in node.args])
            is_shared = self._uses[node] > 1 and node.op is not Op.FIELD
            if node.args and len(text) > (_SHORTEST_NAMED if is_shared else _LONGEST_UNNAMED):
                name = self._unique("t")
                self._line(f"{name} = {text}")
                text = name
            (self._reads if node.depends & READS_MEMORY else self._texts)[node] = text
        return self._known(root) or ""

    def _text(self, node: Node, args: list[str]) -> str:
        op = node.op
        if op is Op.CONST:
            return (
                f"{node.payload!r}"
                if node.type in (INDEX, I32, BOOL)
                else f"{node.type}({node.payload!r})"
            )
        if op is Op.SYMBOL:
            return self.name(node.payload)
        if op is Op.SUM:
            added, taken = self._sides(node)
            return f"({' - '.join([' + '.join(added) or '0', *taken])})"
        if op in (Op.LE, Op.EQ, Op.NE) and node.args[0].op is Op.SUM:
            left, right = (" + ".join(side) or "0" for side in self._sides(node.args[0]))
            return f"({left} {INFIX[op]} {right})"
        if op in INFIX:
            return f"({args[0]} {INFIX[op]} {args[1]})"
        if op in (Op.LOAD, Op.STRIDED, Op.GATHER):
            return self._access(node, args)
        if op is Op.ADDRESS:
            return f"&{self.name(node.payload)}[{args[0]}]"
        if op in (Op.STRING, Op.LANES):
            return repr(node.payload)
        if op in (Op.CAST, Op.BROADCAST):
            return f"{node.type}({args[0]})"
        name = (
            f"{op.name.lower()}<{node.type}>"
            if op in (Op.REINTERPRET, Op.FIELD)
            else op.name.lower()
        )
        extra = [] if node.payload is None else [getattr(node.payload, "name", str(node.payload))]
        return f"{name}({', '.join(args + extra)})"

    def _sides(self, total: Node) -> tuple[list[str], list[str]]:
        """The terms of a sum that are added, and those that are taken away."""
        sides: tuple[list[str], list[str]] = [], []
        for arg, scale in zip(total.args, total.payload[0], strict=True):
            sides[scale < 0].append(f"{abs(scale)}*{self._known(arg)}".removeprefix("1*"))
        if constant := total.payload[1]:
            sides[constant < 0].append(str(abs(constant)))
        return sides

    def _access(self, node: Node, args: list[str]) -> str:
        place = f"{args[0]} + {args[1]}" if node.op is Op.GATHER else args[0]
        if node.op is not Op.GATHER and node.type.lanes > 1:
            place += f" x{node.type.lanes}" + (
                f" by {node.payload[1]}" if node.op is Op.STRIDED else ""
            )
        return f"{self.name(storage_of(node))}[{place}{f' if {args[-1]}' if mask_of(node) else ''}]"
