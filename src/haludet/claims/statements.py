"""A passage as statements: small pieces that keep their titles, keys and headers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

import regex

from haludet.claims.markdown import Block, Excerpt, blocks
from haludet.claims.sentences import opening, split_sentences, word_count
from haludet.claims.structured import Node, csv_rows, json_documents, readable_key
from haludet.claims.weeks import Week, week_of, written

_LONGEST = 330
_TITLE_WORDS = 12
_CELLS_AT_ONCE = 7
_NUMBERING = regex.compile(r"^\s*(?:(?:passage|document|source) ?\d+ ?:|\[\d+\])\s*", regex.I)
_ENDS_SENTENCE = regex.compile(r"[.!?。！？।؟።][\"”')]*$")
_NAMING_KEY = re.compile(r"(?:^| )(?:name|title|label|category|subject|plan|product|item)$", re.I)
_PLACING_KEY = re.compile(r"(?:^| )(?:id|date|day|time|txt|year|type|code)$", re.I)
_FLAGS = {True: "yes", False: "no", None: "unknown"}


@dataclass(frozen=True)
class Statement:
    passage: int | None
    """None for something that the user said."""
    start: int
    end: int
    text: str
    """As the reader sees it."""
    headings: tuple[str, ...] = ()
    """What it is about, outermost first."""
    is_field: bool = False
    """A value under a key or a header, and not prose."""
    is_json: bool = False
    flag: str | None = None
    """yes, no or unknown, for a field that is true, false or null."""
    week: Week | None = None
    """For an object whose keys are days."""


def _sentences(text: Excerpt, headings: tuple[str, ...], lang: str | None) -> Iterator[Statement]:
    for sentence in split_sentences(text, lang, _LONGEST):
        yield Statement(0, sentence.start, sentence.end, " ".join(sentence.text.split()), headings)


def _row(block: Block, headings: tuple[str, ...], lang: str | None) -> Iterator[Statement]:
    cells = [
        (name, cell) for name, cell in zip(block.header, block.parts, strict=False) if cell.text
    ]
    short = [
        f"{name}: {cell.text}".removeprefix(": ")
        for name, cell in cells
        if len(cell.text) < _LONGEST // 2
    ]
    if not cells:
        return
    start, end = cells[0][1].start, cells[-1][1].end
    for at in range(0, len(short), _CELLS_AT_ONCE):
        text = ", ".join(short[: min(at, 1)] + short[at : at + _CELLS_AT_ONCE])
        yield Statement(0, start, end, text, headings, is_field=True)
    for name, cell in cells:
        if len(cell.text) >= _LONGEST // 2:
            yield from _sentences(cell, (*headings, *short[:1], name), lang)


def _prose(found: list[Block], lang: str | None) -> Iterator[Statement]:
    titles: dict[int, str] = {}
    labels: dict[int, str] = {}
    for at, block in enumerate(found):
        text = block.parts[0].without(_NUMBERING) if at == 0 else block.parts[0]
        following = found[at + 1] if at + 1 < len(found) else None
        labels = {depth: label for depth, label in labels.items() if depth < block.depth}
        headings = (*titles.values(), *labels.values())
        if block.kind == "row":
            yield from _row(block, headings, lang)
            continue
        short = word_count(text.text) <= _TITLE_WORDS
        is_title = at == 0 and following and short and not _ENDS_SENTENCE.search(text.text)
        name = opening(text.text, _TITLE_WORDS).rstrip(":：")
        if block.kind == "heading" or is_title:
            level = block.depth if block.kind == "heading" else 0
            headings = tuple(title for depth, title in titles.items() if depth < level)
            titles = {depth: title for depth, title in titles.items() if depth < level}
            titles |= {level: name} if name else {}
            labels = {}
        elif following and following.depth > block.depth and short and name:
            labels[block.depth] = name
        if block.kind == "code":
            for line in re.finditer(r"[^\r\n]+", text.text):
                yield from _sentences(text.cut(*line.span()), headings, lang)
        else:
            yield from _sentences(text, headings, lang)


def _identity(node: Node, is_item: bool, is_root: bool) -> tuple[str, ...]:
    """What tells this object from others of its kind."""
    values = [
        (readable_key(child.key), child.value.text)
        for child in node.children
        if isinstance(child.value, Excerpt) and 0 < len(child.value.text) <= 60
    ]
    for key, value in values:
        if _NAMING_KEY.search(key):
            return (value,)
    if not (is_item or is_root) or any(
        len(getattr(c.value, "text", "")) > _LONGEST // 2 for c in node.children
    ):
        return ()
    placing = [(key, value) for key, value in values if _PLACING_KEY.search(key)]
    return tuple(" ".join(each) for each in (placing or values)[:1])


def _shown(node: Node) -> str | None:
    """A short value, or a short list of them, as text."""
    if isinstance(node.value, Excerpt):
        text = " ".join(node.value.text.split())
    elif node.is_value:
        text = _FLAGS[node.value]
    elif node.is_list and all(child.is_value for child in node.children):
        text = ", ".join(_shown(child) or " " * _LONGEST for child in node.children) or "none"
    else:
        return None
    return text if len(text) < _LONGEST // 2 else None


def _fields(
    node: Node, identity: tuple[str, ...], path: tuple[str, ...], lang: str | None, is_item: bool
) -> Iterator[Statement]:
    """`identity` names the objects that this one is in, and `path` holds the keys down to it."""
    identity = (
        (*identity, *_identity(node, is_item, not (path or identity)))[-2:]
        if not node.is_list
        else identity
    )
    headings = (*identity[:-1], *path[-1:], *identity[-1:]) if is_item else (*identity, *path[-2:])
    week = week_of((child.key, _shown(child)) for child in node.children)
    if week and len(timetable := written(week)) < _LONGEST:
        yield Statement(0, node.start, node.end, timetable, headings, True, True, week=week)
        return
    # Neighbours with one value are said once: "width, depth: 40".
    for (text, _), alike in groupby(
        node.children, lambda child: (_shown(child), isinstance(child.value, Excerpt) or id(child))
    ):
        children = list(alike)
        if text is not None:
            for at in range(0, len(children), _CELLS_AT_ONCE):
                run = children[at : at + _CELLS_AT_ONCE]
                keys = ", ".join(
                    opening(readable_key(child.key), 12)[:80] for child in run if child.key
                )
                flag = text if run[0].is_value and not isinstance(run[0].value, Excerpt) else None
                said = f"{keys}: {text}" if keys else text
                yield Statement(0, run[0].start, run[-1].end, said, headings, True, True, flag)
            continue
        for child in children:
            key = (readable_key(child.key)[:80],) if child.key else ()
            if isinstance(child.value, Excerpt):
                for line in re.finditer(r"[^\r\n]+", child.value.text):
                    yield from _sentences(child.value.cut(*line.span()), (*identity, *key), lang)
            else:
                yield from _fields(child, identity, path + key, lang, node.is_list)


def _text_or_table(source: str, start: int, end: int, lang: str | None) -> Iterator[Statement]:
    text = source[start:end]
    table_start, rows = csv_rows(text) or (len(text), [])
    for statement in _prose(blocks(text[:table_start]) + rows, lang):
        yield replace(statement, start=statement.start + start, end=statement.end + start)


def statements(source: str, passage: int | None, lang: str | None) -> list[Statement]:
    """The statements of prose, Markdown, CSV or JSON, in order."""
    found: list[Statement] = []
    position = 0
    for document in json_documents(source):
        before = list(_text_or_table(source, position, document.start, lang))
        label = tuple(opening(each.text, _TITLE_WORDS).rstrip(":") for each in before[-1:])
        found += [*before, *_fields(document, label, (), lang, is_item=False)]
        position = document.end
    found += _text_or_table(source, position, len(source), lang)
    return [replace(statement, passage=passage) for statement in found if statement.text]
