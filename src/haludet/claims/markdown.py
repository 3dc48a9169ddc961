"""Markdown as blocks of plain text that remember where each character came from."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import regex
from markdown_it import MarkdownIt
from markdown_it.token import Token

# Off, because plain answers trip them: indented prose, "> 50 %", "<b", "[1]: …", a line over dashes.
_UNWANTED = ["code", "blockquote", "html_block", "html_inline", "reference", "lheading", "entity"]
_BLOCKS = MarkdownIt("commonmark").enable("table").disable([*_UNWANTED, "inline", "text_join"])
_INLINE = MarkdownIt("commonmark").disable([*_UNWANTED, "text_join", "autolink", "image"])
_LINE_END = re.compile(r"\r\n|[\r\n]")
_HAS_MARKUP = re.compile(r"[*_`\[\\]")
_PRODUCT = re.compile(r"(?<=\d)\*(?=\d)")
_WRAPPED = regex.compile(r"\p{Ll}(?![^\s:]*(?: [^\s:]+){0,3}:)")
_BULLET = re.compile(r"\s*(?:[•◦▪‣●·・✓✔>]\s*+(?!\d)|•\s*|\d{1,2}[)、]\s*)")
_TICKS = dict.fromkeys("✓✔✅", "yes") | dict.fromkeys("✗✘❌", "no")
_LONGEST_MARKED_UP = 5_000
_LONGEST_LIST = 30


@dataclass(frozen=True)
class Excerpt:
    """Text, and for each of its characters the place in the original."""

    text: str
    places: tuple[int, ...] | range

    @classmethod
    def of(cls, source: str, start: int, end: int) -> Self:
        return cls(source[start:end], range(start, end))

    @property
    def start(self) -> int:
        return self.places[0]

    @property
    def end(self) -> int:
        return self.places[-1] + 1

    def cut(self, start: int, end: int | None = None) -> Excerpt:
        return Excerpt(self.text[start:end], self.places[start:end])

    def stripped(self) -> Excerpt:
        return self.cut(len(self.text) - len(self.text.lstrip()), len(self.text.rstrip()))

    def without(self, pattern: regex.Pattern[str]) -> Excerpt:
        edges = [0, *(edge for match in pattern.finditer(self.text) for edge in match.span()), None]
        parts = [self.cut(a or 0, b) for a, b in zip(edges[::2], edges[1::2], strict=True)]
        return joined(parts)


def joined(parts: list[Excerpt]) -> Excerpt:
    if len(parts) == 1:
        return parts[0]
    places = tuple(place for part in parts for place in part.places)
    return Excerpt("".join(part.text for part in parts), places)


@dataclass(frozen=True)
class Block:
    kind: Literal["heading", "line", "code", "row"]
    parts: tuple[Excerpt, ...]
    """Its text, or a table row's cells."""
    depth: int = 0
    """A heading's level, or the number of lists that a line is in."""
    header: tuple[str, ...] = ()
    """A table row's column names."""


def _plain(marked: Excerpt) -> Excerpt:
    """Without emphasis, code ticks and link targets."""
    if not _HAS_MARKUP.search(marked.text) or len(marked.text) > _LONGEST_MARKED_UP:
        return marked
    marked = Excerpt(_PRODUCT.sub("×", marked.text), marked.places)
    parts, cursor = [], 0
    for child in _INLINE.parseInline(marked.text)[0].children or ():
        if child.type == "link_close":
            cursor = marked.text.find(")", cursor) + 1 or cursor
        elif child.content:
            at = marked.text.find(child.content, cursor)
            if at < 0:
                return marked
            parts.append(marked.cut(at, cursor := at + len(child.content)))
    return joined(parts).stripped()


class _Lines:
    """The parser gives line numbers only, so each piece of text is found again in its line."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.starts = [0, *(match.end() for match in _LINE_END.finditer(source)), len(source)]

    def whole(self, first: int, stop: int) -> Excerpt:
        return Excerpt.of(self.source, self.starts[first], self.starts[stop]).stripped()

    def ending(self, number: int, content: str) -> Excerpt:
        line = self.whole(number, number + 1)
        return line.cut(at := max(line.text.rfind(content), 0), at + len(content))

    def cells(self, number: int, contents: list[str]) -> Iterator[Excerpt]:
        line, cursor = self.whole(number, number + 1), 0
        for content in contents:
            written = content.replace("|", "\\|")
            at = max(line.text.find(written, cursor), cursor)
            cell = _plain(line.cut(at, cursor := at + len(written)))
            if word := _TICKS.get(cell.text.rstrip("\ufe0f")):
                cell = Excerpt(word, (*[cell.start] * (len(word) - 1), cell.end - 1))
            yield cell


def _paragraph(lines: _Lines, token: Token, depth: int, keep_marker: bool) -> Iterator[Block]:
    """A line break ends a block, unless it only wraps a sentence."""
    assert token.map
    runs: list[tuple[int, int]] = []
    for number, content in enumerate(token.content.split("\n"), start=token.map[0]):
        line = (
            lines.whole(number, number + 1)
            if keep_marker
            else lines.ending(number, content.strip())
        )
        if line.text:
            wraps = runs and _WRAPPED.match(line.text)
            runs.append((runs.pop()[0] if wraps else line.start, line.end))
    for start, end in runs:
        marked = Excerpt(
            _LINE_END.sub(lambda m: " " * len(m[0]), lines.source[start:end]), range(start, end)
        )
        if bullet := _BULLET.match(marked.text):
            marked = marked.cut(bullet.end())
        bold = marked.text[:2] == "**" and marked.text.rstrip(":：")[-2:] == "**"
        if bold and not depth and marked.text.count("**") == 2:
            yield Block("heading", (_plain(marked),), 7)
        else:
            yield Block("line", (_plain(marked),), depth + bool(bullet))


def blocks(source: str) -> list[Block]:
    lines, tokens = _Lines(source), _BLOCKS.parse(source)
    found: list[Block] = []
    header: tuple[str, ...] = ()
    depth = 0
    items = sum(token.type == "list_item_open" for token in tokens)
    for at, token in enumerate(tokens):
        first, stop = token.map or (0, 0)
        if token.type.startswith("list_item"):
            depth += token.nesting
            if token.info and tokens[at + 1].nesting < 0:  # "1912." is an answer, not a list.
                found.append(Block("line", (lines.whole(first, first + 1),)))
        elif token.type == "heading_open":
            title = _plain(lines.ending(first, tokens[at + 1].content))
            found.append(Block("heading", (title,), int(token.tag[1])))
        elif token.type == "paragraph_open":
            number = tokens[at - 1].info if tokens[at - 1].type == "list_item_open" else ""
            # Nor are "3. März" and "1912. It sank in April."
            is_text = bool(number) and (items == 1 or int(number) > max(items, _LONGEST_LIST))
            found += _paragraph(lines, tokens[at + 1], depth, is_text)
        elif token.type == "fence":
            count = len(token.content.removesuffix("\n").split("\n"))
            found.append(Block("code", (lines.whole(first + 1, min(first + 1 + count, stop)),)))
        elif token.type == "tr_open":
            end = next(to for to in range(at, len(tokens)) if tokens[to].type == "tr_close")
            contents = [cell.content for cell in tokens[at:end] if cell.type == "inline"]
            cells = tuple(lines.cells(first, contents))
            if tokens[at - 1].type == "thead_open":
                header = tuple(cell.text for cell in cells)
            else:
                found.append(Block("row", cells, depth, header))
    return [block for block in found if any(part.text for part in block.parts)]
