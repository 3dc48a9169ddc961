"""JSON and JSON Lines files as rows."""

import io
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from haludet.errors import HaludetError
from haludet.formats.columns import Columns, known_column
from haludet.formats.rows import BadRow

MAX_DOCUMENT_CHARACTERS = 1_000_000_000
"""For a JSON array, which has to be held whole."""


def _document_rows(name: str, lines: Iterable[str], columns: Columns | None) -> Iterator[Any]:
    """An array, an object that wraps one, or indented objects one after another."""
    buffer = io.StringIO()
    for line in lines:
        if buffer.write(line) and buffer.tell() > MAX_DOCUMENT_CHARACTERS:
            raise HaludetError(f"{name} is too large for one JSON document: use JSON Lines.")
    text, position, decoder = buffer.getvalue().strip(), 0, json.JSONDecoder(strict=False)
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise HaludetError(f"{name} is not valid JSON ({error}): correct it.") from None
        yield from _unwrapped(value, columns)
        while text[position : position + 1].isspace():
            position += 1


def _unwrapped(value: Any, columns: Columns | None) -> list[Any]:
    """The rows of an array, of an object such as {"data": [...]}, or the one row that `value` is."""

    def is_row(candidate: Any) -> bool:
        return isinstance(candidate, dict) and any(
            known_column(key, columns) for key in candidate if key != "id"
        )

    if isinstance(value, dict) and not is_row(value):
        lists = [v for v in value.values() if isinstance(v, list) and v and is_row(v[0])]
        return lists[0] if len(lists) == 1 else [value]
    return value if isinstance(value, list) else [value]


def json_rows(
    name: str, first: str, rest: Iterator[str], columns: Columns | None, document: bool
) -> Iterator[Any]:
    if document or first.lstrip().startswith("[") or first.strip() == "{":
        yield from _document_rows(name, chain([first], rest), columns)
        return
    filled = (line for line in chain([first], rest) if line.strip())
    for number, line in enumerate(filled, start=1):
        try:
            row = json.loads(line.lstrip("\ufeff"), strict=False)
        except (ValueError, RecursionError):
            row = BadRow(str(number), f"Row {number} of {name} is not valid JSON.")
        yield from _unwrapped(row, columns) if number == 1 else [row]
