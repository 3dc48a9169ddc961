"""The rows that `haludet check` takes in, and what it tells the user about them."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from haludet.errors import HaludetError
from haludet.formats import cells
from haludet.formats.columns import Columns
from haludet.formats.rows import BadRow, ParsedRow, parse_rows
from haludet.formats.sentence_kinds import is_prose
from haludet.formats.sources import read_table, read_text
from haludet.progress import log
from haludet.records.languages import language_code
from haludet.records.record import Record

_NAMED_FIELDS = {
    "answer": "answer",
    "right_answer": "right answer",
    "wrong_answer": "wrong answer",
    "question": "question",
    "messages": "chat",
    "system": "system message",
    "history": "history",
    "context": "evidence",
    "tools_called": "tool results",
}
_ROWS_AT_ONCE = 50
_LONG_TEXT = 60
_FILE_NAME = re.compile(r"\S+\.(?:md|markdown|txt|jsonl?|csv|tsv|html?|pdf|docx?|rst|ya?ml)", re.I)


class Item(NamedTuple):
    row: Mapping[str, Any]
    """The user's own cells."""
    parsed: Record | BadRow

    @property
    def record(self) -> Record | None:
        return self.parsed if isinstance(self.parsed, Record) else None


def context_option(value: str, encoding: str | None) -> str | dict[str, str]:
    """`--context` is the evidence itself, or the name of a file that holds it."""
    # Unlike pathlib, these two take text that is too long for a name.
    if os.path.isdir(value):  # noqa: PTH112
        raise HaludetError(
            f"{value} is a folder: give --context the text, or a file that holds it."
        )
    if os.path.exists(value) or _FILE_NAME.fullmatch(value):  # noqa: PTH110
        return {"text": read_text(Path(value), encoding), "source": value}
    return value


def _long_text(value: Any, path: str = "", depth: int = 0) -> str | None:
    """The path of the first long text in a row's other cells."""
    value = cells.structure(value)
    if depth > 4:
        return None
    if isinstance(value, Mapping):
        inner = [(item, f"{path}.{name}" if path else str(name)) for name, item in value.items()]
    elif isinstance(value, list):
        inner = [(item, path) for item in value[:5]]
    else:
        is_long = isinstance(value, str) and len(value) >= _LONG_TEXT and is_prose(value)
        return path if is_long else None
    return next(filter(None, (_long_text(*each, depth + 1) for each in inner)), None)


class Intake:
    """Turns rows into items, and keeps count of what the summary says about them."""

    def __init__(self, columns: Columns, encoding: str | None, lang: str | None) -> None:
        self._columns, self._encoding = columns, encoding
        self._lang = language_code(lang or "")
        self._rows = self._with_evidence = self._without_evidence = 0
        self._unused: str | None = None
        self._notes: dict[str, None] = {}

    def _table(self, name: str) -> Iterator[Any]:
        return read_table(
            name,
            self._columns,
            labelled=False,
            encoding=self._encoding,
            note=self._notes.setdefault,
        )

    def from_files(self, files: list[str]) -> Iterator[Item]:
        """Every file is looked at now, so that a wrong name or header costs no work."""
        # A pipe can be read only once, and a single file need not be read twice.
        tables = {
            name: self._table(name) for name in files if len(files) == 1 or not Path(name).is_file()
        }
        for name in files:
            if name not in tables:
                self._table(name)
        return (
            item
            for name in files
            for item in self._items(tables.get(name) or self._table(name), name)
        )

    def from_row(self, row: Mapping[str, Any]) -> Iterator[Item]:
        return self._items([row], None)

    def _items(self, rows: Iterable[Any], file: str | None) -> Iterator[Item]:
        parsed = parse_rows(rows, self._columns, labelled=False, first_number=self._rows + 1)
        said: dict[str, dict[str, None]] = {}
        while batch := list(islice(parsed, _ROWS_AT_ONCE)):
            if file and _note_columns(batch, said):
                log.info(_columns_sentence(file, said, batch))
            for each in batch:
                self._rows += 1
                yield from (self._item(each, result) for result in each.results)

    def _item(self, given: ParsedRow, parsed: Record | BadRow) -> Item:
        row = given.row if isinstance(given.row, Mapping) else {"row": given.row}
        if isinstance(parsed, BadRow):
            return Item(given.row.extra if isinstance(given.row, BadRow) else row, parsed)
        if parsed.context:
            self._with_evidence += 1
        else:
            self._without_evidence += 1
        if not self._with_evidence and not self._unused:
            self._unused = _long_text(parsed.extra)
        if self._lang and not parsed.lang:
            parsed = parsed.model_copy(update={"lang": self._lang})
        return Item(row if len(given.results) == 1 else {**row, "answer": parsed.answer}, parsed)

    def summary(self) -> list[str]:
        said = [f"{self._without_evidence:,} had no evidence."] if self._without_evidence else []
        if self._unused and not self._with_evidence:
            said.append(
                f"The long text in {self._unused!r} was not used: if it is the evidence, pass "
                f"--columns {shlex.quote(f'context={self._unused}')}."
            )
        return [*said, *self._notes]


def _note_columns(batch: list[ParsedRow], said: dict[str, dict[str, None]]) -> bool:
    """Whether these rows use a column that has not been named yet."""
    before = sum(map(len, said.values()))
    for each in batch:
        for field in _NAMED_FIELDS.keys() & each.paths.keys():
            said.setdefault(field, {}).update(dict.fromkeys(each.paths[field]))
    return sum(map(len, said.values())) > before


def _columns_sentence(file: str, said: dict[str, dict[str, None]], batch: list[ParsedRow]) -> str:
    parts = [
        f"{name} from {' and '.join(map(repr, said[field]))}"
        for field, name in _NAMED_FIELDS.items()
        if field in said
    ]
    if "context" not in said:
        records = (r for each in batch for r in each.results if isinstance(r, Record))
        found = any(record.context for record in records)
        parts.append("evidence from the chat" if found else "no column of evidence")
    return f"Reading {'standard input' if file == '-' else file}: {', '.join(parts)}."
