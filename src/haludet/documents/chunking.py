"""A document's Markdown as chunks that can be read alone: each keeps its headings and table header."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import regex
from markdown_it import MarkdownIt

from haludet.documents.pages import Page
from haludet.records.text import HAS_CONTENT, sentences

CHUNK_BYTES = 1_200
"""About 200 words. UTF-8 bytes follow words more evenly across scripts than characters do."""
_WHOLE_JSON_BYTES = 8_000
_LONGEST_HEADING = 200
_LONGEST_TITLE = 80
# Indented text and HTML tags count as prose. Inline parsing is off: only blocks are needed.
_PARSER = MarkdownIt("commonmark").enable("table")
_PARSER.disable(["code", "html_block", "reference", "inline", "text_join"])
_TITLE = regex.compile(rf"[\p{{L}}\p{{N}}].{{0,{_LONGEST_TITLE}}}(?<![.!?。！？।؟።,;:：])")
_JSON = regex.compile(r'\[?\s*\{\s*"')
_MARKUP = regex.compile(r"[*`\\]|\{#[^{}]*\}|\]\([^()]*\)|\[(?=[^\[\]]*\]\()")
_ITEM_START = regex.compile(r"(?<=\n)(?=[-*+] |\d{1,3}[.)] )")
_LEADER = regex.compile(r"(?:[.!?] ?){8,}")
"""Dot leaders, as in a table of contents. They would fill a chunk, and slow sentence splitting."""
_FEW_WORDS = regex.compile(r".{1,200}(?:\s|$)|.{1,200}", regex.S)


@dataclass(frozen=True)
class Chunk:
    text: str
    place: str
    """Its page or headings, for people. Empty where the document has neither."""


class _Block(NamedTuple):
    kind: str
    text: str
    level: int = 0
    """A heading's level. 0 is for a first line that reads like a title."""


def _size(text: str) -> int:
    return len(text.encode())


def _blocks(markdown: str, may_have_title: bool) -> Iterator[_Block]:
    lines, tokens = markdown.split("\n"), _PARSER.parse(markdown)
    for at, token in enumerate(tokens):
        if token.level or not token.map:
            continue
        kind, (first, stop) = token.type.removesuffix("_open"), token.map
        if kind == "heading" and len(title := tokens[at + 1].content) <= _LONGEST_HEADING:
            yield _Block(kind, " ".join(title.split()), int(token.tag[1]))
            continue
        if may_have_title and at == 0 and kind == "paragraph" and _TITLE.fullmatch(lines[first]):
            yield _Block("heading", lines[first])
            first += 1
        if HAS_CONTENT.search(text := "\n".join(lines[first:stop]).strip("\n")):
            yield _Block(kind, text)


def _packed(parts: Iterable[str], glue: str = "") -> list[str]:
    """Join consecutive parts up to the chunk size. A short last chunk joins the one before it."""
    groups: list[list[str]] = []
    room = 0
    for part in parts:
        if not groups or _size(part) > room:
            groups.append([])
            room = CHUNK_BYTES
        groups[-1].append(part)
        room -= _size(part) + len(glue)
    if len(groups) > 1 and room > 0.75 * CHUNK_BYTES:
        groups[-2:] = [groups[-2] + groups[-1]]
    return [glue.join(group).strip("\n") for group in groups]


def _small_parts(text: str) -> Iterator[str]:
    """Split into list items, long items into sentences, and long sentences into runs of words."""
    for item in _ITEM_START.split(text):
        for start, end in sentences(item) if _size(item) > CHUNK_BYTES else [(0, len(item))]:
            part = item[start:end]
            yield from _FEW_WORDS.findall(part) if _size(part) > CHUNK_BYTES else [part]


def _pieces(block: _Block) -> list[str]:
    # Half of a JSON document is no longer JSON.
    if _size(block.text) <= (_WHOLE_JSON_BYTES if _JSON.match(block.text) else CHUNK_BYTES):
        return [block.text]
    lines = block.text.split("\n")
    if max(map(_size, lines)) <= 4 * CHUNK_BYTES and len(lines) > 2:
        if block.kind == "table":
            return ["\n".join([*lines[:2], rows]) for rows in _packed(lines[2:], "\n")]
        if block.kind == "fence":
            code = (line for line in lines if not line.lstrip().startswith(("```", "~~~")))
            return [f"```\n{part}\n```" for part in _packed(code, "\n")]
    return _packed(_small_parts(block.text))


def _bodies(blocks: list[_Block]) -> list[str]:
    """The text under one heading, in chunks. A line such as "Not covered:" stays with all of its list."""
    parts: list[str] = []
    lead = ""
    for block in blocks:
        pieces = _pieces(block)
        if lead:
            parts.pop()
        parts += [lead + piece for piece in pieces]
        leads = not lead and block.text.endswith((":", "：")) and len(block.text) < _LONGEST_HEADING
        lead = f"{block.text}\n\n" if leads else ""
    return _packed(parts, "\n\n")


def _section(headings: dict[int, str], body: list[_Block], page: int | None) -> Iterator[Chunk]:
    titles = [f"{'#' * level} {title}".lstrip() for level, title in headings.items()]
    names = (_MARKUP.sub("", title).strip() for title in headings.values())
    place = f"page {page}" if page else " > ".join([*filter(None, names)][-2:])
    # A first line that only looks like a title may be the header of CSV, and must touch its rows.
    glue = "\n" if headings.keys() == {0} else "\n\n"
    for text in _bodies(body) or [""]:
        if HAS_CONTENT.search(whole := glue.join([*titles, text]).strip()):
            yield Chunk(whole, place)


def chunks(pages: Iterable[Page]) -> Iterator[Chunk]:
    """The pages' chunks, in order. None crosses a page or a heading, so that its place is exact."""
    headings: dict[int, str] = {}
    for at, page in enumerate(pages):
        body: list[_Block] = []
        # A heading with nothing under it may itself be the fact, as in "Open until 6 pm".
        is_bare = False
        markdown = _LEADER.sub("… ", page.markdown).strip("\n")
        for block in _blocks(markdown, may_have_title=at == 0 and "\n" in markdown):
            if block.kind != "heading":
                body.append(block)
                continue
            if body or (is_bare and block.level <= max(headings)):
                yield from _section(headings, body, page.number)
            headings = {level: title for level, title in headings.items() if level < block.level}
            headings[block.level], body, is_bare = block.text, [], True
        if body or is_bare:
            yield from _section(headings, body, page.number)
