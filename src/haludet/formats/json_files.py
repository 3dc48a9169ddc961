"""JSON and JSON Lines files as rows."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from haludet.errors import HaludetError
from haludet.formats.input_file import InputFile, undecoded
from haludet.formats.orientations import batch_rows, document_rows

MAX_DOCUMENT_CHARACTERS = 1_000_000_000
"""The limit for one JSON document, which has to be held in memory whole."""
TORN_LINE = "unreadable_line"
"""The column that holds the text of a line that is not valid JSON."""
_SPACE = re.compile(r"\s*")


def _values(name: str, lines: Iterable[str]) -> Iterator[Any]:
    """One JSON value, or several one after another."""
    buffer = io.StringIO()
    for line in lines:
        if buffer.write(line) and buffer.tell() > MAX_DOCUMENT_CHARACTERS:
            raise HaludetError(f"{name} is too large for one JSON document: use JSON Lines.")
    text, position, decoder = buffer.getvalue().strip(), 0, json.JSONDecoder(strict=False)
    if fault := undecoded(text):
        raise HaludetError(f"{name} {fault}.")
    while position < len(text):
        try:
            value, position = decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            raise HaludetError(f"{name} is not valid JSON ({error}): correct it.") from None
        yield value
        position = _SPACE.match(text, position).end()  # type: ignore[union-attr]


def _parses(line: str) -> bool:
    try:
        json.loads(line, strict=False)
    except ValueError, RecursionError:
        return False
    return True


def _line(file: InputFile, number: int, line: str) -> Any:
    try:
        if not (fault := undecoded(line)):
            return json.loads(line.lstrip("\ufeff"), strict=False)
    except ValueError, RecursionError:
        fault = "is not valid JSON"
    return file.bad_row(number, fault, {TORN_LINE: line.strip()})


def json_rows(file: InputFile, lines: Iterator[str]) -> Iterator[Any]:
    top = list(islice((line for line in lines if line.strip()), 2))
    # JSON Lines if the first line parses, or if it is truncated and the second one does. But the
    # second line of an array may parse too.
    opens_array = top[0].lstrip().startswith("[") or top[0].rstrip().endswith("[")
    if len(top) == 2 and (_parses(top[0]) or (_parses(top[1]) and not opens_array)):
        filled = (line for line in chain(top, lines) if line.strip())
        for number, line in enumerate(filled, start=1):
            value = _line(file, number, line)
            yield from document_rows(value, None) if isinstance(value, list) else batch_rows(value)
    else:
        for value in _values(file.name, chain(top, lines)):
            yield from document_rows(value, file.columns)
