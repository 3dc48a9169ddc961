"""The values of a JSON document and the rows of a CSV table, each with its place in the text."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import regex

from haludet.claims.markdown import Block, Excerpt

_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[{}\[\]:,]|[^\s{}\[\]:,"']+""", re.S)
_OPENING = re.compile(r"""^[^\n{\[]{0,80}?(\{\s*["']|\[\s*[{\["'])""", re.M)
_LITERALS = {"true": True, "false": False, "null": None, "none": None, "nan": None}
_NUMBER = re.compile(r"-?\d[\d.eE+-]*")
_ESCAPE = re.compile(r"(?:\\u[0-9a-fA-F]{4})+|\\.", re.S)
_WORD_JOINT = regex.compile(r"(?<=\p{Ll}{2})(?=\p{Lu})|_+")
_DEEPEST = 64
_FEWEST_CSV_LINES = 2


@dataclass
class Node:
    """An object, a list or a value. `start` includes its key."""

    key: str
    start: int
    end: int = 0
    is_list: bool = False
    children: list[Node] = field(default_factory=list)
    value: Excerpt | bool | None = None
    is_value: bool = False


def readable_key(key: str) -> str:
    return " ".join(_WORD_JOINT.sub(" ", key).split())


def _unescaped(source: str, start: int, end: int) -> Excerpt:
    raw = Excerpt.of(source, start, end)
    if "\\" not in raw.text:
        return raw
    places: list[int] = []
    text, cursor = "", 0
    for escape in _ESCAPE.finditer(raw.text):
        try:
            meant = json.loads(f'"{escape[0]}"').encode(errors="replace").decode()
        except ValueError:
            meant = escape[0][1:]
        text += raw.text[cursor : escape.start()] + meant
        places += range(start + cursor, start + escape.start())
        places += [start + escape.start()] * (len(meant) - 1) + [start + escape.end() - 1]
        cursor = escape.end()
    return Excerpt(text + raw.text[cursor:], (*places, *range(start + cursor, end)))


def _parse(source: str, start: int) -> Node | None:
    """The JSON or Python literal that opens at `start`. The standard parsers keep no offsets."""
    stack: list[Node] = []
    key: tuple[str, int] | None = None
    for token in _TOKEN.finditer(source, start):
        text, (begin, end) = token[0], token.span()
        if text in ",:":
            continue
        if text in "]}":
            done = stack.pop()
            done.end = end
            if not stack:
                return done
            continue
        quoted = text[0] in "\"'"
        if stack and not stack[-1].is_list and key is None:
            key = _unescaped(source, begin + quoted, end - quoted).text, begin
            continue
        node, key = Node(*(key or ("", begin)), end), None
        if stack:
            stack[-1].children.append(node)
        if text in "[{":
            node.is_list = text == "["
            stack.append(node)
        elif quoted or _NUMBER.fullmatch(text):
            node.is_value, node.value = True, _unescaped(source, begin + quoted, end - quoted)
        elif text.lower() in _LITERALS:
            node.is_value, node.value = True, _LITERALS[text.lower()]
        else:
            return None
        if len(stack) > _DEEPEST:
            return None
    return None


def json_documents(source: str) -> Iterator[Node]:
    """Each document that opens a line, or follows a short label. The first broken one ends the search."""
    position = 0
    while (opening := _OPENING.search(source, position)) and (
        document := _parse(source, opening.start(1))
    ):
        yield document
        position = document.end


def csv_rows(source: str) -> tuple[int, list[Block]] | None:
    """Where a table starts, and its rows, if the text ends in one: a title may stand above."""
    lines = [line for line in re.finditer(r"[^\r\n]+", source) if line[0].strip()]
    for separator in "\t;," if "---" in source else "\t;,|":  # Markdown has its own parser.
        if not lines or separator not in lines[-1][0]:
            continue
        table: list[tuple[re.Match[str], list[str]]] = []
        for line in reversed(lines):
            try:
                cells = next(csv.reader([line[0]], delimiter=separator, skipinitialspace=True))
            except csv.Error:
                break
            if table and len(cells) != len(table[0][1]):
                break
            table.append((line, [cell.strip() for cell in cells]))
        if len(table) < _FEWEST_CSV_LINES:
            continue
        *body, (top, header) = table
        is_prose = all(
            f"{separator} " in line[0] and line[0].rstrip()[-1] in ".!?" for line, _ in body
        )
        if len(header) > 1 and not is_prose and all(map(_names_a_column, header)):
            names = tuple(map(readable_key, header))
            return top.start(), [
                _row(line, cells, names) for line, cells in body[::-1] if any(cells)
            ]
    return None


def _names_a_column(cell: str) -> bool:
    return len(cell.split()) <= 4 and len(cell) <= 40 and not re.search(r"[.!?:]$|: ", cell)


def _row(line: re.Match[str], cells: list[str], header: tuple[str, ...]) -> Block:
    whole, parts, cursor = Excerpt.of(line.string, *line.span()), [], 0
    for cell in cells:
        written = cell if cell in whole.text else cell.replace('"', '""')
        at = max(whole.text.find(written, cursor), cursor)
        parts.append(whole.cut(at, cursor := at + len(written)))
    return Block("row", tuple(parts), header=header)
