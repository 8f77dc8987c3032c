"""The exported functions around a pipeline's body, as LLVM text.

NAME packs its arguments and calls NAME_argv, which checks the processor once and runs the body.
Both are compiled for the least processor of the platform, so that the check itself cannot fault.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from halogen_build.codegen.entry_machine import baseline_attributes, pipeline_attributes
from halogen_build.codegen.entry_metadata import metadata_text
from halogen_build.codegen.entry_names import EntryPoint, EntryPoints, entry_points
from halogen_build.codegen.text import quoted
from halogen_build.pipeline.linkage import BUFFER
from halogen_build.pipeline.program import Program
from halogen_build.support.target import Target, TargetFeature

_MASK_WORDS = (len(TargetFeature) + 63) // 64


def library_text(
    program: Program,
    target: Target,
    emit_body: Callable[[str, str], str],
    c_name: str | None = None,
) -> str:
    """A whole module. `emit_body` takes the symbols of the body and of the metadata."""
    entries = entry_points(program, target, c_name)
    stem = re.sub(r"\W", "_", entries.direct.name, flags=re.ASCII)
    body, metadata = f"{stem}.body", f"{stem}.metadata"
    code = emit_body(body, metadata)
    parts = [
        code,
        metadata_text(program, target, metadata),
        _direct_entry(entries),
        _checked_entry(entries.argv, program, target, f'@"{body}"', f'@"{metadata}"'),
        _define(entries.metadata, [f'ret ptr @"{metadata}"']),
        f"attributes #0 = {{ {pipeline_attributes(target, ' x float>' in code)} }}",
        f"attributes #1 = {{ {baseline_attributes(target)} }}",
    ]
    return "\n\n".join(parts) + "\n"


def dispatcher_text(entries: EntryPoints, choices: Sequence[tuple[EntryPoints, Target]]) -> str:
    """A module whose entries call the first choice that the processor can run, or else the last."""
    fallback, fallback_target = choices[-1]
    # The choices are hidden, so that a shared library may take their addresses directly.
    parts = [
        "declare i32 @halide_can_use_target_features(i32, ptr)",
        "@entry.chosen = internal global ptr null",
        *(f"declare hidden i32 {_name(choice.argv)}(ptr)" for choice, _ in choices),
        f"declare hidden ptr {_name(fallback.metadata)}()",
    ]
    lines = [
        "%known = load atomic ptr, ptr @entry.chosen monotonic, align 8",
        "%is_first_call = icmp eq ptr %known, null",
        "br i1 %is_first_call, label %try.0, label %run",
    ]
    incoming = ["[ %known, %start ]"]
    for n, (choice, target) in enumerate(choices[:-1]):
        # Every feature is passed, since a program's own hook may choose by any of them.
        parts.append(_feature_mask(f"@entry.features.{n}", target.features))
        lines += [
            f"try.{n}:",
            f"%answer.{n} = call i32 @halide_can_use_target_features"
            f"(i32 {_MASK_WORDS}, ptr @entry.features.{n})",
            f"%can.{n} = icmp ne i32 %answer.{n}, 0",
            f"br i1 %can.{n}, label %choose.{n}, label %try.{n + 1}",
            f"choose.{n}:",
            *_remember(choice),
        ]
        incoming.append(f"[ {_name(choice.argv)}, %choose.{n} ]")
    lines += [f"try.{len(choices) - 1}:", *_remember(fallback)]
    incoming.append(f"[ {_name(fallback.argv)}, %try.{len(choices) - 1} ]")
    lines += [
        "run:",
        f"%chosen = phi ptr {', '.join(incoming)}",
        *_tail_call("i32 %chosen(ptr %a0)"),
    ]
    parts += [
        _direct_entry(entries),
        _define(entries.argv, lines),
        _define(entries.metadata, _tail_call(f"ptr {_name(fallback.metadata)}()")),
        f"attributes #1 = {{ {baseline_attributes(fallback_target)} }}",
    ]
    return "\n\n".join(parts) + "\n"


def _remember(choice: EntryPoints) -> list[str]:
    store = f"store atomic ptr {_name(choice.argv)}, ptr @entry.chosen monotonic, align 8"
    return [store, "br label %run"]


def _name(entry: EntryPoint) -> str:
    return f"@{quoted(entry.symbols[0])}"


def _define(entry: EntryPoint, lines: list[str]) -> str:
    """The function, with arguments %a0, %a1 and so on, and an alias for each further symbol."""
    arguments = ", ".join(f"{type.llvm} %a{n}" for n, type in enumerate(entry.arguments))
    signature = f"{entry.result.llvm} ({', '.join(type.llvm for type in entry.arguments)})"
    return "\n".join(
        [
            f"define dso_local {entry.result.llvm} {_name(entry)}({arguments}) #1 {{",
            "start:",
            *(line if line.endswith(":") else f"  {line}" for line in lines),
            "}",
            *(
                f"@{quoted(symbol)} = dso_local alias {signature}, ptr {_name(entry)}"
                for symbol in entry.symbols[1:]
            ),
        ]
    )


def _tail_call(call: str) -> list[str]:
    return [f"%result = call {call} noinline", f"ret {call.split()[0]} %result"]


def _direct_entry(entries: EntryPoints) -> str:
    types = entries.direct.arguments
    lines = [f"%argv = alloca [{len(types)} x ptr]"]
    for n, type in enumerate(types):
        address, value = f"%a{n}", f"{type.llvm} %a{n}"
        if type.llvm == "i1":
            lines.append(f"%byte{n} = zext {value} to i8")
            value = f"i8 %byte{n}"
        if type is not BUFFER:
            address = f"%scalar{n}"
            lines += [f"{address} = alloca i64", f"store {value}, ptr {address}"]
        lines += [
            f"%slot{n} = getelementptr ptr, ptr %argv, i32 {n}",
            f"store ptr {address}, ptr %slot{n}",
        ]
    return _define(entries.direct, lines + _tail_call(f"i32 {_name(entries.argv)}(ptr %argv)"))


def _checked_entry(
    entry: EntryPoint, program: Program, target: Target, body: str, metadata: str
) -> str:
    run = _tail_call(f"i32 {body}(ptr %a0)")
    if not target.processor_features:
        return _define(entry, run)
    context, read_context = "null", []
    if program.user_context is not None:
        context = "%context"
        read_context = ["%address = load ptr, ptr %a0", "%context = load ptr, ptr %address"]
    lines = [
        "%flag = load atomic i8, ptr @entry.is_checked monotonic, align 1",
        "%is_first_call = icmp eq i8 %flag, 0",
        "br i1 %is_first_call, label %check, label %run",
        "check:",
        *read_context,
        f"%status = call i32 @halogen_require_features"
        f"(ptr {context}, ptr {metadata}, i32 {_MASK_WORDS}, ptr @entry.features)",
        "%is_refused = icmp ne i32 %status, 0",
        "br i1 %is_refused, label %refuse, label %accept",
        "refuse:",
        "ret i32 %status",
        "accept:",
        "store atomic i8 1, ptr @entry.is_checked monotonic, align 1",
        "br label %run",
        "run:",
        *run,
    ]
    return "\n".join(
        [
            "declare i32 @halogen_require_features(ptr, ptr, i32, ptr)",
            "@entry.is_checked = internal global i8 0",
            _feature_mask("@entry.features", target.processor_features),
            _define(entry, lines),
        ]
    )


def _feature_mask(name: str, features: Iterable[TargetFeature]) -> str:
    order = list(TargetFeature)
    mask = sum(1 << order.index(feature) for feature in features)
    words = ", ".join(f"i64 {(mask >> 64 * word) % 2**64}" for word in range(_MASK_WORDS))
    return f"{name} = private constant [{_MASK_WORDS} x i64] [{words}]"
