"""Builds HTML in which every string is text, unless it was built here."""

from __future__ import annotations

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

Content: TypeAlias = "str | Iterable[Content] | None"


class Markup(str):
    """HTML, which is not to be escaped again."""


def joined(content: Content) -> Markup:
    if isinstance(content, Markup):
        return content
    if isinstance(content, str):
        return Markup(escape(content, quote=False))
    return Markup("".join(map(joined, content or ())))


def start_tag(selector: str, **attributes: object) -> Markup:
    """The selector is a name and its classes, as in "a.chip.stored". Underscores become dashes."""
    name, *classes = selector.split(".")
    given = {"class": " ".join(filter(None, classes)) or None, **attributes}
    pairs = (
        f' {key.replace("_", "-")}="{escape(str(value))}"'
        for key, value in given.items()
        if value is not None
    )
    return Markup(f"<{name}{''.join(pairs)}>")


def tag(selector: str, *content: Content, **attributes: object) -> Markup:
    name = selector.partition(".")[0]
    return Markup(f"{start_tag(selector, **attributes)}{joined(content)}</{name}>")
